"""What the server and a virtual board tell each other when they take turns."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple

# docs/virtual-board.md says what each means.
EventKind = Literal[
    "serial", "dns", "connect", "refused", "close", "read", "card-write", "reset", "crash", "halt"
]


class BoardEvent(NamedTuple):
    time: float
    kind: EventKind
    data: bytes = b""


class ServerSide(NamedTuple):
    """The server's end of a connection. It wants a turn once `wake_at` bytes are acknowledged."""

    written: int
    has_ended: bool
    wake_at: int | None


class BoardSide(NamedTuple):
    sent: int
    acknowledged: int
    is_open: bool
    # The size of the chip's receive ring.
    window: int = 2048


class Step(NamedTuple):
    """The board's time after its turn, and what it did in it."""

    now: float
    connections: Mapping[int, BoardSide] = {}
    events: Sequence[BoardEvent] = ()


# Runs the board until a time at the latest. Both sides know a connection by the board's port.
Stepper = Callable[[float | None, Mapping[int, ServerSide]], Step]
