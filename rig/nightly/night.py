"""One night: its folder, its stages and its report."""

import contextlib
import math
import secrets
import signal
import threading
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from rig.build.process import run_tool
from rig.console import Console
from rig.errors import BenchError, RigError, UsageError
from rig.nightly import folders
from rig.nightly.stages import Stages
from rig.pages import printable
from rig.report import write_report
from rig.report.record import Night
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
    skip: Collection[str] = (),
    accept: bool = False,
) -> int:
    """Run a night of `budget` seconds into a new folder under `folder`; its exit status.

    With `accept`, it is not compared with earlier nights, and its results become the usual ones.
    """
    if not 0 < budget < math.inf:
        raise UsageError(f"the budget must be more than 0 seconds, not {budget:g}")
    if keep < 1:
        raise UsageError(f"--keep must be at least 1, not {keep}")
    least = settings.min_speed
    if least and settings.rate and all(rate and rate <= least for rate in settings.rate):
        raise UsageError("--min-speed needs a --rate above it, such as max")
    night = Night(
        datetime.now(UTC), settings.seed or 1 + secrets.randbelow(10**9), budget, _commit()
    )
    stages = Stages(night, settings, pytest_args, skip, console)
    try:
        with folders.hold(folder), _terminable():
            run = folders.create_run(folder, night.started)
            console.say(f"writing {run}, seed {night.seed}")
            try:
                stages.run(run, accept)
            except BaseException:
                # Yesterday's page must not pass for today's; but the first error is the news.
                with contextlib.suppress(OSError, RigError):
                    stages.record()
                    write_report(folder, folder / REPORT, console)
                raise
            stages.record()
            # A bench that stays broken must not push out the nights that tested something.
            if any(each.check and each.verdict != "error" for each in night.outcomes):
                for kept in folders.prune(run, keep):
                    console.say(f"left {kept}: it holds files that no night wrote")
            write_report(folder, folder / REPORT, console)
    except _Terminated:
        console.say("the night was terminated")
        return BenchError.exit_status
    except OSError as error:
        console.say(f"the night stopped: {error.filename or folder}: {error.strerror or error}")
        return BenchError.exit_status
    for note in night.notes:
        console.say(note)
    for outcome in reversed(night.regressions):
        console.say(f"regression in {printable(outcome.id)}: {outcome.regression}")
    console.say(f"{night.headline}; see {folder / REPORT}")
    return night.exit_status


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
