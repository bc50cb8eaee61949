"""Faults that answer with something other than the page."""

from rig.server.behaviour import Behaviour
from rig.server.faults import values
from rig.server.faults.kind import Kind, RandomParts
from rig.server.head import Head

# Past the stock libraries' time-outs. Not for ever: a sound client may read until the close.
_KEPT_OPEN = 45.0


def _status(text: str) -> int:
    try:
        return int(text) if text in ("201", "204") else values.whole_number(text, 400, 599)
    except ValueError as error:
        raise ValueError(f"{error}, 201 or 204") from None


class Status(Kind):
    example = "status:503"
    parse_value = _status
    weight = 3

    @property
    def is_ordinary(self) -> bool:
        """As the reply to an upload."""
        return self.value in (201, 204)

    @property
    def is_habit(self) -> bool:
        return self.is_ordinary

    def apply(self, behaviour: Behaviour) -> None:
        if self.value == 201:
            behaviour.page_status = 201
        else:
            # RFC 9110 forbids a length in a 204.
            behaviour.bare_head = Head(
                self.value, {} if self.value == 204 else {"Content-Length": 0}
            )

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
    is_habit = False

    def applies_to(self, behaviour: Behaviour) -> bool:
        oldest = "1.1" if self.value == "chunked" else self.oldest_http
        return behaviour.request.version >= oldest and not (
            behaviour.bare_head or behaviour.raw_reply
        )

    def apply(self, behaviour: Behaviour) -> None:
        is_chunked = self.value == "chunked"
        name, value = ("Transfer-Encoding", "chunked") if is_chunked else ("Content-Length", 5)
        behaviour.bare_head, behaviour.last_wait = Head(204, {name: value}), _KEPT_OPEN
