"""What the models tell the board's owner."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Violation:
    """A broken rule of the chips. Real shields usually work in spite of a forgiven one."""

    text: str
    is_forgiven: bool = False


@dataclass(frozen=True)
class SocketStatus:
    number: int
    state: str
    # In the chip's ring. A driver may have copied some of them without telling the chip yet.
    unread: int
