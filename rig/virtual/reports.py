"""What the models tell the board's owner."""

from dataclasses import dataclass
from ipaddress import IPv4Address
from typing import NamedTuple

# Their times are cycles of this clock.
CPU_HZ = 16_000_000


@dataclass(frozen=True)
class Violation:
    """A broken rule of the chips. Real shields usually work in spite of a forgiven one."""

    text: str
    is_forgiven: bool = False
    # Stable, for those that a check has a use for.
    id: str = ""


@dataclass(frozen=True)
class SocketStatus:
    number: int
    state: str
    # In the chip's ring. A driver may have copied some of them without telling the chip yet.
    unread: int


@dataclass(frozen=True)
class Whereabouts:
    """Chains of calls, as `rig.symbols.places` takes them, since the download began."""

    # The first thing that went wrong, if anything did, and where.
    mishap: str
    chain: tuple[tuple[int, int], ...]
    # From the last four seconds of board time.
    samples: list[tuple[tuple[int, int], ...]]


@dataclass(frozen=True)
class Trace:
    # As core/trace.c lays them out.
    records: bytes
    is_cut: bool


class Endpoint(NamedTuple):
    address: IPv4Address
    port: int

    def __str__(self) -> str:
        return f"{self.address}:{self.port}"
