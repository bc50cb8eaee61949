"""How one response can end for a sound board, whose card may be slow at any moment."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rig.server.exchange import Exchange
from rig.server.responses import Response
from rig.server.steps import ENDINGS, ReplyStep

SECTOR = 512
# What a busy board may not have read yet: twice the bundled firmware's ring.
_MOST_UNREAD = 16384
_LONGEST_WRITE, _FAT_WRITES = 3.0, 4
_MARGIN, _RELATIVE_MARGIN = 0.3, 0.03
# More silences than this in one body are followed as one span of offsets.
_MOST_SILENCES = 3


class Stored(NamedTuple):
    """How much of the page a board may have stored. With a validator, it resumes from there."""

    offsets: range = range(1)
    validator: str | None = None
    whole_length: int | None = None


class AttemptEnding(NamedTuple):
    """`stored` is None unless another attempt is due. `is_in_body` if it was this one's work."""

    status: str
    stored: Stored | None = None
    body: bytes | None = None
    is_in_body: bool = False


def margin(limit: float) -> float:
    """How far a board's timing of `limit` seconds may be off."""
    return _MARGIN + _RELATIVE_MARGIN * limit


def may_time_out(silence: float, idle: float) -> bool:
    return silence > max(idle - margin(idle), idle / 2)


def busy_time(received: int) -> float:
    """How long its card can keep a board from the network, once so many bytes have come."""
    return _LONGEST_WRITE * (math.ceil(min(received, _MOST_UNREAD) / SECTOR) + _FAT_WRITES)


class ReplyReading:
    """Follows a response to each of its `endings`, which take `seconds` at most.

    With the exchange in which it was `seen`, it goes only as far as the server really did.
    """

    def __init__(
        self,
        response: Response,
        steps: Iterable[ReplyStep],
        idle: float,
        stored: Stored,
        seen: Exchange | None,
    ) -> None:
        self._response, self._idle, self._stored, self._seen = response, idle, stored, seen
        self._header_size, self._rejection = (
            len(response.dated_headers),
            _rejection(response, stored),
        )
        self._received, self._offset, self._silence = 0, response.first, 0.0
        self._silent_offsets: list[int] = []
        # The bytes that settle the ending, for a board that gets to read them.
        self._needed: int | None = None
        self.endings: set[AttemptEnding] = set()
        self.seconds = 0.0
        if response.behaviour.raw_reply is not None:
            self.endings.add(AttemptEnding("bad_response"))
        for step in steps:
            if not (self._outlasts_wait(step) and self._takes(step)):
                break
        self._add_timeouts()

    @property
    def _has_headers(self) -> bool:
        return self._received >= self._header_size

    def _outlasts_wait(self, step: ReplyStep) -> bool:
        """A silence only counts from when the board has emptied its ring."""
        idle = self._idle
        self._silence += math.inf if step.event == "hang" else step.wait
        if self._needed is None:
            self.seconds += min(step.wait, idle)
            if may_time_out(self._silence, idle):
                if self._has_headers:
                    self._silent_offsets.append(self._offset)
                else:
                    self.endings.update(self._in_headers("timeout"))
        return self._silence < idle + margin(idle) + busy_time(self._received)

    def _takes(self, step: ReplyStep) -> bool:
        """Whether what follows the step can still matter."""
        if step.event in ENDINGS:
            if not self._seen or self._seen.ending == step.event:
                self.endings.update(self._at_reset() if step.event == "reset" else self._at_fin())
            return False
        if not step.data:
            return True
        self._received, self._offset = self._received + len(step.data), step.offset
        self._silence = 0
        if self._seen and self._received > len(self._seen.sent):
            return False
        if self._needed is not None:
            return self._received - self._needed < _MOST_UNREAD
        if self._has_headers and (self._rejection or step.is_whole):
            self._needed, response = self._received, self._response
            self.endings.add(
                self._rejection or AttemptEnding("ok", body=response.body[: response.promised_end])
            )
        return True

    def _at_fin(self) -> Iterator[AttemptEnding]:
        if not self._has_headers:
            yield from self._in_headers("cut")
        elif self._needed is None and self._response.ends_at_close:
            yield AttemptEnding("unverified", body=self._response.body[: self._offset])
        elif self._needed is None:
            yield from self._in_body("cut", self._offset, self._offset)

    def _at_reset(self) -> Iterator[AttemptEnding]:
        """What is unread is lost, even the headers or the last byte of a whole response."""
        response = self._response
        if self._received - self._header_size < _MOST_UNREAD:
            yield from self._in_headers("cut")
        if self._has_headers and not self._rejection:
            most = self._offset
            if response.promised_end is not None and not response.is_chunked:
                most = min(most, response.promised_end - 1)
            yield from self._in_body("cut", max(response.first, self._offset - _MOST_UNREAD), most)

    def _add_timeouts(self) -> None:
        offsets = sorted(set(self._silent_offsets))
        if len(offsets) > _MOST_SILENCES:
            self.endings.update(self._in_body("timeout", offsets[0], offsets[-1]))
            return
        for offset in offsets:
            self.endings.update(self._in_body("timeout", offset, offset))

    def _in_headers(self, status: str) -> Iterator[AttemptEnding]:
        yield AttemptEnding(status, self._stored)
        # Part of a 200's headers may already have cost the board its validator.
        if self._response.status in (200, 201, 204):
            yield AttemptEnding(status, Stored())

    def _in_body(self, status: str, least: int, most: int) -> Iterator[AttemptEnding]:
        response, offsets = self._response, range(least, most + 1)
        if not offsets:
            return
        validator = response.validator
        if validator and validator.is_strong:
            stored = Stored(offsets, validator.value, response.promised_end)
            yield AttemptEnding(status, stored, is_in_body=True)
        if not (validator and validator.is_strong) or response.behaviour.may_start_over:
            yield AttemptEnding(status, Stored(offsets), is_in_body=True)


def _rejection(response: Response, stored: Stored) -> AttemptEnding | None:
    """How the attempt ends if the board will not take this response's body."""
    status = response.status
    if status is None:
        return AttemptEnding("bad_response")
    if status == 416 and stored.validator:
        return AttemptEnding("http_status", Stored())
    if status >= 300:
        return AttemptEnding(
            "http_status", stored if status >= 500 or status in (408, 429) else None
        )
    if status == 206 and (
        response.length not in (None, response.end - response.first)
        or (response.first, response.is_short) != (stored.offsets.start, False)
        or stored.whole_length not in (None, len(response.body))
        or stored.validator != (response.validator and response.validator.value)
    ):
        return AttemptEnding("bad_response", Stored())
    error = response.behaviour.page_error
    return AttemptEnding(error) if error and response.validator else None
