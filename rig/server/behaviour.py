"""How the server treats one request. It starts out sound, and each fault changes its part."""

import hashlib
import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from rig.server.head import Head
from rig.server.request import Request

# The most that one Ethernet packet carries, and the least that a client is taken to have room for.
SEGMENT, SMALLEST_WINDOW = 1460, 512
# That of the stock Ethernet library.
USUAL_WINDOW = 2048
# As many as a sound board follows.
MOST_REDIRECTS = 5


class Mark(NamedTuple):
    """An event of the schedule, at the offsets that `find` gives for the head or for the body."""

    event: str
    find: Callable[[bytes], Iterable[int]]
    is_in_head: bool = False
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

    # In place of the page: bytes that are not HTTP, or a head with no body.
    raw_reply: bytes | None = None
    bare_head: Head | None = None
    # The body of redirects and errors.
    error_page: bytes = b""

    # Framing.
    head_edits: list[Callable[[Head], None]] = field(default_factory=list)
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
    # must end at the redirects, or once it has the page's head.
    redirect_error: str | None = None
    page_error: str | None = None
    # It may also start over where it could resume.
    may_start_over: bool = False
    # The offsets from which a resume gets another answer than one from the byte before.
    resume_edges: tuple[int, ...] = ()

    @property
    def is_markup(self) -> bool:
        return self.media_type.partition(";")[0].strip().lower().endswith(("html", "xml"))
