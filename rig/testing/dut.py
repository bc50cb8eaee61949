"""The device under test, for a test that steers the firmware itself: `tagrig.start()` gives it."""

import contextlib
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from rig.bench import Bench
from rig.board.base import PinAccess, RunningSketch
from rig.board.protocol import wall_limit
from rig.case import Case, routes_of
from rig.errors import FirmwareError, UsageError
from rig.server import Exchange, Plan, Request
from rig.server.lock_step import BoardEvent
from rig.server.sample_page import sample_page

Found = TypeVar("Found")
TIMEOUT = 10.0
# A line that has not ended may yet grow, and with it what a pattern matches.
_LINE_PAUSE = 0.2
_SUPPLY, _DUTY_TOLERANCE = 5.0, 0.01
_MOST_SHOWN = 400


class NotInTime(FirmwareError):
    """What a test expected has not happened."""


class Dut:
    """Firmware that runs. Times are seconds of the board's clock.

    `plan_for` takes the arguments of `serve`; `allow` is told how long a step may take.
    """

    def __init__(
        self, sketch: RunningSketch, plan_for: Callable[..., Plan], allow: Callable[[float], None]
    ) -> None:
        self._sketch, self._plan_for, self._allow = sketch, plan_for, allow
        self._output = bytearray()
        self._printed_at = 0.0
        # How much of the output, and how many requests, the test has already expected.
        self._read = self._requests_taken = 0
        self._duties: dict[str, float] = {}
        self._crash: str | None = None
        self.is_stopped = False

    @property
    def now(self) -> float:
        """Since the reset."""
        return self._sketch.now()

    @property
    def output(self) -> bytes:
        """All that it has printed, up to the end of the last wait."""
        return bytes(self._output)

    @property
    def requests(self) -> list[Request]:
        """Those that were whole, and that the server has begun to answer."""
        exchanges = list(self._sketch.serving.exchanges)
        return [each.parsed for each in exchanges if each.parsed and each.answered_at is not None]

    def write(self, data: str | bytes) -> None:
        """Send text as a line, or bytes as they are."""
        self._running.write(f"{data}\n".encode() if isinstance(data, str) else data)

    def serve(self, page: Any = None, **plan: Any) -> None:
        """The next request gets this page, or the last, with the `rate` and `faults` of `check`."""
        self._running.serving.replace_plan(self._plan_for(page, **plan))

    def wait(self, seconds: float) -> None:
        self._run(lambda: False, self.now + _checked(seconds))

    def expect(
        self, wanted: str | bytes | re.Pattern[Any], timeout: float = TIMEOUT
    ) -> re.Match[Any]:
        """Wait for a text, or a compiled pattern, in what was printed since the last match."""
        pattern: re.Pattern[Any]
        pattern = wanted if isinstance(wanted, re.Pattern) else re.compile(re.escape(wanted))
        searched = -1

        def search() -> re.Match[Any] | None:
            nonlocal searched
            end = len(self._output)
            if pattern is wanted and self.now < self._printed_at + _LINE_PAUSE:
                end = max(self._output.rfind(b"\n") + 1, self._read)
            if end <= searched:
                return None
            searched, unread = end, bytes(self._output[self._read : end])
            is_text = isinstance(pattern.pattern, str)
            return pattern.search(unread.decode(errors="surrogateescape") if is_text else unread)

        match = self._await(search, timeout, lambda: f"it did not print {wanted!r}")
        taken = match.string[: match.end()]
        self._read += len(
            taken.encode(errors="surrogateescape") if isinstance(taken, str) else taken
        )
        return match

    def expect_request(self, timeout: float = TIMEOUT) -> Request:
        """Wait for the first request that this has not yet returned."""
        requests = self._await(
            lambda: self.requests[self._requests_taken :], timeout, lambda: "no request came"
        )
        self._requests_taken += 1
        return requests[0]

    def set_pin(self, pin: int | str, level: bool | float | None) -> None:
        """Hold an input high (True or 1), low, or at a float's volts. None lets it go."""
        if isinstance(level, int):
            if level not in (0, 1):
                raise UsageError(f"a level is 0 or 1, not {level}; give volts as a float")
            level = _SUPPLY * level
        self._pins.hold_pin(str(pin), level)

    def read_pin(self, pin: int | str) -> bool:
        """Whether it is high at this moment."""
        return self._pins.is_pin_high(str(pin))

    def expect_pin(self, pin: int | str, level: bool | float, timeout: float = TIMEOUT) -> None:
        """Wait until an output has settled high, low, or at a PWM duty between 0 and 1."""
        name = self._pins.pin_name(str(pin))
        if not 0 <= level <= 1:
            raise UsageError(f"a level or a duty is between 0 and 1, not {level}")
        self._await(
            lambda: abs(self._duties.get(name, math.inf) - level) <= _DUTY_TOLERANCE,
            timeout,
            lambda: f"pin {name} was {self._duties.get(name, 'no output')}, and not {level:g},",
        )

    @property
    def _running(self) -> RunningSketch:
        if self.is_stopped:
            raise UsageError("the firmware runs only inside its `with tagrig.start()` block")
        return self._sketch

    @property
    def _pins(self) -> PinAccess:
        if not isinstance(sketch := self._running, PinAccess):
            raise UsageError("pins need the virtual board: mark this test tagrig_virtual")
        return sketch

    def _await(
        self, look: Callable[[], Found | None], timeout: float, problem: Callable[[], str]
    ) -> Found:
        found = None

        def is_found() -> bool:
            nonlocal found
            return bool(found := look())

        deadline = max(self.now, self._running.starts_at) + _checked(timeout)
        if not is_found():
            self._run(is_found, deadline)
        if not found:
            raise NotInTime(f"{problem()} within {timeout:g} s. {self._unread()}")
        return found

    def _run(self, is_done: Callable[[], bool], until: float) -> None:
        def watch(
            now: float, events: Sequence[BoardEvent], exchanges: Sequence[Exchange], is_busy: bool
        ) -> bool:
            for event in events:
                self._take(event)
            return bool(self._crash) or is_done()

        self._allow(wall_limit(until - self.now))
        self._running.run(watch, until)
        if self._crash:
            raise FirmwareError(f"it crashed: {self._crash}. {self._unread()}").named("crash")

    def _take(self, event: BoardEvent) -> None:
        if event.kind == "serial":
            self._output += event.data
            self._printed_at = event.time
        elif event.kind == "pin":
            self._duties[event.name] = event.value
        elif event.kind == "crash":
            self._crash = event.data.decode()

    def _unread(self) -> str:
        unread = self._output[self._read :].decode(errors="replace")
        shown = f"{'...' * (len(unread) > _MOST_SHOWN)}{unread[-_MOST_SHOWN:]!r}"
        since = " since the last match" if self._read else ""
        return f"It printed {shown if unread else 'nothing'}{since}."


@contextlib.contextmanager
def started(
    bench: Bench, case_for: Callable[..., Case], page: Any, plan: Mapping[str, Any]
) -> Iterator[Dut]:
    last, routes = sample_page(), routes_of(bench.settings)

    def plan_for(page: Any, **plan: Any) -> Plan:
        nonlocal last
        case = case_for(last if page is None else page, **plan)
        last = case.page
        return replace(case, routes=routes or case.routes).plan()

    first = plan_for(page, **plan)
    try:
        with bench.board.start_sketch(bench.server, first, bench.inputs) as sketch:
            dut = Dut(sketch, plan_for, bench.allow)
            try:
                yield dut
            finally:
                dut.is_stopped = True
    finally:
        # Firmware with the protocol has lost its addresses.
        bench.restart()


def _checked(seconds: float) -> float:
    if not 0 <= seconds < math.inf:
        raise UsageError(f"a time is a number of seconds from 0 up, not {seconds}")
    return seconds
