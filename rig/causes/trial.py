"""One wrong output, on which hypotheses are tried."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from rig.causes.download import Download
from rig.causes.models import START, Copy, Fit, Model

# Processor time for a search: this much, and some runs over the whole page, up to a limit.
_SECONDS, _WHOLE_RUNS, _MOST_SECONDS = 0.5, 5, 5.0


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
        model.output(self.body)
        allowed = min(_SECONDS + _WHOLE_RUNS * (time.thread_time() - started), _MOST_SECONDS)
        self.first = model.fit(self.body, START)
        self.deadline = time.thread_time() + allowed
        self.window = range(self.first.start, min(self.first.end, len(self.body)) + 1)
        self._unharmed = self.body[: self.first.start]

    @property
    def is_copy(self) -> bool:
        return isinstance(self.model, Copy)

    def agreement(self, data: bytes, since: Fit | None = None) -> int:
        if time.thread_time() > self.deadline:
            raise OutOfTime
        since = since or (self.first if data.startswith(self._unharmed) else START)
        return self.model.agreement(data, since)

    def gets_further(self, data: bytes) -> bool:
        """Whether this input explains the first wrong byte: a quick test before `gives`."""
        return self.agreement(data) > self.first.agreed

    def gives(self, data: bytes) -> bool:
        """Whether a correct client would make the whole actual output of this input."""
        return self.agreement(data) > len(self.actual) and self.model.output(data) == self.actual

    def confirmed(self, hypotheses: Iterable[tuple[str, bytes]]) -> Iterator[Cause]:
        return (Cause(text) for text, data in hypotheses if self.gives(data))


Family = Callable[[Trial], Iterator[Cause]]
"""Yields those slips of one kind that give the actual output, the simplest first."""


def in_bytes(count: int) -> str:
    return "1 byte" if count == 1 else f"{count} bytes"
