"""Masking all of a recording that is not known to be harmless and needed for its replay.

Everything keeps its length, so that no packet's edge moves.
"""

import mimetypes
import re
import string
from collections.abc import Collection, Sequence
from dataclasses import replace
from http import HTTPStatus

import webencodings

from rig.causes import common_prefix
from rig.server.recorded import RecordedReply

# The headers that steer a client. Of their values, numbers and the words below are kept.
_STEERING = {
    *("accept-ranges", "cache-control", "connection", "content-encoding", "content-length"),
    *("content-range", "date", "expires", "keep-alive", "last-modified", "pragma", "retry-after"),
    *("transfer-encoding", "vary"),
}
_VALUE_WORDS = """
    accept age alive br bytes bzip2 cache chunked close compress deflate encoding gzip identity
    immutable keep lzma max must no none private public revalidate store timeout upgrade x xz zstd
    mon tue wed thu fri sat sun jan feb mar apr may jun jul aug sep oct nov dec gmt utc
"""
_NAME_WORDS = """
    accept access age alive allow alt authenticate by cache connection content control cookie date
    disposition encoding etag expires frame id keep language last length link location modified
    options origin policy powered pragma range ranges refresh request retry after security server
    set strict svc trailer transfer transport type upgrade vary via www x
"""
_PHRASES = {status.phrase.lower() for status in HTTPStatus} | {"moved temporarily"}
# A new table, since the system's own would make a recording depend on the machine.
_TYPES_BY_SUFFIX = mimetypes.MimeTypes().types_map[True]
_MEDIA_TYPES = {
    *_TYPES_BY_SUFFIX.values(),
    *("application/xhtml+xml", "application/rss+xml", "application/atom+xml", "application/gzip"),
    *("application/javascript", "text/javascript", "text/calendar", "text/event-stream"),
}
_STATUS = re.compile(r"(HTTP/[\d.]{0,3} *\d{0,3} *)(.*)")
# A line with those that continue it.
_LINE = re.compile(r"[^\r\n]+(?:\r?\n[ \t][^\r\n]*)*")
_URL = re.compile(r"(?:([A-Za-z][A-Za-z0-9+.-]*)(:))?(?:(//)([^/?#]*))?([^?#]*)(.*)", re.S)
_CHUNK_LINE = re.compile(r"^([0-9A-Fa-f]*[ \t]*;?)(.*)", re.M)
_LETTERS = "xyz" + string.ascii_lowercase[:-3] + string.digits
_CROSSED_OUT = {code: "x" for code in range(256) if chr(code) not in " \t\r\n"}


class Mask:
    """For the replies of one download. The headers named in `kept` stay as they are."""

    def __init__(self, kept: Collection[str] = ()) -> None:
        self._kept = {name.lower() for name in kept}
        self._aliases: dict[int, dict[str, str]] = {}

    def reply(self, reply: RecordedReply, page: bytes) -> RecordedReply:
        """Of its body, only what `page` has in the same place is kept."""
        data, parsed = reply.data.decode("latin-1"), reply.parsed
        at = parsed.header_size or len(data)
        pieces = [self._headers(data[:at])]
        left = common_prefix(reply.body, page[reply.part[0] :]) if parsed.is_page else 0
        for span in reply.body_spans:
            body = data[span.start : span.stop]
            pieces += [_chunk_lines(data[at : span.start]), body[:left], _crossed_out(body[left:])]
            at, left = span.stop, max(left - len(span), 0)
        if parsed.is_chunked:
            last_chunk_end, end = reply.whole_at or len(data), parsed.whole_at or len(data)
            pieces += [_chunk_lines(data[at:last_chunk_end])]
            pieces += [_LINE.sub(lambda line: self._field(line[0]), data[last_chunk_end:end])]
            at = max(end, last_chunk_end)
        masked = "".join([*pieces, _crossed_out(data[at:])]).encode("latin-1")
        packets, at = [], 0
        for packet in reply.packets:
            packets.append(packet._replace(data=masked[at : (at := at + len(packet.data))]))
        return replace(reply, packets=tuple(packets))

    def url(self, url: str, keeps_host: bool = False) -> str:
        """Its form stays, with a well-known suffix of its file, and so does whether two differ."""
        parts = _URL.fullmatch(url)
        assert parts
        scheme, colon, slashes, authority, path, query = parts.groups("")
        if scheme.lower() not in ("http", "https"):
            scheme = _crossed_out(scheme)
        user, at, host = authority.rpartition("@")
        host, port = re.split(r"(?=:\d{1,5}$)|$", host, maxsplit=1)
        authority = _crossed_out(user) + at + (host if keeps_host else self._alias(host)) + port
        suffix = known_suffix(path)
        path = "/".join(
            name if name in (".", "..") else self._alias(name)
            for name in path.removesuffix(suffix).split("/")
        )
        query = query[:1] + self._alias(query[1:])
        return "".join((scheme, colon, slashes, authority, path, suffix, query))

    def _headers(self, text: str) -> str:
        def masked(line: re.Match[str]) -> str:
            is_first = not line.start() or text.endswith(("\n\n", "\n\r\n"), 0, line.start())
            if not (is_first and (status := _STATUS.fullmatch(line[0]))):
                return self._field(line[0])
            is_usual = status[2].strip().lower() in _PHRASES
            return line[0] if is_usual else status[1] + _crossed_out(status[2])

        return _LINE.sub(masked, text)

    def _field(self, line: str) -> str:
        name, colon, value = line.partition(":")
        if (known := name.lower()) in self._kept:
            return line
        if known in _STEERING:
            value = self._words(value, _VALUE_WORDS.split(), keeps_numbers=True)
        elif known == "content-type":
            value = ";".join(map(_content_type_part, value.split(";")))
        elif known == "etag":
            value = re.sub(r'(W/(?="))|[^\s"]+', lambda m: m[1] or self._alias(m[0]), value)
        elif known == "location":
            start, end = len(value) - len(value.lstrip()), len(value.rstrip())
            url = self.url(value[start:end])
            value = _crossed_out(value[:start]) + url + _crossed_out(value[max(start, end) :])
        else:
            value = _crossed_out(value)
        return self._words(name, _NAME_WORDS.split()) + colon + value

    def _words(self, text: str, known: Sequence[str], keeps_numbers: bool = False) -> str:
        def masked(word: re.Match[str]) -> str:
            is_number = keeps_numbers and re.fullmatch(r"[0-9]{1,12}", word[0])
            return word[0] if is_number or word[0].lower() in known else _crossed_out(word[0])

        return re.sub(r"[^ \t\r\n,=*/:+-]+", masked, text)

    def _alias(self, text: str) -> str:
        """Texts that differ stay different, as a redirect's hops and a page's versions must."""
        aliases = self._aliases.setdefault(len(text), {})
        if text not in aliases:
            number, letters = len(aliases), list(_crossed_out(text))
            for at in reversed(range(len(letters))):
                if number and letters[at] == "x":
                    number, digit = divmod(number, len(_LETTERS))
                    letters[at] = _LETTERS[digit]
            aliases[text] = "".join(letters)
        return aliases[text]


def known_suffix(path: str) -> str:
    """Such as `.json`, if the path ends in one."""
    suffix = "".join(path.rpartition(".")[1:])
    return suffix if suffix.lower() in _TYPES_BY_SUFFIX else ""


def _content_type_part(part: str) -> str:
    name, equals, label = part.partition("=")
    if part.strip().lower() in _MEDIA_TYPES:
        return part
    if name.strip().lower() == "charset":
        is_known = webencodings.lookup(label.strip().strip("\"'"))
        return name + equals + (label if is_known else _crossed_out(label))
    return _crossed_out(part)


def _chunk_lines(text: str) -> str:
    """Sizes stay, and extensions go."""
    return _CHUNK_LINE.sub(lambda line: line[1] + _crossed_out(line[2]), text)


def _crossed_out(text: str) -> str:
    return text.translate(_CROSSED_OUT)
