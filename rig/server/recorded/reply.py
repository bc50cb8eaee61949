"""One reply as it came: its packets, their times, and how the connection ended."""

import re
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Literal, NamedTuple

from rig.server.behaviour import NO_VALIDATOR, Validator
from rig.server.recorded.parsing import ReplyParser

ConnectionEnding = Literal["close", "reset", "hang"]
_LAST_CHUNK = re.compile(rb"(?:\r\n)?0+(?:[ \t;][^\n]*|\r)\n")
_CHUNKED = re.compile(rb"\n(transfer-encoding:[^\n]*\n)", re.IGNORECASE)


class Packet(NamedTuple):
    """`wait` counts from the packet before, or from the request."""

    wait: float
    data: bytes


@dataclass(frozen=True)
class RecordedReply:
    packets: tuple[Packet, ...] = field(repr=False)
    ending: ConnectionEnding = "close"
    ending_wait: float = 0

    @cached_property
    def data(self) -> bytes:
        return b"".join(packet.data for packet in self.packets)

    @cached_property
    def _parsing(self) -> tuple[ReplyParser, list[range]]:
        parser = ReplyParser()
        return parser, parser.feed(self.data)

    @property
    def parsed(self) -> ReplyParser:
        return self._parsing[0]

    @property
    def body_spans(self) -> list[range]:
        return self._parsing[1]

    @cached_property
    def body(self) -> bytes:
        return b"".join(self.data[span.start : span.stop] for span in self.body_spans)

    @cached_property
    def whole_at(self) -> int | None:
        """A client need not wait for what follows the last chunk."""
        end = self.body_spans[-1].stop if self.body_spans else self.parsed.header_size
        last_chunk = _LAST_CHUNK.match(self.data, end) if self.parsed.is_chunked else None
        return last_chunk.end() if last_chunk else self.parsed.whole_at

    @property
    def is_complete(self) -> bool:
        return self.whole_at is not None or self.parsed.is_complete(self.ending)

    @property
    def validator(self) -> Validator:
        fields = self.parsed.fields
        if etag := fields.get("etag"):
            return Validator("ETag", etag, not etag.startswith("W/"))
        date = fields.get("last-modified")
        return Validator("Last-Modified", date) if date else NO_VALIDATOR

    @property
    def part(self) -> tuple[int, int | None, int | None]:
        """Where the headers say that the body starts and ends in the page, and the page's size."""
        named = self.parsed.fields.get("content-range", "") if self.parsed.status == 206 else ""
        if match := re.search(r"(\d{1,9})-(\d{1,12})/(\d{1,12})?", named, re.ASCII):
            return int(match[1]), int(match[2]) + 1, int(match[3]) if match[3] else None
        return 0, self.parsed.length, self.parsed.length

    def body_within(self, size: int) -> int:
        """How much of the body is among the first `size` bytes."""
        if not (count := bisect_right(self.body_spans, size, key=lambda span: span.start)):
            return 0
        return self._body_ends[count - 1] - max(self.body_spans[count - 1].stop - size, 0)

    @cached_property
    def _body_ends(self) -> list[int]:
        return list(accumulate(map(len, self.body_spans)))

    def unchunked(self, field: bytes = b"") -> "RecordedReply":
        """The bare body, with `field` in place of the Transfer-Encoding line."""
        start = self.parsed.header_size
        body = [range(start, start), *self.body_spans, range(len(self.data), 0)]
        framing = [(range(a.stop, b.start), b"") for a, b in pairwise(body) if a.stop < b.start]
        fields = _CHUNKED.finditer(self.data, self.parsed.interim_size, start)
        return self.with_edits([*((range(*each.span(1)), field) for each in fields), *framing])

    @cached_property
    def for_http_1_0(self) -> "RecordedReply":
        """No server sends chunks or interim replies to such a client."""
        plain = self.unchunked() if self.parsed.is_chunked else self
        return plain.with_edits([(range(self.parsed.interim_size), b"")])

    def with_edits(self, edits: list[tuple[range, bytes]]) -> "RecordedReply":
        """Other bytes in place of each span, in order. All else keeps its packet and its time."""
        packets, start, wait, left = [], 0, 0.0, edits[::-1]
        for packet in self.packets:
            end, parts, at = start + len(packet.data), [], start
            while left and left[-1][0].start < end:
                span, new = left.pop()
                room = end - span.start if span.stop > end else len(new)
                parts += [self.data[at : span.start], new[:room]]
                if (at := span.stop) > end:
                    left.append((range(end, at), new[room:]))
                    break
            start, wait = end, wait + packet.wait
            if data := b"".join([*parts, self.data[at:end]]):
                packets.append(Packet(round(wait, 6), data))
                wait = 0
        return replace(self, packets=tuple(packets))

    def substituted(
        self, pattern: re.Pattern[bytes], new: Callable[[bytes], bytes], span: range | None = None
    ) -> "RecordedReply":
        """With the pattern's first group changed wherever it matches; by default in the headers."""
        span = range(self.parsed.header_size or len(self.data)) if span is None else span
        found = pattern.finditer(self.data, span.start, span.stop)
        edits = [(range(*match.span(1)), new(match[1])) for match in found]
        return self.with_edits(edits) if edits else self
