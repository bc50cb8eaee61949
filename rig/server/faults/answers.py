"""Faults that answer with something other than the page: a status, a redirect, or not HTTP."""

from itertools import cycle, islice

from rig.server.behaviour import MOST_REDIRECTS, Behaviour, ReplyHeaders
from rig.server.faults import values
from rig.server.faults.kind import Kind, RandomParts

# Past the stock libraries' timeouts. Not for ever: a sound client may read until the close.
_KEPT_OPEN = 45.0
_CHAIN = (
    "{path}{query}",
    "http://{host}{path}{query}",
    "./{name}{query}",
    "{query}",
    "//{host}{path}{query}",
)
# The Locations, and the error in which a sound board ends.
_NAMED: dict[str, tuple[list[str], str | None]] = {
    "dots": (["x/./y/../../{name}{query}"], None),
    "fragment": (["{path}{query}#" + "f" * 300], None),
    "tab": (["{path}{query}\t"], None),
    "https": (["https://{host}{path}{query}"], "https"),
    "elsewhere": (["http://elsewhere.invalid{path}{query}"], "bad_redirect"),
}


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
            behaviour.bare_headers = ReplyHeaders(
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
    """A 204 has no body, whatever its headers say, so the client must not wait for one."""

    example = "no-content:chunked"
    choices = ("length", "chunked")
    is_habit = False

    def applies_to(self, behaviour: Behaviour) -> bool:
        oldest = "1.1" if self.value == "chunked" else self.oldest_http
        return behaviour.request.version >= oldest and not (
            behaviour.bare_headers or behaviour.raw_reply
        )

    def apply(self, behaviour: Behaviour) -> None:
        is_chunked = self.value == "chunked"
        name, value = ("Transfer-Encoding", "chunked") if is_chunked else ("Content-Length", 5)
        behaviour.bare_headers, behaviour.last_wait = ReplyHeaders(204, {name: value}), _KEPT_OPEN


def _count_or_name(text: str) -> int | str:
    try:
        return text if text in _NAMED else values.whole_number(text, 1, 100)
    except ValueError as error:
        *names, last = _NAMED
        raise ValueError(f"{error}, {', '.join(names)} or {last}") from None


class Redirect(Kind):
    example = "redirect:3"
    parse_value = _count_or_name
    default_value = "1"
    weight = 3

    def apply(self, behaviour: Behaviour) -> None:
        if self.value in _NAMED:
            behaviour.locations, behaviour.redirect_error = _NAMED[self.value]
            return
        behaviour.locations = list(islice(cycle(_CHAIN), self.value))
        if self.value > MOST_REDIRECTS:
            behaviour.redirect_error = "too_many_redirects"

    @classmethod
    def random_form(cls, parts: RandomParts) -> str:
        return f":{parts.one_of(1, 2, MOST_REDIRECTS, MOST_REDIRECTS + 1, *_NAMED)}"
