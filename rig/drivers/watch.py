"""Following one run of a sketch, and deciding when it is over. There is no I/O here."""

import re
from collections import Counter, deque
from collections.abc import Sequence

from rig.drivers.base import Waiting
from rig.drivers.rounds import is_meant_as_http, is_whole, target_of
from rig.drivers.run import Stop
from rig.server import Exchange
from rig.server.lock_step import BoardEvent

# For a retry after a failure: by any sketch, and by a repeating one that may be backing off.
_RETRY_TIME, _BACKOFF_TIME = 6.0, 660.0
# A pin or a display is reported once it has been steady for a while.
_SETTLING = 0.3
_MOST_REFUSALS, _MOST_IN_A_CONTROL, _MOST_RESETS = 30, 250, 4
# More than a heartbeat: so many bytes printed, or stored in new sectors, in so many seconds.
_FLOOD, _FLOOD_TIME, _SECTOR = 2000, 5.0, 512
# No timeout explains output that goes on for this long without any input.
_FLOOD_PATIENCE = 30.0
# A sketch that prints this much while it waits is not watched for longer than the patience.
_CHATTER = 20_000
_STOPS: dict[str, Stop] = {"halt": "halt", "crash": "crash", "mistake": "finished"}
_WORD = re.compile(rb"[A-Za-z\x80-\xff]{2,}")
# So many requests of one round may look the same.
_ALIKE = 3


class SketchWatch:
    """`sees_inside` is false on a connected board, whose only events are its prints.

    Until `calm_from` the inputs and outages are still to come. `image` holds the sketch's words.
    """

    def __init__(
        self,
        waiting: Waiting,
        patience: float,
        calm_from: float,
        sees_inside: bool,
        image: bytes,
    ) -> None:
        self._waiting, self._patience, self._calm_from = waiting, patience, calm_from
        self._sees_inside, self._image = sees_inside, image
        self.stop: Stop | None = None
        self.now = 0.0
        self.events: list[BoardEvent] = []
        # The request that opens the first round too many.
        self.surplus: Exchange | None = None
        self._last: Exchange | None = None
        self._counted, self._attempt = 0, 0
        self._targets: Counter[str] = Counter()
        self._in_round: Counter[str] = Counter()
        self._server_state: object = None
        self._last_progress = self._last_word = self._last_refusal = 0.0
        self._connections = self._strays = self._refusals = self._resets = self._chatter = 0
        self._settling = self._last_connect = self._last_try = self._last_gap = 0.0
        self._line, self._has_succeeded = b"", False
        self._output: deque[tuple[float, bytes]] = deque()
        self._sectors: set[bytes] = set()

    def step(
        self, now: float, events: Sequence[BoardEvent], exchanges: Sequence[Exchange], is_busy: bool
    ) -> Stop | None:
        self.now = now
        self._follow_server(exchanges, is_busy)
        for event in events:
            self._take(event)
        self.stop = self.stop or self._reason_to_stop()
        return self.stop

    def excuse_until(self, time: float) -> None:
        """An outage has begun. It is no excuse for a sketch that had stopped before it."""
        if self.now - self._last_try <= self._patience + 2 * self._waiting.period:
            self._calm_from = max(self._calm_from, time)

    def go_on(self, end: float, exchanges: int) -> None:
        """Past the surplus round, without the events up to `end` and the first `exchanges`."""
        self.events = [event for event in self.events if event.time > end]
        self.surplus, self._counted = None, self._counted - exchanges
        self.stop = next(filter(None, (_STOPS.get(event.kind) for event in self.events)), None)
        self._sectors.clear()

    @property
    def holds_connection(self) -> bool:
        if self._sees_inside:
            return self._connections > 0
        return bool(self._last and not self._last.has_left and self._last.ending != "reset")

    @property
    def waited(self) -> float:
        """Seconds since the server did anything, or the sketch took any of its bytes."""
        return self.now - self._last_progress

    @property
    def _rounds(self) -> int:
        opener = self._waiting.opener
        if opener:
            return self._targets[opener]
        first, *others = [*self._targets.values()] or [0]
        # The first request may be a login, or may come again only after several that are alike.
        return first if first > 1 else max([first, *(count - _ALIKE for count in others)])

    def _follow_server(self, exchanges: Sequence[Exchange], is_busy: bool) -> None:
        for exchange in exchanges[self._counted :]:
            is_coming = not exchange.ending and exchange is exchanges[-1]
            is_held = exchange.parsed and exchange.answered_at is None and not exchange.refusal
            if not exchange.attempt and (is_coming or is_held):
                break
            self._counted += 1
            self._strays = 0 if exchange.attempt else self._strays + 1
            is_refused = exchange.mistakes and not exchange.attempt and is_meant_as_http(exchange)
            if (is_refused and not self._attempt) or self._strays >= _MOST_REFUSALS:
                # Its next request would say no more.
                self.stop = self.stop or "finished"
            if exchange.attempt > self._attempt:
                self._attempt, self._refusals, self._resets = exchange.attempt, 0, 0
                self._note_try(exchange.requested_at)
                self._count(target_of(exchange))
                self._has_succeeded = not self._waiting.success
                if self._rounds > self._waiting.most_rounds and not self.surplus:
                    self.surplus = exchange
        last = self._last = exchanges[-1] if exchanges else None
        state = last and (len(exchanges), len(last.sent), last.ending)
        if state != self._server_state or is_busy:
            self._server_state, self._last_progress, self._chatter = state, self.now, 0

    def _count(self, target: str) -> None:
        self._targets[target] += 1
        if target == self._waiting.opener:
            self._in_round.clear()
        self._in_round[target] += 1
        if self._waiting.opener and self._in_round[target] > _MOST_REFUSALS:
            # It goes round in circles, as one does that restarts after its login.
            self.stop = self.stop or "circles"

    def _take(self, event: BoardEvent) -> None:
        self.events.append(event)
        kind = event.kind
        if kind == "serial":
            self._last_word, self._chatter = event.time, self._chatter + len(event.data)
            self._note_output(event.time, event.data)
            self._follow_words(event.data)
        elif kind == "card-write" and event.data not in self._sectors:
            self._sectors.add(event.data)
            self._note_output(event.time, bytes(_SECTOR if self.holds_connection else 0))
        elif kind in ("pin", "display"):
            self._settling = _SETTLING
            self._last_word = event.time if kind == "display" else self._last_word
        elif kind == "read":
            self._last_progress = max(self._last_progress, event.time)
        elif kind == "connect":
            self._connections, self._last_connect = self._connections + 1, event.time
        elif kind in ("close", "refused"):
            self._connections = max(self._connections - 1, 0)
            if kind == "refused":
                self._last_refusal = event.time
                self._note_try(event.time)
                is_calm = event.time > max(self._calm_from, self._last_progress + 0.1)
                self._refusals += is_calm or self._waiting.until is not None
        elif kind == "reset":
            self._connections = 0
            self._resets += event.time > max(self._calm_from, self._last_progress + 0.1)
        elif kind in _STOPS:
            self.stop = self.stop or ("next-round" if self.surplus else _STOPS[kind])

    def _follow_words(self, data: bytes) -> None:
        text = self._line + data
        self._line = text.rpartition(b"\n")[2][-_FLOOD:]
        if self._waiting.success and self._waiting.success in text:
            self._has_succeeded = True
        elif not self._waiting.success and any(each in text for each in self._waiting.failures):
            self._has_succeeded = False

    def _note_try(self, time: float) -> None:
        self._last_try, self._last_gap = time, time - self._last_try

    def _note_output(self, time: float, data: bytes) -> None:
        self._output.append((time, data))
        while self._output[0][0] < time - _FLOOD_TIME:
            self._output.popleft()

    def _is_flooding(self) -> bool:
        if self.waited < min(_FLOOD_PATIENCE, self._patience) or self._last is None:
            return False
        recent = b"".join(data for time, data in self._output if time > self.now - _FLOOD_TIME)
        # Lines of its own words are a sketch's other business, however many.
        if len(recent) <= _FLOOD:
            return False
        words = set(_WORD.findall(recent)[1:-1])
        return b"\n" not in recent or not all(word in self._image for word in words)

    def _reason_to_stop(self) -> Stop | None:
        waiting = self._waiting
        if self.surplus:
            since = self.surplus.answered_at
            has_settled = since is not None and self.now >= since + self._settling
            return "next-round" if has_settled else None
        if waiting.until is not None and self.now >= waiting.until:
            return "finished"
        if self._is_flooding():
            return "flood"
        if self._resets >= _MOST_RESETS:
            return "finished"
        if self._refusals >= (_MOST_REFUSALS if waiting.until is None else _MOST_IN_A_CONTROL):
            return "patience"
        waited = self.now - max(self._last_progress, self._calm_from)
        if self._chatter > _CHATTER and waited > self._patience + 2 * waiting.period:
            return "patience" if self._is_owed_a_round() else "finished"
        if self._is_owed_a_round():
            return "patience" if waited > self._time_for_next_round() else None
        if (linger := self._time_to_linger()) is None:
            patience = self._patience if self._last else self._patience + waiting.linger
            # One that leaves its socket open may only be asleep until its next round.
            patience += 0 if waiting.closes_connection else 1.5 * waiting.period
            return "patience" if waited > patience else None
        return "finished" if min(waited, self.now - self._last_refusal) > linger else None

    def _is_owed_a_round(self) -> bool:
        if self._last is None and not self._waiting.period:
            return not self._last_refusal
        return self._rounds < self._waiting.rounds

    def _time_for_next_round(self) -> float:
        waiting = self._waiting
        usual = 2 * waiting.period + (0 if self._last else waiting.first_request)
        has_failed = self._last_refusal >= self._last_try or (
            self._last is not None and not is_whole(self._last)
        )
        is_stuck = self.holds_connection and self._last_connect < self._last_progress
        if not waiting.period or not has_failed or is_stuck:
            return usual + self._patience
        backoff = _BACKOFF_TIME if self._sees_inside else 0.0
        # A wait that doubles each time is followed for as long as the server is to blame.
        if self._last_try <= max(self._calm_from, self._last_progress):
            backoff = max(backoff, 3 * self._last_gap)
        return usual + max(self._patience, backoff)

    def _time_to_linger(self) -> float | None:
        """None while the sketch may still be waiting for the server."""
        waiting, last = self._waiting, self._last
        has_page = last is not None and is_whole(last) and last.ending is not None
        if self.holds_connection and (waiting.closes_connection or not has_page):
            return None
        if has_page and self._last_refusal < self._last_progress and self._has_succeeded:
            return waiting.linger
        has_spoken = self._last_word >= min(self._last_progress, self._last_refusal or self.now)
        if (has_spoken and not waiting.awaits_retry) or waiting.period:
            delay = min(max(self._last_word - self._last_progress, 0), _FLOOD_PATIENCE)
            return max(waiting.linger, _RETRY_TIME + delay)
        return max(waiting.linger, self._patience)
