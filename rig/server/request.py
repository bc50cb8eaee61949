"""Reading a request's head as leniently as common servers do, and saying where they would differ.

Sketches write their requests by hand, and aiohttp alone refuses many that real servers answer.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote

from multidict import CIMultiDict, CIMultiDictProxy

LONGEST_HEAD = 32768
_HEAD_END = re.compile(rb"\n\r?\n")
_REQUEST_LINE = re.compile(r"([A-Z_-]+) +((?:/|https?://)[^\0- \x7f]*)(?: +HTTP/(1\.\d))? *")
_FIELD = re.compile(r"([^\0- :]+)(?::([^\0\r]*))?")
_HOST = re.compile(r"[\w.-]+(:\d+)?", re.ASCII)
_TLS_HANDSHAKE = b"\x16"


class BadRequest(Exception):
    def __init__(self, reason: str, status: int = 400) -> None:
        super().__init__(reason)
        self.status = status


@dataclass(frozen=True)
class Request:
    """The names of `fields` are in lower case."""

    method: str = "GET"
    target: str = "/"
    version: str = "1.1"
    fields: dict[str, str] = field(default_factory=dict)
    body: bytes = b""

    @property
    def path(self) -> str:
        return re.sub(r"^https?://[^/?]*", "", self.target).partition("?")[0] or "/"

    @property
    def decoded_path(self) -> str:
        return unquote(self.path.encode("latin-1"), errors="surrogateescape")

    @property
    def headers(self) -> Mapping[str, str]:
        """By names in any case."""
        return CIMultiDictProxy(CIMultiDict(self.fields))

    @property
    def params(self) -> dict[str, str]:
        """The query, decoded."""
        return dict(parse_qsl(self.query, keep_blank_values=True))

    @property
    def query(self) -> str:
        return self.target.partition("?")[2]

    @property
    def host(self) -> str | None:
        """None unless it looks like a host, since it may go into a Location."""
        host = self.fields.get("host", "")
        return host if _HOST.fullmatch(host) else None

    @property
    def is_chunked(self) -> bool:
        return self.fields.get("transfer-encoding", "").lower().endswith("chunked")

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


class HeadReader:
    """Takes a head in pieces of any size. `rest` is what came behind it."""

    def __init__(self) -> None:
        self.warnings: list[str] = []
        self.rest = b""
        self._head = bytearray()

    def feed(self, data: bytes) -> Request | None:
        """The request, once its head is whole."""
        head, known = self._head, len(self._head)
        head += data if head else data.lstrip(b"\r\n")
        if head.startswith(_TLS_HANDSHAKE):
            raise BadRequest("the client speaks TLS, and the server only plain HTTP")
        end = _HEAD_END.search(head, max(known - 2, 0))
        if (end.end() if end else len(head)) > LONGEST_HEAD:
            raise BadRequest(f"the request's head is longer than {LONGEST_HEAD} bytes", 431)
        if b"\n" not in head[known:]:
            return None
        method, target, version = _parse_line(_text(head[: head.index(b"\n")]))
        if not version:
            self.warnings.append(
                "the request line names no HTTP version: some servers send the page without "
                "headers, as this one does, and others answer 400"
            )
            return Request(method, target, "0.9")
        if not end:
            return None
        lines = _text(head[: end.start()]).split("\n")
        request = Request(method, target, version, self._parse_fields(lines[1:]))
        self._note_oddities(request, lines[0], head[: end.end()])
        length = request.fields.get("content-length", "0")
        if not (request.is_chunked or re.fullmatch(r"0*[0-9]{1,15}", length)):
            raise BadRequest(f"the request's Content-Length, {length[:80]!a}, is not a number")
        self.rest = bytes(head[end.end() :])
        return request

    def _parse_fields(self, lines: list[str]) -> dict[str, str]:
        fields: dict[str, str] = {}
        for line in (line.removesuffix("\r") for line in lines):
            match = _FIELD.fullmatch(line)
            if not match and not line.startswith((" ", "\t")):
                raise BadRequest(f"the header line {line[:80]!a} is not NAME: VALUE")
            if not match or match[2] is None:
                self._warn(f"the header line {line[:80]!a} is not NAME: VALUE")
                continue
            name, value = match[1].lower(), match[2].strip(" \t")
            fields[name] = f"{fields[name]}, {value}" if name in fields else value
        return fields

    def _note_oddities(self, request: Request, line: str, head: bytearray) -> None:
        if head.count(b"\n") > head.count(b"\r\n"):
            self._warn("the request ends lines with a bare LF, not CRLF")
        if line.count(" ") > 2:
            self._warn("the request line has extra spaces")
        if not request.target.isascii():
            self._warn("the request's path is not ASCII")
        if "host" in request.fields and not request.host:
            self._warn(f"the request's Host, {request.fields['host'][:80]!a}, is not one host name")
        elif not request.host and request.version != "1.0":
            self._warn("the HTTP/1.1 request has no Host header")
        elif not request.host:
            self.warnings.append(
                "the request has no Host header: a server with several sites may send another page"
            )

    def _warn(self, oddity: str) -> None:
        self.warnings.append(f"{oddity}: some servers accept that, and others answer 400")


def _text(data: bytearray) -> str:
    return data.decode("latin-1")


def _parse_line(line: str) -> tuple[str, str, str | None]:
    match = _REQUEST_LINE.fullmatch(line := line.removesuffix("\r"))
    if not match or not (match[3] or match[1] == "GET"):
        raise BadRequest(f"the request line {line[:200]!a} is not METHOD /PATH HTTP/1.x")
    return match[1], match[2], match[3]
