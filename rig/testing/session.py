"""One pytest run's use of the bench: its settings, its page tests, and the board it holds."""

import contextlib
import hashlib
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path

import pytest
import pytest_timeout
from click import unstyle

from rig import options
from rig.bench import Bench
from rig.board.ports import PortTaken
from rig.case import Case, collect_cases, folder_name, load_pages, update_codes
from rig.console import Console
from rig.errors import RigError, UsageError
from rig.findings import review, text
from rig.search.survey import Row, row_names
from rig.settings import Settings, load_settings
from rig.symbols.coverage import covering
from rig.testing.fixture import Rig

# For the test's own code, where the configuration gives no limit.
_OWN_TIME = 120.0


class _TimeLimits:
    """pytest-timeout's limit for a test, set anew for each step of the bench.

    A test's own `timeout` marker holds from `begin_test` on, so it never counts flashing.
    """

    def __init__(self, item: pytest.Item, is_debugging: bool = False) -> None:
        self._item, self._hook = item, item.config.hook
        self._is_adjustable = item.config.pluginmanager.hasplugin("timeout")
        if is_debugging:
            self.close()
            self._is_adjustable = False

    def allow(self, seconds: float) -> None:
        if self._is_adjustable:
            usual = pytest_timeout.get_env_settings(self._item.config).timeout
            # 0 is how someone at a debugger turns the limit off.
            self._set(0 if usual == 0 else seconds + (usual or _OWN_TIME))

    def begin_test(self) -> None:
        marker = self._item.get_closest_marker("timeout")
        own = marker and (marker.args[0] if marker.args else marker.kwargs.get("timeout"))
        if own is None:
            self.allow(0)
        elif self._is_adjustable:
            self._set(float(own))
            self._is_adjustable = False

    def close(self) -> None:
        if self._item.config.pluginmanager.hasplugin("timeout"):
            self._set(0)

    def _set(self, seconds: float) -> None:
        self._hook.pytest_timeout_cancel_timer(item=self._item)
        if seconds:
            settings = pytest_timeout.get_env_settings(self._item.config)._replace(timeout=seconds)
            self._hook.pytest_timeout_set_timer(item=self._item, settings=settings)


class _NoteConsole(Console):
    def __init__(self, write: Callable[[str, bool], None]) -> None:
        self._write = write

    def say(self, message: str) -> None:
        self._write(message, False)

    def announce(self, message: str) -> None:
        self._write(message, True)


class RigSession:
    def __init__(self, config: pytest.Config, show: Callable[[list[str]], None]) -> None:
        self._config, self._show = config, show
        self._worker: str | None = getattr(config, "workerinput", {}).get("workerid")
        self._notes: list[str] = []
        self._rows: list[Row] = []
        self._console = _NoteConsole(self._say)
        self._bench: Bench | None = None
        self._test: pytest.Item | None = None
        self._start_failure: RigError | None = None
        self._resources = contextlib.ExitStack()
        config.add_cleanup(self._resources.close)

    @cached_property
    def settings(self) -> Settings:
        given = {
            option.key: self._config.getoption(f"tagrig_{option.key}") for option in options.ALL
        }
        return load_settings(given, self._config.invocation_params.dir)

    @cached_property
    def _cases(self) -> list[Case]:
        return collect_cases(self.settings)

    def check_options(self) -> None:
        """Refuse bad options before any test is collected, and carry out `--tagrig-update`."""
        if self._worker:
            return
        with self._keeping_bad_input():
            _check_workers(self.settings, self._config.getoption("numprocesses", None) or 0)
            if self._config.getoption("tagrig_update"):
                self._notes += update_codes(load_pages(self.settings))
            if self.settings.pages and not self._cases:
                raise UsageError("there are no pages to test")
        self._refuse_bad_input()

    def begin(self) -> None:
        """Before any xdist worker starts, so that all add to one lcov.info."""
        with self._keeping_bad_input():
            if self.settings.coverage and not (self._worker or self._config.option.collectonly):
                self._resources.enter_context(covering(self.settings.coverage, self._note))
        self._refuse_bad_input()

    def finish(self) -> None:
        """What the bench says on closing is about the run, and must come before the summary."""
        self._test = None
        # A worker has seen only some rows, and would repeat what the others say.
        if self._bench and self._rows and not self._worker:
            reviewed = review(self._bench, self._rows)
            for line in (*map(text.one_line, reviewed.findings), *text.fixed_lines(reviewed)):
                self._note(unstyle(line))
        self._resources.close()

    def parametrize(self, metafunc: pytest.Metafunc) -> None:
        cases = [pytest.param(None, id="bad-input")]
        with self._keeping_bad_input():
            cases = [pytest.param(case, id=case.id) for case in self._cases]
        metafunc.parametrize("tagrig_case", cases)

    def parametrize_rows(self, metafunc: pytest.Metafunc) -> None:
        names = ["bad-input"]
        with self._keeping_bad_input():
            names = row_names(self.settings)
        # -k takes no blanks.
        metafunc.parametrize("tagrig_row", names, ids=["_".join(each.split()) for each in names])

    def select(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        with self._keeping_bad_input():
            self._select(session, items)
        self._refuse_bad_input()

    @contextlib.contextmanager
    def _keeping_bad_input(self) -> Iterator[None]:
        """Raised during collection, the error would come with a traceback for each test file."""
        try:
            yield
        except UsageError as error:
            self._start_failure = error

    def _refuse_bad_input(self) -> None:
        # xdist drops a worker's exit status, so there the first test reports the error.
        if self._start_failure and not self._worker:
            raise pytest.UsageError(f"tagrig: {self._start_failure}")

    def _select(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        uses_cases = any("tagrig_case" in getattr(item, "fixturenames", ()) for item in items)
        names_tests = any("::" in argument for argument in self._config.args)
        if self._config.getoption("tagrig_pages") and not (uses_cases or names_tests):
            path = Path(__file__).with_name("page_tests.py")
            items += session.genitems(
                pytest.Module.from_parent(session, path=path, nodeid="tagrig")
            )
        if not all(board.is_virtual for board in self.settings.boards):
            dropped = [item for item in items if item.get_closest_marker("tagrig_virtual")]
            items[:] = [item for item in items if not item.get_closest_marker("tagrig_virtual")]
            if dropped:
                self._config.hook.pytest_deselected(items=dropped)
                self._note(f"{len(dropped)} deselected for needing the virtual board")

    def take_notes(self) -> list[str]:
        notes, self._notes = self._notes, []
        return notes

    def lend(self, request: pytest.FixtureRequest) -> Iterator[Rig]:
        # What is said once the bench has started belongs to one test, and is shown with it.
        self._test = request.node if self._bench else None
        with contextlib.closing(_TimeLimits(request.node, self.settings.gdb)) as limits:
            bench = self._ready_bench(request.node, limits)
            self._test = request.node
            limits.begin_test()
            yield from self._lend(request.node, bench)

    def _lend(self, item: pytest.Item, bench: Bench) -> Iterator[Rig]:
        artifacts = self.settings.artifacts and self.settings.artifacts / _test_folder(item.nodeid)
        item.user_properties += [
            ("tagrig_port", bench.description["port"]),
            ("tagrig_build", bench.description["build_id"]),
            *([("tagrig_artifacts", artifacts.name)] if artifacts else []),
        ]
        rig = Rig(bench, _marked(item, "tagrig_fault"), artifacts, self._rows)
        if not (virtual := bench.virtual):
            yield rig
            return
        quirks, card = virtual.quirks, virtual.card
        if marked := _marked(item, "tagrig_virtual"):
            virtual.set_quirks(*quirks, *marked)
        yield rig
        if (virtual.quirks, virtual.card) != (quirks, card):
            virtual.set_quirks(*quirks)
            virtual.insert_card(card)
            virtual.power_cycle()
            virtual.pause()
            bench.restart()

    def _ready_bench(self, item: pytest.Item, limits: _TimeLimits) -> Bench:
        if self._bench:
            self._bench.allow = limits.allow
            self._bench.ready()
            return self._bench
        try:
            if self._start_failure:
                raise self._start_failure
            bench = Bench(self.settings, self._console)
            bench.allow = limits.allow
            self._stop_cleanly_on_signals()
            self._resources.callback(bench.close)
            bench.__enter__().ready()
        except RigError as error:
            if isinstance(error, PortTaken) and self._worker and not self._start_failure:
                error.args = (f"{error}; each xdist worker needs a board of its own",)
            self._start_failure = error
            item.session.shouldfail = "tagrig: the bench is not ready"
            raise
        self._bench = bench
        return bench

    def _stop_cleanly_on_signals(self) -> None:
        """By default these would end pytest at once, and leave the bench's tools and folders."""
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGHUP, signal.SIGTERM):
                if signal.getsignal(number) is signal.SIG_DFL:
                    signal.signal(number, signal.default_int_handler)
                    self._resources.callback(signal.signal, number, signal.SIG_DFL)

    def _say(self, message: str, is_for_the_run: bool) -> None:
        if self._test and not (is_for_the_run or self.settings.gdb):
            # Captured, and so shown if the test fails, or with -s or -rP.
            print(f"tagrig: {message}", file=sys.stderr)
        else:
            self._note(message)

    def _note(self, message: str) -> None:
        if self._worker:
            self._notes.append(f"[{self._worker}] {message}")
        else:
            self._show([*self.take_notes(), message])


def _marked(item: pytest.Item, marker: str) -> list[str]:
    return [str(argument) for mark in item.iter_markers(marker) for argument in mark.args]


def _test_folder(test_id: str) -> str:
    return f"{folder_name(test_id)}-{hashlib.sha256(test_id.encode()).hexdigest()[:6]}"


def _check_workers(settings: Settings, workers: int) -> None:
    boards = settings.boards
    if workers > 1 and (settings.gdb or settings.trace):
        raise UsageError("--tagrig-gdb and --tagrig-trace follow one board: leave out -n")
    if workers > len(boards) and not any(board.is_virtual for board in boards):
        raise UsageError(
            f"-n {workers} needs {workers} boards, one to a worker, and has {len(boards)}; "
            "name them in the settings file"
        )
    ports = [board.http_port for board in boards if board.http_port]
    if workers > 1 and ports and (len(set(ports)) < len(ports) or len(boards) == 1):
        raise UsageError("each worker has a server of its own: give each board its own http-port")
