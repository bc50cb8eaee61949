"""One direction of a TCP connection, as its receiver puts it together."""

import heapq
from collections.abc import Iterator

# More than any window holds: what is still missing then was not captured.
_MOST_WAITING = 8_000_000


class ByteStream:
    """`first` is the sequence number of its first byte. Places count from there, and never wrap."""

    def __init__(self, first: int) -> None:
        self._first = first
        self.size = 0
        # How far the sender is known to have got.
        self.furthest = 0
        self._waiting: list[tuple[int, bytes]] = []
        self._waiting_size = 0

    def place_of(self, sequence: int) -> int:
        return self.size + (sequence - self._first - self.size + 2**31) % 2**32 - 2**31

    def add(self, sequence: int, data: bytes) -> Iterator[bytes]:
        """The pieces that the receiver can read now. Of repeated bytes the first count."""
        start = self.place_of(sequence)
        if not data or start + len(data) <= self.size:
            return
        self.furthest = max(self.furthest, start + len(data))
        if self._waiting_size < _MOST_WAITING or start <= self.size:
            heapq.heappush(self._waiting, (start, data))
            self._waiting_size += len(data)
        while self._waiting and self._waiting[0][0] <= self.size:
            start, data = heapq.heappop(self._waiting)
            self._waiting_size -= len(data)
            if new := data[self.size - start :]:
                self.size += len(new)
                yield new

    @property
    def gap(self) -> range:
        """The first bytes that were sent and have not been seen."""
        return range(self.size, self._waiting[0][0] if self._waiting else self.furthest)
