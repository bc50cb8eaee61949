"""One request and its reply, followed through the segments of their connection."""

import contextlib
import re
from typing import NamedTuple

from dpkt.tcp import TH_ACK, TH_FIN, TH_RST, TH_SYN

from rig.errors import UsageError
from rig.record.cases import ReplyTimer
from rig.record.segments import ByteStream, TcpSegment
from rig.server.recorded import RecordedReply, ReplyParser
from rig.server.recorded.reply import ConnectionEnding
from rig.server.request import BadRequest, Request
from rig.server.request_reader import RequestReader


class Summary(NamedTuple):
    """All that is kept of a conversation that was not chosen."""

    number: int
    time: float
    client: str
    method: str
    url: str
    is_resume: bool
    status: int | None
    location: str | None
    size: int
    has_failed: bool


class Conversation:
    """It begins with the `first` segment of a request. Only with a `timer` does it keep bytes."""

    def __init__(self, number: int, first: TcpSegment, timer: ReplyTimer | None) -> None:
        self.number, self._first, self._timer = number, first, timer
        self._asking, self._answering = ByteStream(first.sequence), ByteStream(first.acknowledged)
        self._reader, self._request = RequestReader(), Request("?", "?")
        self._is_asking, self._parser = True, ReplyParser()
        self._fin_at: int | None = None
        self._ending: ConnectionEnding | None = None
        # The client has closed its side, or asked for more, and the server has sent nothing since.
        self._left_at: float | None = None
        self._last_time, self._was_sliced = first.time, False
        self.has_answer = False

    @property
    def is_over(self) -> bool:
        return self._ending is not None

    def is_followed_by(self, segment: TcpSegment) -> bool:
        """Whether the client's segment is new, and comes after the reply has begun."""
        return (
            self.has_answer and not 0 <= self._asking.place_of(segment.sequence) < self._asking.size
        )

    def from_client(self, segment: TcpSegment) -> None:
        self._last_time = segment.time
        self._was_sliced |= bool(segment.lacking)
        for piece in self._asking.add(segment.sequence, segment.data):
            if self._timer and not self.has_answer:
                self._timer.start(segment.time)
            if self._is_asking:
                with contextlib.suppress(BadRequest):
                    self._reader.feed(piece)
                if request := self._reader.request:
                    self._request, self._is_asking = request, False
        if segment.flags & TH_ACK:
            # One of the numbers that it acknowledges may stand for a FIN.
            answering = self._answering
            received = answering.place_of(segment.acknowledged) - 1
            answering.furthest = max(answering.furthest, received)
        if segment.flags & (TH_FIN | TH_RST):
            self.leave(segment.time)
        if segment.flags & TH_RST:
            self._end("hang", segment.time)

    def from_server(self, segment: TcpSegment) -> None:
        if segment.flags & TH_SYN:
            return
        self._last_time, answering = segment.time, self._answering
        self._was_sliced |= bool(segment.lacking)
        if segment.flags & TH_RST:
            self._end("reset", segment.time)
            return
        for piece in answering.add(segment.sequence, segment.data):
            self._left_at = None
            self._parser.feed(piece)
            if self._timer:
                self._timer.add(segment.time, piece)
        end = answering.place_of(segment.sequence) + len(segment.data) + segment.lacking
        if segment.data or segment.lacking or segment.flags & TH_FIN:
            self.has_answer |= end > 0
            answering.furthest = max(answering.furthest, end)
        if segment.flags & TH_FIN:
            self._fin_at = end
        if self._fin_at == answering.size:
            self._end("close", segment.time)

    def leave(self, time: float) -> None:
        self._left_at = time if self._left_at is None else self._left_at

    def _end(self, ending: ConnectionEnding, time: float) -> None:
        self._ending, self._last_time = ending, time

    def summary(self) -> Summary:
        request, parser, server = self._request, self._parser, self._first.target
        line = re.match(rb"([A-Z]+) +(\S*)", self._first.data)
        assert line
        method, target = line[1].decode(), line[2].decode("latin-1")
        target = target if self._is_asking else request.target
        host = request.fields.get("host") or f"{server.host}:{server.port}"
        return Summary(
            self.number,
            self._first.time,
            self._first.source.host,
            method,
            target if "://" in target.partition("?")[0] else f"http://{host}{target}",
            bool(re.match(r"bytes=0*[1-9]", request.fields.get("range", ""))),
            parser.status,
            parser.fields.get("location") if parser.is_redirect else None,
            parser.body_size,
            parser.is_worth_retrying(self._outcome()[0]),
        )

    def reply(self, is_cut_short: bool) -> RecordedReply:
        """`is_cut_short` if the capture's file is."""
        assert self._timer
        ending, time = self._outcome()
        is_whole, gap = self._parser.whole_at is not None, self._answering.gap
        if self._was_sliced and not is_whole:
            raise UsageError("the capture kept only the start of each packet; take it with -s 0")
        if gap and not is_whole and not (is_cut_short and ending is None):
            raise UsageError(
                f"the capture lacks packets: bytes {gap.start} to {gap.stop - 1} of the reply were "
                "sent, and are not in it. If tcpdump has dropped them, give it a larger buffer (-B)"
            )
        if ending is None:
            cause = "the file is cut short" if is_cut_short else "the capture was stopped too soon"
            raise UsageError(
                f"{cause}: it ends after {self._answering.size} bytes of the reply, with the "
                "connection still open"
            )
        return self._timer.finish(ending, time)

    def _outcome(self) -> tuple[ConnectionEnding | None, float]:
        """What a server does after the client has left says nothing of the server."""
        if self._ending in ("close", "reset") and self._left_at is None:
            ending: ConnectionEnding | None = self._ending
        elif self._parser.whole_at is not None:
            ending = "close"
        elif self._left_at is not None:
            ending = "hang"
        else:
            return None, self._last_time
        if ending == "close" and self._parser.whole_at is not None and self._wants_more:
            # A board asks the server to close, and would not have been kept waiting.
            return ending, 0
        return ending, self._last_time if self._left_at is None else self._left_at

    @property
    def _wants_more(self) -> bool:
        wish = self._request.fields.get("connection", "").lower()
        return "close" not in wish and (self._request.version >= "1.1" or "keep-alive" in wish)
