"""What the server answers to a request, byte for byte, without the timing."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import ClassVar

from rig.server.behaviour import NO_VALIDATOR, Behaviour, ReplyHeaders, Validator

REDIRECT_CODES = (302, 301, 307, 303, 308)


@dataclass(frozen=True)
class Response:
    """`body[first:end]` is sent, and `length` is what a client takes its size to be.

    `headers` lack `date_line`, which goes in front of their blank line.
    """

    behaviour: Behaviour
    status: int | None
    headers: bytes
    date_line: bytes = b""
    body: bytes = field(default=b"", repr=False)
    first: int = 0
    end: int = 0
    length: int | None = 0
    validator: Validator | None = None
    is_chunked: bool = False
    # A 206 that ends before the part that was asked for does.
    is_short: bool = False

    is_recorded: ClassVar[bool] = False

    @property
    def before_date(self) -> int:
        return len(self.headers.removesuffix(b"\n").removesuffix(b"\r"))

    @property
    def dated_headers(self) -> bytes:
        return self.headers[: self.before_date] + self.date_line + self.headers[self.before_date :]

    @property
    def last_chunk(self) -> bytes:
        """From the body's last byte to the trailers. A client needs no more to be done."""
        before = b"\r\n" if self.end > self.first else b""
        return before + b"0" + self.behaviour.chunk_extension + b"\r\n"

    @property
    def promised_end(self) -> int | None:
        """The offset at which the headers say that the body ends."""
        return self.end if self.status == 206 else self.length

    @property
    def ends_at_close(self) -> bool:
        return self.promised_end is None and not self.is_chunked

    def wire(self) -> Iterator[tuple[memoryview, bool]]:
        """What follows the headers, in parts, and whether each is body rather than framing."""
        body, behaviour = memoryview(self.body), self.behaviour
        if not (self.is_chunked and behaviour.chunk_sizes):
            yield body[self.first : self.end], True
            return
        offset, before, generator = self.first, b"", behaviour.generator("chunk")
        while offset < self.end:
            size = min(generator.randint(*behaviour.chunk_sizes), self.end - offset)
            digits = generator.choice((b"%x", b"%X", b"%03x")) % size
            yield memoryview(before + digits + behaviour.chunk_extension + b"\r\n"), False
            yield body[offset : offset + size], True
            offset, before = offset + size, b"\r\n"
        yield memoryview(self.last_chunk), False
        yield memoryview(behaviour.trailers + b"\r\n"), False


def respond(behaviour: Behaviour) -> Response:
    if behaviour.raw_reply is not None:
        return Response(behaviour, None, behaviour.raw_reply)
    if behaviour.bare_headers:
        is_error = behaviour.bare_headers.status >= 400
        return (_with_error_page if is_error else _without_body)(behaviour, behaviour.bare_headers)
    if behaviour.request.version == "0.9":
        page = behaviour.page
        return Response(behaviour, 200, b"", body=page, end=len(page), length=None)
    response = _with_page(behaviour)
    if behaviour.request.method == "HEAD":
        return replace(response, end=0, length=0, is_chunked=False)
    return response


def redirect(behaviour: Behaviour, hop: int, host: str) -> Response:
    """The attempt's redirect number `hop`, from 1."""
    path = behaviour.request.path
    location = behaviour.locations[hop - 1].format(
        host=host, path=path, name=path.rpartition("/")[2], query=f"?hop={hop}"
    )
    status = REDIRECT_CODES[(hop - 1) % len(REDIRECT_CODES)]
    return _with_error_page(
        behaviour, ReplyHeaders(status, {"Location": location, "Content-Length": 0})
    )


def _with_page(behaviour: Behaviour) -> Response:
    body = behaviour.compress(behaviour.page) if behaviour.compress else behaviour.page
    asked, validator = behaviour.request.fields, behaviour.validator(body)
    unwanted = asked.get("if-none-match", "")
    version: dict[str, object] = {validator.name: validator.value} if validator.name else {}
    if unwanted == "*" or (version and validator.value.removeprefix("W/") in unwanted):
        return _without_body(behaviour, ReplyHeaders(304, version))

    charset = f"; charset={behaviour.charset}" if behaviour.charset else ""
    fields: dict[str, object] = {"Content-Type": behaviour.media_type + charset}
    if behaviour.content_encoding:
        fields["Content-Encoding"] = behaviour.content_encoding
    fields |= version

    status, first, end, is_short = behaviour.page_status, 0, len(body), False
    if behaviour.honours_range and status == 200:
        fields["Accept-Ranges"] = "bytes"
        is_same = asked.get("if-range") in (None, validator.is_strong and validator.value)
        part = behaviour.request.range_in(len(body))
        if (is_same or not behaviour.honours_if_range) and part is not None:
            if not part:
                fields = {"Content-Range": f"bytes */{len(body)}", "Content-Length": 0}
                return _without_body(behaviour, ReplyHeaders(416, fields))
            asked_end = part.stop
            for edit in behaviour.range_edits:
                part = edit(part)
            status, first, end, is_short = 206, part.start, part.stop, part.stop < asked_end
            if not behaviour.repeats_etag and fields.pop("ETag", None):
                validator = NO_VALIDATOR
            fields["Content-Range"] = f"bytes {first}-{end - 1}/{len(body)}"

    length = None
    if behaviour.chunk_sizes:
        fields["Transfer-Encoding"] = "chunked"
    elif behaviour.has_length:
        fields["Content-Length"] = length = max(end - first + behaviour.length_error, 0)
    return replace(
        _without_body(behaviour, ReplyHeaders(status, fields)),
        body=body,
        first=first,
        end=end,
        length=length,
        validator=validator,
        is_chunked=bool(behaviour.chunk_sizes),
        is_short=is_short,
    )


def _with_error_page(behaviour: Behaviour, headers: ReplyHeaders) -> Response:
    if not (page := behaviour.error_page):
        return _without_body(behaviour, headers)
    fields = headers.fields | {"Content-Type": "text/html", "Content-Length": len(page)}
    response = _without_body(behaviour, replace(headers, fields=fields))
    size = 0 if behaviour.request.method == "HEAD" else len(page)
    return replace(response, body=page, end=size, length=size)


def _without_body(behaviour: Behaviour, headers: ReplyHeaders) -> Response:
    headers = replace(headers, fields={**headers.fields, "Connection": "close"})
    for edit in behaviour.header_edits:
        edit(headers)
    return Response(behaviour, headers.status, bytes(headers), headers.date_line)
