"""What the server and a virtual board tell each other when they take turns."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple

EventKind = Literal[
    # `data` is a line, or what there is of one.
    "serial",
    # The file at the path `name` is now its first `value` bytes followed by `data`, as a PC would
    # read it. A `value` of -1 says that it is gone.
    "file",
    # The output pin `name` is high for the share `value` of the time: 0, 1, or a PWM duty.
    "pin",
    # `data` is the display's visible rows in UTF-8, parted by LF.
    "display",
    # `data` is the name or the address. `refused` ends any attempt to connect that has failed.
    "dns",
    "connect",
    "refused",
    "close",
    "read",
    "card-write",
    # The firmware asked of the network what no real one grants. `name` identifies the mistake, and
    # `data` says it in a sentence.
    "mistake",
    # `data` is for `Resources.from_bytes`. One comes just before each `connect`.
    "resources",
    # `data` is "watchdog", or "restart" for a jump to the start.
    "reset",
    "crash",
    # The firmware will never do anything again.
    "halt",
]


class BoardEvent(NamedTuple):
    time: float
    kind: EventKind
    data: bytes = b""
    name: str = ""
    value: float = 0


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
