"""A run's rows as findings: the new ones, the known ones and the fixed ones."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rig.bench import Bench
from rig.check.reference import ControlRuns
from rig.check.replay import replay_command, shell_line
from rig.drivers.rounds import Rhythm
from rig.drivers.run import Run
from rig.errors import UsageError
from rig.findings.baseline import load_baseline
from rig.findings.grouping import Observed, group_rows
from rig.findings.kinds import problem_of
from rig.findings.model import Finding, Review
from rig.findings.program import Program
from rig.findings.spectrum import Trace
from rig.search.survey import Row
from rig.settings import Settings
from rig.symbols.debug_info import debug_info


def review(
    bench: Bench, rows: Sequence[Row], is_survey: bool = False, others: Sequence[Row] = ()
) -> Review:
    """Against the settings' baseline. `is_survey` says that the rows are all of a survey's.

    `others` are passing rows that only help to find the lines.
    """
    baseline = load_baseline(bench.settings.baseline)
    rows = [_with_replay(baseline.regraded(row), bench.settings) for row in rows]
    new: list[Row] = []
    listed: list[Row] = []
    for row in _failing(rows):
        (listed if baseline.knows(row.plan, problem_of(row.result)) else new).append(row)
    is_whole = is_survey and _is_unfiltered(bench)
    # Grouped apart, so that a known bug cannot draw a new one's rows to its line.
    findings = _findings(bench, new, [*rows, *others]) + [
        replace(each, is_known=not (is_whole and baseline.has_moved(each)))
        for each in _findings(bench, listed, [*rows, *others])
    ]
    findings.sort(key=lambda finding: finding.rank)
    return Review(tuple(rows), tuple(findings), baseline.fixed(rows, is_whole))


def update_baseline(bench: Bench, rows: Sequence[Row], is_survey: bool = False) -> None:
    path = bench.settings.baseline
    if not path:
        raise UsageError("--update-baseline needs --baseline FILE")
    if bench.is_stuck or any(row.result.verdict == "error" for row in rows):
        bench.console.say(f"{path} is left as it was, because not every row could be run")
        return
    findings = _findings(bench, _failing(rows), rows)
    load_baseline(path).updated(rows, findings, is_survey and _is_unfiltered(bench)).save(path)
    bench.console.say(f"wrote the baseline {path}")


def _with_replay(row: Row, settings: Settings) -> Row:
    """One that is only worse than in the baseline needs that file to fail again."""
    result = row.result
    if result.passed or result.replay or not result.run:
        return row
    case, options = result.run.case, (*settings.bench_options, f"--baseline={settings.baseline}")
    if row.plan == case.id:
        replay = replay_command(case, options, settings.quirk, settings.keys_in_file)
    else:
        page = [str(case.page.path)] if case.page.path else []
        options += (f"--seed={case.seed}", *(f"--quirk={each}" for each in settings.quirk))
        options += (f"--network={settings.network}",) if settings.network else ()
        replay = shell_line(["tagrig", "survey", *page, f"--only={row.plan}", *options])
    return replace(row, result=replace(result, replay=replay))


def _is_unfiltered(bench: Bench) -> bool:
    return not (bench.settings.only or bench.settings.skip or bench.is_stuck)


def _failing(rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if row.result.verdict == "failed"]


def _findings(bench: Bench, failing: Sequence[Row], rows: Sequence[Row]) -> list[Finding]:
    if not failing:
        return []
    elf = bench.firmware and bench.firmware.elf
    program = None
    if bench.firmware and elf and any(_trace(row.result.run) for row in failing):
        info = debug_info(elf, bench.firmware.project.folder)
        sound = next((row.result.run for row in rows if row.result.passed), None)
        program = Program(info, bench.reading.rhythm if bench.reading else Rhythm(), sound)
    passing = [_observed(row, None) for row in rows if row.result.passed]
    controls = list(_controls(bench.reading.runs if bench.reading else None))
    return group_rows([_observed(row, program) for row in failing], passing, controls, program)


def _observed(row: Row, program: Program | None) -> Observed:
    run = None if row.outcome == "skipped" else row.result.run
    place = program.seen_in(run, problem_of(row.result)) if program and run else None
    return Observed(row, _trace(run, row.outcome == "gave-up"), place)


def _controls(runs: ControlRuns | None) -> Iterator[Trace]:
    """Those without a fault. The others were not judged, and may have met the bug."""
    plain = [runs.clean, *runs.other_pages, *runs.later] if runs else []
    traces = filter(None, map(_trace, plain))
    return (trace._replace(weight=len(plain) ** -0.5) for trace in traces)


def _trace(run: Run | None, has_given_up: bool = False) -> Trace | None:
    return Trace(run.branches, run.transfers, has_given_up) if run and run.branches else None
