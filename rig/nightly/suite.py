"""The night's first stage: pytest, in a process of its own."""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from pytest import ExitCode

from rig.check.replay import shell_line
from rig.errors import BenchError, UsageError
from rig.nightly import suite_plugin
from rig.nightly.children import end_of, run_child, shared_options
from rig.nightly.folders import JUNIT, PYTEST_LOG
from rig.nightly.junit import JUnitCase, read_junit
from rig.report.record import Night, Outcome
from rig.settings import Settings

_BOARD_TESTS = Path("tests/board")


def plugin_options(settings: Settings) -> list[str]:
    """The options that give pytest the same bench, retries, pages and baseline."""
    pages = [f"--tagrig-pages={_relative(path)}" for path in settings.pages]
    baseline = [f"--tagrig-baseline={_relative(settings.baseline)}"] if settings.baseline else []
    return shared_options(settings, "--tagrig-") + pages + baseline


def run_suite(
    night: Night, run: Path, settings: Settings, pytest_args: Sequence[str], deadline: float
) -> None:
    """Add the tests to `night`, also when interrupted. Raises if the suite was not whole."""
    run, shared = run.absolute(), plugin_options(settings)
    command = [sys.executable, "-m", "pytest", "-p", suite_plugin.__name__, *shared]
    command += pytest_args or ([str(_BOARD_TESTS)] if _BOARD_TESTS.is_dir() else [])
    command += [f"--tagrig-artifacts={run / 'suite'}", f"--junitxml={run / JUNIT}"]
    command += [f"--tagrig-coverage={settings.coverage}"] * bool(settings.coverage)
    try:
        variables = {suite_plugin.NIGHT_PID: str(os.getpid())}
        status = run_child(command, deadline, run / PYTEST_LOG, variables=variables)
    finally:
        try:
            cases = read_junit(run / JUNIT)
        except (OSError, ParseError):
            cases = []
        night.outcomes += [_outcome(night, run, case, shared) for case in cases]
    # A sketch needs no tests of its own: the later stages check it.
    if not (settings.sketch and status == ExitCode.NO_TESTS_COLLECTED):
        _check_complete(status, cases, run / PYTEST_LOG)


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
        kind = UsageError if status == ExitCode.USAGE_ERROR else BenchError
        raise kind(f"pytest stopped with status {status}:\n{end_of(log)}")
    on_board = {case.verdict for case in cases if "tagrig_port" in case.properties}
    if not on_board & {"passed", "failed"} and "error" not in verdicts:
        raise BenchError("no board test ran: the suite must have a test that uses `tagrig`")


def _outcome(night: Night, run: Path, case: JUnitCase, shared: Sequence[str]) -> Outcome:
    outcome = Outcome(case.id, "suite", case.verdict, case.message)
    folder = case.properties.get("tagrig_artifacts")
    checks = _saved_checks(run / "suite" / folder) if folder else {}
    checks = {path: check for path, check in checks.items() if path.is_relative_to(run)}
    for check in checks.values():
        night.note_stack(check["peak_stack"])
    shown = next(reversed(checks), None)
    if case.verdict in ("failed", "error"):
        if suite_plugin.NODE_ID in case.properties:
            outcome.replay = shell_line(["pytest", case.id, *shared])
        # A check may fail on purpose; it is the cause only if the test's message quotes it.
        for path, check in reversed(checks.items()):
            if check["message"] and check["message"].partition("\n")[0] in case.brief:
                outcome.add_evidence(check)
                if check["verdict"] == "unclear":
                    outcome.verdict = "unclear"
                shown = path
                break
    outcome.check = shown.relative_to(run).as_posix() if shown else None
    return outcome


def _relative(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _saved_checks(folder: Path) -> dict[Path, dict[str, Any]]:
    """A test's checks in order, without any that a kill or a full disk left unreadable."""
    checks = {}
    for path in sorted(folder.glob("*/result.json"), key=lambda path: path.parent.name.zfill(9)):
        try:
            checks[path.parent] = json.loads(path.read_bytes())
        except (OSError, ValueError):
            continue
    return checks
