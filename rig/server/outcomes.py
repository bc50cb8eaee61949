"""What a plan allows: the retry rules of docs/firmware.md, played against it without any I/O.

Wherever a sound board could go more than one way, every way is followed.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import count, pairwise
from typing import NamedTuple

from rig.errors import UsageError
from rig.server.attempt_endings import (
    SECTOR,
    AttemptEnding,
    ReplyReading,
    Stored,
    busy_time,
    margin,
    may_time_out,
)
from rig.server.behaviour import Behaviour
from rig.server.exchange import Exchange
from rig.server.plan import Plan
from rig.server.request import Request

_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 4.0
# The chip gives up ARP after 1.8 s.
_LONGEST_CONNECT = 2.0
# For the limit after which a board counts as hung. Renewing a DHCP lease can take 40 s.
_SLOWEST_BOARD, _SPARE_TIME = 1000, 45
_SLOW_WRITE, _WRITES_AROUND_PAGE = 0.9, 12
# Where a board may time out at every packet, the ways multiply with each attempt.
_MOST_STATES = 100
SHORTEST_IDLE, LONGEST_IDLE = 0.05, 3600


@dataclass(frozen=True)
class Policy:
    idle: float = 10.0
    attempts: int = 4
    total: int = 32

    def __post_init__(self) -> None:
        if not SHORTEST_IDLE <= self.idle <= LONGEST_IDLE:
            bounds = f"{SHORTEST_IDLE} to {LONGEST_IDLE}"
            raise UsageError(f"bad idle {self.idle}: give {bounds} seconds")
        if not 1 <= self.attempts <= Policy.total:
            raise UsageError(f"bad attempts {self.attempts}: give 1 to {Policy.total}")


@dataclass
class Outcomes:
    """A download may end in one of `errors`, or store one of `bodies` with its status."""

    bodies: set[tuple[str, bytes]] = field(default_factory=set)
    errors: set[str] = field(default_factory=set)
    time_limit: float = 0


class _State(NamedTuple):
    """A board between two attempts. `furthest` is what it may count as old ground."""

    stored: Stored = Stored()
    furthest: range = range(1)
    failures: int = 0
    attempts: int = 0

    @property
    def pause(self) -> float:
        return min(_FIRST_PAUSE * 2.0 ** (self.failures - 1), _LONGEST_PAUSE) * bool(self.failures)


class _OffTheRules(Exception):
    """The board's requests are not those of the retry rules, so they narrow nothing."""


def allowed_outcomes(
    plan: Plan, policy: Policy, exchanges: Iterable[Exchange] | None = None
) -> Outcomes:
    """All that a sound board may do; with `exchanges`, only what fits what the server saw."""
    possible = _Download(plan, policy, None).follow()
    if exchanges is None:
        return possible
    seen: dict[int, list[Exchange]] = {}
    for exchange in exchanges:
        if exchange.response:
            seen.setdefault(exchange.attempt, []).append(exchange)
    try:
        fitting = _Download(plan, policy, seen).follow()
    except _OffTheRules:
        return possible
    if not (fitting.bodies or fitting.errors):
        # The whole pages that it might have gone on to fetch, for the verdict to name.
        fitting.bodies = {each for each in possible.bodies if len(each[1]) == len(plan.body)}
    return replace(fitting, time_limit=possible.time_limit)


class _Download:
    """`seen` holds the exchanges of each attempt that reached the server, if they are known."""

    def __init__(self, plan: Plan, policy: Policy, seen: dict[int, list[Exchange]] | None) -> None:
        self._plan, self._policy, self._seen = plan, policy, seen
        self._outcomes = Outcomes(time_limit=_SPARE_TIME)

    def follow(self) -> Outcomes:
        states = {_State()}
        for number in count(1):
            behaviour = self._plan.behaviour(number)[0]
            if (refusal := behaviour.refusal_time) is not None and states:
                states = {after for state in states for after in self._wait_out(refusal, state)}
                longest = self._policy.attempts * (_LONGEST_PAUSE + _LONGEST_CONNECT)
                self._outcomes.time_limit += min(refusal + _LONGEST_PAUSE, longest)
            if not states or (self._seen is not None and number not in self._seen):
                break
            if self._seen:
                # It came back, so it had not ended before.
                self._outcomes = Outcomes()
            states = self._attempt(number, behaviour, states)
            if len(states) > _MOST_STATES:
                states = _merged(states)
        return self._outcomes

    def _wait_out(self, refusal: float, state: _State) -> Iterator[_State]:
        """Each state in which the board may first get through."""
        earliest = state.pause
        delay = busy_time(len(self._plan.body) if state.attempts else 0)
        while True:
            delay += _LONGEST_CONNECT
            if earliest + delay > refusal:
                yield state
            if earliest >= refusal + margin(refusal):
                return
            state = state._replace(failures=state.failures + 1, attempts=state.attempts + 1)
            if not self._goes_on(state, "refused"):
                return
            earliest += state.pause

    def _attempt(self, number: int, behaviour: Behaviour, states: set[_State]) -> set[_State]:
        """The states in which another attempt follows."""
        endings = self._endings(number, behaviour, {state.stored for state in states})
        pairs = [(state, ending) for state in states for ending in endings[state.stored]]
        if self._seen and (following := self._seen.get(number + 1)):
            pairs = _leading_to(following[0], pairs)
        retrying = set()
        for state, ending in pairs:
            if ending.body is not None:
                self._outcomes.bodies.add((ending.status, ending.body))
            elif not ending.stored:
                self._outcomes.errors.add(ending.status)
            else:
                failed = _after_failure(state, ending.stored, ending.is_in_body)
                retrying |= {after for after in failed if self._goes_on(after, ending.status)}
        return retrying

    def _goes_on(self, state: _State, status: str) -> bool:
        if state.failures < self._policy.attempts and state.attempts < self._policy.total:
            return True
        self._outcomes.errors.add(status)
        return False

    def _endings(
        self, number: int, behaviour: Behaviour, starts: set[Stored]
    ) -> dict[Stored, set[AttemptEnding]]:
        """How the attempt can end, from each start. Adds its longest time to the limit."""
        plan, idle = self._plan, self._policy.idle
        self._outcomes.time_limit += idle + _LONGEST_PAUSE + _SLOW_WRITE * _WRITES_AROUND_PAGE
        self._outcomes.time_limit += len(behaviour.locations) * min(behaviour.redirect_wait, idle)
        is_slow = behaviour.locations and may_time_out(behaviour.redirect_wait, idle)
        on_the_way = {
            stored: {AttemptEnding("timeout", stored), AttemptEnding("timeout", Stored())}
            if is_slow
            else set()
            for stored in starts
        }
        if error := behaviour.redirect_error:
            return {stored: {AttemptEnding(error), *on_the_way[stored]} for stored in starts}
        seen = self._seen[number][-1] if self._seen else None
        parts = {stored: _distinct_starts(stored, behaviour) for stored in starts}
        readings, starts_over = {}, False
        for part in set().union(*parts.values()):
            response = seen.response if seen else plan.respond(_asked_to_resume(behaviour, part))
            assert response
            asked = response.behaviour.request
            if asked.method != "GET" or _resumed_at(asked) != part.offsets.start:
                raise _OffTheRules
            if seen and response.status in range(300, 400):
                raise _OffTheRules
            readings[part] = ReplyReading(response, plan.steps(response), idle, part, seen)
            starts_over |= response.status != 206 and response.validator is not None
        self._outcomes.time_limit += max(reading.seconds for reading in readings.values())
        # The time to store one page, which covers all its resumes.
        if starts_over:
            self._outcomes.time_limit += len(plan.body) * (
                1 / _SLOWEST_BOARD + _SLOW_WRITE / SECTOR
            )
        return {
            stored: on_the_way[stored].union(*(readings[part].endings for part in parts[stored]))
            for stored in starts
        }


def _merged(states: set[_State]) -> set[_State]:
    """States that differ only in their offsets become one, which spans them all."""
    alike = defaultdict(list)
    for state in states:
        bare = state._replace(stored=state.stored._replace(offsets=range(1)), furthest=range(1))
        alike[bare].append(state)
    return {
        bare._replace(
            stored=bare.stored._replace(offsets=_span([each.stored.offsets for each in group])),
            furthest=_span([each.furthest for each in group]),
        )
        for bare, group in alike.items()
    }


def _span(ranges: list[range]) -> range:
    return range(min(each.start for each in ranges), max(each.stop for each in ranges))


def _distinct_starts(stored: Stored, behaviour: Behaviour) -> set[Stored]:
    """Splits the offsets where a resume would meet other faults, or get another status."""
    if not stored.validator or behaviour.locations:
        return {Stored()}
    offsets, page = stored.offsets, behaviour.page
    marks = (mark for mark in behaviour.marks if not mark.is_in_headers and mark.event != "split")
    edges = {1, len(page), *(offset + 1 for mark in marks for offset in mark.find(page))}
    edges.update(behaviour.resume_edges)
    inside = sorted({offsets.start, offsets.stop, *(edge for edge in edges if edge in offsets)})
    return {
        stored._replace(offsets=range(start, stop)) if start else Stored()
        for start, stop in pairwise(inside)
    }


def _asked_to_resume(behaviour: Behaviour, stored: Stored) -> Behaviour:
    if not stored.validator:
        return behaviour
    fields = {"range": f"bytes={stored.offsets.start}-", "if-range": stored.validator}
    return replace(behaviour, request=Request(fields=fields))


def _resumed_at(request: Request) -> int:
    if not (
        match := re.fullmatch(r"bytes=([0-9]{1,30})-", request.fields.get("range", "bytes=0-"))
    ):
        raise _OffTheRules
    return int(match[1])


def _leading_to(
    following: Exchange, pairs: list[tuple[_State, AttemptEnding]]
) -> list[tuple[_State, AttemptEnding]]:
    """The next request tells how much the board had stored, and of which version."""
    assert following.response
    request, fitting = following.response.behaviour.request, []
    offset, validator = _resumed_at(request), request.fields.get("if-range")
    for state, ending in pairs:
        stored = ending.stored
        if stored and stored.validator and offset in stored.offsets:
            exact = stored._replace(offsets=range(offset, offset + 1))
            if validator in (None, stored.validator):
                fitting.append((state, ending._replace(stored=exact)))
        elif stored and not stored.validator and not offset:
            fitting.append((state, ending))
    if fitting:
        return fitting
    if not pairs or any(ending.stored for _, ending in pairs):
        raise _OffTheRules
    # It should not have come back, and is held to the ending that it passed over.
    return pairs


def _after_failure(state: _State, stored: Stored, is_in_body: bool) -> Iterator[_State]:
    offsets, furthest = stored.offsets, state.furthest
    state = state._replace(
        stored=stored if stored.validator and offsets[-1] else Stored(), attempts=state.attempts + 1
    )
    if not is_in_body or offsets[0] <= furthest[-1]:
        yield state._replace(failures=state.failures + 1)
    if is_in_body and offsets[-1] > furthest[0]:
        yield state._replace(failures=1, furthest=range(max(offsets[0], furthest[0]), offsets.stop))
