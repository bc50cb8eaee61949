"""The plans of a survey. The first has no fault, and every kind of fault is in one."""

from typing import NamedTuple

from rig.case import Case, policy_of
from rig.pages import SavedPage
from rig.search.explore import with_fair_quirks
from rig.server import format_rate, parse_fault
from rig.server.networks import NETWORKS
from rig.server.sample_page import sample_page
from rig.settings import Settings

# So that a large page of the user's does not make a survey take hours.
_LONGEST_TRANSFER, _MOST_PIECES = 60.0, 20_000


class SurveyPlan(NamedTuple):
    faults: str
    # It completes "With ...".
    meaning: str
    rate: float | None = None
    # Of the rig's own page, in place of the user's.
    size: int | None = None
    # No client can get the page, so giving up passes even with --must-succeed.
    is_hopeless: bool = False
    network: str | None = None
    # Only the virtual board can have one.
    quirk: str | None = None

    @property
    def name(self) -> str:
        size = [f"{self.size} bytes"] if self.size else []
        rate = [f"rate {format_rate(self.rate)}"] if self.rate else []
        others = filter(None, (self.network, self.quirk))
        return " ".join([*size, *rate, *self.faults.split(), *others]) or "clean"

    def fits(self, page: SavedPage | None, is_virtual: bool = True) -> bool:
        if self.quirk and not is_virtual:
            return False
        size = len(page.body) if page and not self.size else 0
        seconds = NETWORKS[self.network].time_for(size) if self.network else 0
        is_slow = max(seconds, size / (self.rate or float("inf"))) > _LONGEST_TRANSFER
        return not is_slow and not (self.faults == "segment:1" and size > _MOST_PIECES)

    def case(self, page: SavedPage | None, settings: Settings) -> Case:
        # Padding would break a page that the firmware must understand, so sizes use the rig's own.
        page = sample_page(self.size) if self.size else page or sample_page()
        faults = tuple(map(parse_fault, self.faults.split()))
        quirks = (self.quirk,) if self.quirk else ()
        case = Case(page, self.rate, faults, settings.seed, policy_of(settings), quirks=quirks)
        return with_fair_quirks(case.on_network(self.network or settings.network))


def _sized(size: int) -> SurveyPlan:
    return SurveyPlan("", f"a page of {size:,} bytes", size=size)


PLANS = (
    SurveyPlan("", "no fault"),
    SurveyPlan("", "a slow line", rate=2000),
    SurveyPlan("", "a very slow line", rate=200),
    *map(_sized, (2047, 2049, 32_767, 32_768, 65_535, 65_537)),
    SurveyPlan("segment:1", "one byte in each packet"),
    SurveyPlan("split", "packets that end inside tags"),
    SurveyPlan("burst:700 jitter:200ms", "uneven bursts", rate=5000),
    SurveyPlan("", "a far server", network="fast-3g"),
    SurveyPlan("", "a very far server", network="slow-3g"),
    SurveyPlan("latency:50ms window:1024 loss:50%", "a line that loses packets"),
    SurveyPlan("", "a cable that is out for a moment", quirk="pull-cable=1@1000"),
    SurveyPlan("", "a server behind a gateway", quirk="gateway"),
    SurveyPlan("delay:2s", "a server that is slow to answer"),
    SurveyPlan("stall@50%:300ms", "a short pause halfway"),
    SurveyPlan("stall@10:6s", "a long pause near the start"),
    SurveyPlan("stall@head:2s", "a pause inside the headers"),
    SurveyPlan("hang@50%", "a server that falls silent halfway"),
    SurveyPlan("close@50%", "a connection that is closed halfway"),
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
    SurveyPlan("status:500 error-page", "an error that comes with a page of its own"),
    SurveyPlan("status:404/all", "a missing page", is_hopeless=True),
    SurveyPlan("gzip", "a compressed body", is_hopeless=True),
    SurveyPlan("not-http", "a reply that is not HTTP", is_hopeless=True),
    SurveyPlan("ignore-range weak-etag close@50%", "a cut, and a server that cannot resume"),
    SurveyPlan("unstable-etag close@50%", "a cut, and a new ETag in each reply"),
    SurveyPlan("both-validators close@50%", "a cut, and a server that gives an ETag and a date"),
    SurveyPlan("change close@50%", "a cut, after which the page has changed"),
    SurveyPlan("ignore-if-range change close@50%", "a cut, and the rest from another version"),
    SurveyPlan("odd-etag:long change close@50%", "a cut, and two versions with long ETags"),
    SurveyPlan("no-validator change close@50%", "a cut, and two versions without an ETag"),
    SurveyPlan("range-from-zero bare-range close@50%", "a cut, and a 206 with the whole page"),
    SurveyPlan("short-range last-modified close@50%", "a cut, and a 206 with only some more"),
)
