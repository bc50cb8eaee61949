"""One check: serve, download, read back, compare. The command and the plugin both come here."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from typing import Any, Self

from rig.board.device import Device, Observation
from rig.board.firmware import BUILD_TIMEOUT
from rig.board.platform import Platform
from rig.board.protocol import Board
from rig.board.protocol_device import REVIVE_TIME, ProtocolDevice
from rig.board.real import UPLOAD_TIME
from rig.board.requests import Reply, Target
from rig.case import Case
from rig.check.connecting import take_board
from rig.check.devices import Setup, host_address, set_up_device
from rig.check.expectations import CannotJudge, WrongOutput
from rig.check.judge import Judge
from rig.check.protocol_judge import ProtocolJudge
from rig.check.replay import replay_command
from rig.check.story import story_of
from rig.check.violations import Violations
from rig.console import Console
from rig.errors import BenchError, FirmwareError, RigError, UsageError
from rig.pages import page_from_bytes
from rig.result import Result
from rig.server import Plan
from rig.server.running import Server
from rig.settings import Settings
from rig.virtual import VirtualBoard
from rig.virtual.platform import VirtualPlatform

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

    def __enter__(self) -> Self:
        self.allow(BUILD_TIMEOUT + UPLOAD_TIME + REVIVE_TIME)
        with contextlib.ExitStack() as undo:
            undo.callback(self.close)
            setup = self.take_board()
            with self._violations.explaining():
                self.use(*set_up_device(setup))
            undo.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def take_board(self) -> Setup:
        """The first half of entering, for those who set the firmware up step by step."""
        self.settings, platform = take_board(self.settings, self.console.say, self._resources)
        self.platform: Platform = platform
        self._violations = Violations(platform, self.settings)
        return Setup(
            self.settings, platform, self.console, lambda seconds: self.allow(seconds), self._serve
        )

    def use(self, device: Device, judge: Judge) -> None:
        """The second half of entering."""
        self._device, self._judge = device, judge
        firmware = device.firmware
        flash, static_ram = firmware.sizes() if firmware else (None, None)
        self.description = {
            "name": self.settings.name,
            "port": self.platform.port,
            "virtual": self.platform.is_virtual,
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
        return self.platform.board if isinstance(self.platform, VirtualPlatform) else None

    @property
    def board(self) -> Board:
        """The host's side of the serial protocol."""
        if not isinstance(self._device, ProtocolDevice):
            raise UsageError("this needs firmware that speaks the serial protocol, not a sketch")
        return self._device.board

    def ready(self, first: Case | None = None) -> None:
        """Revive a lost board, start the server, and make the downloads that come before checks.

        A sketch's clean runs wait for the `first` case.
        """
        self._device.revive()
        server = self._serve(self._device.address)
        with self._telling_of_failure(seen := Observation()), self._violations.explaining():
            self._judge.prepare(server, first, seen)

    @property
    def is_stuck(self) -> bool:
        return self._stuck is not None

    def restart(self) -> None:
        """Reset the board, and give it its addresses again."""
        self._device.restart()

    def run(self, case: Case, with_replay: bool = True) -> Result:
        """Check one case. Only bad input, or a bench that cannot start it, raises an error."""
        plan = case.plan()
        try:
            if not self._stuck:
                self.ready(case)
        except FirmwareError:
            if not self._stuck:
                raise
        quirks = self.platform.coming_quirks()
        result = self._stuck or self._check(case, plan)
        if result.passed or not with_replay:
            return result
        options, keys = self.settings.bench_options, self.settings.keys_in_file
        return replace(result, replay=replay_command(case, options, quirks, keys))

    def _check(self, case: Case, plan: Plan) -> Result:
        seen = Observation()
        seen.warnings += [*case.page.warnings, *plan.warnings]
        if case.quirks and not self.platform.is_virtual:
            seen.warnings.append(f"a real board cannot be given the quirks of {case.page.name}")
        outcome: str | None = None
        problem: RigError | None = None
        with self.platform.with_quirks(case.quirks):
            try:
                with self._violations.explaining():
                    outcome = self._judge.check(self._serve(None), case, plan, seen)
                    self._violations.raise_any()
                    if outcome == "gave-up" and self.settings.must_succeed:
                        raise FirmwareError("it gave up, and --must-succeed is set").named(outcome)
            except CannotJudge as reason:
                outcome = "skipped"
                seen.warnings.append(f"{case.id} is not judged: {reason}")
            except (FirmwareError, BenchError) as error:
                problem = error
                seen.final_state = self.platform.describe_state(getattr(error, "outcome", None))
        return self._result(case, seen, outcome, problem)

    def fetch(self, target: Target) -> bytes:
        """Let the board download from any server, and return the card's file."""
        if not isinstance(self._judge, ProtocolJudge):
            raise UsageError("a sketch chooses its own URL; fetch needs the serial protocol")
        return self._judge.fetch(target)

    def _serve(self, board_address: str | None) -> Server:
        if self._server is None:
            host = host_address(self.settings, self.platform, board_address)
            self._server = self._resources.enter_context(Server(host, self.settings.http_port))
        return self._server

    @contextlib.contextmanager
    def _telling_of_failure(self, seen: Observation) -> Iterator[None]:
        """A download that fails before any check has its story and its artifacts too."""
        try:
            yield
        except RigError as error:
            if seen.exchanges is not None:
                seen.final_state = self.platform.describe_state(getattr(error, "outcome", None))
                result = self._result(_FIRST_DOWNLOAD, seen, None, error)
                if self.settings.artifacts:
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
            serial_log=self.platform.link.take_log(),
        )
