"""Faults that move the edges of packets, and their times."""

import random
import re
from collections.abc import Callable, Iterator
from functools import lru_cache, partial

from rig.codes import markup_spans
from rig.server.behaviour import Behaviour, Mark
from rig.server.faults import values
from rig.server.faults.kind import ORDINARY_PAUSE, Kind, PlacedKind, RandomParts

# What a reader of JSON, CSV or text must put together. In other files, runs of any bytes.
_TOKEN = re.compile(rb"""\r\n|[^\s,;:"'{}\[\]]{2,64}""")


class Jitter(Kind):
    example = "jitter:200ms"
    parse_value = values.seconds
    oldest_http = "0.9"
    weight = 2

    @property
    def is_ordinary(self) -> bool:
        return bool(self.value <= ORDINARY_PAUSE)

    def apply(self, behaviour: Behaviour) -> None:
        behaviour.jitter = self.value

    @classmethod
    def random_form(cls, parts: RandomParts) -> str:
        return f":{parts.one_of(5, 50)}ms"


class Burst(Kind):
    example = "burst:4096"
    parse_value = values.size
    oldest_http = "0.9"
    weight = 2
    is_ordinary = True

    def apply(self, behaviour: Behaviour) -> None:
        behaviour.burst_size = self.value

    @classmethod
    def random_form(cls, parts: RandomParts) -> str:
        return f":{parts.one_of(700, 3000, 9000)}"


class SmallPackets(Kind):
    example = "segment:1-40"
    parse_value = values.sizes
    oldest_http = "0.9"
    weight = 5
    is_ordinary = True

    def apply(self, behaviour: Behaviour) -> None:
        behaviour.segment_sizes = self.value

    @classmethod
    def random_form(cls, parts: RandomParts) -> str:
        return f":{parts.sizes()}"


class Split(PlacedKind):
    example = "split@17"
    takes_place = "optional"
    weight = 6
    is_ordinary = True

    def apply(self, behaviour: Behaviour) -> None:
        inside_each = partial(_inside_each, behaviour.generator, behaviour.is_markup)
        behaviour.marks.append(self.mark("split") if self.place else Mark("split", inside_each))

    @classmethod
    def random_form(cls, parts: RandomParts) -> str:
        return ""


def _inside_each(
    generators: Callable[[str], random.Random], is_markup: bool, body: bytes
) -> Iterator[int]:
    generator = generators("split")
    for start, end in _splittable(body, is_markup):
        yield generator.randrange(start + 1, end)


# Lexing a large page takes seconds, and every attempt needs it. `change` makes two versions.
@lru_cache(maxsize=2)
def _splittable(body: bytes, is_markup: bool) -> list[tuple[int, int]]:
    if not is_markup:
        return [token.span() for token in _TOKEN.finditer(body)]
    nodes, references = markup_spans(body)
    tags = (node for node in nodes if body[node[0]] == ord("<"))
    return [(start, end) for start, end in (*tags, *references) if end - start > 1]
