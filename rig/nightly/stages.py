"""The stages of a night in order, each recorded before the next begins."""

import contextlib
import os
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from rig.bench import Bench
from rig.case import load_pages
from rig.console import Console
from rig.errors import FirmwareError, RigError, UsageError
from rig.nightly import checks, folders
from rig.nightly.children import run_fuzzing
from rig.nightly.junit import extend_junit
from rig.nightly.suite import run_suite
from rig.pages import SavedPage, printable
from rig.report.record import (
    BenchFacts,
    CoveredFile,
    Night,
    Outcome,
    StageName,
    from_json,
    save_night,
)
from rig.settings import Settings
from rig.symbols.coverage import FILE_NAME, covering
from rig.symbols.lcov import read_lcov

# After the suite: each stage, and its share of the time that is left when it starts.
SHARES: dict[StageName, float] = {
    "survey": 1 / 3,
    "sweep": 1 / 2,
    "latency": 1 / 2,
    "explore": 1 / 3,
    "fuzz": 1,
}
Checks = Callable[[Night, Path, Bench, Sequence[SavedPage], float], None]


class Stages:
    def __init__(
        self,
        night: Night,
        settings: Settings,
        pytest_args: Sequence[str],
        skip: Collection[str],
        console: Console,
    ) -> None:
        self._start = time.monotonic()
        self._deadline = self._start + night.budget
        self._night, self._pytest_args, self._console = night, pytest_args, console
        # The night chooses what is covered, and where that goes.
        self._settings = replace(settings, coverage=None)
        self._stages = [stage for stage in SHARES if stage not in skip]
        self._pages = load_pages(settings)
        self._in_junit = 0
        self._can_go_on = True

    def run(self, run: Path) -> None:
        self._run = run
        self._save()
        with contextlib.ExitStack() as covered:
            with self._step("starting the bench"):
                fixed = self._start_bench(covered)
            if self._can_go_on:
                self._run_suite(fixed)
                self._run_checks("survey", checks.run_survey_plans, fixed)
                if fixed.coverage:
                    self._night.coverage = covered_files(fixed.coverage)
        self._run_checks("sweep", checks.run_sweep, self._settings)
        self._run_checks("latency", checks.run_latency_sweep, self._settings)
        self._run_checks("explore", checks.run_exploration, self._settings)
        if deadline := self._begin("fuzz"):
            with self._step("fuzz"):
                run_fuzzing(self._night, run, self._settings, deadline)
        self._night.finished = True

    def record(self) -> None:
        self._save()
        outcomes = self._night.outcomes[self._in_junit :]
        if not self._night.finished:
            outcomes.append(Outcome("finishing", "night", "error", "the night did not finish"))
        extend_junit(self._run / folders.JUNIT, self._night, outcomes)

    def _start_bench(self, covered: contextlib.ExitStack) -> Settings:
        """The settings for the stages that are the same each night, and so give the coverage."""
        with Bench(self._settings, self._console) as bench:
            # With named boards, these name the one board that every stage must use.
            self._settings = bench.settings
            self._night.bench = from_json(BenchFacts, bench.description)
            bench.ready()
        if not self._settings.is_virtual:
            self._stages = [stage for stage in self._stages if stage != "fuzz"]
            return self._settings
        folder = self._run.absolute() / folders.COVERAGE
        covered.enter_context(covering(folder, lambda _: None))
        try:
            with Bench(settings := replace(self._settings, coverage=folder), self._console):
                return settings
        except UsageError as error:
            self._night.notes.append(f"No coverage: {error}.")
            return self._settings

    def _run_suite(self, settings: Settings) -> None:
        with self._step("running the suite"):
            self._console.say(f"running the suite; see {self._run / folders.PYTEST_LOG}")
            try:
                run_suite(self._night, self._run, settings, self._pytest_args, self._deadline)
            finally:
                self._in_junit = len(self._night.outcomes)
        # A suite that broke off says nothing against the bench.
        self._can_go_on = True

    def _run_checks(self, stage: StageName, run_checks: Checks, settings: Settings) -> None:
        if deadline := self._begin(stage):
            with self._step(stage), Bench(settings, self._console) as bench:
                run_checks(self._night, self._run, bench, self._pages, deadline)
                has_erred = any(each.stage == stage for each in self._night.having("error"))
                self._can_go_on = not (bench.is_stuck or has_erred)

    def _begin(self, stage: StageName) -> float | None:
        """The stage's deadline, if it is to run. The last one gets all that is left."""
        if stage not in self._stages or not self._can_go_on:
            return None
        now = time.monotonic()
        if (left := self._deadline - now) <= 0:
            rest = ", ".join(self._stages[self._stages.index(stage) :])
            self._night.notes.append(f"The budget left no time for these stages: {rest}.")
            self._can_go_on = False
            return None
        seconds = left * (1 if stage == self._stages[-1] else SHARES[stage])
        self._console.say(f"{stage}: up to {seconds:.0f} s")
        return now + seconds

    @contextlib.contextmanager
    def _step(self, name: str) -> Iterator[None]:
        """An error that ends a step is one of the night's outcomes."""
        try:
            yield
        except RigError as error:
            outcome = Outcome(name, "night", "error", str(error))
            if isinstance(error, FirmwareError):
                outcome.verdict = "failed"
            self._night.outcomes.append(outcome)
            self._can_go_on = False
            if isinstance(error, UsageError):
                raise
            self._console.say(str(error))
        self._save()

    def _save(self) -> None:
        self._night.seconds = round(time.monotonic() - self._start, 1)
        save_night(self._night, self._run)


def covered_files(folder: Path) -> list[CoveredFile]:
    """Those with the most lines that never ran come first."""
    if not (files := read_lcov(folder / FILE_NAME)):
        return []
    common = os.path.commonpath([path.absolute().parent for path in files])
    covered = (
        CoveredFile(printable(os.path.relpath(path, common)), file.lines_run, len(file.lines))
        for path, file in files.items()
    )
    return sorted(covered, key=lambda file: (file.lines_run - file.lines, file.name))
