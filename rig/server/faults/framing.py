"""Faults in how the end of the body is told: chunks and lengths."""

import re
from functools import partial

from rig.server.behaviour import Behaviour, ReplyHeaders
from rig.server.faults import values
from rig.server.faults.kind import Kind, RandomParts

_USUAL_CHUNKS = "1-999"


class Chunked(Kind):
    example = "chunked:1-99"
    parse_value = values.sizes
    default_value = _USUAL_CHUNKS
    oldest_http = "1.1"
    weight = 5
    is_ordinary = True

    def apply(self, behaviour: Behaviour) -> None:
        behaviour.chunk_sizes = self.value

    @classmethod
    def random_form(cls, parts: RandomParts) -> str:
        return f":{parts.sizes()}"


class Extensions(Kind):
    example = "extensions"
    oldest_http = "1.1"

    def apply(self, behaviour: Behaviour) -> None:
        behaviour.chunk_sizes = behaviour.chunk_sizes or values.sizes(_USUAL_CHUNKS)
        behaviour.chunk_extension = b';note="5\\"a";b'


class Trailers(Kind):
    example = "trailers"
    oldest_http = "1.1"

    def apply(self, behaviour: Behaviour) -> None:
        behaviour.chunk_sizes = behaviour.chunk_sizes or values.sizes(_USUAL_CHUNKS)
        behaviour.trailers = b"X-Trailer: <b>not text</b>\r\n"


class BothLengths(Kind):
    """Chunks count, whatever length the headers claim beside them (RFC 9112, 6.3)."""

    example = "chunked-length"
    oldest_http = "1.1"

    def apply(self, behaviour: Behaviour) -> None:
        behaviour.chunk_sizes = behaviour.chunk_sizes or values.sizes(_USUAL_CHUNKS)
        behaviour.header_edits.append(partial(self._add_length, len(behaviour.page) // 2))

    def _add_length(self, length: int, headers: ReplyHeaders) -> None:
        if "Transfer-Encoding" in headers.fields:
            headers.fields["Content-Length"] = length


class NoLength(Kind):
    example = "no-length"
    oldest_http = "0.9"
    weight = 3

    def apply(self, behaviour: Behaviour) -> None:
        behaviour.has_length = False


def _difference(text: str) -> int:
    if not re.fullmatch(r"[+-][1-9]\d{0,8}", text, re.ASCII):
        raise ValueError("give the error in bytes, with its sign")
    return int(text)


class WrongLength(Kind):
    example = "length:+10"
    parse_value = _difference
    weight = 2
    is_habit = False

    def apply(self, behaviour: Behaviour) -> None:
        behaviour.length_error = self.value

    @classmethod
    def random_form(cls, parts: RandomParts) -> str:
        return f":{parts.one_of('+', '-')}{parts.generator.randint(1, 600)}"
