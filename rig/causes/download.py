"""A download as the client met it: the replies, and where its reads can have ended."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, Protocol

_HEADS = re.compile(rb"(?:HTTP/1\.\d 1.*?\r\n\r\n)*HTTP/.*?(?:\r\n\r\n|\Z)|", re.DOTALL)

Edges = Callable[[int, int], list[int]]
"""The sorted offsets in the body, from a first to a last, at which one read gave way to another."""


class Exchange(Protocol):
    """What is needed of `rig.server.Exchange`, which lies in a higher layer."""

    @property
    def sent(self) -> bytes | bytearray: ...
    @property
    def writes(self) -> Sequence[tuple[float, int, int]]: ...
    @property
    def status(self) -> int | None: ...
    @property
    def first(self) -> int: ...
    @property
    def body(self) -> bytes: ...
    @property
    def page(self) -> bytes: ...


class Packet(NamedTuple):
    """`body[start:end]`, which began `on_wire` bytes into its connection."""

    start: int
    end: int
    on_wire: int


class Download:
    """Without exchanges, the body is taken to have come in one packet."""

    def __init__(self, body: bytes, exchanges: Sequence[Exchange]) -> None:
        self.body, self.exchanges = body, [each for each in exchanges if each.sent]
        self.replies = [each for each in self.exchanges if each.status in (200, 206)]
        self.packets: list[Packet] = []
        for reply in self.replies:
            if packets := list(packets_of(reply)):
                kept = (each for each in self.packets if each.start < reply.first)
                self.packets = [each._replace(end=min(each.end, reply.first)) for each in kept]
                self.packets += packets
        self.packets = self.packets or [Packet(0, len(body), 0)]
        self._edges = [*(each.start for each in self.packets), self.packets[-1].end]

    def packet_edges(self, first: int, last: int) -> list[int]:
        return self._edges[bisect_left(self._edges, first) : bisect_right(self._edges, last)]

    def read_edges(self, size: int) -> list[Edges]:
        """For a buffer of `size`: the client keeps up with the packets, or lags behind them."""
        return [partial(edges, size) for edges in (self._keeping_up, self.on_wire, self.in_body)]

    def on_wire(self, size: int, first: int, last: int) -> list[int]:
        """Every `size` bytes of the connection, heads and framing included."""
        return [
            edge
            for start, end, on_wire in self._packets_between(first, last)
            for edge in every(size, start - on_wire, max(first, start), min(last, end - 1))
        ]

    def in_body(self, size: int, first: int, last: int) -> list[int]:
        return list(every(size, 0, first, min(last, len(self.body))))

    def _keeping_up(self, size: int, first: int, last: int) -> list[int]:
        inside = [
            edge
            for start, end, _ in self._packets_between(first, last)
            for edge in every(size, start, max(first, start), min(last, end - 1))
        ]
        return inside + self.packet_edges(max(first, self._edges[-1]), last)

    def _packets_between(self, first: int, last: int) -> list[Packet]:
        edges = self._edges
        return self.packets[max(bisect_right(edges, first) - 1, 0) : bisect_right(edges, last)]


def every(size: int, origin: int, first: int, last: int) -> range:
    """The offsets from `first` to `last` that lie a multiple of `size` from `origin`."""
    return range(first + (origin - first) % size, last + 1, size)


def packets_of(reply: Exchange) -> Iterator[Packet]:
    """The server writes the body apart from heads and framing."""
    start = reply.first
    for _, on_wire, end in reply.writes:
        if end > start:
            yield Packet(start, end, on_wire - (end - start))
            start = end


def head_length(reply: Exchange) -> int:
    """With any 1xx heads before the final one."""
    heads = _HEADS.match(reply.sent)
    return heads.end() if heads else 0
