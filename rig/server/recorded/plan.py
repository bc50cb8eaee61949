"""Playing a recording: each request gets the next reply, and the last attempt repeats."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from urllib.parse import urljoin

from rig.server.behaviour import MOST_REDIRECTS, SMALLEST_WINDOW, Behaviour, fixed_validator
from rig.server.faults import Fault
from rig.server.plan import Plan
from rig.server.recorded.recording import LARGEST_RECORDING, Attempt, Recording, Version, fits
from rig.server.recorded.reply import RecordedReply
from rig.server.request import Request
from rig.server.responses import Response
from rig.server.steps import NOTABLE_PAUSE, ReplyStep

_HOST_IN_LOCATION = re.compile(rb"\nlocation:\s*(?:[a-z]+:)?//([^/?#\s]*)", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class _RecordedResponse(Response):
    reply: RecordedReply = field(repr=False)
    is_recorded = True


@dataclass(frozen=True, kw_only=True)
class RecordedPlan(Plan):
    recording: Recording = field(repr=False)

    @property
    def warnings(self) -> list[str]:
        added = self.faults or self.rate
        return ["a recording keeps its own times and faults, and takes no others"] * bool(added)

    @property
    def redirects(self) -> bool:
        return any(attempt.redirects for attempt in self.recording.attempts)

    def behaviour(
        self, attempt: int, request: Request | None = None, window: int = SMALLEST_WINDOW
    ) -> tuple[Behaviour, tuple[Fault, ...]]:
        behaviour = self._sound_behaviour(attempt, request or Request())
        redirects, last = self._recorded(behaviour)[0]
        behaviour.locations = [each.parsed.fields.get("location", "") for each in redirects]
        if redirects and not last:
            behaviour.locations += behaviour.locations[-1:] * MOST_REDIRECTS
        behaviour.redirect_error = _redirect_error(behaviour.locations)
        waits = (packet.wait for each in redirects for packet in each.packets)
        behaviour.redirect_wait = max(waits, default=0)
        behaviour.validator = partial(fixed_validator, self.recording.best.validator)
        behaviour.resume_edges = (last.part[0], last.part[0] + 1) if last else ()
        # A real validator may be one that a small board cannot keep.
        behaviour.may_start_over = True
        return behaviour, ()

    def respond(self, behaviour: Behaviour) -> Response:
        (redirects, reply), version = self._recorded(behaviour)
        if not reply:
            return self.redirect(behaviour, len(redirects), behaviour.request.host or "")
        asked = behaviour.request.range_in(LARGEST_RECORDING)
        first = asked.start if asked else 0
        if (reply.parsed.status == 206 and reply.part[0] != first) or (
            reply.parsed.status == 416 and not first
        ):
            # This client has asked for another part than the recorded one did.
            if self.recording.best.is_whole:
                return super().respond(behaviour)
            reply = version.start or reply
        return self._response(behaviour, reply, version)

    def redirect(self, behaviour: Behaviour, hop: int, host: str) -> Response:
        """The one change to the bytes: a Location leads back here, and never to the real host."""
        (redirects, _), version = self._recorded(behaviour)
        reply = redirects[:hop][-1].substituted(_HOST_IN_LOCATION, lambda _: host.encode())
        return self._response(behaviour, reply, version)

    def follows(self, redirected: Behaviour, hop: int, request: Request) -> bool:
        """A client that asks for the same again is retrying, unless it was sent there."""
        before = redirected.request
        if (request.path, request.query) != (before.path, before.query):
            return True
        location = re.sub(r"^([a-zA-Z]+:)?//[^/?#]*|#.*", "", redirected.locations[hop - 1])
        return urljoin(before.path, location or "/").partition("?")[0] == before.path

    def steps(self, response: Response) -> Iterator[ReplyStep]:
        if not isinstance(response, _RecordedResponse):
            yield from super().steps(response)
            return
        reply, size, offset = response.reply, 0, response.first
        for wait, data in reply.packets:
            if wait >= NOTABLE_PAUSE:
                yield ReplyStep("pause", wait, offset)
            event = "head" if size < len(response.headers) else "write"
            size += len(data)
            offset = response.first + reply.body_within(size)
            is_whole = reply.whole_at is not None and size >= reply.whole_at
            yield ReplyStep(
                event,
                wait * (wait < NOTABLE_PAUSE),
                offset,
                data,
                is_whole and not response.is_short,
            )
        if reply.ending_wait:
            yield ReplyStep("pause", reply.ending_wait, offset)
        is_done = reply.is_complete and reply.ending == "close"
        yield ReplyStep(
            "done" if is_done else reply.ending, 0, offset, b"", is_done and not response.is_short
        )

    def _recorded(self, behaviour: Behaviour) -> tuple[Attempt, Version]:
        index = min(behaviour.attempt, len(self.recording.attempts)) - 1
        return self.recording.attempts[index], self.recording.versions[index]

    def _response(self, behaviour: Behaviour, reply: RecordedReply, version: Version) -> Response:
        if behaviour.request.version < "1.1":
            reply = reply.for_http_1_0
        parsed, (first, end, size) = reply.parsed, reply.part
        if parsed.status is None:
            # Its headers never end.
            begun = re.match(rb"HTTP/1\.\d +([2-5]\d\d)", reply.data)
            status = int(begun[1]) if begun else None
            return _RecordedResponse(behaviour, status, reply.data + b"\n", reply=reply)
        page, validator = reply.body, None
        if parsed.is_page:
            is_rest = first and fits(version.validator, reply)
            validator = version.validator if is_rest else reply.validator
            page = version.body[:first].ljust(min(first, LARGEST_RECORDING), b"?") + reply.body
            if not reply.is_complete or end != size:
                page = self._whole_page(page, size)
            error = "compressed" if parsed.is_compressed else None
            behaviour = replace(behaviour, page=page, page_error=error)
        return _RecordedResponse(
            behaviour,
            parsed.status,
            reply.data[: parsed.header_size],
            body=page,
            first=first,
            end=end if parsed.status == 206 and end else len(page),
            length=parsed.length,
            validator=validator,
            is_chunked=parsed.is_chunked,
            is_short=end != size,
            reply=reply,
        )

    def _whole_page(self, start: bytes, size: int | None) -> bytes:
        """Padding stands for what never came, so that a part cannot pass for the page."""
        best = self.recording.best
        if best.is_whole and best.body.startswith(start):
            return best.body
        return start.ljust(max(min(size or 0, LARGEST_RECORDING), len(start) + 1), b"?")


def _redirect_error(locations: list[str]) -> str | None:
    for location in locations[: MOST_REDIRECTS + 1]:
        scheme = re.match(r"[a-z][a-z0-9+.-]*(?=:)|", location.lower())
        if not location or (scheme and scheme[0] not in ("", "http")):
            return "https" if location.lower().startswith("https:") else "bad_redirect"
    return "too_many_redirects" if len(locations) > MOST_REDIRECTS else None
