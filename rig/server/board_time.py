"""An event loop whose clock is the virtual board's.

Whenever the loop would wait, the board runs instead, and only once each side has taken every byte
that the other wrote. So the host's speed cannot change what the board sees, or when.
"""

import asyncio
import selectors
from typing import cast

from rig.server.connection import Connection
from rig.server.lock_step import BoardSide, ServerSide, Step, Stepper

__all__ = ["BoardConnection", "BoardLoop", "Stepper"]
_IN_FLIGHT_WAIT = 0.05


class BoardConnection(Connection):
    """Here a byte is acknowledged when it has entered the Ethernet chip's ring."""

    wake_at: int | None = None
    _in_chip = _ring = 0

    @property
    def window(self) -> int:
        return self._ring

    @property
    def acknowledged(self) -> int:
        return self._in_chip

    async def wait_until_acknowledged(self, count: int) -> None:
        if self._in_chip < count:
            self.wake_at, self._woken = count, asyncio.Event()
            try:
                await self._woken.wait()
            finally:
                self.wake_at = None

    def note(self, board: BoardSide) -> None:
        self._in_chip, self._ring = board.acknowledged, board.window
        if self.wake_at is not None and self._in_chip >= self.wake_at:
            self._woken.set()

    def _leave_registry(self) -> None:
        """The board has yet to hear how it ended."""


class _Selector(selectors.DefaultSelector):
    def __init__(self, stepper: Stepper, connections: dict[int, BoardConnection]) -> None:
        super().__init__()
        self._stepper, self._connections = stepper, connections
        self.last_step = Step(0.0)

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if (events := super().select(0)) or timeout == 0:
            return events
        if not all(self._has_caught_up(*item) for item in self.last_step.connections.items()):
            return super().select(_IN_FLIGHT_WAIT)
        until = None if timeout is None else self.last_step.now + timeout
        sides = {}
        for port, connection in self._connections.items():
            unsent = connection.unsent
            sides[port] = ServerSide(
                connection.written - unsent, connection.has_ended, connection.wake_at
            )
            if unsent:
                until = -1  # The board only makes room in the kernel.
        self.last_step = self._stepper(until, sides)
        for port, connection in list(self._connections.items()):
            if board := self.last_step.connections.get(port):
                connection.note(board)
            elif connection.is_lost:
                del self._connections[port]
        return []

    def _has_caught_up(self, port: int, board: BoardSide) -> bool:
        if not (connection := self._connections.get(port)):
            return False
        return connection.has_ended or (board.is_open and connection.received >= board.sent)


class BoardLoop(asyncio.SelectorEventLoop):
    """`connections` is where the server keeps its `BoardConnection`s."""

    def __init__(self, stepper: Stepper, connections: dict[int, Connection]) -> None:
        self._board = _Selector(stepper, cast(dict[int, BoardConnection], connections))
        super().__init__(self._board)

    def time(self) -> float:
        return self._board.last_step.now
