"""What runs a case on a device and finds out how the firmware fared."""

from abc import ABC, abstractmethod
from typing import Literal

from rig.drivers.base import Observation
from rig.case import Case
from rig.pages import SavedPage
from rig.server import Plan, parse_fault
from rig.server.running import Server

Passing = Literal["right", "gave-up", "skipped"]


class Judge(ABC):
    # The output's file on the card; None for the serial line.
    output_name: str | None
    # Whether the output may be taken from the virtual card's image, which is quicker than asking.
    may_read_image = False
    # Whether each check begins with a reset and a fresh card.
    starts_afresh = False

    @property
    def knows_any_page(self) -> bool:
        """Whether it knows the right output for a page that the firmware has never seen."""
        return False

    def start_over(self) -> None:
        """Forget the downloads so far: board and card are as new."""
        return

    @abstractmethod
    def prepare(self, server: Server, first: Case | None, seen: Observation) -> None:
        """Make the downloads that must come before any check, if they have not been made."""

    @abstractmethod
    def check(self, server: Server, case: Case, plan: Plan, seen: Observation) -> Passing:
        """Any other outcome is raised, as a FirmwareError that names it."""


def delayed(page: SavedPage, seconds: float) -> Case:
    """A download without faults, whose answer starts this much later."""
    return Case(page, faults=(parse_fault(f"delay:{seconds}s/all"),) if seconds else ())


def is_skipped(case: Case, seen: Observation) -> bool:
    """Whether the plan has faults, and none of them applied to the firmware's requests."""
    skipped = {fault for exchange in seen.exchanges or () for fault in exchange.skipped}
    return bool(case.faults) and skipped.issuperset(case.faults)
