"""The lines that firmware prints: which are its own words, and which numbers they hold."""

import re
from functools import lru_cache

# Decimal or hexadecimal, but not the digit in a name such as W5100.
_NUMBER = re.compile(
    rb"(?<![A-Za-z0-9])-?(?:0x)?[0-9A-Fa-f]+(?:\.\d+)?(?![A-Za-z0-9])|-?\d+(?:\.\d+)?"
)
_WORD = re.compile(rb"[A-Za-z]{2,}")
_PROGRESS_MARKS = re.compile(rb"\s*([^\w\s])?\1*\s*|\s*")
MARK = b"\0"


def shape_of(line: bytes) -> bytes:
    """The line with a `MARK` for each number."""
    return _NUMBER.sub(MARK, line.strip())


def numbers_in(line: bytes) -> list[re.Match[bytes]]:
    return list(_NUMBER.finditer(line))


def is_progress(line: bytes) -> bool:
    """Blank, or a row of dots or the like."""
    return bool(_PROGRESS_MARKS.fullmatch(line))


class OwnWords:
    """Whatever firmware says by itself stands in its flash. What it only passes on does not."""

    def __init__(self, image: bytes) -> None:
        self._is_known = lru_cache(maxsize=4096)(image.__contains__)

    def make_up(self, line: bytes) -> bool:
        words = _WORD.findall(shape_of(line))
        return bool(words) and all(map(self._is_known, words))
