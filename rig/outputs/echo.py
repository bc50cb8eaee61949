"""Finding what firmware passes on from the reply among what it says by itself."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from rig.causes import common_prefix
from rig.outputs.lines import tokens_of
from rig.server import Exchange

# Room for a message or a line's prefix between two lines of an echo.
_LONGEST_GAP = 120
_CONVINCING, _SHORTEST_HEADER = 8, 12


class Echo(NamedTuple):
    spans: tuple[range, ...] = ()
    is_whole: bool = False
    # Byte for byte, and not only line by line.
    is_exact: bool = False


def find_echo(text: bytes, source: bytes, start: int = 0) -> Echo:
    """Where `text` holds the source from `start` on, or as much of its beginning as it holds."""
    if (at := _find(text, source, start)) >= 0:
        return Echo((range(at, at + len(source)),), True, True)
    return find_lines(text, source, start)


def find_lines(text: bytes, source: bytes, start: int) -> Echo:
    """The first stretch of `text` that begins as the source does, even if a later one is longer."""
    spans: list[range] = []
    for piece in filter(None, map(bytes.strip, source.splitlines())):
        position = spans[-1].stop if spans else start
        limit = position + _LONGEST_GAP + len(piece) if spans else len(text)
        if (at := _find(text, piece, position, limit)) < 0:
            return Echo((*spans, *_beginning(text, piece, position, limit, bool(spans))))
        spans.append(range(at, at + len(piece)))
    return Echo(tuple(spans), True)


def _find(text: bytes, part: bytes, start: int, end: int | None = None) -> int:
    """A short text is often a part of some word or number too, which is the last choice."""
    end = len(text) if end is None else end
    if 0 < len(part) < _CONVINCING:
        alone = re.compile(rb"(?<![A-Za-z0-9])%s(?![A-Za-z0-9])" % re.escape(part))
        if found := alone.search(text, start, end):
            return found.start()
    return text.find(part, start, end)


def _beginning(text: bytes, piece: bytes, start: int, end: int, is_due: bool) -> Iterator[range]:
    at = text.find(piece[:_CONVINCING], start, end)
    if at < 0 and is_due:
        at = len(text) - len(text[start:].lstrip())
    elif at < 0:
        # It may have broken off within its first bytes, which then end a line.
        sizes = range(min(_CONVINCING, len(piece)) - 1, 0, -1)
        short = (re.compile(rb"(?m)^%s\r?$" % re.escape(piece[:size])) for size in sizes)
        at = next((found.start() for each in short if (found := each.search(text, start))), -1)
    if at >= 0 and (size := common_prefix(text[at : at + len(piece)], piece)):
        yield range(at, at + size)


class Headers:
    """The headers of a round's replies, as a sketch may print them: whole, cut or taken apart."""

    def __init__(self, exchanges: tuple[Exchange, ...]) -> None:
        sent = (each.response.dated_headers for each in exchanges if each.response)
        text = b"\n".join(sent).lower()
        self._lines = [line for line in map(bytes.strip, text.splitlines()) if line]
        self._tokens = set(tokens_of(text))
        self._names = {name for line in self._lines for name in tokens_of(line)[:1]}

    def are_shown(self, text: bytes) -> bool:
        return any(line.strip() != self.strip(line) for line in text.splitlines())

    def have_status_in(self, text: bytes) -> bool:
        statuses = (line for line in self._lines if line.startswith(b"http/"))
        return any(line[:_SHORTEST_HEADER] in text.lower() for line in statuses)

    def strip(self, line: bytes) -> bytes:
        """The line without a header that it quotes."""
        text = line.strip()
        lower, tokens = text.lower(), tokens_of(text.lower())
        is_taken_apart = len(tokens) > 1 and tokens[0] in self._names
        if is_taken_apart and self._tokens.issuperset(tokens):
            return b""
        for header in self._lines:
            if lower == header or (len(lower) >= _SHORTEST_HEADER and header.startswith(lower)):
                return b""
            if len(header) >= _SHORTEST_HEADER and lower.endswith(header):
                # The status stays, for a message that quotes it says more than its own words.
                status = header.split()[1:2] if header.startswith(b"http/") else []
                return b" ".join([text[: -len(header)].strip(), *status]) if status else b""
        return text
