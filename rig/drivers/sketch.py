"""Any sketch, unmodified: each download starts it afresh, and watches what it does."""

import time
from collections.abc import Callable

from rig.board.base import Board, BoardTime, Inspectable, note_running
from rig.drivers.base import Device, Job, Observation
from rig.check.claims import Endings
from rig.board.inputs import Inputs
from rig.outputs.lines import OwnWords
from rig.board.protocol import wall_limit
from rig.drivers.watch import SketchWatch
from rig.build.firmware import Firmware
from rig.console import Console
from rig.errors import BenchError
from rig.server.running import Server

# After each reset the stock library takes the same source port, and the server's port is fixed.
TIME_WAIT = 62.0


class SketchDevice(Device):
    def __init__(
        self,
        board: Board,
        allow: Callable[[float], None],
        console: Console,
        inputs: Inputs,
        patience: float,
        waits_for_retry: bool,
    ) -> None:
        super().__init__(board, allow)
        self.endings, self.patience = Endings(OwnWords(b"")), patience
        self._console, self._inputs, self._waits_for_retry = console, inputs, waits_for_retry
        # On a connected board.
        self._last_request: float | None = None

    def install(self, firmware: Firmware | None, through_bootloader: bool = False) -> None:
        self.firmware = firmware
        if firmware and not through_bootloader and isinstance(self.board, Inspectable):
            self.board.load_directly(firmware)
        elif firmware:
            self._console.say(f"flashing build {firmware.build_id}")
            self.board.upload(firmware)
        note_running(self.board, firmware)

    def restart(self) -> None:
        """Every download begins with one."""

    def revive(self) -> None:
        """Every download begins with a restart."""

    def download(self, server: Server, job: Job, seen: Observation) -> None:
        self._run(server, job, seen)
        is_open = job.plan.behaviour(1)[0].refusal_time is None
        if self._last_request is not None and is_open and not seen.exchanges:
            self._run_again(self._last_request + TIME_WAIT - time.monotonic(), server, job, seen)
        if seen.exchanges and not isinstance(self.board, BoardTime):
            self._last_request = time.monotonic()

    def _run_again(self, pause: float, server: Server, job: Job, seen: Observation) -> None:
        """The plan has had no say yet, so the silence is the network's and not the sketch's."""
        self._console.announce("no request came; the server may remember the last connection")
        self._allow(wall_limit(TIME_WAIT))
        time.sleep(max(pause, 0))
        self._run(server, job, seen)
        if not seen.exchanges:
            raise BenchError(
                "no request came from the sketch in two tries, although earlier ones did; check "
                "the cable, and whether the sketch connects before the link is up"
            )

    def _run(self, server: Server, job: Job, seen: Observation) -> None:
        start_by = self._inputs.last_time
        seen.watch = watch = SketchWatch(
            self.endings,
            self.patience,
            start_by,
            self._waits_for_retry,
            isinstance(self.board, BoardTime),
        )
        self._allow(wall_limit(job.time_limit + start_by + self.patience))
        serving = self.board.run_sketch(server, job.plan, self._inputs, watch.step)
        seen.timeline, seen.exchanges = serving.timeline, serving.exchanges
        seen.warnings += serving.warnings
        seen.prints = [(message.time, message.text + b"\n") for message in watch.messages]
