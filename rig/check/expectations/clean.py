"""`clean`: the output is the same as after a download without faults.

Firmware also says things that a fault may rightly change: times, sizes, "retrying". So of its own
messages only those count that depend on the page, and no time of day or duration does.
"""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from rig.outputs.lines import MARK, OwnWords, is_progress, numbers_in, shape_of
from rig.causes import UNKNOWN, Cause, likely_cause
from rig.check.expectations.base import CannotJudge, Context, Delivery, Expectation, WrongOutput
from rig.outputs.differences import describe_difference, quoted, without_ignored
from rig.check.expectations.serial_output import without_messages
from rig.case.variants import variants_of
from rig.errors import FirmwareError, UsageError
from rig.pages import SavedPage

# The first shows a count of whole seconds; the second is for firmware that does not wait so long.
_DELAYS = (1.37, 0.137)
_TIME_UNIT = re.compile(rb"\s*(?:[mu]?s|sec\w*|milli\w*|\w*/s\w*|\w*ps|\w+ per sec\w*)\b", re.I)
_UNITS_A_SECOND = (1, 10, 100, 1000, 1_000_000)


@dataclass
class _Reading:
    """How to read the output for one page. Numbers go by their line's shape and their place."""

    times: dict[bytes, set[int]] = field(default_factory=dict)
    # The firmware's own messages that depend on the page, and the numbers in them that do.
    telling: dict[bytes, set[int]] = field(default_factory=dict)
    depends_on_page: bool = False


class CleanRun(Expectation):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._own_words = OwnWords(context.image)
        self._reading = lru_cache(maxsize=8)(self._learn)
        self._told: set[bytes] = set()
        # Set for firmware that is known to pass the page on, which a long page must not stop.
        self.holds_page = False

    def size(self, delivery: Delivery) -> int:
        return len(self._context.clean_run(delivery.page, 0))

    def vouch_for(self, page: SavedPage) -> None:
        """Refuse to judge by a clean run that any broken firmware would match."""
        try:
            output = self._context.clean_run(page, 0)
        except CannotJudge as reason:
            raise FirmwareError(str(reason)) from reason
        if not output.strip():
            raise UsageError("the clean run's output is empty, so nothing can be judged by it")
        if not (self.holds_page or self._reading(page).depends_on_page):
            raise UsageError(
                f"the clean run's output does not depend on {page.name}, so nothing can be judged "
                "by it: give a page that the firmware understands, or another --output"
            )

    def accepts(self, delivery: Delivery, output: bytes) -> bool:
        page = delivery.page
        if self.holds_page and page.body not in output:
            return False
        return self._is_like(self._context.clean_run(page, 0), output, page)

    def check(self, delivery: Delivery, output: bytes) -> None:
        if self.accepts(delivery, output):
            return
        page, context = delivery.page, self._context
        if self.holds_page and page.body not in output:
            output = without_messages(output, page.body, context.image)
            text = describe_difference("the page", page.body, output)
            cause = likely_cause(delivery.exchanges, page.body, output)
        else:
            clean = context.clean_run(page, 0)
            expected, actual = (self._compared(each, page) for each in (clean, output))
            text = describe_difference("the clean run's", expected, actual)
            cause = self._cause(delivery, clean, output)
        raise WrongOutput(f"{text}\n  likely cause: {cause or UNKNOWN}")

    def _cause(self, delivery: Delivery, clean: bytes, output: bytes) -> Cause | None:
        body = delivery.page.body
        return likely_cause(delivery.exchanges, body, output) if clean == body else None

    def _is_like(self, clean: bytes, output: bytes, page: SavedPage) -> bool:
        return output == clean or self._compared(output, page) == self._compared(clean, page)

    def _compared(self, output: bytes, page: SavedPage) -> bytes:
        return b"".join(self._telling(output, self._reading(page)))

    def _lines(self, output: bytes) -> list[bytes]:
        lines = without_ignored(output, self._context.ignore).splitlines(keepends=True)
        return [line for line in lines if not (self._context.is_serial and is_progress(line))]

    def _telling(self, output: bytes, reading: _Reading) -> Iterator[bytes]:
        for line in self._lines(output):
            shape = shape_of(line)
            if not self._own_words.make_up(line):
                yield _masked(line, reading.times.get(shape, set()))
            elif shape in reading.telling:
                yield _masked(line, set(range(shape.count(MARK))) - reading.telling[shape])

    def _learn(self, page: SavedPage) -> _Reading:
        reading = _Reading()
        clean = self._lines(self._context.clean_run(page, 0))
        self._find_times(page, clean, reading)
        for variant in variants_of(page):
            with contextlib.suppress(CannotJudge):
                other = self._lines(self._context.clean_run(variant, 0))
                self._find_dependence(clean, other, reading)
            if reading.depends_on_page:
                break
        else:
            # Nothing tells the messages that matter from the others, so all of them count.
            for line in clean:
                shape = shape_of(line)
                numbers = set(range(shape.count(MARK)))
                reading.telling[shape] = numbers - reading.times.get(shape, set())
        return reading

    def _find_times(self, page: SavedPage, clean: list[bytes], reading: _Reading) -> None:
        for delay in _DELAYS:
            with contextlib.suppress(CannotJudge):
                later = self._lines(self._context.clean_run(page, delay))
                if list(map(shape_of, later)) == list(map(shape_of, clean)):
                    break
        else:
            later = clean
        for line, delayed in zip(clean, later, strict=True):
            is_own = self._own_words.make_up(line)
            places = _grown(line, delayed, delay) | (_with_time_unit(line) if is_own else set())
            if places:
                reading.times.setdefault(shape := shape_of(line), set()).update(places)
                if shape not in self._told and len(self._told) < 5:
                    self._told.add(shape)
                    self._context.say(f"the time in {quoted(line.strip())} is not compared")

    def _find_dependence(self, clean: list[bytes], other: list[bytes], reading: _Reading) -> None:
        sides = _by_shape(clean), _by_shape(other)
        for shape in sides[0].keys() | sides[1].keys():
            ours, theirs = (side.get(shape, []) for side in sides)
            if len(ours) == len(theirs):
                places = {
                    place for pair in zip(ours, theirs, strict=True) for place in _unlike(*pair)
                }
            else:
                places = set(range(shape.count(MARK)))
            places -= reading.times.get(shape, set())
            if places or len(ours) != len(theirs):
                reading.telling[shape], reading.depends_on_page = places, True


def _by_shape(lines: list[bytes]) -> dict[bytes, list[bytes]]:
    found: dict[bytes, list[bytes]] = {}
    for line in lines:
        found.setdefault(shape_of(line), []).append(line)
    return found


def _unlike(one: bytes, other: bytes) -> set[int]:
    pairs = zip(numbers_in(one), numbers_in(other), strict=True)
    return {place for place, (ours, theirs) in enumerate(pairs) if ours[0] != theirs[0]}


def _grown(line: bytes, delayed: bytes, delay: float) -> set[int]:
    """The numbers that grew by about the delay, in any unit. Another change is no clock's."""
    places = set()
    for place, (early, late) in enumerate(zip(numbers_in(line), numbers_in(delayed), strict=True)):
        with contextlib.suppress(ValueError):
            growth = (float(late[0]) - float(early[0])) / delay
            if any(0.5 < growth / units < 1.5 for units in _UNITS_A_SECOND):
                places.add(place)
    return places


def _with_time_unit(line: bytes) -> set[int]:
    numbers = enumerate(numbers_in(line))
    return {place for place, number in numbers if _TIME_UNIT.match(line, number.end())}


def _masked(line: bytes, places: set[int]) -> bytes:
    for place, number in reversed(list(enumerate(numbers_in(line))) if places else []):
        if place in places:
            line = line[: number.start()] + b"#" + line[number.end() :]
    return line
