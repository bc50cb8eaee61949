"""The rows of a survey. The first has no fault, and every kind of fault is in one."""

import math
from dataclasses import replace
from typing import NamedTuple

from rig.case import Case
from rig.outputs.card import CardOutput
from rig.search.explore import with_fair_quirks
from rig.search.survey_cases import (
    Cases,
    Subject,
    as_planned,
    at_first,
    between_slow_rounds_too,
    clock_wrap,
    during_outage,
    each_byte,
    in_a_row,
    inside_numbers,
    many_rounds,
    once,
    only_if,
    until_lease_ends,
    with_a_short_page,
)
from rig.server import format_rate, parse_fault
from rig.server.networks import NETWORKS

# So that a large page of the user's does not make a survey take hours.
_LONGEST_TRANSFER, _MOST_PIECES = 60.0, 20_000
_BLOCK = 512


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


_RESUMES = only_if(lambda subject: not subject.image or b"range" in subject.image.lower())
_TAKES_ANY_PAGE = only_if(
    lambda subject: subject.reference.is_exact and not subject.reference.is_upload
)


class SurveyPlan(NamedTuple):
    faults: str
    # It completes "With ...".
    meaning: str
    cases: Cases = as_planned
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
    SurveyPlan("", "no fault", once),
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
    SurveyPlan("hang@50%", "a server that falls silent halfway", between_slow_rounds_too),
    SurveyPlan("close@50%", "a connection that is closed halfway", between_slow_rounds_too),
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
        between_slow_rounds_too,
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
    SurveyPlan("", "a connection that is closed early", each_byte("close@{}"), "close@each byte"),
    SurveyPlan("", "a short pause", each_byte("stall@{}:300ms"), "stall@each byte"),
    SurveyPlan(
        "",
        "a pause that outlasts the second for which parseInt waits",
        inside_numbers("stall@{}:1500ms"),
        "stall in a number",
    ),
    SurveyPlan(
        "",
        "a page that holds every byte value",
        _TAKES_ANY_PAGE,
        "every byte value",
        every_byte=True,
    ),
    # For a sketch that uploads.
    SurveyPlan("status:201/all", "an upload that is answered with 201", only_if(_sends_body)),
    SurveyPlan(
        "status:204/all",
        "an upload that is answered with 204",
        only_if(lambda each: _sends_body(each) and _only_uploads(each)),
    ),
    *(
        SurveyPlan(
            "",
            f"analog inputs that read {level}",
            only_if(lambda each: each.reference.is_upload and each.reads_analog_inputs),
            quirk=f"analog={level}",
        )
        for level in ("5", "57", "570", "1023")
    ),
    # For a sketch with a card.
    SurveyPlan(
        "",
        "a second start on the same card",
        only_if(_has_files, once),
        "second start",
        second_start=True,
    ),
    SurveyPlan(
        "",
        "a card that is full",
        only_if(_has_files, with_a_short_page),
        "card full",
        quirk="card=no-room",
        is_hopeless=True,
    ),
    SurveyPlan(
        "",
        "a card that fails a write",
        only_if(lambda each: _has_files(each) and _writes_blocks(each), once),
        "card write fails",
        quirk="data-write-error=1",
        is_hopeless=True,
    ),
    SurveyPlan(
        "",
        "no DHCP server at the start",
        only_if(lambda each: each.is_sketch, once),
        "no dhcp at first",
        quirk="outage=dhcp@0s+90s",
        is_hopeless=True,
    ),
    # For a sketch that repeats.
    SurveyPlan("close@50%", "a cut in the very first download", at_first, "close@50% at first"),
    SurveyPlan("status:503", "a server that is busy at power-on", at_first, "status:503 at first"),
    SurveyPlan("refuse:8s", "a server that is down at power-on", at_first, "refuse at first"),
    SurveyPlan("", "many rounds without a fault", many_rounds, "many rounds"),
    SurveyPlan(
        "status:503", "several errors in a row", in_a_row, "status:503 in a row", is_hopeless=True
    ),
    SurveyPlan(
        "close@50%", "several cuts in a row", in_a_row, "close@50% in a row", is_hopeless=True
    ),
    SurveyPlan(
        "hang@head",
        "a server that falls silent several times in a row",
        in_a_row,
        "hang in a row",
        is_hopeless=True,
    ),
    SurveyPlan(
        "refuse:5m",
        "a server that is down for minutes",
        only_if(lambda each: each.rhythm.gaps, between_slow_rounds_too),
        "server outage",
        is_hopeless=True,
    ),
    SurveyPlan(
        "",
        "a cable that is out for minutes",
        during_outage("cable"),
        "cable outage",
        is_hopeless=True,
    ),
    SurveyPlan(
        "",
        "a name server that is down for minutes",
        during_outage("dns"),
        "dns outage",
        is_hopeless=True,
    ),
    SurveyPlan(
        "", "millis() passing 32 bits, as after 49.7 days", clock_wrap("millis32"), "millis wraps"
    ),
    SurveyPlan(
        "", "micros() passing 32 bits, as every 72 minutes", clock_wrap("micros32"), "micros wraps"
    ),
    SurveyPlan("", "a DHCP lease that runs out", until_lease_ends, "lease ends"),
)
