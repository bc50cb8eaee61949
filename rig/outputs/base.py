"""The Output seam: what did the firmware show in this round, and is that what it should?"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, NamedTuple, Self

from rig.case import Case
from rig.drivers.rounds import Round, bodies_of
from rig.outputs.differences import Difference
from rig.outputs.expectations import Expectation
from rig.outputs.lines import Line, Missing, OwnWords
from rig.server import Exchange

# The rows of the verdict's table. `untouched` includes "as when the server refuses".
Match = Literal["expected", "untouched", "other"]


@dataclass(frozen=True)
class Controls:
    """The rounds of the control runs. The first clean one is what the others are held against."""

    case: Case
    clean: tuple[Round, ...] = ()
    other_pages: tuple[Round, ...] = ()
    # The same page: later, under other headers or after a retry; and cut up or framed otherwise.
    later: tuple[Round, ...] = ()
    reframed: tuple[Round, ...] = ()
    # With a pause between the headers and the body.
    paused: Round | None = None
    refused: tuple[Round, ...] = ()
    closed: tuple[Round, ...] = ()
    error: tuple[Round, ...] = ()


@dataclass(frozen=True)
class Context:
    own_words: OwnWords
    ignore: Sequence[str] = ()
    # Firmware that reports its result must replace its file, and prints nothing into it.
    replaces_file: bool = False


@dataclass(frozen=True)
class Delivery:
    """What the server gave in a round, as far as the round alone does not say."""

    case: Case
    # Clean rounds for the other bodies that were delivered, such as one with a length too short.
    clean_rounds: Mapping[bytes, Round] = field(default_factory=dict)
    # For firmware with retry rules, the bodies that those allow.
    allowed: Sequence[bytes] | None = None

    def bodies(self, reply: Exchange | None) -> Sequence[bytes]:
        if self.allowed is not None:
            return self.allowed
        return bodies_of(reply) if reply else []

    def other_rounds(self, round: Round) -> list[Round]:
        bodies = (body for each in round.replies.values() for body in self.bodies(each))
        return [self.clean_rounds[body] for body in bodies if body in self.clean_rounds]


class Comparison(NamedTuple):
    match: Match
    explain: Callable[[], Difference]
    # Whether a later attempt or a complaint can take a bad output back, as it can a part of a file.
    is_provisional: bool = False
    missing: Missing | None = None
    # It proves nothing beside an output that shows the page's value, as a pin that was right
    # already does not, or a debug echo that stops early.
    is_weak: bool = False


class Output(ABC):
    """It learns from the control runs while the reference is made, and only compares after that."""

    # A bad value on it is wrong even if the firmware has reported a failure.
    acts_at_once: ClassVar[bool] = False
    # As --output names it, and as a message does.
    name: str
    label: str
    follows_page = False
    # Whether something other than the firmware's own clean run shows the output to be right.
    is_verified = False
    # Whether any page gives a known output.
    is_exact = False
    # It shows whatever the server sends, also a part of a page or an error.
    passes_on = False

    @property
    def shows_values(self) -> bool:
        """Whether it tells what the firmware has made of the page, as a mere echo does not."""
        return self.follows_page and not (self.passes_on and self.is_exact)

    @classmethod
    @abstractmethod
    def find(cls, controls: Controls, context: Context, named: Sequence[str]) -> Iterator[Self]:
        """Those of this kind that the control runs show, or that the user has named."""

    def expect(self, expectation: Expectation | None) -> None:
        """Take the user's --expect; None stands for `clean`."""
        return

    @abstractmethod
    def learn_page(self, controls: Controls) -> None:
        """Find what follows the page."""

    def learn_from_others(self, controls: Controls, others: Sequence["Output"]) -> None:
        """Once all have learned the page."""
        return

    @abstractmethod
    def shows_page(self, round: Round, is_later: bool) -> bool:
        """Whether a control run with another delivery came out right, so that it may teach."""

    def learn_deliveries(self, controls: Controls, sound: Sequence[Round]) -> None:
        """Whatever else differs in these rounds follows the delivery, and is not compared."""
        return

    @abstractmethod
    def compare(self, round: Round, delivery: Delivery) -> Comparison: ...

    def messages(self, round: Round) -> list[Line]:
        """What the firmware said here by itself."""
        return []

    def signals_failure(self, round: Round) -> bool:
        return False

    def content(self, round: Round) -> bytes | None:
        return None

    @abstractmethod
    def describe(self) -> str:
        """What it must show, to follow its label."""

    def doubts(self) -> Iterator[tuple[str, str]]:
        """Why the clean run itself may be wrong: a stable identifier, and both readings."""
        return iter(())

    def not_compared(self) -> list[str]:
        return []
