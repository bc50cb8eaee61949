"""The Board seam: what every board can do, and the protocols for what only some can.

Ask `isinstance(board, CardAccess)` for the ability that is needed, never for the kind of board.
"""

import contextlib
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from ipaddress import IPv4Address
from typing import Any, NamedTuple, Protocol, runtime_checkable

from rig.board.inputs import Inputs
from rig.board.link import Link
from rig.board.protocol.requests import CardFile
from rig.build.firmware import Firmware
from rig.server import Exchange, Plan
from rig.server.lock_step import BoardEvent, Stepper
from rig.server.running import Server, Serving

Say = Callable[[str], None]
# Given the time, new events, the exchanges and whether the server is busy. True ends the run.
Watch = Callable[[float, Sequence[BoardEvent], Sequence[Exchange], bool], object]
# The bytes that the Arduino core's buffer and the UART may hold when `print` has returned.
TRANSMIT_BUFFER = 66


class RunningSketch(Protocol):
    """Firmware that was started afresh. Its events and the server's exchanges are on one clock.

    A reply waits for the serial output that was under way when its request came. So whatever was
    printed before a request has a time up to `answered_at`, and what the reply causes a later one.
    """

    serving: Serving
    # When the bootloader is surely over.
    starts_at: float

    def now(self) -> float: ...

    def write(self, data: bytes) -> None:
        """Send to the firmware's serial port."""

    def run(self, watch: Watch, until: float = math.inf) -> None:
        """Return when `watch` ends it, or at that time. It misses no event between two calls."""


@runtime_checkable
class PinAccess(Protocol):
    """Of a `RunningSketch` whose inputs can be driven, and whose outputs come as events."""

    def hold_pin(self, pin: str, volts: float | None) -> None:
        """None lets it go."""

    def is_pin_high(self, pin: str) -> bool: ...

    def pin_name(self, pin: str) -> str:
        """As the events have it."""


class Board(ABC):
    """A board that this run has to itself. `link` is its serial port, which also resets it."""

    port: str
    link: Link
    # What tells this board from the others on this machine.
    identity: str
    can_cycle_power: bool
    # What the firmware's image has told: that `link` has its speed, and the address that it takes.
    is_baud_certain = False
    fixed_address: IPv4Address | None = None

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def upload(self, firmware: Firmware) -> None:
        """Write an image through the bootloader."""

    @abstractmethod
    def holds(self, firmware: Firmware) -> bool:
        """Whether its flash is known to hold this image, so that an upload can be spared."""

    @abstractmethod
    def has_half_an_image(self) -> bool:
        """Whether the last upload to this board began and did not end."""

    @abstractmethod
    def cycle_power(self) -> None: ...

    @abstractmethod
    def now(self) -> float:
        """Seconds on the clock that the firmware feels."""

    @abstractmethod
    def host_address(self, board_address: str | None) -> str:
        """The address at which the board reaches this machine."""

    @abstractmethod
    def start_sketch(
        self, server: Server, plan: Plan, inputs: Inputs
    ) -> AbstractContextManager[RunningSketch]:
        """Start the firmware afresh with the plan served at any path."""

    def run_sketch(self, server: Server, plan: Plan, inputs: Inputs, watch: Watch) -> Serving:
        """Start the firmware, and let it run until `watch` ends it."""
        with self.start_sketch(server, plan, inputs) as sketch:
            sketch.run(watch)
        return sketch.serving


@dataclass
class CardChanges:
    """What firmware has done to a card. Paths are in upper case, as FAT compares them."""

    created: set[str] = field(default_factory=set)
    # Files and folders that were there before, and are now different or gone.
    altered: set[str] = field(default_factory=set)
    # What puts data at risk.
    damage: list[str] = field(default_factory=list)
    # What a write that was broken off leaves too, and a PC repairs without loss.
    loose_ends: list[str] = field(default_factory=list)
    undo: Callable[[], None] = lambda: None


@runtime_checkable
class CardAccess(Protocol):
    """The card can be read and replaced without the firmware's help."""

    def card_files(self) -> dict[str, bytes]:
        """The files by their paths, without those that the rig has put on a used card."""

    def card_file(self, path: str) -> CardFile | None: ...

    def take_card_changes(self) -> CardChanges:
        """What the firmware has done to the card since the last call."""

    def has_unused_card(self) -> bool:
        """Whether the card is one that the rig has made, and no check has used it yet."""

    def renew_card(self) -> None:
        """Put in a card like the one that a run starts with."""


class BrokenRule(NamedTuple):
    """A rule of the chips' datasheets that the firmware broke."""

    text: str
    # Whether real shields are known to work regardless.
    is_forgiven: bool
    id: str = ""


@runtime_checkable
class Inspectable(Protocol):
    """Memory, pins and sockets can be reached from outside, as with a debug probe."""

    def load_directly(self, firmware: Firmware) -> None:
        """Put an image into flash without the bootloader."""

    def note_running(self, firmware: Firmware | None) -> None:
        """The flash now holds the firmware under test; None if only the board knows which."""

    def take_violations(self) -> list[BrokenRule]: ...

    def why_no_request(self) -> tuple[str, str, str]:
        """What the sketch is waiting for: an identifier, a sentence, and the place in its code."""

    def time_since_polls(self) -> tuple[float, float]:
        """Seconds since the firmware last asked the chip about a connection, and read an input."""

    def reads_analog_inputs(self) -> bool:
        """Whether the sketch has read one that the user does not hold, since it started."""

    def take_branches(self) -> dict[int, int]:
        """How often each edge was taken since the last call, if the board records them."""

    def take_transfers(self) -> tuple[Any, ...]:
        """The chains of calls that have used the network since the last call, likewise."""

    def whereabouts(self) -> Any:
        """The chains of calls that tell where the last run went wrong, if it did."""

    def note_failure(self) -> None:
        """The download has failed, and what is done next may change the board's state."""

    def describe_state(self, outcome: str | None) -> list[str]:
        """How the board stands after a failure with this outcome. A text may have several lines."""


@runtime_checkable
class HardwareFaults(Protocol):
    """The hardware and its network are sound, but for the quirks that it is given."""

    def with_quirks(self, quirks: Sequence[str]) -> AbstractContextManager[None]:
        """Inside, the hardware has these faults too."""

    def only_quirks(self, quirks: Sequence[str]) -> AbstractContextManager[None]:
        """Inside, the hardware has these faults and no others."""

    def sparing_quirks(self) -> AbstractContextManager[None]:
        """For the rig's own downloads, which must not use up a quirk that occurs once."""

    def coming_quirks(self) -> tuple[str, ...]:
        """The quirks that give a fresh board what this one is about to meet."""

    def injected_quirks(self) -> set[str]:
        """The names of the quirks that the firmware has met."""


@runtime_checkable
class BoardTime(Protocol):
    """The board has a clock of its own, so its runs repeat exactly and waiting costs little.

    Every connection of a sketch leads to the rig's server, whatever address it asks for.
    """

    def server_clock(self) -> AbstractContextManager[Stepper]:
        """What keeps the rig's server in step with the board."""

    def wall_clock(self) -> AbstractContextManager[None]:
        """Inside, the board keeps time with a server that is not the rig's."""


# For any board: each does nothing where the board lacks the protocol.


def server_clock(board: Board) -> AbstractContextManager[Stepper | None]:
    return board.server_clock() if isinstance(board, BoardTime) else contextlib.nullcontext()


def wall_clock(board: Board) -> AbstractContextManager[None]:
    return board.wall_clock() if isinstance(board, BoardTime) else contextlib.nullcontext()


def with_quirks(board: Board, quirks: Sequence[str]) -> AbstractContextManager[None]:
    if isinstance(board, HardwareFaults):
        return board.with_quirks(quirks)
    return contextlib.nullcontext()


def sparing_quirks(board: Board) -> AbstractContextManager[None]:
    return board.sparing_quirks() if isinstance(board, HardwareFaults) else contextlib.nullcontext()


def coming_quirks(board: Board) -> tuple[str, ...]:
    return board.coming_quirks() if isinstance(board, HardwareFaults) else ()


def injected_quirks(board: Board) -> set[str]:
    return board.injected_quirks() if isinstance(board, HardwareFaults) else set()


def take_card_changes(board: Board) -> CardChanges:
    return board.take_card_changes() if isinstance(board, CardAccess) else CardChanges()


def take_violations(board: Board) -> list[BrokenRule]:
    return board.take_violations() if isinstance(board, Inspectable) else []


def describe_state(board: Board, outcome: str | None) -> list[str]:
    return board.describe_state(outcome) if isinstance(board, Inspectable) else []


def note_running(board: Board, firmware: Firmware | None) -> None:
    if isinstance(board, Inspectable):
        board.note_running(firmware)
