"""What the network does to a download: round trips, and lost packets."""

import re

from rig.server.behaviour import SEGMENT, SMALLEST_WINDOW, USUAL_WINDOW, Behaviour
from rig.server.faults import values
from rig.server.faults.kind import ORDINARY_PAUSE, Kind, RandomParts, mark_at

# Linux waits a round trip and this long for an acknowledgement, and twice as long each time.
_LEAST_RETRANSMISSION_TIME, _MOST_RETRANSMISSIONS = 0.2, 6
_MOST_LOST = 50
# So that no plan takes long on a real board.
_LONGEST_TRANSFER = 10.0


class _NetworkKind(Kind):
    is_lasting = True
    oldest_http = "0.9"


class Latency(_NetworkKind):
    example = "latency:300ms"
    parse_value = values.seconds
    weight = 4

    @property
    def is_ordinary(self) -> bool:
        return bool(self.value <= ORDINARY_PAUSE)

    def apply(self, behaviour: Behaviour) -> None:
        behaviour.round_trip, behaviour.redirect_wait = self.value, 2 * self.value

    @classmethod
    def random_form(cls, parts: RandomParts) -> str:
        wanted = parts.generator.choice([0.02, 0.1, 0.56, 2, parts.idle * 0.6])
        return f":{min(wanted, _LONGEST_TRANSFER / (parts.size / USUAL_WINDOW + 2)):.3f}s"


def _window(text: str) -> int:
    return values.whole_number(text, SMALLEST_WINDOW, 1_000_000)


class Window(_NetworkKind):
    example = "window:2048"
    parse_value = _window
    weight = 0.5
    is_ordinary = True

    def apply(self, behaviour: Behaviour) -> None:
        behaviour.window = min(behaviour.window, self.value)

    @classmethod
    def random_form(cls, parts: RandomParts) -> str:
        return f":{parts.one_of(1024, SEGMENT, 2048, 4096)}"


def _share(text: str) -> float:
    match = re.fullmatch(r"(\d{1,2}(?:\.\d{1,9})?)%?", text, re.ASCII)
    if not match or float(match[1]) > _MOST_LOST:
        raise ValueError(f"expected a percentage from 0 to {_MOST_LOST}")
    return float(match[1]) / 100


class Loss(_NetworkKind):
    """Packets are counted in the page, so a resume or another fault does not move the losses."""

    example = "loss:5%"
    parse_value = _share
    weight = 3

    def apply(self, behaviour: Behaviour) -> None:
        generator = behaviour.generator("loss")
        timeout = behaviour.round_trip + _LEAST_RETRANSMISSION_TIME
        for start in range(0, len(behaviour.page), SEGMENT):
            losses = 0
            while losses < _MOST_RETRANSMISSIONS and generator.random() < self.value:
                losses += 1
            if losses:
                behaviour.marks.append(mark_at(str(start), "loss", timeout * (2**losses - 1)))

    @classmethod
    def random_form(cls, parts: RandomParts) -> str:
        affordable = max(100 * 10 * SEGMENT // (parts.size + 1), 1)
        return f":{min(parts.generator.choice([2, 10, 30]), affordable)}%"
