"""A line of text as its fixed words, which stand in the firmware's flash, and its values."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

SLOT = b"\0"
# A time, a date or an address is one value. So is a run of bytes that are not ASCII text.
_TOKEN = re.compile(
    rb"(?<![\w-])-?\d+(?:[.:/-]\d+)+(?![A-Za-z])|(?:(?<!\w)-(?=\d))?[^\s!-/:-@\[-`{-~]+(?:\.\d+)?"
)
_GARBAGE = re.compile(rb"[\0-\x08\x0e-\x1a\x1c-\x1f\xfe\xff]")
_PROGRESS = b".*#=->|/\\ \t\r\n"
_RUN_OF_MARKS = re.compile(rb"([^\w\0])\1+")
# "1 attempt" and "2 attempts" are one message, in most languages.
_PLURAL = re.compile(rb"(\0 [A-Za-z]{2})[A-Za-z]+")
_LETTERS = re.compile(rb"[A-Za-z\x80-\xfd]{3}")
_SHORTEST_WORD, _CONVINCING = 3, 8
Key = tuple[bytes, tuple[bytes, ...]]


class Line(NamedTuple):
    time: float
    text: bytes
    # The text with a SLOT for each of its values.
    shape: bytes
    values: tuple[bytes, ...]
    # A message of the firmware's, and not something that it took from the reply.
    is_own: bool = False
    # It shows a value from the page; or it might, for a control run had it in such a line's place.
    is_value: bool = False
    may_be_value: bool = False

    @property
    def key(self) -> Key:
        return self.shape, self.values

    @property
    def label(self) -> bytes:
        """What stands before its first value."""
        return self.shape.partition(SLOT)[0]


class Missing(NamedTuple):
    """A line that every clean round has; and the same with other values, if that came instead."""

    text: bytes
    instead: bytes | None


def whole_lines(text: Sequence[tuple[float, bytes]]) -> list[tuple[float, bytes]]:
    lines: list[tuple[float, bytes]] = []
    parts: list[bytes] = []
    time = 0.0
    for time, piece in text:
        for part in piece.splitlines(keepends=True):
            parts.append(part)
            if part.endswith(b"\n"):
                lines.append((time, b"".join(parts)))
                parts = []
    return [*lines, (time, b"".join(parts))] if parts else lines


def tokens_of(text: bytes) -> list[bytes]:
    return _TOKEN.findall(text)


def is_number(token: bytes) -> bool:
    return token.lstrip(b"-")[:1].isdigit()


def has_garbage(text: bytes) -> bool:
    return bool(_GARBAGE.search(text))


class OwnWords:
    """Whatever firmware says by itself stands in its flash. What it only passes on does not."""

    def __init__(self, image: bytes) -> None:
        self._image = image
        self._is_fixed = lru_cache(maxsize=8192)(self._stands_in_flash)
        self._parsed = lru_cache(maxsize=8192)(self._parse)

    def line(self, time: float, text: bytes, served: bytes = b"") -> Line | None:
        """None for a blank line or a row of dots. `served` is the reply's body, in lower case."""
        text = text.strip()
        shape, values, words = self._parsed(text)
        if not (values or words):
            return None
        return Line(time, text, shape, values, self._is_own(text, words, served))

    def make_up(self, text: bytes) -> bool:
        words = [token for token in tokens_of(text) if not is_number(token)]
        return all(map(self._is_fixed, words))

    def _is_own(self, text: bytes, words: tuple[bytes, ...], served: bytes) -> bool:
        """Short words stand in any image by chance, and a page may hold the firmware's words."""
        start = text[:_CONVINCING]
        if len(start) == _CONVINCING and start.lower() not in served and self._is_fixed(start):
            # Whatever it goes on to quote.
            return bool(_LETTERS.search(start))
        fixed = [word for word in words if self._is_fixed(word)]
        if has_garbage(text) or sum(map(len, fixed)) < _SHORTEST_WORD:
            return False
        if len(fixed) == len(words):
            return text.lower() not in served
        first = words[0]
        return (
            self._is_fixed(first) and len(first) >= _SHORTEST_WORD and first.lower() not in served
        )

    def _parse(self, text: bytes) -> tuple[bytes, tuple[bytes, ...], tuple[bytes, ...]]:
        values, words = [], []

        def slot_for(token: re.Match[bytes]) -> bytes:
            if not is_number(token[0]):
                words.append(token[0])
                if self._is_fixed(token[0]):
                    return token[0]
            values.append(token[0])
            return SLOT

        shape = _RUN_OF_MARKS.sub(rb"\1", _TOKEN.sub(slot_for, text)).strip(_PROGRESS)
        return _PLURAL.sub(rb"\1", shape), tuple(values), tuple(words)

    def _stands_in_flash(self, word: bytes) -> bool:
        return not has_garbage(word) and word in self._image
