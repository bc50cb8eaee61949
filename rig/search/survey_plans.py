"""The plans of a survey. The first has no fault, and every kind of fault is in one."""

from typing import NamedTuple

from rig.pages import SavedPage
from rig.server import format_rate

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

    @property
    def name(self) -> str:
        size = [f"{self.size} bytes"] if self.size else []
        rate = [f"rate {format_rate(self.rate)}"] if self.rate else []
        return " ".join([*size, *rate, *self.faults.split()]) or "clean"

    def fits(self, page: SavedPage | None) -> bool:
        size = len(page.body) if page and not self.size else 0
        is_slow = size / (self.rate or float("inf")) > _LONGEST_TRANSFER
        return not is_slow and not (self.faults == "segment:1" and size > _MOST_PIECES)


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
    SurveyPlan("no-length", "a body without a length"),
    SurveyPlan("length:+10", "a length that is too long"),
    SurveyPlan("length:-10", "a length that is too short"),
    SurveyPlan("continue", "100 and 103 replies first"),
    SurveyPlan("long-header", "a very long header"),
    SurveyPlan("odd-case", "headers in odd case"),
    SurveyPlan("redirect", "a redirect"),
    SurveyPlan("status:503", "a server that is busy at first"),
    SurveyPlan("status:404/all", "a missing page", is_hopeless=True),
    SurveyPlan("gzip", "a compressed body", is_hopeless=True),
    SurveyPlan("not-http", "a reply that is not HTTP", is_hopeless=True),
    SurveyPlan("ignore-range weak-etag close@50%", "a cut, and a server that cannot resume"),
    SurveyPlan("change close@50%", "a cut, after which the page has changed"),
)
