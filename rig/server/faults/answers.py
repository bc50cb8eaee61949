"""Faults that answer with something other than the page."""

from rig.server.behaviour import Behaviour
from rig.server.faults import values
from rig.server.faults.kind import Kind, RandomParts
from rig.server.head import Head

# Past the stock libraries' time-outs. Not for ever: a sound client may read until the close.
_KEPT_OPEN = 45.0


def _error_status(text: str) -> int:
    return values.whole_number(text, 400, 599)


class Status(Kind):
    example = "status:503"
    parse_value = _error_status
    weight = 3

    def apply(self, behaviour: Behaviour) -> None:
        behaviour.bare_head = Head(self.value, {"Content-Length": 0})

    @classmethod
    def random_form(cls, parts: RandomParts) -> str:
        return f":{parts.one_of(404, 408, 416, 429, 500, 503)}"


class NotHttp(Kind):
    example = "not-http"
    weight = 0.7

    def apply(self, behaviour: Behaviour) -> None:
        behaviour.raw_reply = b"220 this is not a web server\r\n"


class NoContent(Kind):
    """A 204 has no body, whatever its head says, so the client must not wait for one."""

    example = "no-content:chunked"
    choices = ("length", "chunked")

    def applies_to(self, behaviour: Behaviour) -> bool:
        oldest = "1.1" if self.value == "chunked" else self.oldest_http
        return behaviour.request.version >= oldest and not (
            behaviour.bare_head or behaviour.raw_reply
        )

    def apply(self, behaviour: Behaviour) -> None:
        is_chunked = self.value == "chunked"
        name, value = ("Transfer-Encoding", "chunked") if is_chunked else ("Content-Length", 5)
        behaviour.bare_head, behaviour.last_wait = Head(204, {name: value}), _KEPT_OPEN
