"""The night's later stages, which need no pytest: the survey, the rate sweep and exploration."""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rig.bench import Bench
from rig.case import Case, folder_name
from rig.nightly.outcomes import add_evidence
from rig.pages import SavedPage
from rig.report.record import Night, Outcome, Stage, SurveyRow, SweepPoint
from rig.result import Result
from rig.search.explore import explored_cases
from rig.search.survey import run_survey
from rig.search.sweep import summarise, sweep_cases

# Only large pages show saturation, and the suite has already tried the others.
_SWEPT_PAGES = 3
# Broken firmware fails every plan, and would fill the disk with the same news.
_MOST_FINDINGS = 10


def survey_firmware(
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
    results: list[Result] = []
    for number, case in enumerate(cases, 1):
        if time.monotonic() >= deadline:
            night.notes.append(f"The budget allowed {len(results)} of {len(cases)} swept rates.")
            return
        results.append(result := _check(night, bench, case))
        _record(night, run, "sweep", number, case.id, result)
        if result.verdict == "error":
            return
        if result.throughput:
            night.sweep.append(SweepPoint(result.page, case.rate, result.throughput, result.passed))
    # Only a whole sweep gives figures that compare.
    summary = summarise(results)
    best_of_small_pages = max((each.achieved for each in night.sweep if each.passed), default=None)
    night.saturates_at = summary["saturates_at"]
    night.top_rate = summary["top_rate"] or best_of_small_pages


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


def _check(night: Night, bench: Bench, case: Case) -> Result:
    result = bench.run(case)
    night.peak_stack = max(filter(None, (night.peak_stack, result.peak_stack)), default=None)
    return result


def _record(night: Night, run: Path, stage: Stage, number: int, name: str, result: Result) -> None:
    outcome = Outcome(f"{stage}[{name}]", stage, result.verdict, result.explanation)
    outcome.check = f"{stage}/{number}-{folder_name(name)}"
    add_evidence(outcome, result.to_json())
    night.outcomes.append(outcome)
    result.save(run / outcome.check)
