"""The night's first stage: pytest, in a process of its own."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import ParseError

from pytest import ExitCode

from rig import options
from rig.check.replay import shell_line
from rig.errors import BenchError, UsageError
from rig.nightly import tether
from rig.nightly.folders import JUNIT, PYTEST_LOG
from rig.nightly.junit import JUnitCase, read_junit
from rig.nightly.outcomes import add_evidence, saved_checks
from rig.report.record import Night, Outcome
from rig.settings import Settings

_BOARD_TESTS = Path("tests/board")
# For an interrupted pytest to release the board and write its JUnit file.
_GRACE = 30.0
_LOG_LINES = 15


def plugin_options(settings: Settings) -> list[str]:
    """The options that give pytest the same bench, retries and pages."""
    takes_value = {f"--{option.name}": bool(option.metavar) for option in options.ALL}
    words, given = [], iter(settings.bench_options)
    for name in given:
        # Joined, or pytest would take a value that is a path for a test.
        words.append(f"--tagrig-{name[2:]}" + (f"={next(given)}" if takes_value[name] else ""))
    words += [f"--tagrig-quirk={quirk}" for quirk in settings.quirk]
    words += [
        f"--tagrig-{option.name}={value}"
        for option in options.RETRIES
        if (value := getattr(settings, option.key)) != getattr(Settings, option.key)
    ]
    return words + [f"--tagrig-pages={_relative(path)}" for path in settings.pages]


def run_suite(
    night: Night, run: Path, settings: Settings, pytest_args: Sequence[str], deadline: float
) -> None:
    """Add the tests to `night`, also when interrupted. Raises if the suite was not whole."""
    run, shared = run.absolute(), plugin_options(settings)
    command = [sys.executable, "-m", "pytest", "-p", tether.__name__, *shared]
    command += pytest_args or ([str(_BOARD_TESTS)] if _BOARD_TESTS.is_dir() else [])
    command += [f"--tagrig-artifacts={run / 'suite'}", f"--junitxml={run / JUNIT}"]
    try:
        status = _run_pytest(command, run / PYTEST_LOG, deadline)
    finally:
        try:
            cases = read_junit(run / JUNIT)
        except (OSError, ParseError):
            cases = []
        night.outcomes += [_outcome(night, run, case, shared) for case in cases]
    # A sketch needs no tests of its own: the later stages check it.
    if not (settings.sketch and status == ExitCode.NO_TESTS_COLLECTED):
        _check_complete(status, cases, run / PYTEST_LOG)


def _run_pytest(command: Sequence[str], log: Path, deadline: float) -> int | None:
    """pytest's exit status, or None if the deadline came first."""
    with log.open("wb") as output:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            env=os.environ | {tether.NIGHT_PID: str(os.getpid()), "PYTHONUNBUFFERED": "1"},
            # Or Ctrl-C would reach it twice, the second time while it writes its JUnit file.
            process_group=0,
        )
    try:
        return process.wait(max(0, deadline - time.monotonic()))
    except subprocess.TimeoutExpired:
        return None
    finally:
        _stop(process)


def _stop(process: subprocess.Popen[bytes]) -> None:
    try:
        process.send_signal(signal.SIGINT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_GRACE)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _check_complete(status: int | None, cases: Sequence[JUnitCase], log: Path) -> None:
    if status is None:
        raise BenchError("the budget ran out before the suite had finished; raise --budget")
    verdicts = {case.verdict for case in cases}
    explained = (
        status in (ExitCode.OK, ExitCode.NO_TESTS_COLLECTED)
        or "error" in verdicts
        or (status == ExitCode.TESTS_FAILED and "failed" in verdicts)
    )
    if not explained:
        ending = log.read_text(errors="replace").strip().splitlines()[-_LOG_LINES:]
        kind = UsageError if status == ExitCode.USAGE_ERROR else BenchError
        raise kind("\n".join([f"pytest stopped with status {status}:", *ending]))
    on_board = {case.verdict for case in cases if "tagrig_port" in case.properties}
    if not on_board & {"passed", "failed"} and "error" not in verdicts:
        raise BenchError("no board test ran: the suite must have a test that uses `tagrig`")


def _outcome(night: Night, run: Path, case: JUnitCase, shared: Sequence[str]) -> Outcome:
    outcome = Outcome(case.id, "suite", case.verdict, case.message)
    folder = case.properties.get("tagrig_artifacts")
    checks = saved_checks(run / "suite" / folder) if folder else {}
    checks = {path: check for path, check in checks.items() if path.is_relative_to(run)}
    stacks = [night.peak_stack, *(check["peak_stack"] for check in checks.values())]
    night.peak_stack = max(filter(None, stacks), default=None)
    shown = next(reversed(checks), None)
    if case.verdict in ("failed", "error"):
        if tether.NODE_ID in case.properties:
            outcome.replay = shell_line(["pytest", case.id, *shared])
        # A check may fail on purpose; it is the cause only if the test's message quotes it.
        for path, check in reversed(checks.items()):
            if check["message"] and check["message"].partition("\n")[0] in case.brief:
                add_evidence(outcome, check)
                shown = path
                break
    outcome.check = shown.relative_to(run).as_posix() if shown else None
    return outcome


def _relative(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
