"""A board on a serial port: locked, flashed through its bootloader, and on the wall clock."""

import shlex
import time

from rig.board import network, ports
from rig.board.base import Board, Say, Watch
from rig.board.inputs import Inputs
from rig.board.link import Link
from rig.board.upload_mark import UploadMark
from rig.build.firmware import UPLOAD_TIMEOUT, Firmware, upload
from rig.build.process import run_tool
from rig.errors import BenchError, UsageError
from rig.server import Plan
from rig.server.lock_step import BoardEvent
from rig.server.running import Server, Serving

UPLOAD_TRIES = 3
_POWER_CYCLE_TIMEOUT = 60.0
# For a USB port to come back, after an upload or a power cycle.
_RETURN_TIME = 15.0
# From a reset to the start of the sketch, with the slowest bootloader.
_BOOT_TIME = 1.5
POWER_CYCLE_TIME = _POWER_CYCLE_TIMEOUT + _RETURN_TIME
UPLOAD_TIME = UPLOAD_TRIES * (UPLOAD_TIMEOUT + _RETURN_TIME)


class ConnectedBoard(Board):
    def __init__(self, port: str, baud: int, power_cycle: str | None, say: Say) -> None:
        self.port, self.link = port, Link(port, baud)
        self.identity = ports.identity(port)
        self._lock = ports.lock_port(port)
        self._power_cycle, self._say = power_cycle, say
        self.can_cycle_power = power_cycle is not None
        self._upload_mark = UploadMark(ports.lasting_identity(port))

    def close(self) -> None:
        self.link.close()
        self._lock.close()

    def upload(self, firmware: Firmware) -> None:
        self.link.close()
        self._upload_mark.set()
        for number in range(1, UPLOAD_TRIES + 1):
            try:
                upload(firmware, self.port)
                break
            except BenchError as error:
                if number == UPLOAD_TRIES:
                    raise BenchError(
                        f"{error}\nGave up after {number} tries. Is the port right, and is "
                        f"{firmware.model} the board's model (--board)?"
                    ) from error
                self._say(f"{error}\nThat was try {number} of {UPLOAD_TRIES}; trying again")
                # A bootloader that has just been spoken to ignores the next upload.
                time.sleep(1.5)
        self._upload_mark.clear()
        self.link.expect_return(_RETURN_TIME)

    def has_half_an_image(self) -> bool:
        return self._upload_mark.is_set()

    def cycle_power(self) -> None:
        self.link.close()
        try:
            command = shlex.split(self._power_cycle or "")
            succeeded, output = run_tool(command, _POWER_CYCLE_TIMEOUT)
        except OSError as error:
            succeeded, output = False, str(error)
        if not succeeded:
            raise BenchError(f"the command {self._power_cycle!r} failed: {output.strip()}")
        self.link.expect_return(_RETURN_TIME)

    def now(self) -> float:
        return time.monotonic()

    def run_sketch(self, server: Server, plan: Plan, inputs: Inputs, watch: Watch) -> Serving:
        # First, or the sketch's last run would find the new plan.
        self.link.reset()
        typed = sorted(inputs.typed)
        with server.play(plan, any_path=True) as serving:
            started = time.monotonic()
            while True:
                data, now = self.link.read(), time.monotonic() - started
                while typed and typed[0][0] + _BOOT_TIME <= now:
                    self.link.write(typed.pop(0)[1])
                events = [BoardEvent(now, "serial", data)] if data else []
                if watch(now, events, list(serving.exchanges), serving.is_busy):
                    return serving

    def host_address(self, board_address: str | None) -> str:
        if board_address:
            return network.facing_address(board_address)
        if ports.is_pseudo_terminal(self.port):
            return "127.0.0.1"
        raise UsageError("this firmware does not tell its address: give --host-ip or --board-ip")
