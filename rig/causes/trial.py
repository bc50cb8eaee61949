"""One wrong output, on which hypotheses are tried."""

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from typing import NamedTuple

from rig.causes.download import Download
from rig.causes.models import START, CopyModel, Fit, Model


class Cause(NamedTuple):
    id: str
    """Stays the same when the text is reworded. docs/findings.md lists them."""
    text: str
    offset: int | None = None
    """The byte of the body to point at, if there is a better one than the first difference."""

    def __str__(self) -> str:
        return self.text


Hypothesis = tuple[Cause, bytes]
"""A bug, and what it makes of the body."""


class Trial:
    """`first` is the fit of the body itself, so it tells where a bug must first have acted."""

    def __init__(self, download: Download, model: Model, expected: bytes) -> None:
        self.download, self.model, self.expected = download, model, expected
        self.body, self.actual = download.body, model.actual
        self.first = model.fit(self.body, START)
        self.window = range(self.first.start, min(self.first.end, len(self.body)) + 1)
        self._unharmed = self.body[: self.first.start]
        # Many hypotheses come to the same input.
        self._agreements = {hash(self.body): self.first.agreed}

    @property
    def is_copy(self) -> bool:
        return isinstance(self.model, CopyModel)

    def agreement(self, data: bytes, since: Fit | None = None) -> int:
        self.model.budget.check()
        if (key := hash(data)) not in self._agreements:
            since = since or (self.first if data.startswith(self._unharmed) else START)
            self._agreements[key] = self.model.agreement(data, since)
        return self._agreements[key]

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

    def confirmed(self, hypotheses: Iterable[Hypothesis]) -> Iterator[Cause]:
        return (cause for cause, data in hypotheses if self.gives(data))


Family = Callable[[Trial], Iterator[Cause]]
"""Yields those bugs of one kind that give the actual output, the simplest first."""


def in_bytes(count: int) -> str:
    return "1 byte" if count == 1 else f"{count} bytes"
