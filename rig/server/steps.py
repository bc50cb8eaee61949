"""When each byte of a response goes, and where its faults are injected."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rig.server.behaviour import Mark
from rig.server.responses import Response

ENDINGS = ("reset", "close", "hang", "done")
# A shorter `pause` is left out of the timeline.
NOTABLE_PAUSE = 0.1
_STEP_TIME, _LARGEST_WRITE = 0.01, 4096
# Longer than a board takes to poll, so that it sees two pieces as two.
_SEPARATION = 0.002
_UNTHROTTLED_BURST_GAP = 0.05

_Marks = deque[tuple[int, Mark]]


class ReplyStep(NamedTuple):
    """Wait, then act. `offset` is how far the body has been written once the step is done.

    `head` and `write` send `data`, and `pause` nothing, on a schedule that does not drift. The
    others first wait until all is acknowledged: then the `ENDINGS` end the response.
    `is_whole` tells that, after this step, a correct client believes it has the whole response.
    """

    event: str
    wait: float
    offset: int
    data: bytes = b""
    is_whole: bool = False


def steps_of(response: Response, rate: float | None) -> Iterator[ReplyStep]:
    headers_left, last_chunk_left = len(response.dated_headers), len(response.last_chunk)
    offset, promised = response.first, response.promised_end
    steps, behaviour = _Schedule(response, rate).steps(), response.behaviour
    if behaviour.round_trip:
        steps = _in_round_trips(steps, offset, behaviour.round_trip, behaviour.window)
    for step in steps:
        if step.event == "head":
            headers_left -= len(step.data)
        elif offset == response.end:
            last_chunk_left -= len(step.data)
        offset = step.offset
        if response.is_chunked:
            is_whole = last_chunk_left <= 0
        elif promised is None:
            is_whole = step.event in ("close", "done")
        else:
            is_whole = offset >= promised
        is_whole &= not response.is_short
        yield step._replace(is_whole=True) if is_whole and not headers_left else step
        if step.event in ENDINGS:
            return


class _Schedule:
    def __init__(self, response: Response, rate: float | None) -> None:
        self._response, self._rate, self._offset = response, rate, response.first
        behaviour = response.behaviour
        self._segment, self._burst = behaviour.segment_sizes, behaviour.burst_size
        self._jitter = behaviour.jitter
        self._random_sizes = behaviour.generator("segment")
        self._random_delays = behaviour.generator("jitter")
        # How far behind the rate's own schedule the last write went.
        self._lateness = 0.0
        self._must_separate = False

    def steps(self) -> Iterator[ReplyStep]:
        response = self._response
        # Before the first byte, since the schedule would count this work as lost time.
        marks = self._marks(
            response.body, range(response.first, response.end + 1), in_headers=False
        )
        yield from self._send_headers()
        yield from self._inject(marks, self._offset)
        for data, is_body in response.wire():
            if is_body:
                yield from self._send("body", data, self._offset, marks)
            else:
                yield from self._send("framing", data, 0, deque())
        yield ReplyStep("done", response.behaviour.last_wait, self._offset)

    def _marks(self, part: bytes, span: range, in_headers: bool) -> _Marks:
        marks = (
            mark for mark in self._response.behaviour.marks if mark.is_in_headers == in_headers
        )
        found = ((place, mark) for mark in marks for place in mark.find(part) if place in span)
        # At one place, the faults that end a response come last.
        return deque(sorted(found, key=lambda each: (each[0], each[1].event in ENDINGS)))

    def _send_headers(self) -> Iterator[ReplyStep]:
        """The Date rides with the byte after it, so it moves no cut or pause of a saved case."""
        headers, date = self._response.headers, self._response.date_line
        marks = self._marks(headers, range(len(headers) + 1), in_headers=True)
        before_date = self._response.before_date
        for step in self._send("head", memoryview(headers), 0, marks):
            data = step.data
            if 0 <= before_date < len(data):
                yield step._replace(data=data[:before_date] + date + data[before_date:])
            else:
                yield step
            before_date -= len(data)

    def _inject(self, marks: _Marks, position: int) -> Iterator[ReplyStep]:
        while marks and marks[0][0] <= position:
            mark = marks.popleft()[1]
            if mark.event == "split":
                self._must_separate = True
                continue
            if mark.event == "loss" and self._rate:
                # What was sent behind the lost packet comes with it, in a burst.
                self._lateness += min(mark.wait, self._response.behaviour.window / self._rate)
            yield ReplyStep(mark.event, mark.wait, self._offset)

    def _send(
        self, part: str, data: memoryview, position: int, marks: _Marks
    ) -> Iterator[ReplyStep]:
        yield from self._inject(marks, position)
        while data:
            size = min(self._piece_size(part), marks[0][0] - position if marks else len(data))
            piece, data = bytes(data[:size]), data[size:]
            position += len(piece)
            self._offset += len(piece) if part == "body" else 0
            event = "head" if part == "head" else "write"
            yield ReplyStep(event, self._wait_before(part, len(piece)), self._offset, piece)
            yield from self._inject(marks, position)

    def _piece_size(self, part: str) -> int:
        if self._segment:
            return self._random_sizes.randint(*self._segment)
        if part == "body" and self._burst:
            return self._burst
        if part == "body" and self._rate:
            return max(1, min(int(self._rate * _STEP_TIME), _LARGEST_WRITE))
        return _LARGEST_WRITE

    def _wait_before(self, part: str, size: int) -> float:
        is_paced = part == "body" and self._rate is not None
        least = _SEPARATION if self._must_separate or (self._segment and not is_paced) else 0
        self._must_separate = False
        if part != "body":
            self._lateness += least
            return least
        jitter = self._random_delays.uniform(0, self._jitter) if self._jitter else 0
        due = self._burst_time(size) if self._burst else size / (self._rate or float("inf"))
        if not self._rate:
            return max(least, due + jitter)
        wait = max(least, due + jitter - self._lateness)
        self._lateness += wait - due
        return wait

    def _burst_time(self, size: int) -> float:
        """A burst's whole time passes before its first piece."""
        assert self._burst
        burst, sent = self._burst, self._offset - self._response.first
        begun = [-(-count // burst) * burst for count in (sent - size, sent)]
        if not self._rate:
            return _UNTHROTTLED_BURST_GAP if begun[1] > begun[0] else 0
        total = self._response.end - self._response.first
        return (min(begun[1], total) - min(begun[0], total)) / self._rate


def _in_round_trips(
    steps: Iterable[ReplyStep], first: int, round_trip: float, window: int
) -> Iterator[ReplyStep]:
    """A far server sends one window in each round trip. The body starts at the offset `first`."""
    # One round trip opens the connection, and one brings the answer.
    yield ReplyStep("latency", 2 * round_trip, first)
    offset, room, spent = first, window, 0.0
    for step in steps:
        if not step.data:
            # Until the first byte is sent, no acknowledgement is on its way.
            spent += step.wait if room < window else 0
            yield step
        is_body = step.offset > offset
        for start, end in _pieces(len(step.data), room, window):
            wait = step.wait * (end - start) / len(step.data)
            spent += wait if room < window else 0
            if not room:
                if spent < round_trip:
                    yield ReplyStep("latency", round_trip - spent, offset)
                room, spent = window, 0.0
            room -= end - start
            offset += (end - start) * is_body
            yield ReplyStep(step.event, wait, offset, step.data[start:end])


def _pieces(size: int, room: int, window: int) -> Iterator[tuple[int, int]]:
    """A write is cut wherever it fills the window."""
    start, end = 0, room or window
    while start < size:
        yield start, min(end, size)
        start, end = end, end + window
