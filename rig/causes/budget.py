"""What a search for a cause may cost."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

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
