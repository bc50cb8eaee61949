"""What the server did when, thinned for people and plots."""

from collections.abc import Callable
from typing import Any

_MOST_ENTRIES = 5000


class Timeline:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock, self._start = clock, clock()
        self.entries: list[dict[str, Any]] = []

    def now(self) -> float:
        return self._clock() - self._start

    def note(self, attempt: int, event: str, offset: int, acknowledged: int, **facts: int) -> None:
        time = self.now()
        last = self.entries[-1] if self.entries else {}
        # Writes are thinned, the more the longer a download lasts.
        is_routine = event in ("write", "head") and event == last.get("event")
        if is_routine and time - last["time"] < 0.002 + time / 100:
            return
        if len(self.entries) < _MOST_ENTRIES:
            entry = {"attempt": attempt, "event": event, "offset": offset, "acked": acknowledged}
            self.entries.append({"time": round(time, 6), **entry, **facts})
