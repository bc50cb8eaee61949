"""A run's rows as findings: the new ones, the known ones and the fixed ones."""

from collections.abc import Sequence
from dataclasses import replace

from rig.bench import Bench
from rig.errors import UsageError
from rig.findings.baseline import load_baseline
from rig.findings.grouping import Observed, group_rows
from rig.findings.kinds import problem_of
from rig.findings.model import Finding, Review
from rig.search.survey import Row


def review(bench: Bench, rows: Sequence[Row], is_survey: bool = False) -> Review:
    """Against the settings' baseline. `is_survey` says that the rows are all of a survey's."""
    baseline = load_baseline(bench.settings.baseline)
    rows = [baseline.regraded(row) for row in rows]
    new: list[Row] = []
    listed: list[Row] = []
    for row in _failing(rows):
        (listed if baseline.knows(row.plan, problem_of(row.result)) else new).append(row)
    is_whole = is_survey and _is_unfiltered(bench)
    # Grouped apart, so that a known bug cannot draw a new one's rows to its line.
    findings = _findings(bench, new, rows) + [
        replace(each, is_known=not (is_whole and baseline.has_moved(each)))
        for each in _findings(bench, listed, rows)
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


def _is_unfiltered(bench: Bench) -> bool:
    return not (bench.settings.only or bench.settings.skip or bench.is_stuck)


def _failing(rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if row.result.verdict == "failed"]


def _findings(bench: Bench, failing: Sequence[Row], rows: Sequence[Row]) -> list[Finding]:
    if not failing:
        return []
    passing = [row for row in rows if row.result.passed and row.outcome != "skipped"]
    return group_rows(list(map(Observed, failing)), list(map(Observed, passing)))
