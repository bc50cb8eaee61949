"""The Platform seam: where firmware runs, on a real board or on the virtual one."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from rig.board.card_changes import CardChanges
from rig.board.inputs import Inputs
from rig.board.link import Link
from rig.board.requests import CardFile
from rig.build.firmware import Firmware
from rig.server import Exchange, Plan
from rig.server.lock_step import BoardEvent, Stepper
from rig.server.running import Server, Serving

Say = Callable[[str], None]
# Given the time, new events, the exchanges and whether the server is busy. True ends the run.
Watch = Callable[[float, Sequence[BoardEvent], Sequence[Exchange], bool], object]


class Violation(NamedTuple):
    """A rule of the chips' datasheets that the firmware broke."""

    text: str
    # Whether real shields are known to work regardless.
    is_forgiven: bool


class Platform(ABC):
    """A board that this run has to itself. The defaults are for one that cannot be looked into."""

    port: str
    link: Link
    # What tells this board from the others on this machine.
    identity: str
    is_virtual = False

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def upload(self, firmware: Firmware) -> None:
        """Write an image through the bootloader."""

    def load_directly(self, firmware: Firmware) -> bool:
        """Put an image into flash without the bootloader, if that can be done here."""
        return False

    @abstractmethod
    def has_half_an_image(self) -> bool:
        """Whether the last upload to this board began and did not end."""

    def note_running(self, firmware: Firmware | None) -> None:
        """The flash now holds the firmware under test; None if only the board knows which."""
        return

    @property
    @abstractmethod
    def can_cycle_power(self) -> bool: ...

    @abstractmethod
    def cycle_power(self) -> None: ...

    @abstractmethod
    def now(self) -> float:
        """Seconds on the clock that the firmware feels."""

    def server_clock(self) -> AbstractContextManager[Stepper | None]:
        """What keeps the rig's server in step with the board; None for the wall clock."""
        return contextlib.nullcontext()

    def wall_clock(self) -> AbstractContextManager[None]:
        """Inside, the board keeps time with a server that is not the rig's."""
        return contextlib.nullcontext()

    @abstractmethod
    def host_address(self, board_address: str | None) -> str:
        """The address at which the board reaches this machine."""

    @abstractmethod
    def run_sketch(self, server: Server, plan: Plan, inputs: Inputs, watch: Watch) -> Serving:
        """Start the firmware afresh with the plan served at any path, until `watch` ends it."""

    def card_files(self) -> dict[str, bytes]:
        """The files on the card by their paths, if the card can be read from here."""
        return {}

    def card_file(self, path: str) -> CardFile | None:
        return None

    def take_card_changes(self) -> CardChanges:
        """What the firmware has done to the card since the last call, as far as can be seen."""
        return CardChanges()

    @property
    def has_unused_card(self) -> bool:
        """Whether the card is one that the rig has made, and no check has used it yet."""
        return False

    def renew_card(self) -> None:
        """Put in a card like the one that a run starts with, if that can be done from here."""
        return

    def take_violations(self) -> list[Violation]:
        return []

    def note_failure(self) -> None:
        """The download has failed, and what is done next may change the board's state."""
        return

    def describe_state(self, outcome: str | None) -> list[str]:
        """How the board stands after a failure with this outcome. A text may have several lines."""
        return []

    def with_quirks(self, quirks: Sequence[str]) -> AbstractContextManager[None]:
        """Inside, the hardware has these faults too, if it can be given any."""
        return contextlib.nullcontext()

    def sparing_quirks(self) -> AbstractContextManager[None]:
        """For the rig's own downloads, which must not use up a quirk that strikes once."""
        return contextlib.nullcontext()

    def coming_quirks(self) -> tuple[str, ...]:
        """The quirks that give a fresh board what this one is about to meet."""
        return ()

    def struck_quirks(self) -> set[str]:
        return set()
