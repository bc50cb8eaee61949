"""The Expectation seam: is this output right for what was delivered? If not, where and why?"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rig.case import Case
from rig.codes import Mismatch
from rig.errors import FirmwareError
from rig.pages import SavedPage
from rig.server import Exchange


class WrongOutput(FirmwareError):
    """`mismatch` is given where the difference can be traced to a place in the page."""

    def __init__(self, message: str, mismatch: Mismatch | None = None) -> None:
        super().__init__(message)
        self.mismatch = mismatch


class CannotJudge(Exception):
    """Nothing says what the output should be. The text says why."""


@dataclass(frozen=True)
class Delivery:
    """`page` is the case's own, or what a fault that no client can detect has made of it."""

    case: Case
    page: SavedPage
    exchanges: Sequence[Exchange] = ()

    @property
    def is_own_page(self) -> bool:
        return self.page.body == self.case.page.body


@dataclass(frozen=True)
class Context:
    """What an expectation may draw on."""

    # The firmware's output for a page that is served without faults, after a delay in seconds.
    # It raises CannotJudge if the firmware does not finish.
    clean_run: Callable[[SavedPage, float], bytes]
    say: Callable[[str], None]
    # Whether the output is a serial line, on which the firmware says other things too.
    is_serial: bool = False
    ignore: Sequence[str] = ()
    # The firmware's flash contents, which hold the words that it can say.
    image: bytes = b""


class Expectation(ABC):
    def __init__(self, context: Context) -> None:
        self._context = context

    @abstractmethod
    def check(self, delivery: Delivery, output: bytes) -> None:
        """Raise WrongOutput unless the output is right."""

    def accepts(self, delivery: Delivery, output: bytes) -> bool:
        try:
            self.check(delivery, output)
        except WrongOutput:
            return False
        return True

    @abstractmethod
    def size(self, delivery: Delivery) -> int:
        """About how long the right output is."""


def delivery_of(case: Case, body: bytes, exchanges: Sequence[Exchange]) -> Delivery:
    if body == case.page.body:
        return Delivery(case, case.page, exchanges)
    return Delivery(case, case.page.with_body(body, f"{case.page.name} (as delivered)"), exchanges)
