"""What firmware sends, and when: the requests that a server saw against the retry rules.

The ending alone hides a missing pause, a wrong Host or a blind resume. Each rule here objects only
where every sound board would have done otherwise.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from rig.server import Exchange, Policy
from rig.server.request import Request

_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 4.0
_RETRIED = (408, 416, 429)
_STRONG_ETAG = re.compile(rb'\r\nETag: ("[!#-~]{1,45}")\r\n')
# A clock may be a tenth off. A slow board needs a second, and time for the bytes that it holds.
_CLOCK_ERROR, _SPARE_TIME, _SLOWEST_BOARD, _MOST_UNREAD = 0.1, 1.0, 1000, 65536


def unsafe_resumes(exchanges: Sequence[Exchange]) -> Iterator[str]:
    """Whatever a client promises, these can splice two pages or leave a gap."""
    answered = _answered(exchanges)
    for number, exchange in enumerate(answered):
        if not (offset := _resumed_at(exchange)):
            continue
        earlier, validator = answered[:number], _request(exchange).fields.get("if-range")
        furthest = max(map(_reached, earlier), default=0)
        if offset > furthest:
            yield f"it asked to resume at byte {offset}, but had been sent only {furthest}"
        if validator is None:
            yield "it resumed without If-Range, so a page that has changed would be spliced"
        elif not any(
            validator.encode("latin-1") in each.response.headers
            for each in earlier
            if each.response
        ):
            yield f"its If-Range, {validator[:60]!a}, is not from a reply of this download"


def broken_rules(exchanges: Sequence[Exchange], host: str, policy: Policy) -> Iterator[str]:
    """For firmware that promises the retry rules. `host` is the name that it was given."""
    answered = _answered(exchanges)
    for exchange in answered:
        headers, blank, rest = exchange.request.partition(b"\r\n\r\n")
        named = _request(exchange).fields.get("host")
        if not blank or headers.count(b"\n") != headers.count(b"\r\n") or rest:
            yield f"its request is not CRLF lines and a blank one: {exchange.request[:200]!r}"
        if named != host:
            yield f"its request's Host is {ascii(named[:80]) if named else 'missing'}, not {host!a}"
    yield from unsafe_resumes(exchanges)
    attempts = _attempts(answered)
    if len(attempts) > policy.total:
        yield f"it made {len(attempts)} attempts, and {policy.total} are allowed"
    failures = 0
    for (*_, last), (following, *_) in pairwise(attempts):
        failures = 1 if last.body else failures + 1
        waited, due = following.requested_at - last.requested_at, _pause(failures)
        if last.ending == "done" and (last.status or 0) in range(400, 500):
            if last.status not in _RETRIED:
                yield f"it asked again after HTTP {last.status}, which is final"
        elif failures >= policy.attempts and last.ending != "reset":
            yield f"it asked again after {failures} failures in a row, which is the limit"
        if waited < due * (1 - _CLOCK_ERROR):
            yield f"attempt {following.attempt} came after {waited:.2f} s; its pause is {due:g} s"


def broken_on_a_calm_network(exchanges: Sequence[Exchange], policy: Policy) -> Iterator[str]:
    """The rules that can be told only if the board gets each byte, and gets it at once."""
    failures = furthest = resumable = 0
    for (*redirects, last), (following, *_) in pairwise(_attempts(_answered(exchanges))):
        offset = _resumed_at(following)
        if redirects or not _is_try_again(last):
            resumable = _reached(last) if _can_resume(last) else 0
        # Without a resume it is not known whether it gained ground, so the pause may have grown.
        failures = 1 if offset > furthest else failures + 1
        furthest = max(furthest, _reached(last))
        if last.ended_at is None:
            continue
        spare = _SPARE_TIME + min(len(last.sent), _MOST_UNREAD) / _SLOWEST_BOARD
        due, idle = _pause(failures), policy.idle
        silent_since = last.writes[-1].time if last.writes else last.requested_at
        waited = following.requested_at - last.ended_at
        # A server that hangs has ended its part, and does not note when the board leaves.
        longest = due + idle * (last.ending == "hang")
        if waited > longest * (1 + _CLOCK_ERROR) + spare and not last.looks_complete:
            yield f"attempt {following.attempt} came after {waited:.1f} s, not {longest:g} s"
        if last.ending in ("gone", "hang") and last.status in (200, None):
            left_at = last.ended_at if last.ending == "gone" else following.requested_at
            silence, most = left_at - silent_since, idle * (1 + _CLOCK_ERROR) + spare
            is_late = last.ending == "gone" and silence > most
            if (silence < idle * (1 - _CLOCK_ERROR) or is_late) and not last.looks_complete:
                yield f"it left after {silence:.2f} s of silence; --idle is {idle:g} s"
        if resumable and offset != resumable:
            did = f"resumed at byte {offset}" if offset else "started over"
            yield f"it {did}, although it had {resumable} bytes and a strong ETag"


def _answered(exchanges: Sequence[Exchange]) -> list[Exchange]:
    return [exchange for exchange in exchanges if exchange.response]


def _attempts(answered: Sequence[Exchange]) -> list[list[Exchange]]:
    return [list(hops) for _, hops in groupby(answered, lambda exchange: exchange.attempt)]


def _request(exchange: Exchange) -> Request:
    assert exchange.response
    return exchange.response.behaviour.request


def _resumed_at(exchange: Exchange) -> int:
    match = re.fullmatch(r"bytes=([0-9]{1,30})-", _request(exchange).fields.get("range", ""))
    return int(match[1]) if match else 0


def _reached(exchange: Exchange) -> int:
    return exchange.first + len(exchange.body)


def _can_resume(exchange: Exchange) -> bool:
    """A FIN comes behind the data, so the board has all that was sent."""
    response = exchange.response
    is_cut = exchange.ending == "close" and exchange.body and not exchange.looks_complete
    return bool(
        response and is_cut and exchange.status == 200 and _STRONG_ETAG.search(response.headers)
    )


def _is_try_again(exchange: Exchange) -> bool:
    """Such a reply says nothing of the page, so what the board has of it still holds."""
    return exchange.status in (408, 429, *range(500, 600))


def _pause(failures: int) -> float:
    return min(_FIRST_PAUSE * 2.0 ** (failures - 1), _LONGEST_PAUSE)
