"""The Device seam: firmware under test, which can be made to download and to show its output."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from rig.board.base import Board
from rig.board.requests import CardFile, Placement, Reply
from rig.drivers.watch import SketchWatch
from rig.build.firmware import Firmware
from rig.build.images import flash_contents
from rig.server import Exchange, Plan, Policy
from rig.server.running import Server

Timeline = list[dict[str, Any]]


@dataclass
class Observation:
    """What one download showed. It is filled as the download goes, so an error leaves the rest."""

    placement: Placement = field(default_factory=lambda: Placement(0, 0))
    # The output that was there before, if it matters, and the output afterwards.
    before: CardFile | None = None
    reply: Reply | None = None
    after: CardFile | None = None
    timeline: Timeline = field(default_factory=list)
    exchanges: list[Exchange] | None = None
    # What the firmware printed outside the protocol, and when, on the timeline's clock.
    prints: list[tuple[float, bytes]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # What the board was doing when a failed download was over, as far as that can be seen.
    final_state: list[str] = field(default_factory=list)
    # For a sketch, all that it did.
    watch: SketchWatch | None = None


@dataclass(frozen=True)
class Job:
    """One download. Past `time_limit` seconds of the board's own time it counts as a hang.

    With `patience`, so does a silence of that many seconds after the server's last act.
    """

    name: str
    plan: Plan
    policy: Policy
    time_limit: float
    patience: float | None = None


class Device(ABC):
    """`allow` is told, before each long step, how many seconds it may take at most."""

    def __init__(self, board: Board, allow: Callable[[float], None]) -> None:
        self.board, self._allow = board, allow
        self.firmware: Firmware | None = None
        # The board's own address and its Ethernet chip, as far as they are known.
        self.address: str | None = None
        self.chip: str | None = None

    @abstractmethod
    def install(self, firmware: Firmware | None, through_bootloader: bool = False) -> None:
        """Make the board run this firmware; with None, the one that it has."""

    @abstractmethod
    def restart(self) -> None:
        """Reset the board, and set it up for downloads."""

    @abstractmethod
    def revive(self) -> None:
        """Bring back a board that the last download left in an unknown state."""

    @abstractmethod
    def download(self, server: Server, job: Job, seen: Observation) -> None:
        """Have the plan served, start the download, and wait for its end."""

    @property
    def build_id(self) -> str | None:
        return self.firmware.build_id if self.firmware else None

    def image(self) -> bytes:
        """What the firmware has in flash, if that is known."""
        return flash_contents(self.firmware.image) if self.firmware else b""

    def take_retries(self) -> tuple[str, ...]:
        """The serial requests that had to be repeated since the last call."""
        return ()
