"""The rows of a survey. The first has no fault, and every kind of fault is in one."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from rig.case import Case
from rig.check.long_run import grows_by_itself
from rig.check.reference import Reference
from rig.drivers.rounds import Rhythm
from rig.outputs.card import CardOutput
from rig.search.explore import with_fair_quirks
from rig.server import Fault, format_rate, parse_fault
from rig.server.networks import NETWORKS

# So that a large page of the user's does not make a survey take hours.
_LONGEST_TRANSFER, _MOST_PIECES = 60.0, 20_000
# A sketch that repeats more slowly meets most faults in its first round.
_SLOW_PERIOD = 150.0
_ROUNDS_AFTER, _FAILURES_IN_A_ROW, _OUTAGE = 2, 10, 300.0
# Past 256 rounds and past 16 bits of milliseconds, where that takes no more than these.
_MANY_ROUNDS, _FEW_ROUNDS, _LONG_RUN, _LONG_RUN_BYTES = 270, 12, 7200.0, 150_000
# For memory that is still growing, within a day.
_ROUNDS_TO_RUN_OUT, _DAY = 150, 86_400
_BLOCK, _SHORT_PAGE, _PAST_16_BITS = 512, 260, 70.0
_SMALL_PAGE, _PLACES_IN_A_LARGE_ONE, _STATUS_LINE = 256, 24, 15


@dataclass(frozen=True)
class Subject:
    """What the survey knows of the firmware and its board. `clean` is the case without faults."""

    clean: Case
    reference: Reference
    has_quirks: bool
    image: bytes = b""
    reads_analog_inputs: bool = False

    @property
    def rhythm(self) -> Rhythm:
        return self.reference.rhythm

    @property
    def is_sketch(self) -> bool:
        return self.reference.claims is not None

    @property
    def looks_up_a_name(self) -> bool:
        runs = self.reference.runs
        return runs is not None and any(event.kind == "dns" for event in runs.clean.events)


Cases = Callable[[Subject, Case], Iterator[Case]]


def _as_planned(subject: Subject, case: Case) -> Iterator[Case]:
    """Habits hold for every request. Other faults hit each request of a round in turn, and in a
    sketch that repeats they come between good rounds.
    """
    rhythm = subject.rhythm
    is_between = rhythm.gaps is not None and rhythm.period <= _SLOW_PERIOD
    if all(fault.as_habit().attempts or fault.effect.is_lasting for fault in case.faults):
        is_worth_two = is_between and not case.is_altered and case != subject.clean
        yield replace(_at(case, subject, 1, 1), rounds=case.rounds or (2 if is_worth_two else None))
    else:
        yield from _in_round(subject, case, 2 if is_between else 1, recovers=is_between)


def _in_round(subject: Subject, case: Case, number: int, recovers: bool = True) -> Iterator[Case]:
    rhythm = subject.rhythm
    rounds = number + _ROUNDS_AFTER if recovers else None
    requests = rhythm.requests if number > 1 else rhythm.first_requests
    for request in range(1, min(requests, 3) + 1):
        yield replace(_at(case, subject, number, request), rounds=rounds)


def _at(case: Case, subject: Subject, number: int, request: int, count: int = 1) -> Case:
    rhythm = subject.rhythm
    first = rhythm.attempt(number, request)
    attempts = f"{first}-{first + count * rhythm.requests - 1}" if count > 1 else str(first)

    def placed(fault: Fault) -> Fault:
        if (fault := fault.as_habit()).attempts or fault.effect.is_lasting:
            return fault
        if fault.name == "refuse":
            # It begins with the end of the attempt before, or at power-on.
            idle = rhythm.first_at if first == 1 else rhythm.period * (request == 1)
            length = min(fault.value, subject.reference.longest_outage)
            fault = replace(fault, argument=f"{round(idle) + length:.0f}s")
        return replace(fault, attempts=None if attempts == "1" else attempts)

    return replace(case, faults=tuple(map(placed, case.faults)))


def _at_first(subject: Subject, case: Case) -> Iterator[Case]:
    if subject.rhythm.gaps:
        yield from _in_round(subject, case, 1)


def _between_slow_rounds_too(subject: Subject, case: Case) -> Iterator[Case]:
    yield from _in_round(subject, case, 2) if subject.rhythm.gaps else _as_planned(subject, case)


def _in_a_row(subject: Subject, case: Case) -> Iterator[Case]:
    if subject.rhythm.gaps:
        count = _FAILURES_IN_A_ROW if subject.rhythm.period <= _SLOW_PERIOD else 5
        yield replace(_at(case, subject, 2, 1, count), rounds=1 + count + _ROUNDS_AFTER)


def _many_rounds(subject: Subject, case: Case) -> Iterator[Case]:
    if rhythm := subject.rhythm.gaps and subject.rhythm:
        # On the wall clock, minutes must do.
        time = _LONG_RUN if subject.has_quirks else _OUTAGE
        most = min(time / rhythm.period, _LONG_RUN_BYTES / (len(case.page.body) + 300))
        least = max(_FEW_ROUNDS if subject.has_quirks else 3, _PAST_16_BITS / rhythm.period + 3)
        if grows_by_itself(subject.reference):
            least = max(least, min(_ROUNDS_TO_RUN_OUT, _DAY / rhythm.period))
        yield replace(case, rounds=int(min(_MANY_ROUNDS, max(least, most))))


def _outage(what: str) -> Cases:
    def cases(subject: Subject, case: Case) -> Iterator[Case]:
        rhythm = subject.rhythm
        if rhythm.gaps and subject.reference.runs and (what != "dns" or subject.looks_up_a_name):
            length = max(
                min(_OUTAGE, 60 * rhythm.period, subject.reference.longest_outage),
                1.5 * rhythm.period,
            )
            start = _between_rounds(subject)
            outage = f"outage={what}@{start:.3f}s+{length:.0f}s"
            yield replace(case, quirks=(outage,), rounds=2 + _ROUNDS_AFTER)

    return cases


def _between_rounds(subject: Subject) -> float:
    """Just before the second round, when the first has ended."""
    assert subject.reference.runs
    tries = [e.time for e in subject.reference.runs.clean.events if e.kind in ("dns", "connect")]
    done = subject.reference.good[0].last_act
    return next((time for time in tries if time > done), done) - 0.002


def _clock_wrap(counter: str) -> Cases:
    def cases(subject: Subject, case: Case) -> Iterator[Case]:
        if rhythm := subject.rhythm.gaps and subject.rhythm:
            time = rhythm.first_at + 4.5 * rhythm.period
            yield replace(case, quirks=(f"clock-wrap={counter}@{time:.3f}s",), rounds=10)

    return cases


def _lease(subject: Subject, case: Case) -> Iterator[Case]:
    if (rhythm := subject.rhythm).gaps:
        lease = max(math.ceil(2.5 * rhythm.period), 20)
        rounds = min(math.ceil(1.5 * lease / rhythm.period) + 1, 40)
        yield replace(case, quirks=(f"lease={lease}",), rounds=rounds)


def _each_byte(form: str) -> Cases:
    def cases(subject: Subject, case: Case) -> Iterator[Case]:
        if not subject.is_sketch:
            return
        body = case.page.body
        places = list(range(len(body)))
        if len(body) > _SMALL_PAGE:
            # A number that is cut short is the classic bug.
            inside = [found.end() for found in re.finditer(rb"\d(?=[\d.])", body)] or places
            step = (
                len(inside) // (_PLACES_IN_A_LARGE_ONE // (4 if subject.reference.is_exact else 1))
                + 1
            )
            places = [0, *inside[::step], len(body) - 1]
        if not subject.has_quirks:
            places = places[:: len(places) // _PLACES_IN_A_LARGE_ONE + 1]
        in_status = (f"head+{place}" for place in (5, 10, 11, _STATUS_LINE))
        # From the middle, where a cut shows best.
        for place in (*sorted(places, key=lambda each: abs(each - len(body) // 2)), *in_status):
            faults = (*case.faults, parse_fault(form.format(place)))
            yield _at(replace(case, faults=faults), subject, 1, subject.rhythm.first_requests)

    return cases


def _if(applies: Callable[[Subject], object], cases: Cases = _as_planned) -> Cases:
    return lambda subject, case: cases(subject, case) if applies(subject) else iter(())


def _once(subject: Subject, case: Case) -> Iterator[Case]:
    yield case


def _with_a_short_page(subject: Subject, case: Case) -> Iterator[Case]:
    """On a full card the stock library searches the whole FAT at each write."""
    is_long = subject.reference.is_exact and len(case.page.body) > _SHORT_PAGE
    yield replace(case, size=_SHORT_PAGE) if is_long else case


def _has_files(subject: Subject) -> bool:
    files = (each for each in subject.reference.outputs if isinstance(each, CardOutput))
    return subject.is_sketch and subject.has_quirks and any(each.follows_page for each in files)


def _writes_blocks(subject: Subject) -> bool:
    """The stock close() returns nothing, so a sketch cannot see the last block fail."""
    files = (each for each in subject.reference.outputs if isinstance(each, CardOutput))
    return any(len(each.content(subject.reference.good[0]) or b"") > _BLOCK for each in files)


def _only_uploads(subject: Subject) -> bool:
    shown = (each for each in subject.reference.outputs if each.follows_page)
    return subject.reference.is_upload and all(each.passes_on for each in shown)


def _sends_body(subject: Subject) -> bool:
    good = subject.reference.good
    requests = (each.parsed for round in good[:1] for each in round.exchanges)
    return any(each and each.method != "GET" for each in requests) and subject.reference.is_upload


_RESUMES = _if(lambda subject: not subject.image or b"range" in subject.image.lower())
_TAKES_ANY_PAGE = _if(
    lambda subject: subject.reference.is_exact and not subject.reference.is_upload
)


class SurveyPlan(NamedTuple):
    faults: str
    # It completes "With ...".
    meaning: str
    cases: Cases = _as_planned
    title: str = ""
    rate: float | None = None
    size: int | None = None
    network: str | None = None
    quirk: str | None = None
    every_byte: bool = False
    second_start: bool = False
    # No client can get the page, so giving up passes even with --must-succeed.
    is_hopeless: bool = False

    @property
    def name(self) -> str:
        size = [f"{self.size} bytes"] if self.size else []
        rate = [f"rate {format_rate(self.rate)}"] if self.rate else []
        others = filter(None, (self.network, self.quirk))
        return self.title or " ".join([*size, *rate, *self.faults.split(), *others]) or "clean"

    def cases_for(self, subject: Subject) -> list[Case]:
        """None if the row does not apply. The first of them that does not pass stands for it."""
        clean = subject.clean
        size = 0 if self.size else len(clean.page.body)
        seconds = NETWORKS[self.network].time_for(size) if self.network else 0
        is_slow = max(seconds, size / (self.rate or math.inf)) > _LONGEST_TRANSFER
        if is_slow or (self.faults == "segment:1" and size > _MOST_PIECES):
            return []
        case = replace(
            clean,
            rate=min(filter(None, (self.rate, clean.rate)), default=None),
            faults=(*clean.faults, *map(parse_fault, self.faults.split())),
            quirks=(self.quirk,) if self.quirk else (),
            size=self.size,
            every_byte=self.every_byte,
            second_start=self.second_start,
        )
        if self.size and self.size < len(clean.page.body) and not subject.reference.is_exact:
            return []
        # Such as a charset for a page that names none, or a pause past its end.
        fitting = (f for f in case.faults if not replace(case, faults=(f,)).plan().warnings)
        if self.faults and (case := replace(case, faults=tuple(fitting))).faults == clean.faults:
            return []
        cases = self.cases(subject, with_fair_quirks(case.on_network(self.network)))
        cases = (each for each in cases if subject.has_quirks or not each.quirks)
        if not (most := subject.reference.options.rounds):
            return list(cases)
        # A sketch that is meant to stop cannot be asked to recover after its last round.
        kept = (
            each for each in cases if not (each.faults or each.quirks) or (each.rounds or 1) <= most
        )
        return [replace(each, rounds=each.rounds and min(each.rounds, most)) for each in kept]


def _sized(size: int) -> SurveyPlan:
    return SurveyPlan("", f"a page of {size:,} bytes", size=size)


PLANS = (
    SurveyPlan("", "no fault", _once),
    SurveyPlan("", "a slow network", rate=2000),
    SurveyPlan("", "a very slow network", rate=200),
    *map(_sized, (2047, 2049, 32_767, 32_768, 65_535, 65_537)),
    SurveyPlan("segment:1", "one byte in each packet"),
    SurveyPlan("split", "packets that end inside tags"),
    SurveyPlan("burst:700 jitter:200ms", "uneven bursts", rate=5000),
    SurveyPlan("", "a far server", network="fast-3g"),
    SurveyPlan("", "a very far server", network="slow-3g"),
    SurveyPlan("latency:50ms window:1024 loss:50%", "a network that loses packets"),
    SurveyPlan("", "a cable that is out for a moment", quirk="pull-cable=1@1000"),
    SurveyPlan("", "a server behind a gateway", quirk="gateway"),
    SurveyPlan("delay:2s", "a server that is slow to answer"),
    SurveyPlan("stall@50%:300ms", "a short pause halfway"),
    SurveyPlan("stall@10:6s", "a long pause near the start"),
    SurveyPlan("stall@head:2s", "a pause inside the headers"),
    SurveyPlan("hang@50%", "a server that falls silent halfway", _between_slow_rounds_too),
    SurveyPlan("close@50%", "a connection that is closed halfway", _between_slow_rounds_too),
    SurveyPlan("reset@50%", "a connection that is reset halfway"),
    SurveyPlan("close@head", "a connection that is closed inside the headers"),
    SurveyPlan("refuse:8s", "a server that refuses connections at first"),
    SurveyPlan("chunked:20", "a body in small chunks"),
    SurveyPlan("chunked close@50%", "chunks that break off halfway"),
    SurveyPlan("extensions", "chunks that carry extensions"),
    SurveyPlan("trailers", "a trailer after the last chunk"),
    SurveyPlan("chunked-length", "chunks, and a length that does not count"),
    SurveyPlan("keep-open", "a server that is slow to close after the page"),
    SurveyPlan("no-content", "an empty reply that claims a length"),
    SurveyPlan("no-length", "a body without a length"),
    SurveyPlan("length:+10", "a length that is too long"),
    SurveyPlan("length:-10", "a length that is too short"),
    SurveyPlan("continue", "100 and 103 replies first"),
    SurveyPlan("long-header", "a very long header"),
    SurveyPlan("odd-case", "headers in odd case"),
    SurveyPlan("header-case:lower header-order", "headers in lower case and another order"),
    SurveyPlan("header-space:none", "no blank after a header's colon"),
    SurveyPlan("http-10 reason", "an old server's status line"),
    SurveyPlan("odd-status", "an odd status line"),
    SurveyPlan("padded-length repeated-length", "a length with zeros in front, given twice"),
    SurveyPlan("charset content-type content-encoding", "other names for the same encoding"),
    SurveyPlan("decoy-headers many-headers", "many headers, some with names like the real ones"),
    SurveyPlan("bare-lf folded", "header lines that are folded, and end without CR"),
    SurveyPlan("redirect", "a redirect"),
    SurveyPlan("status:503", "a server that is busy at first"),
    SurveyPlan(
        "status:500 error-page",
        "an error that comes with a page of its own",
        _between_slow_rounds_too,
    ),
    SurveyPlan("status:404/all", "a missing page", is_hopeless=True),
    SurveyPlan("gzip", "a compressed body", is_hopeless=True),
    SurveyPlan("not-http", "a reply that is not HTTP", is_hopeless=True),
    SurveyPlan(
        "ignore-range weak-etag close@50%", "a cut, and a server that cannot resume", _RESUMES
    ),
    SurveyPlan("unstable-etag close@50%", "a cut, and a new ETag in each reply", _RESUMES),
    SurveyPlan(
        "both-validators close@50%", "a cut, and a server that gives an ETag and a date", _RESUMES
    ),
    SurveyPlan("change close@50%", "a cut, after which the page has changed"),
    SurveyPlan(
        "ignore-if-range change close@50%", "a cut, and the rest from another version", _RESUMES
    ),
    SurveyPlan(
        "odd-etag:long change close@50%", "a cut, and two versions with long ETags", _RESUMES
    ),
    SurveyPlan(
        "no-validator change close@50%", "a cut, and two versions without an ETag", _RESUMES
    ),
    SurveyPlan(
        "range-from-zero bare-range close@50%", "a cut, and a 206 with the whole page", _RESUMES
    ),
    SurveyPlan(
        "short-range last-modified close@50%", "a cut, and a 206 with only some more", _RESUMES
    ),
    SurveyPlan("other-headers", "another date and one more header"),
    SurveyPlan("hang", "a server that never answers"),
    SurveyPlan("", "a connection that is closed early", _each_byte("close@{}"), "close@each byte"),
    SurveyPlan("", "a short pause", _each_byte("stall@{}:300ms"), "stall@each byte"),
    SurveyPlan(
        "",
        "a page that holds every byte value",
        _TAKES_ANY_PAGE,
        "every byte value",
        every_byte=True,
    ),
    # For a sketch that uploads.
    SurveyPlan("status:201/all", "an upload that is answered with 201", _if(_sends_body)),
    SurveyPlan(
        "status:204/all",
        "an upload that is answered with 204",
        _if(lambda each: _sends_body(each) and _only_uploads(each)),
    ),
    *(
        SurveyPlan(
            "",
            f"analog inputs that read {level}",
            _if(lambda each: each.reference.is_upload and each.reads_analog_inputs),
            quirk=f"analog={level}",
        )
        for level in ("5", "57", "570", "1023")
    ),
    # For a sketch with a card.
    SurveyPlan(
        "",
        "a second start on the same card",
        _if(_has_files, _once),
        "second start",
        second_start=True,
    ),
    SurveyPlan(
        "",
        "a card that is full",
        _if(_has_files, _with_a_short_page),
        "card full",
        quirk="card=no-room",
        is_hopeless=True,
    ),
    SurveyPlan(
        "",
        "a card that fails a write",
        _if(lambda each: _has_files(each) and _writes_blocks(each), _once),
        "card write fails",
        quirk="data-write-error=1",
        is_hopeless=True,
    ),
    SurveyPlan(
        "",
        "no DHCP server at the start",
        _if(lambda each: each.is_sketch, _once),
        "no dhcp at first",
        quirk="outage=dhcp@0s+90s",
        is_hopeless=True,
    ),
    # For a sketch that repeats.
    SurveyPlan("close@50%", "a cut in the very first download", _at_first, "close@50% at first"),
    SurveyPlan("status:503", "a server that is busy at power-on", _at_first, "status:503 at first"),
    SurveyPlan("refuse:8s", "a server that is down at power-on", _at_first, "refuse at first"),
    SurveyPlan("", "many rounds without a fault", _many_rounds, "many rounds"),
    SurveyPlan(
        "status:503", "several errors in a row", _in_a_row, "status:503 in a row", is_hopeless=True
    ),
    SurveyPlan(
        "close@50%", "several cuts in a row", _in_a_row, "close@50% in a row", is_hopeless=True
    ),
    SurveyPlan(
        "hang@head",
        "a server that falls silent several times in a row",
        _in_a_row,
        "hang in a row",
        is_hopeless=True,
    ),
    SurveyPlan(
        "refuse:5m",
        "a server that is down for minutes",
        _if(lambda each: each.rhythm.gaps, _between_slow_rounds_too),
        "server outage",
        is_hopeless=True,
    ),
    SurveyPlan(
        "", "a cable that is out for minutes", _outage("cable"), "cable outage", is_hopeless=True
    ),
    SurveyPlan(
        "", "a name server that is down for minutes", _outage("dns"), "dns outage", is_hopeless=True
    ),
    SurveyPlan(
        "", "millis() passing 32 bits, as after 49.7 days", _clock_wrap("millis32"), "millis wraps"
    ),
    SurveyPlan(
        "", "micros() passing 32 bits, as every 72 minutes", _clock_wrap("micros32"), "micros wraps"
    ),
    SurveyPlan("", "a DHCP lease that runs out", _lease, "lease ends"),
)
