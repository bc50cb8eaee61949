"""The virtual board's process: it lets board time pass, and obeys its control channel."""

import contextlib
import select
import sys
import time
from collections.abc import Sequence
from multiprocessing.connection import Connection
from typing import Any

from rig.virtual.core import CPU_HZ
from rig.virtual.machine import Machine
from rig.virtual.programs import Segment

_REAL_SLICE, _FAST_SLICE, _STEP_SLICE = 0.002, 0.01, 0.05
# How long, in board time, a fast board hurries after a reset and after any other sign of work.
_BOOT_HURRY, _WORK_HURRY = 1.6, 0.1
_MOST_LAG = 0.05


class Runner:
    """Runs the board in real time, as fast as it can while it has work, or in lock step."""

    def __init__(self, machine: Machine, control: Connection) -> None:
        self._machine, self._control = machine, control
        self._core, self._terminal = machine.core, machine.terminal
        self._is_fast = False
        self._hurry_until = 0
        self._wall_at_zero = time.monotonic()
        self._step_origin: int | None = None

    def serve(self) -> None:
        while True:
            in_lock_step = self._machine.lan.bridges is not None
            if in_lock_step or self._control in self._wait(self._time_ahead()):
                name, *arguments = self._control.recv()
                target = self if hasattr(self, name) else self._machine
                self._control.send(getattr(target, name)(*arguments))
            else:
                self._run_freely()

    def load(self, program: Sequence[Segment], data_end: int) -> None:
        self._machine.load(program, data_end)
        self._hurry(_BOOT_HURRY)

    def port(self) -> str:
        return self._terminal.port

    def pace(self, is_fast: bool) -> None:
        self._is_fast = is_fast

    def lock_step(self, is_on: bool) -> None:
        self._machine.lan.bridges = [] if is_on else None
        self._step_origin = None
        for socket in self._machine.chip.sockets:
            if socket.bridge:
                socket.bridge.wake_at = None

    def step(self, until: float | None, links: dict[int, Any]) -> tuple[float, dict[int, Any]]:
        """Take what the server wrote, and run until `until` or until the server is needed."""
        bridges = self._machine.lan.bridges or []
        if self._step_origin is None:
            # Time starts with the host's request.
            self._wait(0.02)
            if not self._take_input():
                return 0.0, {}
            self._step_origin = self._core.cycles
        self._take_input()
        is_needed = False
        for socket in self._machine.chip.sockets:
            if (bridge := socket.bridge) and bridge.port in links:
                written, ended, bridge.wake_at = links[bridge.port]
                bridge.catch_up(written, ended)
                socket.deliver()
                is_needed |= socket.bridge is None
                is_needed |= bridge.wake_at is not None and bridge.acknowledged >= bridge.wake_at
        end = self._core.cycle_in(_STEP_SLICE)
        if until is not None:
            end = min(end, self._step_origin + int(until * CPU_HZ) + 1)
        if not is_needed:
            self._run(end)
        now = (self._core.cycles - self._step_origin) / CPU_HZ
        return now, {b.port: (b.sent, b.acknowledged, b.is_open) for b in bridges}

    def _wait(self, seconds: float) -> list[Any]:
        waited: list[Any] = [self._control, *self._terminal.descriptors]
        return select.select(waited, [], [], seconds)[0]

    @property
    def _is_hurrying(self) -> bool:
        return (
            self._is_fast and self._core.cycles < self._hurry_until and not self._terminal.backlog
        )

    def _time_ahead(self) -> float:
        ahead = self._wall_at_zero + self._core.cycles / CPU_HZ - time.monotonic()
        if self._is_hurrying or not -_MOST_LAG < ahead < _MOST_LAG:
            self._wall_at_zero -= ahead
            return 0.0
        return max(ahead, 0.0)

    def _run_freely(self) -> None:
        self._take_input()
        for socket in self._machine.chip.sockets:
            if socket.bridge:
                socket.bridge.poll(socket.room)
                socket.deliver()
        self._run(self._core.cycle_in(_FAST_SLICE if self._is_fast else _REAL_SLICE))

    def _take_input(self) -> bool:
        self._follow_reset_line()
        if arrived := self._terminal.pass_input(self._machine.in_firmware):
            self._hurry(_WORK_HURRY)
        return bool(arrived)

    def _follow_reset_line(self) -> None:
        if self._terminal.was_opened():
            self._machine.reset()
            self._hurry(_BOOT_HURRY)

    def _hurry(self, seconds: float) -> None:
        self._hurry_until = max(self._hurry_until, self._core.cycle_in(seconds))

    def _run(self, until: int) -> None:
        self._core.run(until)
        # Again, so that no greeting from before a reset reaches a host that has just come.
        self._follow_reset_line()
        self._terminal.pass_output(self._machine.in_firmware)
        if self._core["spi_was_used"].value:
            self._core["spi_was_used"] = False
            self._hurry(_WORK_HURRY)


def main() -> None:
    control = Connection(int(sys.argv[1]))
    # The channel closes when its owner ends, however that happens.
    with contextlib.suppress(EOFError, ConnectionError):
        Runner(Machine(*control.recv()), control).serve()


if __name__ == "__main__":
    main()
