"""The pytest plugin. Every pytest run loads it, so the rig is imported only once it is used."""

from __future__ import annotations

import os
import sys
from collections.abc import Generator, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from rig import options
from rig.errors import NEEDS_WSL, BenchError, RigError

if TYPE_CHECKING:
    from rig.testing.fixture import Rig
    from rig.testing.session import RigSession

_WITH_VALUE = {f"--tagrig-{option.name}" for option in options.ALL if option.metavar}
_SESSION: pytest.StashKey[RigSession] = pytest.StashKey()
_NOTES: pytest.StashKey[_Notes] = pytest.StashKey()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("tagrig", "tagrig: downloads on an Arduino")
    for option in options.ALL:
        kind: dict[str, Any] = {"action": "store_true"}
        if option.metavar:
            kind = {"action": "append" if option.many else "store", "metavar": option.metavar}
        group.addoption(f"--tagrig-{option.name}", help=option.help, **kind)
    group.addoption(
        "--tagrig-update", action="store_true", help="Write the pages' .codes from the oracle."
    )


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    is_ours = _has_options(config) and not hasattr(config, "workerinput")
    if is_ours and (arguments := _fixed_arguments(config)):
        return pytest.main(arguments, list(config.invocation_params.plugins or ()))
    return None


def _fixed_arguments(config: pytest.Config) -> list[str] | None:
    """The arguments with `=` before each value, if one of them has misled pytest.

    pytest looks for its configuration before it knows any plugin's options. It takes the value of
    `--tagrig-port /dev/ttyACM0` for a test, makes /dev the root, and reads no configuration.
    """
    here = config.invocation_params.dir
    if config.inipath and here.is_relative_to(config.inipath.parent):
        return None
    words, fixed, misled = map(str, config.invocation_params.args), [], False
    for word in words:
        if word in _WITH_VALUE:
            value = next(words, "")
            misled |= _is_elsewhere(value, here)
            word = f"{word}={value}"
        fixed.append(word)
    return fixed if misled else None


def _is_elsewhere(value: str, here: Path) -> bool:
    # Not resolved: pytest does not follow links either.
    path = Path(os.path.normpath(here / value))
    return os.access(path, os.F_OK) and not path.is_relative_to(here)


def pytest_configure(config: pytest.Config) -> None:
    for marker in (
        "tagrig_fault(*faults): plan these faults for the test's downloads",
        "tagrig_virtual(*quirks): needs the virtual board; deselected on a real one",
    ):
        config.addinivalue_line("markers", marker)
    config.stash[_NOTES] = _Notes(config)
    config.pluginmanager.register(config.stash[_NOTES], "tagrig-notes")
    if _has_options(config):
        _session(config).check_options()


def _has_options(config: pytest.Config) -> bool:
    given = (value for key, value in vars(config.option).items() if key.startswith("tagrig_"))
    return any(value not in (None, False) for value in given)


def _session(config: pytest.Config) -> RigSession:
    if _SESSION not in config.stash:
        if sys.platform == "win32":
            raise pytest.UsageError(f"tagrig: {NEEDS_WSL}")
        from rig.testing.session import RigSession

        config.stash[_SESSION] = RigSession(config, config.stash[_NOTES].show)
    return config.stash[_SESSION]


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "tagrig_case" in metafunc.fixturenames:
        _session(metafunc.config).parametrize(metafunc)
    if "tagrig_row" in metafunc.fixturenames:
        _session(metafunc.config).parametrize_rows(metafunc)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(
    session: pytest.Session, config: pytest.Config, items: list[pytest.Item]
) -> None:
    if _SESSION in config.stash or any(map(_uses_rig, items)):
        _session(config).select(session, items)


def _uses_rig(item: pytest.Item) -> bool:
    has_fixture = "tagrig" in getattr(item, "fixturenames", ())
    return has_fixture or item.get_closest_marker("tagrig_virtual") is not None


@pytest.fixture
def tagrig(request: pytest.FixtureRequest) -> Iterator[Rig]:
    """The bench: `tagrig.check(page)` downloads a page on the board and compares the card."""
    yield from _session(request.config).lend(request)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if _SESSION in item.config.stash:
        error = call.excinfo.value if call.excinfo else None
        if isinstance(error, RigError) and report.failed:
            report.longrepr = str(error)
            report.__dict__["tagrig_status"] = error.exit_status
            if isinstance(error, BenchError) and report.when == "call":
                # pytest and JUnit call a failure outside the test's body an error.
                report.when = "setup"
        # On the report, so that they reach the terminal from an xdist worker too.
        report.__dict__["tagrig_notes"] = item.config.stash[_SESSION].take_notes()
    return report


class _Notes:
    """Prints what the rig has to say, and sets the exit status: a bench fault's, or a doubt's."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._statuses: set[int] = set()

    @pytest.hookimpl(wrapper=True)
    def pytest_sessionstart(self) -> Generator[None, None, None]:
        if session := self._config.stash.get(_SESSION, None):
            session.begin()
        yield
        if session:
            self.show(session.take_notes())

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: object) -> None:
        self.show(getattr(node, "workeroutput", {}).get("tagrig_notes", []))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            self._statuses.add(getattr(report, "tagrig_status", 1))
        self.show(getattr(report, "tagrig_notes", []))

    def show(self, notes: list[str]) -> None:
        if terminal := self._config.pluginmanager.get_plugin("terminalreporter"):
            capture = self._config.pluginmanager.get_plugin("capturemanager")
            for note in notes:
                with capture.global_and_fixture_disabled() if capture else nullcontext():
                    terminal.ensure_newline()
                    terminal.write_line(f"tagrig: {note}")
                    terminal.flush()

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if _SESSION in self._config.stash:
            self._config.stash[_SESSION].finish()
        if (output := getattr(self._config, "workeroutput", None)) is not None:
            # A worker that was given no test has had no report to put them on.
            if _SESSION in self._config.stash:
                output["tagrig_notes"] = self._config.stash[_SESSION].take_notes()
        elif self._statuses - {1}:
            session.exitstatus = next(each for each in (3, 1, 2) if each in self._statuses)
