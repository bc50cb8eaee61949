"""A download as the client met it: the replies, and where its reads can have ended."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, Protocol

_HEADERS = re.compile(rb"((?:HTTP/1\.\d 1.*?\n\r?\n)*)HTTP/.*?(?:\n\r?\n|\Z)|", re.DOTALL)
RINGS = (8192, 4096, 2048)
# That of the bundled firmware, and so of projects that began as its copy.
OUR_BUFFER = 112
_SEGMENT = 1460

Edges = Callable[[int, int], list[int]]
"""The sorted offsets in the body, from a first to a last, at which one read gave way to another."""


class SentReply(Protocol):
    """What is needed of `rig.server.Exchange`, which lies in a higher layer."""

    @property
    def sent(self) -> bytes | bytearray: ...
    @property
    def writes(self) -> Sequence[tuple[float, int, int]]: ...
    @property
    def status(self) -> int | None: ...
    @property
    def ending(self) -> str | None: ...
    @property
    def first(self) -> int: ...
    @property
    def body(self) -> bytes: ...
    @property
    def page(self) -> bytes: ...


class Unparsed:
    """An exchange as a client sees it that takes headers and framing for part of the body."""

    status, first, ending = 200, 0, None

    def __init__(self, reply: SentReply) -> None:
        self.sent = self.body = self.page = bytes(reply.sent)
        self.writes = [(time, on_wire, on_wire) for time, on_wire, _ in reply.writes]


class BodyPacket(NamedTuple):
    """`body[start:end]`, which began `on_wire` bytes into its connection."""

    start: int
    end: int
    on_wire: int


class Packets:
    def __init__(self, packets: list[BodyPacket]) -> None:
        self.all = packets
        self._edges = [*(each.start for each in packets), packets[-1].end]

    def edges(self, first: int, last: int) -> list[int]:
        return self._edges[bisect_left(self._edges, first) : bisect_right(self._edges, last)]

    def read_edges(self, size: int, first: int, last: int) -> list[int]:
        """Of a client that keeps up, and reads each packet in pieces of `size`."""
        inside = [
            edge
            for start, end, _ in self._between(first, last)
            for edge in every(size, start, max(first, start), min(last, end - 1))
        ]
        return inside + self.edges(max(first, self._edges[-1]), last)

    def on_wire(self, size: int, first: int, last: int) -> list[int]:
        """Every `size` bytes of the connection, headers and framing included."""
        return [
            edge
            for start, end, on_wire in self._between(first, last)
            for edge in every(size, start - on_wire, max(first, start), min(last, end - 1))
        ]

    def in_full_rings(self, ring: int, size: int, first: int, last: int) -> list[int]:
        """Of a client that finds its ring full, and reads that much before it looks again."""
        edges: list[int] = []
        for start, end, on_wire in self._between(first, last):
            low, high, origin = max(first, start), min(last, end - 1), start - on_wire
            for full in every(ring, origin, low - ring + 1, high):
                edges += every(size, full, max(low, full), min(high, full + ring - 1))
        return edges

    def _between(self, first: int, last: int) -> list[BodyPacket]:
        edges = self._edges
        return self.all[max(bisect_right(edges, first) - 1, 0) : bisect_right(edges, last)]


class Download:
    """`writes` are the server's, and `packets` what TCP on Ethernet cuts them into.

    Without exchanges, the body is taken to have been written at once.
    """

    def __init__(self, body: bytes, exchanges: Sequence[SentReply]) -> None:
        self.body, self.exchanges = body, [each for each in exchanges if each.sent]
        self.replies = [each for each in self.exchanges if each.status in (200, 206)]
        writes: list[BodyPacket] = []
        for reply in self.replies:
            if later := list(packets_of(reply)):
                kept = (each for each in writes if each.start < reply.first)
                writes = [each._replace(end=min(each.end, reply.first)) for each in kept] + later
        self.writes = Packets(writes or [BodyPacket(0, len(body), 0)])
        self.packets = Packets(
            [
                BodyPacket(at, min(at + _SEGMENT, end), on_wire + at - start)
                for start, end, on_wire in self.writes.all
                for at in range(start, max(end, 1), _SEGMENT)
            ]
        )

    @property
    def is_chunked(self) -> bool:
        return any(b"chunked" in each.sent[: headers_length(each)].lower() for each in self.replies)

    @property
    def cuttings(self) -> list[Packets]:
        is_same = len(self.writes.all) == len(self.packets.all)
        return [self.writes] if is_same else [self.writes, self.packets]

    def read_edges(self, size: int) -> list[Edges]:
        """For a buffer of `size`: the client keeps up with the packets, or lags behind them."""
        keeping_up = [each.read_edges for each in self.cuttings]
        rings = [partial(self.writes.in_full_rings, ring) for ring in RINGS if size == OUR_BUFFER]
        lagging: list[Callable[..., list[int]]] = [self.writes.on_wire, self._in_body, *rings]
        return [partial(edges, size) for edges in (*keeping_up, *lagging)]

    def _in_body(self, size: int, first: int, last: int) -> list[int]:
        return list(every(size, 0, first, min(last, len(self.body))))


def every(size: int, origin: int, first: int, last: int) -> range:
    """The offsets from `first` to `last` that lie a multiple of `size` from `origin`."""
    return range(first + (origin - first) % size, last + 1, size)


def packets_of(reply: SentReply) -> Iterator[BodyPacket]:
    """The server writes the body apart from headers and framing."""
    start = reply.first
    for _, on_wire, end in reply.writes:
        if end > start:
            yield BodyPacket(start, end, on_wire - (end - start))
            start = end


def final_headers_start(reply: SentReply) -> int:
    headers = _HEADERS.match(reply.sent)
    return len(headers[1] or b"") if headers else 0


def headers_length(reply: SentReply) -> int:
    """With any 1xx headers before the final one."""
    headers = _HEADERS.match(reply.sent)
    return headers.end() if headers else 0
