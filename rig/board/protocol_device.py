"""A locked board, kept in working order: flashed, addressed, and revived when it is lost."""

import os
import shlex
import time
from collections.abc import Callable, Mapping

from rig.board import ports
from rig.board.firmware import UPLOAD_TIMEOUT, Firmware, upload
from rig.board.network import mac_address
from rig.board.process import run_tool
from rig.board.protocol import GREETING_TIME, VERSION, Board, Greeting
from rig.errors import BenchError, RigError

UPLOAD_TRIES = 3
_POWER_CYCLE_TIMEOUT = 60.0
_REAPPEAR_TIME = 15.0
REVIVE_TIME = _POWER_CYCLE_TIMEOUT + _REAPPEAR_TIME + 150
FLASH_TIME = UPLOAD_TRIES * (UPLOAD_TIMEOUT + GREETING_TIME) + REVIVE_TIME


class Station:
    def __init__(
        self,
        port: str,
        say: Callable[[str], None],
        addresses: Mapping[str, object],
        power_cycle: str | None = None,
    ) -> None:
        self._lock = ports.lock_port(port)
        self.port = port
        self.board = Board(port)
        self.address = str(addresses["IP"]) if addresses else None
        self.chip: str | None = None
        self._say = say
        self._settings = {"MAC": mac_address(ports.identity(port)), **addresses}
        self._power_cycle = power_cycle
        self._given_up: BenchError | None = None

    def close(self) -> None:
        self.board.link.close()
        self._lock.close()

    def ensure(self, firmware: Firmware) -> None:
        """Flash the board unless it greets with this very build."""
        greeting = self._first_greeting()
        if greeting and greeting.build_id == firmware.build_id:
            self._say(f"the board has build {firmware.build_id}: flashing skipped")
            return
        why = f"has build {greeting.build_id or 'unknown'}" if greeting else "gave no greeting"
        self._say(f"the board {why}: flashing build {firmware.build_id}")
        self.flash(firmware)
        self.greet()
        greeting = self.board.greeting
        if greeting and greeting.build_id not in ("", firmware.build_id):
            self._say(
                f"the firmware greets with BUILD={greeting.build_id}, not with TAGRIG_BUILD_ID, "
                "so every run will flash it"
            )

    def flash(self, firmware: Firmware) -> None:
        self.board.link.close()
        for number in range(1, UPLOAD_TRIES + 1):
            try:
                upload(firmware, self.port)
            except BenchError as error:
                if number == UPLOAD_TRIES:
                    raise BenchError(
                        f"{error}\nGave up after {number} tries. Is the port right, and is "
                        f"{firmware.project.model} the board's model (--board)?"
                    ) from error
                self._say(f"{error}\nThat was try {number} of {UPLOAD_TRIES}; trying again")
                # A bootloader that has just been spoken to ignores the next upload.
                time.sleep(1.5)
            else:
                return

    def wake(self) -> None:
        """Begin a run with the firmware that the board has."""
        if self._first_greeting() is None:
            raise self._silent()

    def greet(self) -> None:
        if self.board.reset() is None:
            raise self._silent()

    def configure(self) -> None:
        """Give the board its addresses, or let it ask DHCP."""
        if self.board.greeting and self.board.greeting.version != str(VERSION):
            raise BenchError(
                f"the firmware speaks protocol version {self.board.greeting.version!r}, "
                f"and this tagrig speaks {VERSION}"
            )
        if self.board.can("SET"):
            answer = self.board.ask("SET", **self._settings)
            self.address, self.chip = answer.get("IP", self.address), answer.get("CHIP")

    def restart(self) -> None:
        self.greet()
        self.configure()

    def revive(self) -> None:
        """Reset the board; failing that, cycle its power; failing that, give it up for good."""
        if self._given_up:
            raise self._given_up
        remedies = [("resetting it", self.restart)]
        if self._power_cycle:
            remedies.append(("cycling its power", self._restart_by_power))
        for name, remedy in remedies:
            self._say(f"the board on {self.port} is in an unknown state: {name}")
            try:
                remedy()
            except RigError as error:
                tried = " and ".join(name for name, _ in remedies)
                failure = BenchError(f"the board was given up after {tried}: {error}")
            else:
                return
        self._given_up = failure
        raise failure

    def _first_greeting(self) -> Greeting | None:
        # An earlier run may have left the board locked up, and then its bootloader is deaf too.
        if self.board.reset() is None and self._power_cycle:
            self._say(f"the board on {self.port} gave no greeting: cycling its power")
            self._cycle_power()
            self.board.reset()
        return self.board.greeting

    def _silent(self) -> BenchError:
        return BenchError(
            f"the board on {self.port} is silent: no greeting within {GREETING_TIME:g} s of a "
            "reset. Its firmware must speak tagrig's serial protocol at 115200 baud."
        )

    def _restart_by_power(self) -> None:
        self._cycle_power()
        self.restart()

    def _cycle_power(self) -> None:
        self.board.link.close()
        try:
            command = shlex.split(self._power_cycle or "")
            succeeded, output = run_tool(command, _POWER_CYCLE_TIMEOUT)
        except OSError as error:
            succeeded, output = False, str(error)
        if not succeeded:
            raise BenchError(f"the command {self._power_cycle!r} failed: {output.strip()}")
        deadline = time.monotonic() + _REAPPEAR_TIME
        # udev makes the device first, and hands it to its group a moment later.
        while not os.access(self.port, os.R_OK | os.W_OK) and time.monotonic() < deadline:
            time.sleep(0.1)
