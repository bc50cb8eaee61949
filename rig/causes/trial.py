"""One wrong output, on which hypotheses are tried."""

import time
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from typing import NamedTuple

from rig.causes.download import Download
from rig.causes.models import START, Copy, Fit, Model

# Processor time for a search: more for a long page or a slow function, up to a limit.
_SECONDS, _SECONDS_A_BYTE, _MOST_SECONDS = 0.4, 1e-6, 5.0


class Cause(NamedTuple):
    text: str
    offset: int | None = None
    """The byte of the body to point at, if there is a better one than the first difference."""


class OutOfTime(Exception):
    pass


class Trial:
    """`first` is the fit of the body itself, so it tells where a slip must first have struck."""

    def __init__(self, download: Download, model: Model, expected: bytes) -> None:
        self.download, self.model, self.expected = download, model, expected
        self.body, self.actual = download.body, model.actual
        started = time.thread_time()
        self.first = model.fit(self.body, START)
        now = time.thread_time()
        allowed = _SECONDS + _SECONDS_A_BYTE * len(self.body) + 2 * (now - started)
        self._deadline = now + min(allowed, _MOST_SECONDS)
        self.window = range(self.first.start, min(self.first.end, len(self.body)) + 1)
        self._unharmed = self.body[: self.first.start]

    @property
    def is_copy(self) -> bool:
        return isinstance(self.model, Copy)

    def agreement(self, data: bytes, since: Fit | None = None) -> int:
        if data == self.body:
            return self.first.agreed
        if time.thread_time() > self._deadline:
            raise OutOfTime
        since = since or (self.first if data.startswith(self._unharmed) else START)
        return self.model.agreement(data, since)

    def gets_further(self, data: bytes) -> bool:
        """Whether this input explains the first wrong byte: a quick test before `gives`."""
        return self.agreement(data) > self.first.agreed

    def gives(self, data: bytes) -> bool:
        """Whether a correct client would make the whole actual output of this input."""
        return self.agreement(data) > len(self.actual) and self.model.output(data) == self.actual

    def source_of(self, offset: int) -> range:
        """The part of the body that gives the expected output's bytes just before `offset`."""
        model = copy(self.model)
        model.actual = self.expected[:offset]
        fit = model.fit(self.body, START)
        return range(fit.start, min(fit.end, len(self.body)) + 1)

    def confirmed(self, hypotheses: Iterable[tuple[str, bytes]]) -> Iterator[Cause]:
        return (Cause(text) for text, data in hypotheses if self.gives(data))


Family = Callable[[Trial], Iterator[Cause]]
"""Yields those slips of one kind that give the actual output, the simplest first."""


def in_bytes(count: int) -> str:
    return "1 byte" if count == 1 else f"{count} bytes"
