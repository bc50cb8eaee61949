"""The Driver seam: how does this kind of firmware start a download, and when is it over?"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace

from rig.board.base import Board, Inspectable
from rig.build.firmware import Firmware
from rig.case import Case
from rig.console import Console
from rig.drivers.hardware import HardwareLog
from rig.drivers.run import Run
from rig.server.running import Server
from rig.settings import Settings


@dataclass(frozen=True)
class Setup:
    """`allow` is told, before each long step, how many seconds it may take at most.

    `serve` gives the bench's server, which it starts for a board at the given address.
    """

    settings: Settings
    board: Board
    console: Console
    allow: Callable[[float], None]
    serve: Callable[[str | None], Server]
    hardware: HardwareLog


@dataclass(frozen=True)
class Waiting:
    """How long to watch a sketch, which cannot say that it is done. Times are seconds."""

    # The rounds that must come, and those after which the run ends.
    rounds: int = 1
    most_rounds: int = 1
    # The target that opens a round; with None, the first that comes again.
    opener: str | None = None
    first_request: float = 0.0
    period: float = 0.0
    # How long its work goes on after it has the page.
    linger: float = 0.0
    closes_connection: bool = True
    # What it prints when it has succeeded, and when it has failed, as far as that is known.
    success: bytes = b""
    failures: tuple[bytes, ...] = ()
    # Whether a retry is awaited for the whole patience.
    awaits_retry: bool = False
    until: float | None = None


class Driver(ABC):
    # Whether each run begins with a reset and a fresh card, and the firmware reports no result.
    starts_afresh = False
    # The file that firmware with the protocol gives.
    file_name: str | None = None
    # Whether that file holds tag codes, unless --expect says otherwise.
    gives_codes = False
    # Whether that may be taken from the virtual card's image, which is quicker than asking.
    may_read_image = False
    # Whether runs note the branches that they take.
    notes_branches = False
    firmware: Firmware | None = None
    _board: Board

    @property
    def build_id(self) -> str | None:
        return self.firmware.build_id if self.firmware else None

    @property
    def chip(self) -> str | None:
        return None

    @abstractmethod
    def run(self, case: Case, waiting: Waiting, is_control: bool = False) -> Run:
        """A control run is the rig's own: it meets no fault of the hardware, and uses none up."""

    def _with_branches(self, run: Run) -> Run:
        """Those taken since the last call."""
        if not (self.notes_branches and isinstance(self._board, Inspectable)):
            return run
        branches, transfers = self._board.take_branches(), self._board.take_transfers()
        whereabouts = self._board.whereabouts() if run.events or run.exchanges else None
        return replace(run, branches=branches, transfers=transfers, whereabouts=whereabouts)

    def prepare(self, first: Case | None) -> Run | None:
        """Get ready for a run. The result is a download of the driver's own that has failed."""
        return None

    def restart(self) -> None:
        """Reset the board, and set it up for downloads."""
        return

    def start_over(self) -> None:
        """Forget the downloads so far: board and card are as new."""
        return

    def take_retries(self) -> tuple[str, ...]:
        """The serial requests that had to be repeated since the last call."""
        return ()
