"""Messages and progress for a person, on standard error."""

import contextlib
import sys
from collections.abc import Callable, Iterable, Iterator

from tqdm import tqdm


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{minutes // 60} h {minutes % 60} min" if minutes >= 60 else f"{minutes} min"


class Console:
    _said: frozenset[str] = frozenset()

    def say(self, message: str) -> None:
        tqdm.write(f"tagrig: {message}", file=sys.stderr)

    def announce(self, message: str) -> None:
        """Say what concerns the whole run, and not only the check at hand."""
        self.say(message)

    def say_once(self, messages: Iterable[str]) -> None:
        for message in messages:
            if message not in self._said:
                self._said |= {message}
                self.say(message)

    def print(self, result: str) -> None:
        """A result, on standard output, clear of any bar."""
        tqdm.write(result, file=sys.stdout)
        sys.stdout.flush()

    @contextlib.contextmanager
    def progress(
        self, label: str, total: int | None, unit: str = "B"
    ) -> Iterator[Callable[[int], None]]:
        """A bar, shown on a terminal once the work has lasted a second. Give it the position."""
        with tqdm(
            desc=label,
            total=total,
            unit=unit,
            unit_scale=unit == "B",
            delay=1,
            leave=False,
            disable=None,
        ) as bar:

            def move_to(position: int) -> None:
                bar.update(position - bar.n)

            yield move_to


class QuietConsole(Console):
    """For a second bench, which would only say what the first has."""

    def say(self, message: str) -> None:
        pass

    @contextlib.contextmanager
    def progress(
        self, label: str, total: int | None, unit: str = "B"
    ) -> Iterator[Callable[[int], None]]:
        yield lambda position: None
