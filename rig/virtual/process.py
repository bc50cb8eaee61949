"""The virtual board's process: it lets board time pass, and obeys its control channel."""

import contextlib
import select
import sys
import time
from collections.abc import Mapping, Sequence
from multiprocessing.connection import Connection
from typing import Any

from rig.build.images import Segment, Symbols
from rig.errors import BenchError
from rig.server.lock_step import ServerSide, Step
from rig.virtual.debugging.gdb import GdbServer
from rig.virtual.debugging.probes import Probes
from rig.virtual.devices.pins import PinChange
from rig.virtual.lock_step import LockStep
from rig.virtual.machine import Machine
from rig.virtual.reports import CPU_HZ, Endpoint

_REAL_SLICE, _FAST_SLICE = 0.002, 0.01
# How long, in board time, a fast board hurries after a reset and after any other sign of work.
_BOOT_HURRY, _WORK_HURRY = 1.6, 0.1
_MOST_LAG = 0.05


class Runner:
    """Runs the board in real time, as fast as it can while it has work, or in lock step."""

    def __init__(self, machine: Machine, control: Connection) -> None:
        self._machine, self._control = machine, control
        self._core, self._terminal = machine.core, machine.terminal
        self._is_fast = self._is_paused = False
        self._hurry_until = 0
        self._wall_at_zero = time.monotonic()
        self._lock_step: LockStep | None = None
        self._gdb = GdbServer(machine)
        self._obeying = self, machine, machine.terminal, machine.card, Probes(machine), self._gdb

    def serve(self) -> None:
        while True:
            in_lock_step = self._machine.lan.bridges is not None
            wait = None if self._is_paused else self._time_ahead()
            if in_lock_step or self._control in self._wait(wait):
                name, *arguments = self._control.recv()
                target = next(each for each in self._obeying if hasattr(each, name))
                self._control.send(getattr(target, name)(*arguments))
            else:
                self._is_paused = False
                self._run_freely()

    def load(self, program: Sequence[Segment], symbols: Symbols) -> None:
        self._machine.load(program, symbols)
        self._is_paused = False
        self.hurry(_BOOT_HURRY)

    def reset(self) -> None:
        self._machine.reset()
        self._is_paused = False

    def power_cycle(self) -> None:
        self._machine.power_cycle()
        self._is_paused = False

    def pause(self) -> None:
        """Until the board is restarted, or its port is used."""
        self._is_paused = True

    def port(self) -> str:
        return self._terminal.port

    def pace(self, is_fast: bool) -> None:
        self._is_fast = is_fast

    def enter_lock_step(self) -> None:
        self._machine.lan.bridges = []
        self._core.c.calls_forget()
        self._is_paused = False

    def leave_lock_step(self) -> None:
        self._machine.lan.bridges = self._core.events = self._lock_step = None
        for socket in self._machine.chip.sockets:
            if socket.bridge:
                socket.bridge.wake_at = None

    def step(self, until: float | None, connections: Mapping[int, ServerSide]) -> Step:
        if not self._lock_step:
            # Time starts with the host's request.
            self._wait(0.02)
            if not self._take_input():
                return Step(0.0)
            self._lock_step = LockStep(self._machine)
        self._gdb.take_turn()
        if self._wait(0):
            self._take_input()
        step = self._lock_step.step(until, connections)
        self._give_output()
        return step

    def start_sketch(
        self, server: Endpoint, typed: Sequence[tuple[float, bytes]], pins: Sequence[PinChange]
    ) -> None:
        self._machine.start_sketch(server, typed, pins)
        self._hurry_until = 0
        self.enter_lock_step()
        self._lock_step = LockStep(self._machine, is_sketch=True)

    def step_sketch(self, until: float | None, connections: Mapping[int, ServerSide]) -> Step:
        if not self._lock_step:
            # The server's thread may ask once more while its owner is leaving.
            return Step(self._machine.seconds())
        self._gdb.take_turn()
        return self._lock_step.step(until, connections)

    def leave_sketch(self) -> None:
        self.leave_lock_step()
        self._machine.leave_sketch()
        self.pause()

    def _wait(self, seconds: float | None) -> list[Any]:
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
        self._gdb.take_turn()
        self._take_input()
        for socket in self._machine.chip.sockets:
            if socket.bridge:
                socket.bridge.poll(socket.room)
                socket.deliver()
        self._core.run(self._core.cycle_in(_FAST_SLICE if self._is_fast else _REAL_SLICE))
        self._give_output()

    def _take_input(self) -> bool:
        self._follow_reset_line()
        if arrived := self._terminal.pass_input(self._machine.in_firmware):
            self.hurry(_WORK_HURRY)
        return bool(arrived)

    def _follow_reset_line(self) -> None:
        if self._terminal.was_opened():
            self._machine.reset()
            self.hurry(_BOOT_HURRY)

    def hurry(self, seconds: float) -> None:
        self._hurry_until = max(self._hurry_until, self._core.cycle_in(seconds))

    def _give_output(self) -> None:
        # Again, so that no greeting from before a reset reaches a host that has just come.
        self._follow_reset_line()
        self._terminal.pass_output(self._machine.in_firmware)
        if self._core["spi_was_used"].value:
            self._core["spi_was_used"] = False
            self.hurry(_WORK_HURRY)


def main() -> None:
    control = Connection(int(sys.argv[1]))
    # The channel closes when its owner ends, however that happens.
    with contextlib.suppress(EOFError, ConnectionError):
        try:
            Runner(Machine(*control.recv()), control).serve()
        except OSError as error:
            control.send(BenchError(f"the virtual board has stopped: {error}"))


if __name__ == "__main__":
    main()
