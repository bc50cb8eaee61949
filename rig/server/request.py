"""A client's request, and what can be wrong with one."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import unquote

from multidict import CIMultiDict, CIMultiDictProxy
from yarl import URL

_HOST = re.compile(r"[\w.-]+(:\d+)?", re.ASCII)


class RequestMistake(NamedTuple):
    """What no sound client does. `id` is stable, and `sentence` is for people."""

    id: str
    sentence: str


class BadRequest(Exception):
    """The server refuses it. With a `mistake`, which is an id, every server would."""

    def __init__(self, reason: str, mistake: str | None = None, status: int = 400) -> None:
        super().__init__(reason)
        self.mistake, self.status = mistake, status


@dataclass(frozen=True)
class Request:
    """As aiohttp parsed it. The names of `fields` are in lower case."""

    method: str = "GET"
    target: str = "/"
    version: str = "1.1"
    fields: dict[str, str] = field(default_factory=dict)
    body: bytes = b""

    @property
    def rel_url(self) -> URL:
        """Under the name by which aiohttp's router asks for it."""
        return URL.build(path=self.path, query_string=self.query, encoded=True)

    @property
    def path(self) -> str:
        """As it was sent, with its escapes."""
        return re.sub(r"^https?://[^/?]*", "", self.target).partition("?")[0] or "/"

    @property
    def decoded_path(self) -> str:
        return unquote(self.path, errors="surrogateescape")

    @property
    def query(self) -> str:
        return self.target.partition("?")[2]

    @property
    def params(self) -> dict[str, str]:
        """The query, decoded."""
        return dict(self.rel_url.query)

    @property
    def headers(self) -> Mapping[str, str]:
        """By names in any case."""
        return CIMultiDictProxy(CIMultiDict(self.fields))

    @property
    def host(self) -> str | None:
        """None unless it looks like a host, since it may go into a Location."""
        host = self.fields.get("host", "")
        return host if _HOST.fullmatch(host) else None

    @property
    def is_chunked(self) -> bool:
        return "transfer-encoding" in self.fields

    @property
    def declared_length(self) -> int | None:
        length = self.fields.get("content-length")
        return None if length is None else int(length.lstrip("0") or 0)

    def range_in(self, length: int) -> range | None:
        """A Range that is malformed, has several parts or comes with no GET is ignored."""
        match = re.fullmatch(r"(?ai)bytes=(\d{0,30})-(\d{0,30})", self.fields.get("range", ""))
        if self.method != "GET" or not match or not any(match.groups()):
            return None
        first, last = match.groups()
        if not first:
            return range(max(length - int(last), 0), length)
        if last and int(last) < int(first):
            return None
        return range(int(first), min(int(last) + 1, length) if last else length)
