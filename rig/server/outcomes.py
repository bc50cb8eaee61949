"""What a plan allows: the retry rules of docs/firmware.md, played against it without any I/O.

Where a wait is so near a limit that a board could go either way, both ways are followed.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from rig.errors import UsageError
from rig.server.plan import Plan
from rig.server.request import Request
from rig.server.responses import Response, respond
from rig.server.steps import steps_of

_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 4.0
_MARGIN, _RELATIVE_MARGIN = 0.3, 0.03
_MOST_CLOSE_CALLS = 3
# For the limit after which a board counts as hung. Renewing a DHCP lease can take 40 s.
_SLOWEST_BOARD, _SPARE_TIME = 1000, 45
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


class _Held(NamedTuple):
    """What the board can resume from."""

    offset: int = 0
    etag: str | None = None
    whole_length: int | None = None


class _Ending(NamedTuple):
    """How one attempt ends. `held` is None unless it is worth another."""

    status: str
    held: _Held | None = None
    body: bytes | None = None


@dataclass(frozen=True)
class _State:
    served: int = 0
    held: _Held = field(default_factory=_Held)
    furthest: int = 0
    failures: int = 0
    since_served: float = 0


def allowed_outcomes(plan: Plan, policy: Policy) -> Outcomes:
    outcomes = Outcomes(time_limit=_SPARE_TIME)
    states = {_State()}
    for number in range(1, policy.total + 1):
        walk, following = _Walk(plan, policy), set()
        for state in states:
            for ending, was_served in walk.attempt(state):
                after = _after(state, ending, was_served)
                if ending.body is not None:
                    outcomes.bodies.add((ending.status, ending.body))
                elif after and after.failures < policy.attempts and number < policy.total:
                    following.add(after)
                else:
                    outcomes.errors.add(ending.status)
        if walk.is_too_close:
            outcomes.errors.add("timeout")
        outcomes.time_limit += walk.seconds + policy.idle + _LONGEST_PAUSE
        outcomes.time_limit += len(plan.body) / _SLOWEST_BOARD
        if not (states := following):
            break
    return outcomes


def _after(state: _State, ending: _Ending, was_served: bool) -> _State | None:
    if (held := ending.held) is None:
        return None
    failures = 1 if held.offset > state.furthest else state.failures + 1
    pause = min(_FIRST_PAUSE * 2 ** (failures - 1), _LONGEST_PAUSE)
    return replace(
        state,
        served=state.served + was_served,
        held=held if held.etag and held.offset else _Held(),
        furthest=max(state.furthest, held.offset),
        failures=failures,
        since_served=pause + (0 if was_served else state.since_served),
    )


def _may_pass(time: float, limit: float) -> tuple[bool, bool]:
    """Whether a board can find `time` above `limit`, and whether it can find it below."""
    margin = _MARGIN + _RELATIVE_MARGIN * limit
    return time > max(limit - margin, limit / 2), time < limit + margin


class _Walk:
    """Follows attempts through their responses, and notes the longest time that one takes."""

    def __init__(self, plan: Plan, policy: Policy) -> None:
        self._plan, self._idle = plan, policy.idle
        self.seconds = 0.0
        self.is_too_close = False

    def attempt(self, state: _State) -> Iterator[tuple[_Ending, bool]]:
        """Each way in which the next attempt can end, and whether it reached the server."""
        number, held = state.served + 1, state.held
        behaviour = self._plan.behaviour(number)[0]
        if (refusal := behaviour.refusal_time) is not None:
            is_over, is_refusing = _may_pass(state.since_served, refusal)
            if is_refusing:
                yield _Ending("refused", held), False
            if not is_over and refusal > _MARGIN:
                return
        if behaviour.redirect_error:
            yield _Ending(behaviour.redirect_error), True
            return
        if behaviour.locations:
            held = _Held()
        if held.etag:
            fields = {"range": f"bytes={held.offset}-", "if-range": held.etag}
            behaviour.request = Request(fields=fields)
        for ending in self._read(respond(behaviour), held):
            yield ending, True

    def _read(self, response: Response, held: _Held) -> Iterator[_Ending]:
        head_left, silence, seconds, close_calls = len(response.dated_head), 0.0, 0.0, 0
        # A 200 whose head is cut off may already have cost the board its ETag.
        kept = {held, _Held()} if response.status == 200 else {held}
        if response.status is None:
            yield _Ending("bad_response")
        etag = (
            response.validator.value
            if response.validator and response.validator.is_strong
            else None
        )
        tail, offset = len(response.last_chunk), response.first
        for step in steps_of(response, self._plan.rate):
            silence += float("inf") if step.event == "hang" else step.wait
            seconds += min(step.wait, self._idle)
            self.seconds = max(self.seconds, seconds)
            may_time_out, may_go_on = _may_pass(silence, self._idle)
            close_calls += may_time_out
            self.is_too_close |= close_calls > _MOST_CLOSE_CALLS
            if may_time_out and (close_calls <= _MOST_CLOSE_CALLS or not may_go_on):
                yield from (_Ending("timeout", each) for each in kept)
            if not may_go_on:
                return
            if step.event in ("reset", "close", "done"):
                yield from _at_the_end(response, step.event, step.offset, head_left == 0, kept)
                return
            if not step.data:
                continue
            silence = 0
            if step.event == "head":
                if head_left := head_left - len(step.data):
                    continue
                if refusal := _refusal(response, held):
                    yield refusal
                    return
            elif offset == response.end:
                tail -= len(step.data)
            offset = step.offset
            whole = len(response.body) if response.status == 206 else response.length
            kept = {_Held(step.offset, etag, whole)}
            if tail <= 0 if response.is_chunked else whole is not None and step.offset >= whole:
                yield _Ending("ok", body=response.body[:whole])
                return


def _refusal(response: Response, held: _Held) -> _Ending | None:
    """How the attempt ends if the board will not take this response's body."""
    status = response.status
    if status is None:
        return _Ending("bad_response")
    if status == 416 and held.offset:
        return _Ending("http_status", _Held())
    if status >= 400:
        return _Ending("http_status", held if status >= 500 or status in (408, 429) else None)
    if status == 206 and (
        held.whole_length not in (None, len(response.body))
        or response.length not in (None, response.end - response.first)
    ):
        return _Ending("bad_response", _Held())
    return _Ending(error) if (error := response.behaviour.page_error) else None


def _at_the_end(
    response: Response, event: str, offset: int, has_head: bool, kept: set[_Held]
) -> Iterator[_Ending]:
    is_unframed = response.status == 200 and response.length is None and not response.is_chunked
    if has_head and is_unframed and event != "reset":
        yield _Ending("unverified", body=response.body[:offset])
    else:
        yield from (_Ending("cut", each) for each in kept)
