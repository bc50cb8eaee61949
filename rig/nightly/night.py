"""One night: the stages in order, each recorded before the next begins."""

import contextlib
import math
import secrets
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from rig.bench import Bench
from rig.board.process import run_tool
from rig.case import load_pages
from rig.console import Console
from rig.errors import BenchError, FirmwareError, RigError, UsageError
from rig.nightly import folders
from rig.nightly.checks import run_exploration, run_sweep, survey_firmware
from rig.nightly.junit import extend_junit
from rig.nightly.suite import run_suite
from rig.report import write_report
from rig.report.record import BenchFacts, Night, Outcome, from_json, save_night
from rig.settings import Settings

REPORT = "report.html"


class _Terminated(BaseException):
    """SIGTERM or SIGHUP, which unwind like Ctrl-C."""


def run_night(
    settings: Settings,
    folder: Path,
    budget: float,
    keep: int,
    pytest_args: Sequence[str],
    console: Console,
) -> int:
    """Run a night of `budget` seconds into a new folder under `folder`; its exit status."""
    if not 0 < budget < math.inf:
        raise UsageError(f"the budget must be more than 0 seconds, not {budget:g}")
    if keep < 1:
        raise UsageError(f"--keep must be at least 1, not {keep}")
    stages = _Stages(settings, budget, pytest_args, console)
    night = stages.night
    try:
        with folders.hold(folder), _terminable():
            run = folders.create_run(folder, night.started)
            console.say(f"writing {run}, seed {night.seed}")
            try:
                stages.run(run)
            except BaseException:
                # Yesterday's page must not pass for today's; but the first error is the news.
                with contextlib.suppress(OSError, RigError):
                    stages.record(run)
                    write_report(folder, folder / REPORT, console)
                raise
            stages.record(run)
            # A bench that stays broken must not push out the nights that tested something.
            if stages.tested:
                for kept in folders.prune(run, keep):
                    console.say(f"left {kept}: it holds files that no night wrote")
            write_report(folder, folder / REPORT, console)
    except _Terminated:
        console.say("the night was terminated")
        return BenchError.exit_status
    except OSError as error:
        console.say(f"the night stopped: {error.filename or folder}: {error.strerror or error}")
        return BenchError.exit_status
    console.say(f"{night.headline}; see {folder / REPORT}")
    return night.exit_status


class _Stages:
    def __init__(
        self, settings: Settings, budget: float, pytest_args: Sequence[str], console: Console
    ) -> None:
        self._start = time.monotonic()
        self._settings, self._pytest_args, self._console = settings, pytest_args, console
        self._pages = load_pages(settings)
        self._in_junit = 0
        seed = settings.seed or 1 + secrets.randbelow(10**9)
        self.night = Night(datetime.now(UTC), seed, budget, _commit())

    @property
    def tested(self) -> bool:
        return any(each.check and each.verdict != "error" for each in self.night.outcomes)

    def run(self, run: Path) -> None:
        night, deadline = self.night, self._start + self.night.budget
        self._save(run)
        with self._stage(run, "starting the bench"), Bench(self._settings, self._console) as bench:
            # With named boards, these name the one board that every stage must use.
            self._settings = bench.settings
            night.bench = from_json(BenchFacts, bench.description)
            bench.ready()
        if not night.outcomes:
            with self._stage(run, "running the suite"):
                self._console.say(f"running the suite; see {run / folders.PYTEST_LOG}")
                try:
                    run_suite(night, run, self._settings, self._pytest_args, deadline)
                finally:
                    self._in_junit = len(night.outcomes)
            with self._stage(run, "sweeping and exploring"):
                self._sweep_and_explore(run, deadline)
        night.finished = True

    def record(self, run: Path) -> None:
        self._save(run)
        outcomes = self.night.outcomes[self._in_junit :]
        if not self.night.finished:
            outcomes.append(Outcome("finishing", "night", "error", "the night did not finish"))
        extend_junit(run / folders.JUNIT, self.night, outcomes)

    def _sweep_and_explore(self, run: Path, deadline: float) -> None:
        night = self.night
        if time.monotonic() >= deadline:
            night.notes.append("The budget left no time for the survey, the sweep and exploration.")
            return
        with Bench(self._settings, self._console) as bench:
            self._console.say("surveying")
            survey_firmware(night, run, bench, self._pages, (2 * time.monotonic() + deadline) / 3)
            self._save(run)
            if bench.is_stuck or any(each.stage == "survey" for each in night.having("error")):
                return
            self._console.say("sweeping rates")
            run_sweep(night, run, bench, self._pages, (time.monotonic() + deadline) / 2)
            self._save(run)
            if not any(each.stage == "sweep" for each in night.having("error")):
                self._console.say(f"exploring for {max(0, deadline - time.monotonic()):.0f} s")
                run_exploration(night, run, bench, self._pages, deadline)

    @contextlib.contextmanager
    def _stage(self, run: Path, name: str) -> Iterator[None]:
        """An error that ends a stage is one of the night's outcomes."""
        try:
            yield
        except RigError as error:
            outcome = Outcome(name, "night", "error", str(error))
            if isinstance(error, FirmwareError):
                outcome.verdict = "failed"
            self.night.outcomes.append(outcome)
            if isinstance(error, UsageError):
                raise
            self._console.say(str(error))
        self._save(run)

    def _save(self, run: Path) -> None:
        self.night.seconds = round(time.monotonic() - self._start, 1)
        save_night(self.night, run)


@contextlib.contextmanager
def _terminable() -> Iterator[None]:
    def terminate(*_: object) -> None:
        raise _Terminated

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    heeded = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) != signal.SIG_IGN]
    earlier = {number: signal.signal(number, terminate) for number in heeded}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _commit() -> str | None:
    """The checkout's commit, with `-dirty` if a tracked file differs from it."""
    describe = ["git", "describe", "--always", "--abbrev=40", "--dirty", "--exclude=*"]
    try:
        known, output = run_tool(describe, timeout=30)
    except OSError:
        return None
    return output.split()[-1] if known else None
