"""How the server treats one request. It starts out sound, and each fault changes its part."""

import hashlib
import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from http.client import responses as reasons
from typing import NamedTuple

from rig.server.request import Request

# Fixed, so that a plan always gives the same bytes.
DATE = "Thu, 01 Jan 2026 00:00:00 GMT"
# The most that one Ethernet packet carries, and the least that a client is taken to have room for.
SEGMENT, SMALLEST_WINDOW = 1460, 512
# That of the stock Ethernet library.
USUAL_WINDOW = 2048
# As many as a sound board follows.
MOST_REDIRECTS = 5


@dataclass
class ReplyHeaders:
    """A tuple among the `fields` is sent as one line for each of its values."""

    status: int
    fields: dict[str, object]
    date: str = DATE
    interim: bytes = b""
    version: str = "1.1"
    status_line: str = "HTTP/{version} {status} {reason}"
    spell_name: Callable[[str], str] = str
    field_line: str = "{name}: {value}"
    line_end: str = "\r\n"

    def __bytes__(self) -> bytes:
        reason = reasons.get(self.status, "Error")
        text = self.status_line.format(version=self.version, status=self.status, reason=reason)
        text += self.line_end
        for name, values in self.fields.items():
            for value in values if isinstance(values, tuple) else [values]:
                text += self._line(name, value)
        return self.interim + (text + self.line_end).encode("latin-1", "replace")

    @property
    def date_line(self) -> bytes:
        return self._line("Date", self.date).encode()

    def _line(self, name: str, value: object) -> str:
        line = self.field_line.format(name=self.spell_name(name), value=value)
        return f"{line}\n".replace("\n", self.line_end)


class Mark(NamedTuple):
    """An event of the schedule, at the offsets that `find` gives for the headers or the body."""

    event: str
    find: Callable[[bytes], Iterable[int]]
    is_in_headers: bool = False
    wait: float = 0


class Validator(NamedTuple):
    """The header that names a version of the page. If-Range can only use a strong one."""

    name: str
    value: str
    is_strong: bool = True


NO_VALIDATOR = Validator("", "", False)


def strong_etag(body: bytes) -> Validator:
    return Validator("ETag", f'"{hashlib.sha256(body).hexdigest()[:16]}"')


def fixed_validator(validator: Validator, _body: bytes) -> Validator:
    return validator


@dataclass
class Behaviour:
    """An exchange keeps it and is pickled, so none of its functions may be a lambda or local."""

    request: Request
    attempt: int
    # One generator a purpose, so that dropping a fault leaves the others as they were.
    generator: Callable[[str], random.Random]

    # The page.
    page: bytes = field(repr=False)
    media_type: str
    charset: str | None
    page_status: int = 200
    content_encoding: str | None = None
    compress: Callable[[bytes], bytes] | None = None
    validator: Callable[[bytes], Validator] = strong_etag
    honours_range: bool = True
    honours_if_range: bool = True
    range_edits: list[Callable[[range], range]] = field(default_factory=list)
    # In a 206.
    repeats_etag: bool = True

    # Before the page. Each Location is a format of {host}, {path}, {name} and {query}.
    refusal_time: float | None = None
    locations: list[str] = field(default_factory=list)
    # How long a client waits for each of them.
    redirect_wait: float = 0

    # In place of the page: bytes that are not HTTP, or headers with no body.
    raw_reply: bytes | None = None
    bare_headers: ReplyHeaders | None = None
    # The body of redirects and errors.
    error_page: bytes = b""

    # Framing.
    header_edits: list[Callable[[ReplyHeaders], None]] = field(default_factory=list)
    has_length: bool = True
    length_error: int = 0
    chunk_sizes: tuple[int, int] | None = None
    chunk_extension: bytes = b""
    trailers: bytes = b""

    # Timing.
    marks: list[Mark] = field(default_factory=list)
    segment_sizes: tuple[int, int] | None = None
    burst_size: int | None = None
    jitter: float | None = None
    last_wait: float = 0
    round_trip: float = 0
    window: int = SMALLEST_WINDOW

    # The endings that the bytes and their timing do not imply: the error in which a sound board
    # must end at the redirects, or once it has the page's headers.
    redirect_error: str | None = None
    page_error: str | None = None
    # It may also start over where it could resume.
    may_start_over: bool = False
    # The offsets from which a resume gets another answer than one from the byte before.
    resume_edges: tuple[int, ...] = ()

    @property
    def is_markup(self) -> bool:
        return self.media_type.partition(";")[0].strip().lower().endswith(("html", "xml"))
