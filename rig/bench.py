"""One check: serve, download, read back, compare. The command and the plugin both come here."""

import contextlib
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from typing import Any, Self

from rig.artifacts import saving_artifacts
from rig.board.base import (
    Board,
    CardAccess,
    HardwareFaults,
    coming_quirks,
    describe_state,
    with_quirks,
)
from rig.board.connected import UPLOAD_TIME
from rig.drivers.base import Device, Observation
from rig.board.protocol import ProtocolClient
from rig.drivers.protocol_firmware import REVIVE_TIME, ProtocolDevice
from rig.board.requests import Reply, Target
from rig.build.firmware import BUILD_TIMEOUT
from rig.case import MAX_BEFORE, Case
from rig.drivers.blame import on_sound_hardware
from rig.drivers.connecting import take_board, virtual_model
from rig.drivers.setup import Setup, host_address, set_up_device
from rig.check.expectations import CannotJudge, WrongOutput
from rig.check.judge import Judge
from rig.check.lead_up import with_lead_up
from rig.drivers.protocol import ProtocolJudge
from rig.check.replay import replay_command
from rig.check.story import story_of
from rig.check.violations import Violations
from rig.console import Console, QuietConsole
from rig.errors import BenchError, FirmwareError, RigError, UsageError
from rig.pages import page_from_bytes, printable
from rig.result import Result
from rig.server import Plan
from rig.server.running import Server
from rig.settings import Settings
from rig.virtual import VirtualBoard
from rig.virtual.platform import SimulatedBoard

_FIRST_DOWNLOAD = Case(page_from_bytes(b"", "the first download"))


class Bench:
    """A board with the right firmware, and the server that feeds it. A context manager.

    `allow` is told, before each long step, how many seconds it may take at most.
    """

    def __init__(self, settings: Settings, console: Console | None = None) -> None:
        self.settings = settings
        self.console = console or Console()
        self.allow: Callable[[float], None] = lambda seconds: None
        self.description: dict[str, Any] = {}
        self._resources = contextlib.ExitStack()
        self._server: Server | None = None
        # Set if the downloads that come before any check have failed. Each check then fails so.
        self._stuck: Result | None = None
        # The last downloads, and the quirks that they were made with.
        self._history: deque[Case] = deque(maxlen=MAX_BEFORE)
        self._history_quirks: tuple[str, ...] = ()
        self._spare: Bench | None = None

    def __enter__(self) -> Self:
        self.allow(BUILD_TIMEOUT + UPLOAD_TIME + REVIVE_TIME)
        with contextlib.ExitStack() as undo:
            undo.callback(self.close)
            setup = self.take_board()
            with self._telling_of_a_hang(), self._blaming():
                self.use(*set_up_device(setup))
            undo.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def take_board(self) -> Setup:
        """The first half of entering, for those who set the firmware up step by step."""
        say = self.console.say
        model = virtual_model(self.settings, say)
        self.settings, board = take_board(self.settings, say, self._resources, model)
        self.board: Board = board
        self._violations = Violations(board, self.settings)
        return Setup(
            self.settings, board, self.console, lambda seconds: self.allow(seconds), self._serve
        )

    def use(self, device: Device, judge: Judge) -> None:
        """The second half of entering."""
        self._device, self._judge = device, judge
        firmware = device.firmware
        flash, static_ram = firmware.sizes() if firmware else (None, None)
        self.description = {
            "name": self.settings.name,
            "port": self.board.port,
            "virtual": self.virtual is not None,
            "board": firmware.model if firmware else self.settings.board,
            "shield": device.chip or self.settings.shield,
            "build_id": device.build_id,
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
        if not isinstance(self._device, ProtocolDevice):
            raise UsageError("this needs firmware that speaks the serial protocol, not a sketch")
        return self._device.client

    def ready(self, first: Case | None = None) -> None:
        """Revive a lost board, start the server, and make the downloads that come before checks.

        A sketch's clean runs wait for the `first` case.
        """
        self._device.revive()
        server = self._serve(self._device.address)
        with self._telling_of_failure(seen := Observation()), self._blaming():
            self._judge.prepare(server, first, seen)

    @property
    def is_stuck(self) -> bool:
        return self._stuck is not None

    def restart(self) -> None:
        """Reset the board, and give it its addresses again."""
        self._device.restart()

    def renew(self) -> None:
        """Make the board as it is when a run begins. A real board keeps what is on its card."""
        if isinstance(self.board, CardAccess):
            self.board.renew_card()
        self._device.restart()
        self._judge.start_over()
        self._history.clear()
        self._stuck = None

    @property
    def knows_any_page(self) -> bool:
        """Whether any page can be judged, and not only those that the user has given."""
        return self._judge.knows_any_page

    @contextlib.contextmanager
    def reading_the_image(self) -> Iterator[None]:
        """Inside, checks take the output from the virtual card, not through the serial line."""
        before, self._judge.may_read_image = self._judge.may_read_image, True
        try:
            yield
        finally:
            self._judge.may_read_image = before

    def second_bench(self, quirks: tuple[str, ...] | None = None) -> "Bench":
        """Another virtual board with this firmware, to be entered. Nobody watches it."""
        settings = replace(self.settings, trace=None, profile=False, gdb=False, artifacts=None)
        quirks = settings.quirk if quirks is None else quirks
        return Bench(replace(settings, quirk=quirks, http_port=0, bootloader=False), QuietConsole())

    def run(self, case: Case, with_replay: bool = True) -> Result:
        """Check one case. Only bad input, or a bench that cannot start it, raises an error."""
        plan = case.plan()
        self._get_ready(case)
        quirks = coming_quirks(self.board)
        if quirks != self._history_quirks:
            self._history.clear()
        earlier, self._history_quirks = tuple(self._history), quirks
        result = self._stuck or self._check_before(case) or self._check(case, plan)
        if result.passed or not with_replay:
            return result
        if result.verdict == "failed" and earlier and not self._stuck:
            case, note = with_lead_up(case, earlier, self._fails_afresh)
            result = replace(result, message=result.message + f"\n  note: {note}" * bool(note))
        options, keys = self.settings.bench_options, self.settings.keys_in_file
        return replace(result, replay=replay_command(case, options, quirks, keys), case=case)

    def _get_ready(self, case: Case) -> None:
        try:
            if not self._stuck:
                self.ready(case)
        except FirmwareError:
            if not self._stuck:
                raise

    def _check_before(self, case: Case) -> Result | None:
        """The result of the first of the case's earlier downloads that does not pass."""
        for number, earlier in enumerate(() if self._judge.starts_afresh else case.before, 1):
            if not (result := self._check(earlier, earlier.plan())).passed:
                place = f"download {number} of {len(case.before) + 1}, {printable(earlier.id)}"
                return replace(result, message=f"in {place}: {result.message}")
            self._get_ready(case)
        return None

    def _fails_afresh(self, case: Case) -> bool:
        bench = self._fresh_bench()
        bench._judge.may_read_image = self._judge.may_read_image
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

    def _check(self, case: Case, plan: Plan) -> Result:
        seen = Observation()
        seen.warnings += [*case.page.warnings, *plan.warnings]
        if case.quirks and not isinstance(self.board, HardwareFaults):
            seen.warnings.append(f"a real board cannot be given the quirks of {case.page.name}")
        if not self._judge.starts_afresh:
            self._history.append(replace(case, before=(), saved_as=None))
        elif case.before:
            seen.warnings.append(f"a sketch starts afresh, so only the last of {case.id} is run")
        outcome: str | None = None
        problem: RigError | None = None
        # Firmware learns of a gateway when it starts.
        is_rerouted = "gateway" in case.quirks and isinstance(self.board, HardwareFaults)
        with with_quirks(self.board, case.quirks):
            try:
                with self._blaming():
                    if is_rerouted:
                        self._device.restart()
                    outcome = self._judge.check(self._serve(None), case, plan, seen)
                    self._violations.raise_any()
                    if outcome == "gave-up" and self.settings.must_succeed:
                        raise FirmwareError("it gave up, and --must-succeed is set").named(outcome)
            except CannotJudge as reason:
                outcome = "skipped"
                seen.warnings.append(f"{case.id} is not judged: {reason}")
            except (FirmwareError, BenchError) as error:
                problem = error
                seen.final_state = describe_state(self.board, getattr(error, "outcome", None))
        return self._result(case, seen, outcome, problem)

    def fetch(self, target: Target) -> bytes:
        """Let the board download from any server, and return the card's file."""
        if not isinstance(self._judge, ProtocolJudge):
            raise UsageError("a sketch chooses its own URL; fetch needs the serial protocol")
        return self._judge.fetch(target)

    def _serve(self, board_address: str | None) -> Server:
        if self._server is None:
            host = host_address(self.settings, self.board, board_address)
            self._server = self._resources.enter_context(Server(host, self.settings.http_port))
        return self._server

    @contextlib.contextmanager
    def _blaming(self) -> Iterator[None]:
        with on_sound_hardware(self.board), self._violations.explaining():
            yield

    @contextlib.contextmanager
    def _telling_of_a_hang(self) -> Iterator[None]:
        """Firmware can be stuck before there is any download to tell of."""
        try:
            yield
        except FirmwareError as error:
            if error.outcome in ("hang", "crash"):
                state = describe_state(self.board, error.outcome)
                error.args = ("\n".join([str(error), *(f"the board {line}" for line in state)]),)
            raise

    @contextlib.contextmanager
    def _telling_of_failure(self, seen: Observation) -> Iterator[None]:
        """A download that fails before any check has its story and its artifacts too."""
        try:
            yield
        except RigError as error:
            if seen.exchanges is not None:
                seen.final_state = describe_state(self.board, getattr(error, "outcome", None))
                result = self._result(_FIRST_DOWNLOAD, seen, None, error)
                if self.settings.artifacts:
                    with saving_artifacts(self.console):
                        result.save(self.settings.artifacts / "first-download")
                error.args = (result.explanation,)
                self._stuck = result if result.verdict == "failed" else None
            raise

    def _result(
        self, case: Case, seen: Observation, outcome: str | None, problem: RigError | None
    ) -> Result:
        reply, is_blamed = seen.reply or Reply(), isinstance(problem, FirmwareError)
        warnings = (*seen.warnings, *reply.warnings, *self._violations.take_warnings())
        mismatch = problem.mismatch if isinstance(problem, WrongOutput) else None
        return Result(
            verdict="failed" if is_blamed else "error" if problem else "passed",
            outcome=getattr(problem, "outcome", None) if problem else outcome,
            message=str(problem or ""),
            page=case.page.name,
            page_bytes=len(case.page.body),
            rate=case.rate,
            faults=tuple(map(str, case.faults)),
            quirks=case.quirks,
            seed=case.seed,
            replay="",
            bench=self.description,
            stamp=seen.placement.stamp,
            start=seen.placement.start,
            **asdict(replace(reply, warnings=warnings)),
            mismatch=asdict(mismatch) if mismatch else None,
            retries=self._device.take_retries(),
            codes=seen.after.codes if seen.after else None,
            output_name=self._judge.output_name,
            timeline=seen.timeline,
            story=story_of(seen) if problem else (),
            prints=bytes(seen.watch.serial) if seen.watch else b"".join(t for _, t in seen.prints),
            serial_log=self.board.link.take_log(),
        )
