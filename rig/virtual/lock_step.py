"""The board's side of the lock step: it runs only when the server gives it a turn."""

from collections.abc import Mapping

from rig.server.lock_step import BoardEvent, BoardSide, ServerSide, Step
from rig.virtual.machine import Machine
from rig.virtual.reports import CPU_HZ

# A step ends this long after something has happened.
_LINGER = 0.05
# A sketch's step in which nothing happens is half as long as the silence before it, within these.
_SHORTEST_WAIT, _LONGEST_WAIT = 1.0, 30.0


class LockStep:
    """Its clock starts when it is made."""

    def __init__(self, machine: Machine, is_sketch: bool = False) -> None:
        self._machine, self._core = machine, machine.core
        self._is_sketch = is_sketch
        self._origin = self._quiet_since = self._core.cycles
        self._core.events = []

    def step(self, until: float | None, connections: Mapping[int, ServerSide]) -> Step:
        """Take what the server wrote, and run until `until` or until the server is needed."""
        end = self._core.cycle_in(self._longest_step())
        if until is not None:
            end = min(end, self._origin + int(until * CPU_HZ) + 1)
        is_needed = self._catch_up(connections)
        events: list[BoardEvent] = []
        while not (is_needed or events) and self._core.cycles < end:
            is_needed = not self._run_slice(end)
            events = [
                BoardEvent(self._time_at(event.cycle), *event[1:])
                for event in self._machine.take_events()
            ]
        # A heartbeat LED is no reason for short steps.
        if is_needed or any(event.kind != "pin" for event in events):
            self._quiet_since = self._core.cycles
        rings = {s.bridge.port: s.rings[1].size for s in self._machine.chip.sockets if s.bridge}
        sides = {
            bridge.port: BoardSide(
                bridge.sent, bridge.acknowledged, bridge.is_open, rings.get(bridge.port, 0)
            )
            for bridge in self._machine.lan.bridges or []
        }
        # A soak makes thousands, so those that both sides are done with are forgotten.
        over = {port for port, server in connections.items() if server.has_ended} - rings.keys()
        if bridges := self._machine.lan.bridges:
            bridges[:] = [bridge for bridge in bridges if bridge.port not in over]
        return Step(self._time_at(self._core.cycles), sides, events)

    def _longest_step(self) -> float:
        if not self._is_sketch:
            return 5 * _LINGER
        silence = (self._core.cycles - self._quiet_since) / CPU_HZ
        return min(max(silence / 2, _SHORTEST_WAIT), _LONGEST_WAIT)

    def _run_slice(self, end: int) -> bool:
        if self._is_sketch:
            return self._core.run(end, _LINGER)
        return self._core.run(min(end, self._core.cycle_in(_LINGER)))

    def _time_at(self, cycle: int) -> float:
        return (cycle - self._origin) / CPU_HZ

    def _catch_up(self, connections: Mapping[int, ServerSide]) -> bool:
        """True if that alone has made it the server's turn again."""
        is_needed = False
        for socket in self._machine.chip.sockets:
            if (bridge := socket.bridge) and (server := connections.get(bridge.port)):
                bridge.wake_at = server.wake_at
                bridge.catch_up(server.written, server.has_ended)
                socket.deliver()
                is_needed |= socket.bridge is None or bridge.wakes_server
        return is_needed
