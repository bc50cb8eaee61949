"""The stages of a night in order, each recorded before the next begins."""

import contextlib
import os
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rig.bench import Bench
from rig.case import load_pages
from rig.console import Console
from rig.errors import BenchError, FirmwareError, RigError, UsageError
from rig.findings.baseline import bench_name, load_baseline
from rig.nightly import checks, folders
from rig.nightly.checks import StageWork
from rig.nightly.children import run_fuzzing
from rig.nightly.junit import extend_junit
from rig.nightly.regressions import following_baseline, usual_after
from rig.nightly.suite import run_suite
from rig.pages import printable
from rig.paths import bundled
from rig.report.record import (
    BenchFacts,
    CoveredFile,
    Night,
    Outcome,
    StageName,
    Usual,
    from_json,
    load_runs,
    save_night,
)
from rig.settings import Settings
from rig.symbols.coverage import FILE_NAME, covering
from rig.symbols.debug_info import origin_of
from rig.symbols.lcov import read_lcov


class Stage(NamedTuple):
    name: StageName
    run: Callable[[StageWork], None]
    # Of the time that is left when it starts. One that ends by itself may take all.
    share: float = 1
    # A night without time for it could miss a regression, so it cannot pass.
    is_needed: bool = False
    # It is the same each night, so it counts for the coverage.
    is_covered: bool = False
    needs_virtual: bool = False


# After the suite. A new stage is a row here, and its name in `StageName`.
STAGES = (
    Stage("survey", checks.run_survey_rows, is_needed=True, is_covered=True),
    Stage("sweep", checks.run_sweep, is_needed=True),
    Stage("latency", checks.run_latency_sweep),
    Stage("soak", checks.run_soak_stage, share=1 / 3),
    Stage("explore", checks.run_exploration, share=1 / 3),
    Stage("fuzz", run_fuzzing, needs_virtual=True),
)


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
        self._stages = [stage for stage in STAGES if stage.name not in skip]
        self._pages = load_pages(settings)
        self._baseline = load_baseline(settings.baseline)
        self._in_junit = 0
        self._can_go_on = True
        self._coverage: Path | None = None

    def run(self, run: Path, accept: bool = False) -> None:
        self._run = run
        self._save()
        with contextlib.ExitStack() as covered:
            with self._step("starting the bench"):
                self._start_bench(covered)
                self._night.usual = self._usual(accept)
            if self._can_go_on:
                self._run_suite()
            for stage in self._stages:
                if self._can_go_on:
                    with self._step(stage.name):
                        self._run_stage(stage)
        self._night.finished = True

    def record(self) -> None:
        self._save()
        outcomes = self._night.outcomes[self._in_junit :]
        if not self._night.finished:
            outcomes.append(Outcome("finishing", "night", "error", "the night did not finish"))
        extend_junit(self._run / folders.JUNIT, self._night, outcomes)

    def _start_bench(self, covered: contextlib.ExitStack) -> None:
        with Bench(self._settings, self._console) as bench:
            # With named boards, these name the one board that every stage must use.
            self._settings, self._firmware = bench.settings, bench.firmware
            self._night.bench = from_json(BenchFacts, bench.description)
            bench.ready()
        if not self._settings.is_virtual:
            self._stages = [stage for stage in self._stages if not stage.needs_virtual]
            return
        folder = self._run.absolute() / folders.COVERAGE
        covered.enter_context(covering(folder, lambda _: None))
        try:
            with self._bench(replace(self._settings, coverage=folder)):
                self._coverage = folder
        except UsageError as error:
            self._night.notes.append(f"No coverage: {error}.")

    def _usual(self, accept: bool) -> Usual:
        bench = self._night.bench or BenchFacts()
        runs = [] if accept else load_runs(self._run.parent)[0]
        earlier = (each.night for each in runs if each.folder != self._run)
        usual = usual_after([n for n in earlier if n.bench and n.bench.label == bench.label])
        speeds = self._baseline.speeds.get(bench_name(vars(bench)), {})
        return following_baseline(usual, self._baseline.right, max(speeds.values(), default=0))

    def _run_suite(self) -> None:
        settings = replace(self._settings, coverage=self._coverage)
        with self._step("running the suite"):
            self._console.say(f"running the suite; see {self._run / folders.PYTEST_LOG}")
            try:
                run_suite(self._night, self._run, settings, self._pytest_args, self._deadline)
            finally:
                self._in_junit = len(self._night.outcomes)
        # A suite that broke off says nothing against the bench.
        self._can_go_on = True

    def _run_stage(self, stage: Stage) -> None:
        now, rest = time.monotonic(), self._stages[self._stages.index(stage) :]
        if (left := self._deadline - now) <= 0:
            self._can_go_on = False
            news = f"budget left no time for these stages: {', '.join(each.name for each in rest)}"
            if any(each.is_needed for each in rest):
                raise BenchError(f"the {news}; raise --budget")
            self._night.notes.append(f"The {news}.")
            return
        seconds = left * (stage.share if rest[1:] else 1)
        self._console.say(f"{stage.name}: up to {seconds:.0f} s")
        settings = replace(self._settings, coverage=self._coverage if stage.is_covered else None)
        bench = partial(self._bench, settings)
        night, given = self._night, (settings, self._pages, self._baseline)
        stage.run(StageWork(stage.name, night, self._run, *given, now + seconds, bench))
        if any(each.stage == stage.name and each.check for each in night.having("error")):
            self._can_go_on = False

    @contextlib.contextmanager
    def _bench(self, settings: Settings) -> Iterator[Bench]:
        with Bench(settings, self._console, self._firmware) as bench:
            yield bench
            self._can_go_on &= not bench.is_stuck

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
        if self._coverage:
            self._night.coverage = _covered_files(self._coverage, self._settings)
        self._save()

    def _save(self) -> None:
        self._night.seconds = round(time.monotonic() - self._start, 1)
        save_night(self._night, self._run)


def _covered_files(folder: Path, settings: Settings) -> list[CoveredFile]:
    """The user's own first, and of them those with the most lines that never ran."""
    if not (files := read_lcov(folder / FILE_NAME)):
        return []
    firmware = (settings.sketch or settings.project or bundled("arduino")).resolve()
    project = firmware if firmware.is_dir() else firmware.parent
    own = {path for path in files if origin_of(path, project) == "own"}
    covered = []
    for group in (own, files.keys() - own):
        common = os.path.commonpath([path.absolute().parent for path in group] or [Path()])
        for path in group:
            name, file = printable(os.path.relpath(path, common)), files[path]
            covered.append(CoveredFile(name, file.lines_run, len(file.lines), path in own))
    return sorted(
        covered, key=lambda file: (not file.is_own, file.lines_run - file.lines, file.name)
    )
