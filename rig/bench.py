"""One check: record a run, and judge it. The command and the plugin both come here."""

import contextlib
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, Self

from rig.artifacts import saving_artifacts
from rig.board.base import Board, CardAccess, HardwareFaults, coming_quirks, describe_state
from rig.board.connected import UPLOAD_TIME, sketch_server
from rig.board.inputs import Inputs
from rig.board.protocol import ProtocolClient
from rig.board.protocol.requests import Target
from rig.build.firmware import BUILD_TIMEOUT, Firmware
from rig.case import MAX_BEFORE, Case, routes_of
from rig.case.model import MOST_ROUNDS
from rig.check.judge import judge
from rig.check.leaks import LeakWatch, leak_watch
from rig.check.learning import Learner
from rig.check.reference import Reference
from rig.check.replay import replay_command, with_earlier_downloads
from rig.check.results import result_of
from rig.check.verdict import Verdict
from rig.console import Console, QuietConsole
from rig.drivers.base import Driver, Setup
from rig.drivers.connecting import first_build, take_board, virtual_model
from rig.drivers.hardware import HardwareLog, blamed
from rig.drivers.protocol import ProtocolDriver, ReportingDriver
from rig.drivers.protocol_firmware import REVIVE_TIME
from rig.drivers.run import Run
from rig.drivers.setup import host_address, set_up_driver
from rig.drivers.sketch import SketchDriver
from rig.errors import BenchError, FirmwareError, UsageError
from rig.pages import printable
from rig.result import Result
from rig.server.running import Server
from rig.settings import Settings
from rig.symbols.debug_info import debug_info
from rig.virtual import VirtualBoard
from rig.virtual.simulated_board import SimulatedBoard


class Bench:
    """A board with the right firmware, and the server that feeds it. A context manager.

    `firmware` is one that was built for these settings; without it, the bench builds its own.
    `allow` is told, before each long step, how many seconds it may take at most.
    """

    def __init__(
        self, settings: Settings, console: Console | None = None, firmware: Firmware | None = None
    ) -> None:
        self.settings, self.firmware = settings, firmware
        self.console = console or Console()
        self.allow: Callable[[float], None] = lambda seconds: None
        self.description: dict[str, Any] = {}
        self._resources = contextlib.ExitStack()
        self._server: Server | None = None
        # Set if the driver's first download has failed. Each check then fails so.
        self._stuck: Result | None = None
        self._has_no_reference = False
        # The last downloads, and the quirks that they were made with.
        self._history: deque[Case] = deque(maxlen=MAX_BEFORE)
        self._history_quirks: tuple[str, ...] = ()
        self._spare: Bench | None = None
        self._teacher: Learner | None = None

    def __enter__(self) -> Self:
        self.allow(BUILD_TIMEOUT + UPLOAD_TIME + REVIVE_TIME)
        with contextlib.ExitStack() as undo:
            undo.callback(self.close)
            setup = self.take_board()
            with self._blaming():
                self.firmware = self.firmware or first_build(self.settings, self.console.say)
                self.use(set_up_driver(setup, self.firmware))
            undo.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def take_board(self) -> Setup:
        """The first half of entering, for those who set the firmware up step by step."""
        say = self.console.say
        model = self.firmware.model if self.firmware else virtual_model(self.settings, say)
        self.settings, board = take_board(self.settings, say, self._resources, model)
        self.board: Board = board
        self._hardware = HardwareLog(board, self.settings)
        self._routes = routes_of(self.settings)
        return Setup(
            self.settings,
            board,
            self.console,
            lambda seconds: self.allow(seconds),
            self._serve,
            self._hardware,
        )

    def use(self, driver: Driver) -> None:
        """The second half of entering."""
        self._driver, firmware = driver, driver.firmware
        self._learner = Learner(driver, self.board, self.settings, self.console, self._teacher)
        flash, static_ram = firmware.sizes() if firmware else (None, None)
        self.description = {
            "name": self.settings.name,
            "port": self.board.port,
            "virtual": self.virtual is not None,
            "board": firmware.model if firmware else self.settings.board,
            "shield": driver.chip or self.settings.shield,
            "build_id": driver.build_id,
            "flash": flash,
            "static_ram": static_ram,
        }

    def close(self) -> None:
        self._resources.close()

    @property
    def virtual(self) -> VirtualBoard | None:
        return self.board.simulator if isinstance(self.board, SimulatedBoard) else None

    @property
    def client(self) -> ProtocolClient:
        """The host's side of the serial protocol."""
        if not isinstance(self._driver, ReportingDriver):
            raise UsageError("this needs firmware that speaks the serial protocol, not a sketch")
        return self._driver.device.client

    @property
    def server(self) -> Server:
        """The one that the firmware is aimed at."""
        return self._serve(None)

    @property
    def inputs(self) -> Inputs:
        return self._driver.inputs if isinstance(self._driver, SketchDriver) else Inputs()

    @property
    def is_stuck(self) -> bool:
        """Whether a download without faults has failed, so that no check could say more."""
        return self._stuck is not None or self._has_no_reference

    @property
    def knows_any_page(self) -> bool:
        """Whether any page can be judged, and not only those that the user has given."""
        return bool(self.reading and self.reading.is_exact)

    @property
    def reading(self) -> Reference | None:
        """How the firmware was read for the last case."""
        return self._learner.latest

    def ready(self, first: Case | None = None) -> None:
        """Revive a lost board, start the server, and make the downloads that come before checks.

        The control runs wait for the `first` case.
        """
        self._prepare(first)
        if first:
            self._learner.reference(self._routed(first))

    def _prepare(self, first: Case | None) -> None:
        with self._blaming():
            failed = self._driver.prepare(first and self._routed(first))
        if failed:
            error = blamed(failed.error, failed.hardware)
            assert error
            result = self._result(failed, Verdict.of_error(error), None)
            if self.settings.artifacts:
                with saving_artifacts(self.console):
                    result.save(self.settings.artifacts / "first-download")
            error.args = (result.explanation,)
            self._stuck = result if result.verdict == "failed" else None
            raise error

    def reference(self, case: Case, is_thorough: bool = False) -> Reference:
        """With `is_thorough`, a sketch gets an hour to show whether it repeats."""
        self._get_ready(case)
        return self._learner.reference(self._routed(case), is_thorough)

    def restart(self) -> None:
        """Reset the board, and give it its addresses again."""
        self._driver.restart()

    def renew(self) -> None:
        """Make the board as it is when a run begins. A real board keeps what is on its card."""
        if isinstance(self.board, CardAccess):
            self.board.renew_card()
        self._driver.restart()
        self._driver.start_over()
        self._history.clear()
        self._stuck, self._has_no_reference = None, False

    def note_branches(self) -> None:
        """From now on each `Run` has the branches that it took, if the board can tell them."""
        if self.virtual and self._driver.firmware and self._driver.firmware.elf:
            self.virtual.record_branches()
            self._driver.notes_branches = True

    @contextlib.contextmanager
    def reading_the_image(self) -> Iterator[None]:
        """Inside, checks take the output from the virtual card, not through the serial line."""
        before, self._driver.may_read_image = self._driver.may_read_image, True
        try:
            yield
        finally:
            self._driver.may_read_image = before

    def second_bench(self, quirks: tuple[str, ...] | None = None) -> "Bench":
        """Another virtual board with this firmware, to be entered. Nobody watches it."""
        settings = replace(self.settings, trace=None, profile=False, gdb=False, artifacts=None)
        quirks = settings.quirk if quirks is None else quirks
        settings = replace(settings, quirk=quirks, http_port=0, bootloader=False)
        second = Bench(settings, QuietConsole(), self.firmware)
        second._teacher = self._learner
        return second

    def run(self, case: Case, with_replay: bool = True) -> Result:
        """Check one case. Only bad input, or a bench that cannot start it, raises an error."""
        case.plan()
        self._get_ready(case)
        quirks = coming_quirks(self.board)
        if quirks != self._history_quirks:
            self._history.clear()
        earlier, self._history_quirks = tuple(self._history), quirks
        result = self._stuck or self._check_before(case) or self._check(case)
        if result.passed or not with_replay:
            return result
        if result.verdict == "failed" and earlier and not self.is_stuck:
            case, note = with_earlier_downloads(case, earlier, self._fails_afresh)
            result = replace(result, message=result.message + f"\n  note: {note}" * bool(note))
        options, keys = self.settings.bench_options, self.settings.keys_in_file
        return replace(result, replay=replay_command(case, options, quirks, keys), case=case)

    def run_in_parts(
        self,
        case: Case,
        reference: Reference,
        is_enough: Callable[[float], bool],
        take: Callable[[Run], bool],
    ) -> None:
        """One long power-on of a sketch, until `is_enough` of its time, or `take` of a part."""
        assert isinstance(self._driver, SketchDriver)
        self._learner.describe(reference)
        waiting = reference.waiting_for(replace(case, rounds=MOST_ROUNDS))
        self._driver.run_in_parts(self._routed(case), waiting, reference.rhythm, is_enough, take)

    def fetch(self, target: Target) -> bytes:
        """Let the board download from any server, and return the card's file."""
        if not isinstance(self._driver, ProtocolDriver):
            raise UsageError("a sketch chooses its own URL; fetch needs the serial protocol")
        return self._driver.fetch(target)

    def _get_ready(self, case: Case) -> None:
        try:
            if not self._stuck:
                self._prepare(case)
        except FirmwareError:
            if not self._stuck:
                raise

    def _check_before(self, case: Case) -> Result | None:
        """The result of the first of the case's earlier downloads that does not pass."""
        for number, earlier in enumerate(() if self._driver.starts_afresh else case.before, 1):
            if not (result := self._check(earlier)).passed:
                place = f"download {number} of {len(case.before) + 1}, {printable(earlier.id)}"
                return replace(result, message=f"in {place}: {result.message}")
            self._get_ready(case)
        return None

    def _fails_afresh(self, case: Case) -> bool:
        bench = self._fresh_bench()
        bench._driver.may_read_image = self._driver.may_read_image
        return bench.run(case, with_replay=False).verdict == "failed"

    def _fresh_bench(self) -> "Bench":
        """A second virtual board, so that the first stays as the failure left it."""
        if not self.virtual:
            self.renew()
            return self
        if self._spare and self._spare.virtual:
            self._spare.virtual.set_quirks(*self._history_quirks)
            self._spare.renew()
        else:
            second = self.second_bench(self._history_quirks)
            self._spare = self._resources.enter_context(second)
            self._spare.allow = lambda seconds: self.allow(seconds)
        return self._spare

    def _check(self, case: Case) -> Result:
        reference = self._learner.reference(routed := self._routed(case))
        self._learner.describe(reference)
        self._has_no_reference = bool(reference.is_broken or reference.flaw)
        if reference.runs and self._has_no_reference:
            # Again, so that the board stands as that run leaves it.
            run = self._learner.clean_run(reference)
            return self.judged(run, reference)[1]
        if not self._driver.starts_afresh:
            self._history.append(replace(case, before=(), saved_as=None))
        run = self._driver.run(routed, reference.waiting_for(routed))
        if (others := reference.bodies_to_run(run)) and not run.error:
            self._learner.note_state()
            reference = self._learner.with_clean_runs(reference, routed, others)
        run = replace(run, warnings=(*self._warnings_about(case), *run.warnings))
        return self.judged(run, reference)[1]

    def judged(
        self, run: Run, reference: Reference, watch: LeakWatch | None = None
    ) -> tuple[Verdict, Result]:
        """`watch` has followed this run, and any parts that came before it."""
        watch, firmware = watch or leak_watch(run, reference.rhythm), self._driver.firmware
        leaks = watch.leaks()
        verdict = judge(run, reference, leaks)
        told = "".join((verdict.message, *verdict.warnings))
        # Reading the lines takes a second.
        if firmware and firmware.elf and any(str(leak) in told for leak in leaks):
            info = debug_info(firmware.elf, firmware.project.folder)
            verdict = judge(run, reference, watch.leaks(info))
        return verdict, self._result(run, verdict, reference)

    def _warnings_about(self, case: Case) -> Iterator[str]:
        yield from (*case.page.warnings, *case.plan().warnings)
        if case.quirks and not isinstance(self.board, HardwareFaults):
            yield f"a real board cannot be given the quirks of {case.page.name}"
        if case.before and self._driver.starts_afresh:
            yield f"a sketch starts afresh, so only the last of {case.id} is run"

    def _routed(self, case: Case) -> Case:
        return replace(case, routes=self._routes) if self._routes else case

    def _serve(self, board_address: str | None) -> Server:
        if self._server is None:
            host, port = (
                host_address(self.settings, self.board, board_address),
                self.settings.http_port,
            )
            is_aimed = (
                self.settings.sketch
                and not self.virtual
                and not (self.firmware and self.firmware.has_tagrig_library)
            )
            server = sketch_server(self.board, host, port) if is_aimed else Server(host, port)
            self._server = self._resources.enter_context(server)
        return self._server

    @contextlib.contextmanager
    def _blaming(self) -> Iterator[None]:
        """Firmware can fail before there is any run to tell of."""
        try:
            yield
        except (FirmwareError, BenchError) as error:
            true = blamed(error, self._hardware.look())
            assert true
            if isinstance(true, FirmwareError) and true.outcome in ("hang", "crash"):
                state = describe_state(self.board, true.outcome)
                true.args = ("\n".join([str(true), *(f"the board {line}" for line in state)]),)
            if true is error:
                raise
            raise true from error

    def _result(self, run: Run, verdict: Verdict, reference: Reference | None) -> Result:
        outcome = None if verdict.kind == "unclear" else verdict.outcome
        is_bad = verdict.kind != "passed"
        if self.virtual and not self.description["shield"]:
            # A sketch's driver has chosen it by now.
            self.description["shield"] = self.virtual.shield
        return replace(
            result_of(
                run, verdict, reference, describe_state(self.board, outcome) if is_bad else ()
            ),
            bench=self.description,
            retries=self._driver.take_retries(),
            serial_log=self.board.link.take_log(),
        )
