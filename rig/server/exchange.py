"""The record of one connection: what the client asked for, and what it was given."""

from dataclasses import dataclass, field
from typing import NamedTuple

from rig.server.faults import Fault
from rig.server.request import Request, RequestMistake
from rig.server.responses import Response


class Write(NamedTuple):
    """One packet. `on_wire` and the body's `offset` are the counts after it."""

    time: float
    on_wire: int
    offset: int


@dataclass(eq=False)
class Exchange:
    """Filled in as the server goes. Times are seconds of its clock, as in the timeline."""

    # When the request was whole; until then, when it began.
    requested_at: float
    # As received, up to 64 KB.
    request: bytes = b""
    # 0 unless the request was for the page. The hops of a redirect share their attempt.
    attempt: int = 0
    # Why the server itself refused the request, or, once the connection is over, what it lacked.
    refusal: str | None = None
    # None before the reply, and for one that is not HTTP.
    status: int | None = None
    # Every byte written, with headers and framing, and how many had arrived at the last event.
    sent: bytearray = field(default_factory=bytearray, repr=False)
    acknowledged: int = 0
    writes: list[Write] = field(default_factory=list, repr=False)
    # A correct client would believe that it has the whole reply, be it a page, a redirect or an
    # error. So it would after a fault that none can detect.
    looks_complete: bool = False
    # done, close, reset, hang, or gone if the client left first.
    ending: str | None = None
    ended_at: float | None = None
    # The client has closed its side, before the server or after it.
    has_left: bool = False
    # The attempt's faults that do not apply to this request.
    skipped: tuple[Fault, ...] = ()
    response: Response | None = field(default=None, repr=False)
    # When the server began to answer, after `before_reply`.
    answered_at: float | None = None
    # None unless its headers came whole and could be parsed.
    parsed: Request | None = None
    # What no sound client does. Complete once the connection or the run is over.
    mistakes: tuple[RequestMistake, ...] = ()

    @property
    def first(self) -> int:
        """The offset in the page at which the body starts."""
        return self.response.first if self.response else 0

    @property
    def is_chunked(self) -> bool:
        return bool(self.response and self.response.is_chunked)

    @property
    def declared_length(self) -> int | None:
        """Of the reply's body, as a correct client takes it from the headers."""
        return self.response.length if self.response else None

    @property
    def is_framed(self) -> bool:
        """A client can tell the reply's end without waiting for the close."""
        return bool(self.response and self.response.status and not self.response.ends_at_close)

    @property
    def body(self) -> bytes:
        """What a correct client takes from `sent`: unchunked, and cut to a claimed length.

        A compressed body stays compressed.
        """
        if not (self.response and self.writes):
            return b""
        return self.response.body[self.first : self.writes[-1].offset][: self.response.length]

    @property
    def page(self) -> bytes:
        """The whole version of the page that the server held for this reply, uncompressed."""
        return self.response.behaviour.page if self.response else b""
