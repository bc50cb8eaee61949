"""What the models tell the board's owner."""

from dataclasses import dataclass
from ipaddress import IPv4Address
from typing import NamedTuple

from rig.symbols.overruns import MemoryWrite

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
    writes: tuple[MemoryWrite, ...] = ()


@dataclass(frozen=True)
class SignalTrace:
    # As core/trace.c lays them out.
    records: bytes
    is_cut: bool


class Endpoint(NamedTuple):
    address: IPv4Address
    port: int

    def __str__(self) -> str:
        return f"{self.address}:{self.port}"


@dataclass(frozen=True)
class Signs:
    """What tells why a sketch has made no request since power-on. Pins have Arduino's names."""

    shield: str
    was_chip_selected: bool
    is_chip_set_up: bool
    was_card_used: bool
    # The pins that were low while the chip, the card or another device was called in vain.
    chip_sought_at: str | None
    card_sought_at: str | None
    other_select: str | None
    mistake: tuple[str, str] | None
    awaits_lease: bool
    last_refused: str | None
    listening_ports: list[int]
    # The inputs that it keeps reading.
    polled_pins: list[str]
    polled_analog_inputs: list[str]
    unknown_i2c_addresses: list[int]
