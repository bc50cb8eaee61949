"""The stages that check cases on one bench: the survey, the sweeps and exploration."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from rig.bench import Bench
from rig.case import Case, folder_name
from rig.pages import SavedPage
from rig.report.record import LatencyPoint, Night, Outcome, StageName, SurveyRow, SweepPoint
from rig.result import Result
from rig.search import latency_sweep
from rig.search.explore import explored_cases
from rig.search.survey import run_survey
from rig.search.sweep import summarise, sweep_cases

# Only large pages show saturation, and the suite has already tried the others.
_SWEPT_PAGES = 3
# Broken firmware fails every plan, and would fill the disk with the same news.
_MOST_FINDINGS = 10


def run_survey_plans(
    night: Night, run: Path, bench: Bench, pages: Sequence[SavedPage], deadline: float
) -> None:
    # A sketch may understand only pages like the user's own.
    page = pages[0] if bench.settings.sketch and bench.settings.pages else None
    with contextlib.closing(run_survey(bench, page)) as rows:
        for number, row in enumerate(rows, 1):
            night.survey.append(SurveyRow(row.plan, row.outcome, row.result.passed))
            _record(night, run, "survey", number, row.plan, row.result)
            if row.result.verdict == "error":
                return
            if time.monotonic() >= deadline:
                night.notes.append(f"The budget allowed {number} of the survey's plans.")
                return


def run_sweep(
    night: Night, run: Path, bench: Bench, pages: Sequence[SavedPage], deadline: float
) -> None:
    largest = sorted(pages, key=lambda page: -len(page.body))[:_SWEPT_PAGES]
    # Without the night's seed, so that each rate can be compared with earlier nights.
    cases = sweep_cases(largest, replace(bench.settings, seed=0))
    results = list(_swept(night, run, bench, "sweep", cases, deadline))
    night.sweep = [
        SweepPoint(each.page, each.rate, each.throughput, each.passed)
        for each in results
        if each.throughput
    ]
    # Only a whole sweep gives figures that compare.
    if len(results) < len(cases):
        return
    summary = summarise(results)
    best_of_small_pages = max((each.achieved for each in night.sweep if each.passed), default=None)
    night.saturates_at = summary["saturates_at"]
    night.top_rate = summary["top_rate"] or best_of_small_pages


def run_latency_sweep(
    night: Night, run: Path, bench: Bench, pages: Sequence[SavedPage], deadline: float
) -> None:
    # The night's rates are the other sweep's.
    cases = latency_sweep.sweep_cases(pages, replace(bench.settings, seed=0, rate=()))
    points = latency_sweep.latency_points(_swept(night, run, bench, "latency", cases, deadline))
    night.latency = [LatencyPoint(p.window, p.latency, p.achieved, p.passed) for p in points]


def run_exploration(
    night: Night, run: Path, bench: Bench, pages: Sequence[SavedPage], deadline: float
) -> None:
    findings = 0
    for case in explored_cases(pages, replace(bench.settings, seed=night.seed)):
        if time.monotonic() >= deadline:
            return
        result = _check(night, bench, case)
        night.explored += 1
        if not result.passed:
            _record(night, run, "explore", night.explored, case.id, result)
            findings += 1
        if result.verdict == "error":
            return
        if findings == _MOST_FINDINGS:
            night.notes.append(f"Exploration stopped after {findings} failures.")
            return


def _swept(
    night: Night, run: Path, bench: Bench, stage: StageName, cases: Sequence[Case], deadline: float
) -> Iterator[Result]:
    for done, case in enumerate(cases):
        if time.monotonic() >= deadline:
            night.notes.append(f"The budget allowed {done} of the {len(cases)} {stage} cases.")
            return
        result = _check(night, bench, case)
        _record(night, run, stage, done + 1, case.id, result)
        if result.verdict == "error":
            return
        yield result


def _check(night: Night, bench: Bench, case: Case) -> Result:
    result = bench.run(case)
    night.peak_stack = max(filter(None, (night.peak_stack, result.peak_stack)), default=None)
    return result


def _record(
    night: Night, run: Path, stage: StageName, number: int, name: str, result: Result
) -> None:
    outcome = Outcome(f"{stage}[{name}]", stage, result.verdict, result.explanation)
    outcome.check = f"{stage}/{number}-{folder_name(name)}"
    outcome.add_evidence(result.to_json())
    night.outcomes.append(outcome)
    result.save(run / outcome.check)
