"""Faults of the connection: silences, cuts and refusals."""

from rig.server.behaviour import Behaviour
from rig.server.faults import values
from rig.server.faults.kind import ORDINARY_PAUSE, Kind, PlacedKind, RandomParts

# Before a cut, a board that keeps up gets this long to drain its ring.
DRAIN_GAP = 0.3


class Stall(PlacedKind):
    example = "stall@2048:6s"
    parse_value = values.seconds
    weight = 5

    @property
    def is_ordinary(self) -> bool:
        return bool(self.value <= ORDINARY_PAUSE)

    @property
    def is_habit(self) -> bool:
        """A short pause is how a server writes its pages, and a long one an accident."""
        return self.is_ordinary

    def apply(self, behaviour: Behaviour) -> None:
        behaviour.marks.append(self.mark("stall", self.value))

    @classmethod
    def random_form(cls, parts: RandomParts) -> str:
        return f"@{parts.place()}:{parts.pause()}"


class Reset(PlacedKind):
    example = "reset@50%"
    weight = 8
    is_habit = False

    def apply(self, behaviour: Behaviour) -> None:
        behaviour.marks.append(self.mark("reset", DRAIN_GAP))


class Close(PlacedKind):
    example = "close@1000"
    weight = 6
    is_habit = False

    def apply(self, behaviour: Behaviour) -> None:
        behaviour.marks.append(self.mark("close", DRAIN_GAP))


class Hang(PlacedKind):
    example = "hang@head"
    takes_place = "optional"
    weight = 2
    is_habit = False

    def apply(self, behaviour: Behaviour) -> None:
        behaviour.marks.append(self.mark("hang"))

    @property
    def is_in_headers(self) -> bool:
        return self.place is None or super().is_in_headers


class Delay(PlacedKind):
    example = "delay:2s"
    takes_place = "none"
    parse_value = values.seconds
    is_in_headers = True

    @property
    def is_ordinary(self) -> bool:
        return bool(self.value <= ORDINARY_PAUSE)

    def apply(self, behaviour: Behaviour) -> None:
        behaviour.marks.append(self.mark("delay", self.value))

    @classmethod
    def random_form(cls, parts: RandomParts) -> str:
        return f":{parts.pause()}"


class Refuse(Kind):
    example = "refuse:3s"
    parse_value = values.seconds
    oldest_http = "0.9"
    weight = 2
    is_habit = False

    def apply(self, behaviour: Behaviour) -> None:
        behaviour.refusal_time = self.value

    @classmethod
    def random_form(cls, parts: RandomParts) -> str:
        return f":{parts.one_of(1, 2.5, 6)}s"
