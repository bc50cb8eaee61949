"""Cutting a run into rounds: one round is the requests that a sketch makes before it repeats."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

from rig.drivers.run import Run
from rig.server import Exchange
from rig.server.lock_step import BoardEvent

_WITH_PAGE = (200, 201, 204, 206, 304)
_BRIEF, _PROLOGUE = 0.1, 0.3
_LOOKAHEAD = 50
_LIKE_HTTP = re.compile(rb"(?i)^\s*(get|head|post|put|patch|delete)\b|http/|^\x16")
_STATES = ("file", "pin", "display")
Held = Mapping[tuple[str, str], BoardEvent]


def target_of(exchange: Exchange) -> str:
    """What a request asks for, without the readings and counters that it may carry."""
    if not (request := exchange.parsed):
        return ""
    path = re.sub(r"[0-9][0-9.]*", "#", request.path)
    return f"{request.method} {request.fields.get('host', '')}{path}"


def is_meant_as_http(exchange: Exchange) -> bool:
    return bool(exchange.attempt or _LIKE_HTTP.search(exchange.request))


def malformed(exchanges: Sequence[Exchange]) -> list[Exchange]:
    """Beside its requests a sketch may speak another protocol, which is not judged."""
    has_requests = any(each.attempt for each in exchanges)
    return [e for e in exchanges if e.mistakes and (is_meant_as_http(e) or not has_requests)]


def has_page(exchange: Exchange) -> bool:
    return exchange.status in _WITH_PAGE


def is_whole(exchange: Exchange) -> bool:
    """A correct client has, or believes that it has, all of the page."""
    return has_page(exchange) and exchange.looks_complete


def is_cut_unseen(exchange: Exchange) -> bool:
    """The stock library cannot tell a reset from the end of a reply that has no length."""
    return exchange.ending == "reset" and bool(exchange.body) and not exchange.is_framed


def bodies_of(exchange: Exchange) -> list[bytes]:
    """What a client may rightly take for the page; first, what it most likely did."""
    if not has_page(exchange):
        return []
    if exchange.status != 304 and (exchange.looks_complete or is_cut_unseen(exchange)):
        return list(dict.fromkeys([exchange.page[: exchange.first] + exchange.body, exchange.page]))
    return [exchange.page]


def _was_left(exchange: Exchange) -> bool:
    """The client went while bytes were coming, and not because none came."""
    if not (has_page(exchange) and exchange.writes and exchange.ending in ("gone", None)):
        return False
    silence = (exchange.ended_at or 0) - exchange.writes[-1].time
    return exchange.acknowledged < len(exchange.sent) or silence < _BRIEF


def start_of(exchange: Exchange) -> float:
    return exchange.requested_at if exchange.answered_at is None else exchange.answered_at


def requests_among(exchanges: Iterable[Exchange]) -> Iterator[Exchange]:
    """Without those that only follow a redirect, or that never came whole."""
    attempt = 0
    for exchange in exchanges:
        if exchange.attempt > attempt:
            attempt = exchange.attempt
            yield exchange


@dataclass(frozen=True)
class Round:
    """It lasts from the answer to its first request, or the refusal, to the next round."""

    number: int
    start: float
    end: float
    exchanges: tuple[Exchange, ...] = ()
    events: tuple[BoardEvent, ...] = field(default=(), repr=False)
    # What came between power-on and the first round.
    prologue: tuple[BoardEvent, ...] = field(default=(), repr=False)
    # The state of each file, pin and display at the start, by kind and name. Files are whole.
    held: Held = field(default_factory=dict, repr=False)
    is_followed: bool = False
    # The start of the first attempt, if this is a retry.
    first_start: float | None = None
    # The targets that a good round asks for more than once, as from several servers.
    doubles: frozenset[str] = frozenset()

    @property
    def began(self) -> float:
        return self.start if self.first_start is None else self.first_start

    def of(self, kind: str, name: str | None = None) -> list[BoardEvent]:
        return [each for each in self.events if each.kind == kind and name in (None, each.name)]

    @cached_property
    def replies(self) -> dict[str, Exchange]:
        """The last reply to each target, behind any redirects."""
        targets: dict[int, str] = {}
        for each in requests_among(self.exchanges):
            target = target_of(each)
            earlier = sum(known.rstrip("+") == target for known in targets.values())
            # Elsewhere the same request again is a retry.
            targets[each.attempt] = target + "+" * (earlier if target in self.doubles else 0)
        return {targets[each.attempt]: each for each in self.exchanges if each.attempt in targets}

    @property
    def is_delivered(self) -> bool:
        """The server has given the page, or as much of it as the firmware stayed for."""
        replies = self.replies.values()
        return bool(replies) and all(is_whole(each) or _was_left(each) for each in replies)

    @property
    def last_act(self) -> float:
        """When the server last sent anything, or the board last took any of it."""
        writes = (each.writes[-1].time for each in self.exchanges if each.writes)
        return max((self.start, *writes, *(e.time for e in self.events if e.kind == "read")))

    @property
    def next_try(self) -> float:
        """From here on, what the sketch says may be about its next request."""
        if not self.is_followed:
            return float("inf")
        shown = (e.time for e in self.events if e.kind in ("serial", "file", "display"))
        return min((self.end_of_rest(shown) or self.end - _PROLOGUE, *self._later_tries))

    @property
    def next_connect(self) -> float:
        """When it made the connection of the next round."""
        return max(self._later_tries, default=float("inf")) if self.is_followed else float("inf")

    @property
    def _later_tries(self) -> list[float]:
        last = max((self.last_act, *map(start_of, self.exchanges)))
        return [e.time for e in self.events if e.kind in ("dns", "connect") and e.time > last]

    @property
    def closes(self) -> list[float]:
        """When it closed a socket, but for the old one that a new connect() drops."""
        times = (e.time for e in self.events if e.kind in ("close", "dns", "connect"))
        woken = self.is_followed and self.end_of_rest(times)
        return [event.time for event in self.of("close") if not woken or event.time < woken]

    def end_of_rest(self, times: Iterable[float]) -> float | None:
        """The first of these times after a pause that takes up most of the round."""
        later = [self.last_act, *(time for time in times if time > self.last_act), self.end]
        length, end = max((after - before, after) for before, after in pairwise(later))
        return end if length > max((self.end - self.last_act) / 2, _PROLOGUE) else None

    def until(self, time: float) -> "Round":
        if time >= self.end:
            return self
        events = tuple(event for event in self.events if event.time <= time)
        return replace(self, end=time, events=events, is_followed=False)

    def as_retry_of(self, failed: "Round", has_left_remains: bool) -> "Round":
        """What a failed attempt has left of a file counts with what its retry adds."""
        if not has_left_remains:
            return replace(self, number=failed.number, first_start=failed.began)
        files = tuple(event for event in failed.events if event.kind == "file")
        held = {key: state for key, state in self.held.items() if key[0] != "file"}
        held |= {key: state for key, state in failed.held.items() if key[0] == "file"}
        events = files + self.events
        return replace(
            self, number=failed.number, events=events, held=held, first_start=failed.began
        )


@dataclass(frozen=True)
class Rhythm:
    """How a sketch goes about its requests when nothing is wrong."""

    # The target that opens each round. With None, all of a run is one round.
    opener: str | None = None
    # The requests of the first round, which may include a login, and of a later one.
    first_requests: int = 1
    requests: int = 1
    first_at: float = 0.0
    # The least and the most seconds from one round to the next; None if it does not repeat.
    gaps: tuple[float, float] | None = None
    doubles: frozenset[str] = frozenset()

    @property
    def period(self) -> float:
        return self.gaps[1] if self.gaps else 0.0

    def attempt(self, number: int, request: int = 1) -> int:
        """The server's count at this request of this round."""
        return request + (self.first_requests + (number - 2) * self.requests if number > 1 else 0)


def opener_of(exchanges: Iterable[Exchange]) -> str | None:
    """The first target that comes again, or else the first."""
    counts = Counter(map(target_of, requests_among(exchanges)))
    return next((target for target, count in counts.items() if count > 1), next(iter(counts), None))


def rhythm_of(clean: Run) -> Rhythm:
    requests = list(requests_among(clean.exchanges))
    opener = opener_of(requests)
    places = [place for place, each in enumerate(requests) if target_of(each) == opener]
    if not requests or clean.report:
        return Rhythm()
    first_at = start_of(requests[0])
    if len(places) < 2 or clean.stop == "halt":
        count = places[1] if len(places) > 1 else len(requests)
        return Rhythm(opener, count, count, first_at)
    gaps = [start_of(requests[b]) - start_of(requests[a]) for a, b in pairwise(places)]
    counts = Counter(map(target_of, requests[places[-2] : places[-1]]))
    doubles = frozenset(target for target, count in counts.items() if count > 1)
    return Rhythm(opener, places[1], counts.total(), first_at, (min(gaps), max(gaps)), doubles)


def split(run: Run, rhythm: Rhythm) -> list[Round]:
    """A retry of the opening request counts as a round here. One that has only begun does not."""
    starts = _starts(run, rhythm) or [(run.end, [])]
    rounds: list[Round] = []
    held: dict[tuple[str, str], BoardEvent] = {(e.kind, e.name): e for e in run.earlier.states}
    events, position = run.events, 0

    def take(until: float) -> tuple[BoardEvent, ...]:
        nonlocal position
        first = position
        while position < len(events) and events[position].time <= until:
            position += 1
        return events[first:position]

    prologue = take(starts[0][0])
    hold(held, prologue)
    for number, (start, exchanges) in enumerate(starts, 1):
        is_followed = number < len(starts)
        own = take(starts[number][0] if is_followed else float("inf"))
        if is_followed and not starts[number][1]:
            own += take(_end_of_line(own, events[position : position + _LOOKAHEAD]))
        end = starts[number][0] if is_followed else run.end
        counted = run.earlier.rounds + number
        rounds.append(
            Round(
                counted,
                start,
                end,
                tuple(exchanges),
                own,
                prologue,
                dict(held),
                is_followed,
                None,
                rhythm.doubles,
            )
        )
        hold(held, own)
        prologue = ()
    return rounds[:-1] if run.stop == "next-round" and len(rounds) > 1 else rounds


def _end_of_line(before: Sequence[BoardEvent], after: Sequence[BoardEvent]) -> float:
    """A refusal does not wait for the serial line as a reply does, so it may come in mid-line."""
    last = next((event for event in reversed(before) if event.kind == "serial"), None)
    if last is None or last.data.endswith(b"\n"):
        return -1
    rest = (e.time for e in after if e.kind == "serial" and e.data.endswith(b"\n"))
    return time if (time := next(rest, -1)) < last.time + _BRIEF else -1


def hold(held: dict[tuple[str, str], BoardEvent], events: Iterable[BoardEvent]) -> None:
    """Bring the states up to date."""
    for event in events:
        if event.kind in _STATES:
            key = event.kind, event.name
            if event.kind == "file" and key in held and event.value > 0:
                event = event._replace(data=held[key].data[: int(event.value)] + event.data)
            held[key] = event


def _starts(run: Run, rhythm: Rhythm) -> list[tuple[float, list[Exchange]]]:
    if rhythm.opener is None:
        # Firmware that reports its result is told when to begin.
        return [(0.0, list(run.exchanges))] if run.report or run.exchanges else []
    requests = set(requests_among(run.exchanges))
    marks: list[tuple[float, Exchange | None]] = [
        (start_of(each), each) for each in run.exchanges if is_meant_as_http(each) or not requests
    ]
    marks += [(time, None) for time in _refusals(run, rhythm)]
    starts: list[tuple[float, list[Exchange]]] = []
    targets: list[str] = []
    last_time = 0.0
    for time, exchange in sorted(marks, key=lambda mark: mark[0]):
        if exchange is None:
            # Inside a round, it is one of that round's later requests that was refused.
            opens = not targets or len(targets) >= rhythm.requests
            # Tries that follow without a pause are one, or no message would stay whole.
            opens &= not starts or bool(targets) or time - last_time > _PROLOGUE
        else:
            is_opener = exchange in requests and target_of(exchange) == rhythm.opener
            is_after_refusal = bool(starts) and not starts[-1][1]
            opens = not starts or is_after_refusal or (is_opener and rhythm.opener in targets)
        last_time = time
        if opens:
            starts.append((time, []))
            targets = []
        if exchange:
            starts[-1][1].append(exchange)
            if exchange in requests:
                targets.append(target_of(exchange))
    return starts


def _refusals(run: Run, rhythm: Rhythm) -> Sequence[float]:
    """When the sketch failed to connect. From outside, that is when a request was overdue."""
    if run.sees_inside:
        return [event.time for event in run.events if event.kind == "refused"]
    if not rhythm.gaps:
        return []
    openers = [each for each in requests_among(run.exchanges) if target_of(each) == rhythm.opener]
    times = [*map(start_of, openers), run.end]
    return [
        start + 0.9 * rhythm.gaps[0]
        for exchange, (start, following) in zip(openers, pairwise(times), strict=True)
        if following - start > 1.5 * rhythm.period
        and exchange.looks_complete
        and (exchange.ended_at or start) - start < 0.5 * rhythm.gaps[0]
    ]
