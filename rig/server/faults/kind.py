"""What a kind of fault provides: its syntax, its effect, its endings and its random form."""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Literal

from rig.server.behaviour import Behaviour, Mark, ReplyHeaders
from rig.server.faults.values import LONGEST_TIME, offset_of, one_of

# So that no plan takes long on a real board.
_MOST_PIECES = 1500
# In seconds. Healthy servers and networks pause this long every day.
ORDINARY_PAUSE = 0.3


@dataclass(frozen=True)
class RandomParts:
    """Places and values that suit a page of `size` bytes, and a board that waits `idle` seconds."""

    generator: random.Random
    size: int
    idle: float

    def one_of(self, *choices: object) -> str:
        return str(self.generator.choice(choices))

    def place(self) -> str:
        number = self.generator.randint
        edges = [edge + number(-1, 1) for edge in (1, 512, 2048, 8192, self.size - 1)]
        edge = self.one_of(*[edge for edge in edges if 0 <= edge <= self.size] or [0])
        return self.one_of(*[number(0, self.size)] * 4, edge, f"head+{number(0, 149)}")

    def sizes(self) -> str:
        least = self.size // _MOST_PIECES + 1
        return self.one_of(least, f"{least}-{least + self.generator.choice([3, 40, 1460])}")

    def pause(self) -> str:
        return f"{min(self.idle * self.generator.choice([0.01, 0.1, 0.3, 1.5]), LONGEST_TIME):.3f}s"


@dataclass(frozen=True)
class Kind(ABC):
    """An instance is one use of the fault, with its place as written and its parsed value."""

    place: str | None
    value: Any

    example: ClassVar[str]
    takes_place: ClassVar[Literal["needed", "optional", "none"]] = "none"
    parse_value: ClassVar[Callable[[str], Any] | None] = None
    default_value: ClassVar[str | None] = None
    # In place of those two, the words that its value may be. The first is the default.
    choices: ClassVar[tuple[str, ...]] = ()
    # A trait of the server, which would mean nothing on the first attempt alone.
    is_lasting: ClassVar[bool] = False
    oldest_http: ClassVar[str] = "1.0"
    # How often exploration picks it.
    weight: ClassVar[float] = 1

    def __init_subclass__(cls) -> None:
        if cls.choices:
            cls.parse_value, cls.default_value = one_of(*cls.choices), cls.choices[0]

    @abstractmethod
    def apply(self, behaviour: Behaviour) -> None:
        """Change what the server does, and name any ending that the reply does not imply."""

    def applies_to(self, behaviour: Behaviour) -> bool:
        return behaviour.request.version >= self.oldest_http

    @property
    def is_ordinary(self) -> bool:
        """Giving up on an ordinary fault fails, so where in doubt it is not."""
        return False

    @property
    def is_habit(self) -> bool:
        return True

    @property
    def is_in_headers(self) -> bool:
        return "head" in (self.place or "")

    @classmethod
    def random_form(cls, parts: RandomParts) -> str:
        """What follows the name: `@WHERE:VALUE`, or less."""
        return f":{parts.one_of(*cls.choices)}" if cls.choices else ""


class HeaderKind(Kind):
    """It changes the headers, of redirects and errors too."""

    def apply(self, behaviour: Behaviour) -> None:
        behaviour.header_edits.append(self.edit)

    @abstractmethod
    def edit(self, headers: ReplyHeaders) -> None: ...


def mark_at(place: str | None, event: str, wait: float, is_in_headers: bool = False) -> Mark:
    return Mark(event, partial(_offsets, place), is_in_headers, wait)


def _offsets(place: str | None, part: bytes) -> list[int]:
    return [offset_of(place, len(part))]


class PlacedKind(Kind):
    """An event at one place of the response. A plan may hold many of one kind."""

    takes_place: ClassVar[Literal["needed", "optional", "none"]] = "needed"
    oldest_http = "0.9"

    def applies_to(self, behaviour: Behaviour) -> bool:
        request = behaviour.request
        if self.is_in_headers:
            return self.place is None or request.version != "0.9"
        return request.method != "HEAD"

    def mark(self, event: str, wait: float = 0) -> Mark:
        return mark_at(self.place, event, wait, self.is_in_headers)

    @classmethod
    def random_form(cls, parts: RandomParts) -> str:
        return f"@{parts.place()}"
