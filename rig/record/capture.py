"""The downloads in a capture. One pass lists them, and a second keeps the bytes of one."""

import re
from collections.abc import Collection, Iterator
from urllib.parse import unquote, urljoin, urlsplit

from dpkt.tcp import TH_ACK, TH_SYN

from rig.errors import UsageError
from rig.record.capture_file import CaptureFile
from rig.record.cases import Allowance, ReplyTimer
from rig.record.conversation import Conversation, Summary
from rig.record.segments import LINKS, CapturedEndpoint, TcpSegment, segment_in
from rig.server.recorded import RecordedReply

MOST_REQUESTS = 20_000
_REQUEST = re.compile(rb"(?:GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS) ")
# Sketches that print a request letter by letter send a packet for each.
_LONGEST_METHOD = len(b"OPTIONS ")
_TLS_RECORD = re.compile(rb"[\x14-\x17]\x03[\0-\4]")

Download = list[Summary]
_Key = tuple[CapturedEndpoint, CapturedEndpoint]


class Capture:
    def __init__(self, file: CaptureFile) -> None:
        self.file = file
        self._signs: set[str] = set()

    def downloads(self) -> list[Download]:
        """Each is a request with the redirects and retries that followed it."""
        summaries = sorted(each.summary() for each in self._conversations(()))
        if not (summaries := [each for each in summaries if each.method != "HEAD"]):
            raise UsageError(f"{self.file.path} holds no download: {self._why_none()}")
        downloads: list[Download] = []
        # By client and URL: the download that such a request would continue.
        awaited: dict[tuple[str, str], Download] = {}
        for each in summaries:
            download = awaited.pop((each.client, _plain(each.url)), None)
            if not (download and _continues(download, each)):
                downloads.append(download := [])
            download.append(each)
            following = [download[0].url, each.url] if each.location is None else [_target(each)]
            awaited |= {(each.client, _plain(url)): download for url in following}
        return downloads

    def replies(self, download: Download) -> list[RecordedReply]:
        chosen, found = {each.number for each in download}, {}
        for conversation in self._conversations(chosen):
            if conversation.number in chosen:
                found[conversation.number] = conversation.reply(self.file.is_cut_short)
                if len(found) == len(chosen):
                    break
        if not any(reply.packets for reply in found.values()) and "replies" not in self._signs:
            raise UsageError("the capture holds only the client's packets; take both directions")
        return [found[number] for number in sorted(found)]

    def _conversations(self, kept: Collection[int]) -> Iterator[Conversation]:
        """Each as soon as it is over."""
        going: dict[_Key, Conversation] = {}
        starts, allowance, count = _RequestStarts(), Allowance(), 0
        for segment in self._segments():
            key, back = (segment.source, segment.target), (segment.target, segment.source)
            known = going.get(key)
            is_new_connection = segment.flags & (TH_SYN | TH_ACK) == TH_SYN
            is_due = back not in going and (not known or known.is_followed_by(segment))
            first = starts.take(key, segment) if is_due or is_new_connection else None
            if known and (first or is_new_connection):
                known.leave(segment.time)
                yield going.pop(key)
            if first:
                if (count := count + 1) > MOST_REQUESTS:
                    raise UsageError(
                        f"{self.file.path} holds more than {MOST_REQUESTS:,} requests; take the "
                        "board's out of it first, as with: tcpdump -r BIG -w SMALL host ADDRESS"
                    )
                timer = ReplyTimer(allowance) if count in kept else None
                going[key], segment = Conversation(count, first, timer), first
            if key in going:
                going[key].from_client(segment)
            elif back in going:
                self._signs.add("replies")
                going[key := back].from_server(segment)
            if key in going and going[key].is_over:
                yield going.pop(key)
        yield from going.values()

    def _segments(self) -> Iterator[TcpSegment]:
        for frame in self.file:
            self._signs.add("known link" if frame.link_type in LINKS else "other link")
            if segment := segment_in(frame):
                if segment.lacking:
                    self._signs.add("sliced")
                if _TLS_RECORD.match(segment.data):
                    self._signs.add("tls")
                elif segment.data.startswith(b"HTTP/1."):
                    self._signs.add("replies")
                yield segment

    def _why_none(self) -> str:
        signs = self._signs
        reasons = {
            "it has replies but no request; start it sooner, and take both directions": (
                "replies" in signs
            ),
            "it holds only TLS, which cannot be read; record a plain http:// download": (
                "tls" in signs
            ),
            "it kept only the start of each packet; take it with -s 0": "sliced" in signs,
            "the file is cut short": self.file.is_cut_short,
            "it has no packets": not signs,
            "its link is not Ethernet, loopback, raw IP or Linux's 'any'": "known link"
            not in signs,
        }
        return next(filter(reasons.get, reasons), "it has no HTTP/1 request")


class _RequestStarts:
    """Finds the segment that begins a request, joining those that are too short to tell."""

    def __init__(self) -> None:
        self._begun: dict[_Key, TcpSegment] = {}
        # A request that is captured again after its reply has ended is not a new one.
        self._taken: set[tuple[_Key, int]] = set()

    def take(self, key: _Key, segment: TcpSegment) -> TcpSegment | None:
        if not segment.data:
            return None
        begun = self._begun.pop(key, None)
        if begun and begun.sequence == segment.sequence:
            begun = None
        elif begun and (begun.sequence + len(begun.data)) % 2**32 == segment.sequence:
            segment = segment._replace(sequence=begun.sequence, data=begun.data + segment.data)
        elif begun and len(segment.data) < _LONGEST_METHOD:
            self._begun[key] = begun
            return None
        if _REQUEST.match(segment.data) and (key, segment.sequence) not in self._taken:
            self._taken.add((key, segment.sequence))
            return segment
        if len(segment.data) < _LONGEST_METHOD and re.fullmatch(rb"[GHPDO][A-Z]*", segment.data):
            self._begun[key] = segment
        return None


def _continues(download: Download, request: Summary) -> bool:
    last = download[-1]
    return last.location is not None or last.has_failed or request.is_resume


def _target(redirect: Summary) -> str:
    try:
        return urljoin(redirect.url, redirect.location)
    except ValueError:
        return ""


def _plain(url: str) -> str:
    """Without what clients spell differently. Sketches often leave the port out of Host."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return url
    return unquote(f"{parts.hostname}{parts.path or '/'}?{parts.query}")
