"""The stages that check cases on one bench: the survey, the sweeps, the soak and exploration."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import click

from rig.bench import Bench
from rig.case import Case, folder_name
from rig.check.replay import replay_command, shell_line
from rig.console import duration
from rig.errors import BenchError
from rig.findings import Review, review
from rig.findings.baseline import Baseline
from rig.findings.kinds import problem_of
from rig.findings.text import advice
from rig.nightly import regressions
from rig.pages import SavedPage, printable
from rig.report.record import (
    LatencyPoint,
    Night,
    Outcome,
    ResourcePoint,
    RoundCount,
    Soaking,
    StageName,
    SurveyRow,
    SweepPoint,
    Usual,
)
from rig.result import Result
from rig.search import sweep
from rig.search.explore import explored_cases
from rig.search.soak import USUAL_SOAK, longest_soak, plan_soak, run_soak, shrink_soak
from rig.search.survey import Row, run_survey, subject_of
from rig.server import format_rate
from rig.settings import Settings

# Only large pages show saturation, and the suite has already tried the others.
_SWEPT_PAGES = 3
# Of each page's highest rate, which gives the speed that later nights are compared with.
_REPEATS = 3
# Broken firmware fails every plan, and would fill the disk with the same news.
_MOST_FINDINGS = 10
_SHRINKING_SHARE = 0.25


@dataclass(frozen=True)
class StageWork:
    """What a stage is given. It adds to `night`, and keeps its files in `run / name`."""

    name: StageName
    night: Night
    run: Path
    settings: Settings
    pages: Sequence[SavedPage]
    baseline: Baseline
    deadline: float
    bench: Callable[[], contextlib.AbstractContextManager[Bench]]

    @property
    def is_late(self) -> bool:
        return time.monotonic() >= self.deadline

    @property
    def own_page(self) -> SavedPage | None:
        """A sketch may understand only pages like the user's own."""
        return self.pages[0] if self.settings.sketch and self.settings.pages else None

    def record(self, number: int, name: str, result: Result, replay: str = "") -> Outcome:
        """`replay` is for a check that passed, in case that is a regression."""
        night = self.night
        outcome = Outcome(f"{self.name}[{name}]", self.name, result.verdict, result.explanation)
        outcome.check = f"{self.name}/{number}-{folder_name(name)}"
        outcome.is_right = result.outcome == "right"
        outcome.add_evidence(result.to_json())
        was_right = (
            printable(name) in self.baseline.right or outcome.id in (night.usual or Usual()).right
        )
        if result.verdict == "failed" and self.baseline.knows(name, problem_of(result)):
            outcome.verdict = "known"
        elif result.passed and result.outcome == "skipped":
            outcome.verdict = "skipped"
        elif result.outcome == "gave-up" and was_right:
            outcome.verdict, outcome.replay = "failed", outcome.replay or replay
            outcome.regression = "it was right, and now gives up"
        elif result.problem == "slower":
            outcome.regression, outcome.message, outcome.replay = result.message, "", replay
        night.outcomes.append(outcome)
        night.note_stack(result.peak_stack)
        result.save(self.run / outcome.check)
        return outcome


def run_survey_rows(work: StageWork) -> None:
    night, settings = work.night, work.settings
    page = work.own_page
    command = ["tagrig", "survey", *([str(page.path or page.name)] if page else [])]
    command += _bench_options(settings)
    command += [f"--baseline={settings.baseline}"] * bool(settings.baseline)
    if settings.only or settings.skip:
        night.notes.append("The settings leave some of the survey's rows out.")
    rows: list[Row] = []
    outcomes: list[Outcome] = []
    was_late = is_cut = False
    with work.bench() as bench, contextlib.closing(run_survey(bench, page)) as coming:
        for row in coming:
            # Only a further row shows that the survey is not whole.
            if is_cut := was_late:
                break
            rows.append(row := work.baseline.regraded(row))
            strict = ["--must-succeed"] * (row.outcome == "gave-up")
            replay = shell_line([*command, f"--only={row.plan}", *strict])
            outcomes.append(work.record(len(rows), row.plan, row.result, replay))
            night.survey.append(SurveyRow(row.plan, row.outcome, outcomes[-1].verdict != "failed"))
            if row.result.verdict == "error":
                return
            was_late = work.is_late
        is_alone = len(rows) == 1 and not rows[0].result.passed
        _add_findings(night, review(bench, rows, is_survey=not (is_cut or is_alone)), outcomes)
    if is_alone and not is_cut:
        night.notes.append("The survey ended with its first row, which did not pass.")
        # The baseline cannot excuse the rows that never ran.
        outcomes[0].verdict = rows[0].result.verdict
    if is_cut:
        raise BenchError(
            f"the budget ran out after {len(rows)} of the survey's rows; raise --budget"
        )


def _add_findings(night: Night, reviewed: Review, outcomes: Sequence[Outcome]) -> None:
    for row, outcome in zip(reviewed.rows, outcomes, strict=True):
        if finding := reviewed.finding_of(row):
            place = finding.place
            outcome.verdict = "known" if finding.is_known else "failed"
            outcome.finding = finding.title + (f", at {place.path}:{place.number}" if place else "")
            outcome.message = click.unstyle("\n".join([outcome.message, *advice(finding)])).strip()
    night.notes += [f"Fixed, and still in the baseline: {known}." for known in reviewed.fixed]


def run_sweep(work: StageWork) -> None:
    night = work.night
    largest = sorted(work.pages, key=lambda page: -len(page.body))[:_SWEPT_PAGES]
    # Without the night's seed, so that each rate can be compared with earlier nights.
    cases = sweep.rate_cases(largest, replace(work.settings, seed=0))
    # The highest rate comes first, so that a short night still has the speed.
    top = cases[-1].rate
    cases.sort(key=lambda case: case.rate != top)
    measured = dict(_measure(work, cases, repeated=len(largest)))
    night.sweep = [
        SweepPoint(
            each.case.page.name,
            each.case.rate,
            each.achieved,
            each.result.passed,
            each.spread,
            len(each.case.page.body),
        )
        for each in sorted(measured.values(), key=lambda each: each.case.rate or float("inf"))
    ]
    fastest = {check: each for check, each in measured.items() if each.case.rate == top}
    for check, each in fastest.items():
        _compare_speed(work, check, each)
    if len(fastest) < len(largest):
        if work.is_late:
            raise BenchError("the budget ran out before the speed was measured; raise --budget")
        return
    if least := work.settings.min_speed:
        verdict, sentence = sweep.judge_speed(list(measured.values()), least)
        night.outcomes.append(Outcome("--min-speed", "sweep", verdict, sentence))
    # Where a check failed or is missing, the best of the rest would read as a drop in speed.
    if all(each.speeds for each in fastest.values()):
        saturates_at, top_rate = sweep.summarise_rates(list(measured.values()))
        night.saturates_at = saturates_at if len(measured) == len(cases) else None
        night.top_rate = top_rate or max(each.achieved or 0 for each in fastest.values())


def run_latency_sweep(work: StageWork) -> None:
    # The night's rates are the other sweep's.
    cases = sweep.latency_cases(work.pages, replace(work.settings, seed=0, rate=()))
    # As in the survey, a sketch need not outlast a long silence, unless it once did.
    measured = _measure(work, cases, may_give_up=True)
    work.night.latency = [
        LatencyPoint(each.window, each.latency or 0, each.achieved, each.result.passed)
        for each in sweep.by_window(each for _, each in measured)
    ]


def run_soak_stage(work: StageWork) -> None:
    """Only for a sketch that repeats. A part of the time is kept for shrinking."""
    night, left = work.night, work.deadline - time.monotonic()
    if not work.settings.sketch:
        return
    with work.bench() as bench:
        subject = subject_of(bench, work.own_page)
        if not subject.rhythm.gaps:
            return
        subject = replace(subject, clean=replace(subject.clean, seed=night.seed))
        end = work.deadline - _SHRINKING_SHARE * left
        seconds = min(USUAL_SOAK, longest_soak(subject))
        if not subject.has_quirks:
            seconds = min(seconds, end - time.monotonic())
        soak = plan_soak(bench, subject, seconds)
        run_soak(bench, soak, lambda now: now >= seconds or time.monotonic() >= end)
        shrink_soak(bench, soak, work.deadline - time.monotonic(), work.run / work.name)
    rounds = [RoundCount(*each) for each in soak.rounds.most_common()]
    trend = [ResourcePoint(*point) for point in soak.trend]
    night.soak = Soaking(
        soak.seconds, rounds, soak.faults, soak.outages, soak.resets, trend, soak.warnings
    )
    name = f"seed {night.seed}"
    if soak.result:
        outcome = work.record(1, name, soak.result)
        outcome.message += f"\n{soak.shrinking}" * bool(soak.shrinking)
        return
    night.outcomes.append(Outcome(f"soak[{name}]", "soak", "passed"))
    if soak.seconds < USUAL_SOAK:
        night.notes.append(f"The soak had time for {duration(soak.seconds)} of a day.")


def run_exploration(work: StageWork) -> None:
    night, findings = work.night, 0
    with work.bench() as bench:
        for case in explored_cases(work.pages, replace(work.settings, seed=night.seed)):
            if work.is_late:
                return
            result = bench.run(case)
            night.note_stack(result.peak_stack)
            night.explored += 1
            if not result.passed:
                work.record(night.explored, case.id, result)
                findings += 1
            if result.verdict == "error":
                return
            if findings == _MOST_FINDINGS:
                night.notes.append(f"Exploration stopped after {findings} plans did not pass.")
                return


def _measure(
    work: StageWork, cases: Sequence[Case], repeated: int = 0, may_give_up: bool = False
) -> Iterator[tuple[str | None, sweep.Measurement]]:
    """Each with its folder. The first `repeated` cases are measured several times."""
    settings = work.settings
    options = (*settings.bench_options, "--must-succeed")
    with work.bench() as bench:
        for done, case in enumerate(cases):
            if work.is_late:
                note = f"The budget allowed {done} of the {len(cases)} {work.name} cases."
                work.night.notes.append(note)
                return
            each = sweep.measure(bench, case, _REPEATS if done < repeated else 1, may_give_up)
            replay = ""
            if each.gave_up:
                replay = replay_command(case, options, settings.quirk, settings.keys_in_file)
            outcome = work.record(done + 1, case.id, each.result, replay)
            if each.result.verdict == "error":
                return
            yield outcome.check, each


def _compare_speed(work: StageWork, check: str | None, each: sweep.Measurement) -> None:
    night, page, settings = work.night, each.case.page, work.settings
    point = next(p for p in night.sweep if (p.page, p.offered) == (page.name, each.case.rate))
    outcome = Outcome(f"speed[{page.name}]", "sweep", "passed", check=check)
    if each.is_unmeasured:
        night.notes.append(f"No speed for {page.name}: every try came out above the offered rate.")
    if not (night.usual and point.achieved):
        return
    night.outcomes.append(outcome)
    if not (usual := regressions.usual_speed(night.usual, point)):
        if night.usual.speeds:
            night.notes.append(
                f"No earlier night has the speed of {page.name} at this size and rate."
            )
        return
    if regressions.is_slower(point.achieved, usual, night):
        before = regressions.expected_speed(usual)
        outcome.verdict = "failed"
        outcome.regression = f"it fell from {before / 1e3:.1f} to {point.achieved / 1e3:.1f} kB/s"
        outcome.message = (
            f"That is {1 - point.achieved / before:.0%} slower; this bench's spread allows for "
            f"{regressions.allowed_drop(usual, night):.0%}."
        )
        least = f"{before * (1 - regressions.allowed_drop(usual, night)):.0f}"
        words = ["tagrig", "sweep", str(page.path or page.name), f"--repeat={_REPEATS}"]
        words += [f"--rate={format_rate(point.offered)}", f"--min-speed={least}"]
        outcome.replay = shell_line([*words, *_bench_options(settings)])


def _bench_options(settings: Settings) -> list[str]:
    return [*settings.bench_options, *(f"--quirk={quirk}" for quirk in settings.quirk)]
