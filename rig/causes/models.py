"""What a correct client makes of its input, and where that parts from the actual output."""

import time
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

# A wrong byte can equal the right one by chance, so a bug may lie a few bytes before its sign.
CHANCE = 4
_LOOKAHEAD, _LOOSE_END, _GRAIN = 512, 32, 4
# Processor time: more for a long page, up to a limit.
_SECONDS, _SECONDS_A_BYTE, _MOST_SECONDS = 1.0, 2e-5, 5.0
# Above this, a single pass of the oracle would use up the time.
LARGEST_PAGE = 4_000_000

_is_skipped = ContextVar("is_skipped", default=False)


@contextmanager
def skipped() -> Iterator[None]:
    """No cause is looked for in this thread: for checks whose message nobody will read."""
    token = _is_skipped.set(True)
    try:
        yield
    finally:
        _is_skipped.reset(token)


def may_search(body: bytes) -> bool:
    return not _is_skipped.get() and len(body) <= LARGEST_PAGE


class OutOfTime(Exception):
    pass


class Budget:
    def __init__(self, body: bytes) -> None:
        seconds = min(_SECONDS + _SECONDS_A_BYTE * len(body), _MOST_SECONDS)
        self._deadline = time.thread_time() + seconds

    def check(self) -> None:
        if time.thread_time() > self._deadline:
            raise OutOfTime


class Fit(NamedTuple):
    """How well one input explains the actual output."""

    agreed: int
    """The bytes of output that are right, and one more if that is all of both."""
    start: int
    end: int
    """From `start` to `end` lies the input that can have caused the first difference."""
    state: Any = None
    """What the model needs to go on from `start`."""


START = Fit(0, 0, 0)


def common_prefix(one: bytes, other: bytes) -> int:
    low, high = 0, min(len(one), len(other))
    while low < high:
        middle = min((low + high + 1) // 2, 2 * low + 256)
        if one[low:middle] == other[low:middle]:
            low = middle
        else:
            high = middle - 1
    return low


def _surely_right(agreed: bytes) -> int:
    """A byte that is lost from a run of equal ones shows only at the run's end."""
    return max(len(agreed.rstrip(agreed[-1:])) - CHANCE, 0)


class Model(ABC):
    """`since` is the fit of an input that was the same up to `since.start`."""

    def __init__(self, actual: bytes, budget: Budget) -> None:
        self.actual, self.budget = actual, budget

    @abstractmethod
    def output(self, data: bytes) -> bytes | None: ...

    @abstractmethod
    def fit(self, data: bytes, since: Fit) -> Fit: ...

    def agreement(self, data: bytes, since: Fit) -> int:
        return self.fit(data, since).agreed


class CopyModel(Model):
    def output(self, data: bytes) -> bytes:
        return data

    def fit(self, data: bytes, since: Fit) -> Fit:
        agreed = since.start + common_prefix(data[since.start :], self.actual[since.start :])
        start = since.start + _surely_right(data[since.start : agreed])
        return Fit(agreed + (agreed == len(data) == len(self.actual)), start, agreed + 1)


class Function(Model):
    """Any pure function."""

    def __init__(self, actual: bytes, budget: Budget, transform: Callable[[bytes], bytes]) -> None:
        super().__init__(actual, budget)
        self._transform = transform

    def streams(self, body: bytes, expected: bytes) -> bool:
        """Whether a part of the input gives a part of the output, as a checksum does not."""
        part = self.output(body[: len(body) * 7 // 8]) or b""
        return common_prefix(part, expected) > _LOOSE_END

    def output(self, data: bytes) -> bytes | None:
        self.budget.check()
        try:
            return self._transform(data)
        except Exception:  # The user's function was not written for damaged input.
            return None

    def agreement(self, data: bytes, since: Fit) -> int:
        if len(data) > 2 * (horizon := since.end + _LOOKAHEAD):
            start = self.output(data[:horizon]) or b""
            if (agreed := common_prefix(start, self.actual)) < len(start) - _LOOSE_END:
                return agreed
        output = self.output(data)
        return common_prefix(output or b"", self.actual) + (output == self.actual)

    def fit(self, data: bytes, since: Fit) -> Fit:
        whole = self.output(data) or b""
        agreed = common_prefix(whole, self.actual)

        def written(length: int) -> int:
            return common_prefix(self.output(data[:length]) or b"", whole)

        def input_for(count: int, low: int) -> int:
            reach = _LOOSE_END
            while low + reach < len(data) and written(low + reach) < count:
                low, reach = low + reach, reach * 4
            lengths = range(low, min(low + reach, len(data)), _GRAIN)
            return low + _GRAIN * bisect_left(lengths, count, key=written)

        start = max(input_for(_surely_right(whole[:agreed]), since.start) - _GRAIN, since.start)
        return Fit(agreed + (whole == self.actual), start, input_for(agreed + 1, start))
