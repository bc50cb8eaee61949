"""A board on a serial port: locked, flashed through its bootloader, and on the wall clock."""

import contextlib
import shlex
import time
from collections.abc import Iterator

from rig.board import network, ports
from rig.board.base import Board, RunningSketch, Say
from rig.board.flashing import LastUpload, UploadMark, reads_back
from rig.board.inputs import Inputs
from rig.board.link import Link, is_garbage
from rig.board.listening import HeardSketch
from rig.build.firmware import UPLOAD_TIMEOUT, Firmware, upload
from rig.build.process import run_tool
from rig.errors import BenchError, UsageError
from rig.server import Plan
from rig.server.running import Server

UPLOAD_TRIES = 3
_POWER_CYCLE_TIMEOUT = 60.0
# For a USB port to come back, after an upload or a power cycle.
_RETURN_TIME = 15.0
# A bootloader that has just been spoken to ignores avrdude for so long.
_DEAF_TIME = 1.5
POWER_CYCLE_TIME = _POWER_CYCLE_TIMEOUT + _RETURN_TIME
UPLOAD_TIME = UPLOAD_TIMEOUT + UPLOAD_TRIES * (UPLOAD_TIMEOUT + _RETURN_TIME)


class WrongBaud(UsageError):
    """What comes from the serial port was sent at another speed."""


class ConnectedBoard(Board):
    def __init__(self, port: str, baud: int, power_cycle: str | None, say: Say) -> None:
        self.port, self.link = port, Link(port, baud)
        self.identity = ports.identity(port)
        self._lock = ports.lock_port(port)
        self._power_cycle, self._say = power_cycle, say
        self.can_cycle_power = power_cycle is not None
        # Once it has, garbage is the firmware's own.
        self._has_made_sense = False
        self._last_upload = LastUpload(self.identity)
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
                time.sleep(_DEAF_TIME)
        self._upload_mark.clear()
        self.link.expect_return(_RETURN_TIME)
        self._last_upload.note(firmware)

    def holds(self, firmware: Firmware) -> bool:
        if ports.is_remote(self.port) or not self._last_upload.was(firmware):
            return False
        self.link.close()
        if not reads_back(firmware, self.port):
            time.sleep(_DEAF_TIME)
            return False
        self._upload_mark.clear()
        return True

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

    @contextlib.contextmanager
    def start_sketch(self, server: Server, plan: Plan, inputs: Inputs) -> Iterator[RunningSketch]:
        sketch = HeardSketch(self.link, inputs.typed)
        with sketch.started(server, plan):
            yield sketch
        if sketch.printed and not (self.is_baud_certain or self._has_made_sense):
            if is_garbage(bytes(sketch.printed), (bytes(e.sent) for e in sketch.serving.exchanges)):
                raise WrongBaud(
                    f"at {self.link.baud} baud the sketch's output is garbage: "
                    f"{bytes(sketch.printed[:16])!r}. Give the speed of its Serial.begin as --baud"
                )
            self._has_made_sense = True

    def host_address(self, board_address: str | None) -> str:
        if board_address:
            return network.facing_address(board_address)
        if ports.is_pseudo_terminal(self.port):
            return "127.0.0.1"
        interface = network.lan_interface(self.fixed_address)
        self._say(f"serving on {interface.address.ip} ({interface.name}); --host-ip overrides that")
        if self.fixed_address and self.fixed_address not in interface.address.network:
            self._say(
                f"the sketch takes the address {self.fixed_address}, which is outside "
                f"{interface.address.network}, so only a router can lead it here"
            )
        return str(interface.address.ip)


def sketch_server(board: Board, host: str, port: int) -> Server:
    """For a sketch that is aimed at it. The same port on each run spares a build and an upload."""
    if not port:
        with contextlib.suppress(BenchError):
            return Server(host, network.usual_port(board.identity))
    return Server(host, port)
