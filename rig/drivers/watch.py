"""Following one run of a sketch, and deciding when it is over. There is no I/O here."""

from collections import deque
from collections.abc import Sequence
from typing import Literal, NamedTuple

from rig.check.claims import Endings
from rig.server import Exchange
from rig.server.lock_step import BoardEvent

Stop = Literal["ended", "quiet", "halt", "crash", "again", "retries", "patience"]
# A file is often closed after the message. So wait for this much quiet, but no longer than that.
_SETTLING, _LONGEST_SETTLING = 0.5, 3.0
# For a retry after a complaint, and for anything at all once the connection is closed.
_RETRY_TIME, _QUIET_TIME = 6.0, 3.0
_START_TIME, _MOST_ATTEMPTS = 15.0, 12
# More than a heartbeat: so many bytes printed, or stored in new sectors, in so many seconds.
_FLOOD, _FLOOD_TIME, _SECTOR = 2000, 5.0, 512
# No time-out explains output that goes on for this long without any input.
_FLOOD_PATIENCE = 30.0
_LONGEST_LINE = 4096


class Message(NamedTuple):
    """A line that is not part of what the server sent."""

    time: float
    text: bytes


class SketchWatch:
    """`sees_inside` is false on a real board, whose only events are its prints."""

    def __init__(
        self,
        endings: Endings,
        patience: float,
        start_by: float,
        waits_for_retry: bool,
        sees_inside: bool,
    ) -> None:
        self._endings, self._patience = endings, patience
        self._waits_for_retry, self.sees_inside = waits_for_retry, sees_inside
        self.stop: Stop | None = None
        self.now = 0.0
        self.exchanges: Sequence[Exchange] = ()
        self.events: list[BoardEvent] = []
        self.serial = bytearray()
        # How much had been printed when each request came.
        self.request_marks: list[int] = []
        self.messages: list[Message] = []
        # What was said since the last connection was tried.
        self.done: Message | None = None
        self.gave_up: Message | None = None
        self.complaint: Message | None = None
        self.crash: str | None = None
        self.last_work = 0.0
        self._line_start, self._last_print, self._last_progress = 0, 0.0, start_by
        self._open_connections, self._server_state = 0, (0, 0, False)
        self._output: deque[tuple[float, int]] = deque()
        self._last_line = b""
        self._sectors: set[bytes] = set()

    def step(
        self, now: float, events: Sequence[BoardEvent], exchanges: Sequence[Exchange], is_busy: bool
    ) -> Stop | None:
        self.now, self.exchanges = now, exchanges
        while len(self.request_marks) < len(exchanges):
            self.request_marks.append(len(self.serial) if self.request_marks else self._line_start)
            self._begin_attempt()
        for event in events:
            if not self.stop:
                self._take(event)
        self._follow_server(is_busy)
        if now - self._last_print > _SETTLING:
            self._end_line()
        if stop := self.stop or self._reason_to_stop():
            self._end_line()
            self.stop = stop
        return self.stop

    @property
    def has_closed(self) -> bool:
        """Whether the sketch is known to have let go of the server."""
        if self.sees_inside:
            return self._open_connections == 0 or self.stop == "halt"
        return not self.exchanges or self.exchanges[-1].has_left

    @property
    def stuck(self) -> float:
        """Seconds since the server did anything, or the sketch took any of its bytes."""
        return self.now - self._last_progress

    @property
    def is_flooding(self) -> bool:
        if self.stop not in (None, "patience") or not self.exchanges:
            return False
        recent = (amount for time, amount in self._output if time > self.now - _FLOOD_TIME)
        return self.stuck > min(_FLOOD_PATIENCE, self._patience) and sum(recent) > _FLOOD

    def _begin_attempt(self) -> None:
        if self.gave_up or (self.done and not self.complaint):
            self.stop = "ended"
        elif self._is_repeating():
            self.stop = "again"
        elif self.exchanges and self.exchanges[-1].attempt > _MOST_ATTEMPTS:
            self.stop = "retries"
        else:
            self.done = self.complaint = None

    def _is_repeating(self) -> bool:
        """A sketch that says nothing, and asks anew for what it has had, downloads in a loop."""
        if self._endings.knows_done or self.complaint or len(self.exchanges) < 2:
            return False
        *earlier, last = self.exchanges
        had = (each.request for each in earlier if _is_success(each))
        return last.request.partition(b"\n")[0] in {each.partition(b"\n")[0] for each in had}

    def _take(self, event: BoardEvent) -> None:
        self.events.append(event)
        if event.kind in ("serial", "card-write", "read", "close"):
            self.last_work = event.time
        if event.kind == "serial":
            self._take_print(event)
        elif event.kind == "card-write" and event.data not in self._sectors:
            self._sectors.add(event.data)
            self._note_output(event.time, _SECTOR)
        elif event.kind == "read":
            self._last_progress = max(self._last_progress, event.time)
        elif event.kind == "connect":
            self._open_connections += 1
            self._begin_attempt()
        elif event.kind in ("close", "refused"):
            self._open_connections = max(self._open_connections - 1, 0)
        elif event.kind == "halt":
            self.stop = "halt"
        elif event.kind == "crash":
            self.stop, self.crash = "crash", event.data.decode()
        elif event.kind == "reset":
            self._end_line()
            self._take_reset(event.data.decode())

    def _take_reset(self, cause: str) -> None:
        # Many a sketch restarts itself on purpose, once it has said how it fared.
        if self.done or self.gave_up or self.complaint:
            self.stop = "ended"
        else:
            self.stop, self.crash = "crash", f"the board reset by itself{cause and f' ({cause})'}"

    def _take_print(self, event: BoardEvent) -> None:
        self._note_output(event.time, len(event.data))
        self._last_print = event.time
        for piece in event.data.splitlines(keepends=True):
            self.serial += piece
            if piece.endswith(b"\n") or len(self.serial) - self._line_start > _LONGEST_LINE:
                self._end_line()

    def _note_output(self, time: float, amount: int) -> None:
        self._output.append((time, amount))
        while self._output[0][0] < time - _FLOOD_TIME:
            self._output.popleft()

    def _end_line(self) -> None:
        line, self._line_start = bytes(self.serial[self._line_start :]), len(self.serial)
        if not line:
            return
        before, self._last_line = self._last_line, line
        if not (text := _own_part(line, before, self.exchanges[-1:]).strip()):
            return
        endings, message = self._endings, Message(self._last_print, text)
        self.messages.append(message)
        if self.exchanges and text == endings.banner and not self.sees_inside:
            self._take_reset("it printed its first line again")
        elif endings.is_giving_up(text):
            self.gave_up = message
        elif self.exchanges and endings.is_done(text, self.exchanges[-1].page):
            self.done = message
        elif endings.is_complaint(text, self.exchanges[-1].status if self.exchanges else None):
            self.complaint = message

    def _follow_server(self, is_busy: bool) -> None:
        last = self.exchanges[-1] if self.exchanges else None
        state = (len(self.exchanges), len(last.sent), bool(last.ending)) if last else (0, 0, False)
        if state != self._server_state:
            self._server_state, self._last_progress = state, max(self.now, self._last_progress)
        if is_busy:
            self._last_progress = max(self.now, self._last_progress)

    def _reason_to_stop(self) -> Stop | None:
        quiet = self.now - self.last_work
        if final := self.gave_up or (None if self.complaint else self.done):
            is_settled = quiet > _SETTLING or self.now - final.time > _LONGEST_SETTLING
            return "ended" if is_settled else None
        stuck = self.stuck
        if self.complaint and self.has_closed and not self._waits_for_retry:
            if min(stuck, self.now - self.complaint.time) > _RETRY_TIME:
                return "ended"
        elif min(quiet, stuck) > _QUIET_TIME and self.has_closed and self._ends_by_quiet():
            return "quiet"
        # A short patience is about the download, and must not cut off a slow start.
        patience = self._patience if self.exchanges else max(self._patience, _START_TIME)
        return "patience" if stuck > patience or self.is_flooding else None

    def _ends_by_quiet(self) -> bool:
        """After any other reply, a sketch that says nothing may yet try again."""
        return not self._endings.knows_done and any(map(_is_success, self.exchanges[-1:]))


def _own_part(line: bytes, before: bytes, exchanges: Sequence[Exchange]) -> bytes:
    """What the sketch only passed on cannot be its ending, whatever words the page has.

    The line `before` tells an echo from a message that the reply happens to contain, as `OK`.
    """
    for exchange in exchanges:
        for source in (exchange.sent, exchange.page):
            if source.startswith(line) or before + line in source:
                return b""
        # A reply that ends inside a line leaves the next message on that line.
        for source in (exchange.sent, exchange.body):
            tail = source[source.rfind(b"\n") + 1 :]
            if (
                tail
                and line.startswith(tail)
                and (tail == source or source.endswith(before + tail))
            ):
                return line[len(tail) :]
    return line


def _is_success(exchange: Exchange) -> bool:
    return exchange.looks_complete and exchange.status in (200, 204, 206)
