"""Reading a request: aiohttp parses it, after the repairs that common servers make too.

Sketches write their requests by hand, and aiohttp alone refuses many that real servers answer.
Its parser is fed directly, since its own connection handler would write to the socket, and would
lose a request whose client leaves at once.
"""

import asyncio
import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NoReturn, cast
from urllib.parse import quote_from_bytes

from aiohttp import StreamReader
from aiohttp.http import HttpProcessingError, HttpRequestParser

from rig.pages import MAX_PAGE_SIZE
from rig.server.request import BadRequest, Request, RequestMistake

LONGEST_HEADERS = 32768
_TLS_HANDSHAKE = b"\x16"
_HEADER = re.compile(rb"([\w!#$%&'*+.^`|~-]+):([\t -~\x80-\xff]*)")
# Even a lenient server, which skips other lines that are not headers, refuses these.
_BROKEN_HEADER = re.compile(rb"(?![ \t])(?::|[^:]*[\0- ]|.*[\0\r])", re.DOTALL)
_WITHOUT_VERSION = re.compile(rb"GET (?:/|https?://)[!-~]*")
_WITH_VERSION = re.compile(rb"[A-Z_-]+ (?:/|https?://)[!-~]* HTTP/1\.[01]")
_UPLOADS = ("POST", "PUT", "PATCH")
_REQUEST_STARTS = [f"{method} /".encode() for method in ("GET", "HEAD", "DELETE", *_UPLOADS)]
_MOST_SHOWN = 80
# aiohttp would wait on it for more of a body, and nobody asks it to.
_NO_LOOP = cast(Any, asyncio.AbstractEventLoop)()


class _NoFlowControl:
    """All that aiohttp's parser wants of a connection."""

    _reading_paused = False

    def resume_reading(self, **_: bool) -> None:
        pass


class RequestReader:
    """Takes a connection's bytes in pieces of any size, also those behind the request."""

    def __init__(self) -> None:
        # Without its body until it is whole.
        self._request: Request | None = None
        self.is_whole = self._is_refused = False
        self.warnings: list[str] = []
        self._line, self._body, self._excess = bytearray(), bytearray(), bytearray()
        self._request_line, self._header_size, self._excess_size = b"", 0, 0
        # The size of the excess without the line ends behind it.
        self._excess_end = 0
        self._headers: dict[bytes, bytes] = {}
        self._content: StreamReader | None = None
        self._json_error: str | None = None
        self._parser = HttpRequestParser(
            cast(Any, _NoFlowControl()),
            _NO_LOOP,
            MAX_PAGE_SIZE,
            max_line_size=4 * LONGEST_HEADERS,
            max_field_size=LONGEST_HEADERS,
            max_headers=LONGEST_HEADERS,
            auto_decompress=False,
        )

    @property
    def request(self) -> Request | None:
        """Once its headers are whole, with as much of its body as has come."""
        if self._request and len(self._request.body) < len(self._body):
            self._request = replace(self._request, body=bytes(self._body))
        return self._request

    def feed(self, data: bytes) -> None:
        """Raises BadRequest once, and then ignores all that comes."""
        if not self._is_refused:
            self._is_refused = True
            self._take(data)
            self._is_refused = False

    def _take(self, data: bytes) -> None:
        at = 0
        while at < len(data) and not self.is_whole:
            # No further than the request may go: aiohttp would take the rest for another one.
            if self._request and not self._request.is_chunked:
                end = at + (self._request.declared_length or 0) - len(self._body)
            else:
                end = data.find(b"\n", at) + 1 or len(data)
            (self._take_body if self._request else self._take_line)(data[at:end])
            at = end
        if excess := data[at:]:
            self._take_excess(excess)

    @property
    def lack(self) -> RequestMistake:
        """What a request that is not whole is missing."""
        if not self._request:
            return RequestMistake("unfinished-headers", "the request did not end with a blank line")
        if self._request.is_chunked:
            return RequestMistake("bad-chunks", "the request's body did not end with a last chunk")
        return RequestMistake("body-too-short", self._lengths(len(self._body)))

    def mistakes(self, is_over: bool) -> Iterator[RequestMistake]:
        """Those of a whole request. More may come until the connection `is_over`."""
        assert self._request
        request, size = self._request, len(self._body) + self._excess_end
        if not (self._has_excess(is_over) and self._is_upload):
            if self._json_error:
                said = "the request's Content-Type says JSON, and its body does not parse"
                yield RequestMistake("bad-json", f"{said}: {self._json_error}")
        elif request.is_chunked:
            yield RequestMistake("bad-chunks", "the request's body goes on after its last chunk")
        elif request.declared_length is None:
            yield RequestMistake(
                "missing-length",
                f"the {request.method} has a body of {_bytes(size)} and no Content-Length, "
                "so a server sees no body",
            )
        else:
            lost = _shown(self._excess[: self._excess_end])
            yield RequestMistake(
                "body-too-long", f"{self._lengths(size)}, so a server drops {lost}"
            )

    @property
    def _is_upload(self) -> bool:
        return bool(self._request and (self._request.method in _UPLOADS or self._body))

    def _lengths(self, size: int) -> str:
        assert self._request
        declared = self._request.declared_length
        return f"the request's body has {_bytes(size)}, and its Content-Length is {declared}"

    def _take_line(self, piece: bytes) -> None:
        self._line += piece
        self._header_size += len(piece)
        if not self._request_line and self._line.startswith(_TLS_HANDSHAKE):
            raise BadRequest("the client speaks TLS, and the server only plain HTTP", "tls")
        if self._header_size > LONGEST_HEADERS:
            reason = f"the request's headers are longer than {LONGEST_HEADERS} bytes"
            raise BadRequest(reason, "headers-too-long", 431)
        if not piece.endswith(b"\n"):
            return
        raw, self._line = bytes(self._line), bytearray()
        line = raw.rstrip(b"\r\n")
        if (line or self._request_line) and raw[len(line) :] != b"\r\n":
            self._warn("the request ends lines with a bare LF or an extra CR, not CRLF")
        if line and self._request_line:
            self._take_header(line)
        elif line:
            self._take_request_line(line)
        elif self._request_line:
            self._end_headers()

    def _take_request_line(self, line: bytes) -> None:
        spaced = re.sub(rb" +", b" ", line).rstrip(b" ")
        escaped = re.sub(rb"[\x80-\xff]+", lambda run: quote_from_bytes(run[0]).encode(), spaced)
        if spaced != line:
            self._warn("the request line has extra spaces")
        if escaped != spaced:
            self._warn("the request's path is not ASCII")
        self._request_line = line
        is_bare = _WITHOUT_VERSION.fullmatch(escaped)
        try:
            if not (is_bare or _WITH_VERSION.fullmatch(escaped)):
                raise ValueError
            self._parser.feed_data(escaped + b" HTTP/1.0" * bool(is_bare) + b"\r\n")
        except (HttpProcessingError, ValueError):
            self._refuse_request_line()
        if is_bare:
            self.warnings.append(
                "the request line names no HTTP version: some servers send the page without "
                "headers, as this one does, and others answer 400"
            )
            self._end_headers("0.9")

    def _refuse_request_line(self) -> NoReturn:
        line = _shown(self._request_line, 200)
        reason = f"the request line {line} is not METHOD /PATH HTTP/1.x"
        raise BadRequest(reason, "bad-request-line") from None

    def _take_header(self, line: bytes) -> None:
        if match := _HEADER.fullmatch(line):
            name, value = match[1].lower(), match[2].strip(b" \t")
            known = self._headers.get(name)
            self._headers[name] = value if known is None else known + b", " + value
            return
        oddity = f"the header line {_shown(line)} is not NAME: VALUE"
        if _BROKEN_HEADER.match(line):
            raise BadRequest(oddity, "bad-header")
        self._warn(oddity)

    def _end_headers(self, version: str | None = None) -> None:
        headers = self._headers
        if b"transfer-encoding" in headers and headers.pop(b"content-length", None) is not None:
            self._warn("the request has both Content-Length and Transfer-Encoding")
        if not re.fullmatch(rb"0*[0-9]{1,15}", length := headers.get(b"content-length", b"0")):
            reason = f"the request's Content-Length, {_shown(length)}, is not one number"
            raise BadRequest(reason, "bad-length")
        # With an empty Host in place of none, so that a refused request is on record too.
        lines = b"".join(b"%b: %b\r\n" % each for each in ({b"host": b""} | headers).items())
        try:
            [(message, self._content)], *_ = self._parser.feed_data(lines + b"\r\n")
        except (HttpProcessingError, ValueError) as error:
            reason = " ".join(str(getattr(error, "message", error)).split()).removesuffix(" ^")
            raise BadRequest(f"the request is not valid: {reason[:200]!a}", "bad-header") from None
        fields = {
            name.decode().lower(): value.decode("latin-1")
            for name, value in message.raw_headers
            if name.lower() in headers
        }
        version = version or "{}.{}".format(*message.version)
        self._request = request = Request(message.method, message.path, version, fields)
        self._check_host(request)
        self._take_body(b"")

    def _check_host(self, request: Request) -> None:
        if "host" in request.fields and not request.host:
            self._warn(f"the request's Host, {request.fields['host'][:80]!a}, is not one host name")
        elif not request.host and request.version == "1.1":
            reason = "the HTTP/1.1 request has no Host header, and servers answer that with 400"
            raise BadRequest(reason, "no-host")
        elif not request.host and request.version == "1.0":
            self.warnings.append(
                "the request has no Host header: a server with several sites may send another page"
            )

    def _take_body(self, piece: bytes) -> None:
        assert self._content
        try:
            self._parser.feed_data(piece)
            self._body += self._content.read_nowait()
        except HttpProcessingError:
            raise BadRequest(
                "the chunks of the request's body are not valid", "bad-chunks"
            ) from None
        if len(self._body) > MAX_PAGE_SIZE:
            reason = f"the request's body is above the limit of {MAX_PAGE_SIZE // 10**6} MB"
            raise BadRequest(reason, status=413)
        self.is_whole = self._content.is_eof()
        if self.is_whole and (request := self.request):
            self._json_error = _json_error(request)

    def _take_excess(self, excess: bytes) -> None:
        """Line ends are no excess: println() leaves one behind a body, and servers ignore it."""
        assert self._request
        if text := excess.rstrip(b"\r\n"):
            self._excess_end = self._excess_size + len(text)
        self._excess_size += len(excess)
        self._excess += excess[: _MOST_SHOWN - len(self._excess)]
        oddity = "bytes follow the blank line that ends the request, and servers ignore them"
        is_odd = self._has_excess(False) and not self._is_upload and self._request.version != "0.9"
        if is_odd and oddity not in self.warnings:
            self.warnings.append(oddity)

    def _has_excess(self, is_over: bool) -> bool:
        """A client may send its next request on the same connection."""
        text = self._excess.lstrip(b"\r\n")
        return bool(text) and not any(
            text.startswith(start) or (start.startswith(text) and not is_over)
            for start in _REQUEST_STARTS
        )

    def _warn(self, oddity: str) -> None:
        if (
            text := f"{oddity}: some servers accept that, and others answer 400"
        ) not in self.warnings:
            self.warnings.append(text)


def _bytes(count: int) -> str:
    return f"{count} byte{'s' * (count != 1)}"


def _shown(data: bytes | bytearray, most: int = _MOST_SHOWN) -> str:
    return ascii(data[:most].decode("latin-1"))


def _json_error(request: Request) -> str | None:
    media_type = request.fields.get("content-type", "").partition(";")[0].strip().lower()
    is_json = media_type == "application/json" or media_type.endswith("+json")
    if not (is_json and request.body) or "content-encoding" in request.fields:
        return None

    def refuse(constant: str) -> NoReturn:
        raise ValueError(f"{constant} is no JSON value")

    # Servers differ on bytes that are not UTF-8, so only the syntax counts.
    body = request.body.removeprefix(BOM_UTF8)
    try:
        json.loads(body.decode("latin-1"), parse_int=str, parse_constant=refuse)
    except json.JSONDecodeError as error:
        near = _shown(body[max(error.pos - _MOST_SHOWN // 2, 0) :])
        return f"{error.msg.removesuffix(' at').lower()} at byte {error.pos}, in {near}"
    except ValueError as error:
        return str(error)
    except RecursionError:
        pass
    return None
