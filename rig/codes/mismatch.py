"""A difference between expected and actual codes, told like a compiler's error."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

from rig.causes.download import SentReply
from rig.causes.models import common_prefix
from rig.codes.causes import likely_cause
from rig.codes.form import spell
from rig.codes.oracle import expected_codes
from rig.codes.spans import source_spans
from rig.lexer import Page
from rig.pages import SavedPage, codes_path, decode_served, printable

_SOURCE_BEFORE, _SOURCE_AFTER = 40, 48
_CODES_BEFORE, _CODES_AFTER = 24, 60
_CUT = "..."


@dataclass(frozen=True)
class Mismatch:
    """Every field is safe to print. `line` and `column` are 1-based and count characters."""

    name: str
    line: int
    column: int
    source_line: str
    """The part of the line around the column."""
    caret: int
    """Terminal cells in `source_line` before the column."""
    offset: int
    """Of the first code byte that differs."""
    expected: str
    actual: str
    expected_length: int
    actual_length: int
    cause: str
    cause_id: str = "unknown"

    def __str__(self) -> str:
        return (
            f"{self.name}:{self.line}:{self.column}: the codes differ at byte {self.offset} "
            f"(expected {self.expected_length} bytes, got {self.actual_length})\n"
            f"    {self.source_line}\n"
            f"    {' ' * self.caret}^\n"
            f"  expected: {self.expected}\n"
            f"  actual:   {self.actual}\n"
            f"  likely cause: {self.cause}"
        )


def explain(
    page: SavedPage, expected: bytes, actual: bytes, exchanges: Sequence[SentReply] = ()
) -> Mismatch:
    """Where in `page`, and likely why, `actual` is not `expected`.

    Bugs in HTTP, at packet edges and between attempts are found only with the `exchanges`.
    """
    if expected == actual:
        raise ValueError("the codes are equal")
    oracle = expected_codes(page.text)
    stored = codes_path(page.path).name if page.path else PurePath(page.name).stem + ".codes"
    if actual == oracle:
        position = _source_of(page, common_prefix(oracle, expected))
        cause_id = "stale-codes"
        cause = (
            f"the board agrees with the oracle, and {stored} does not. If the page was changed, "
            "write the file anew with --tagrig-update and review it"
        )
    elif expected == oracle:
        cause_id, cause, byte = likely_cause(page, oracle, actual, exchanges)
        if byte is None:
            position = _source_of(page, common_prefix(oracle, actual))
        else:
            position = len(decode_served(page.body[:byte], page.charset))
    else:
        position = _source_of(page, _offset_in_oracle(expected, actual, oracle))
        cause_id, cause = (
            "unknown",
            (
                f"none is known, because {stored} disagrees with the oracle from byte "
                f"{common_prefix(expected, oracle)}; so the place in the page is approximate too"
            ),
        )
    offset = common_prefix(expected, actual)
    rows = Page(page.text)
    row, column = rows.row(position), rows.column(position)
    source_line, caret = _source_excerpt(rows.line(row).rstrip("\r\n"), column)
    return Mismatch(
        name=printable(page.name),
        line=row + 1,
        column=column + 1,
        source_line=source_line,
        caret=caret,
        offset=offset,
        expected=_codes_excerpt(expected, offset),
        actual=_codes_excerpt(actual, offset),
        expected_length=len(expected),
        actual_length=len(actual),
        cause=printable(cause),
        cause_id=cause_id,
    )


def _source_of(page: SavedPage, offset: int) -> int:
    """Where in the text a byte of the oracle's codes comes from; past their end, the text's."""
    start, _ = next(source_spans(page.text, offset), (len(page.text.rstrip("\r\n")), 0))
    return start


def _offset_in_oracle(expected: bytes, actual: bytes, oracle: bytes) -> int:
    """The place in the oracle's codes that best matches where the other two part."""
    offset = common_prefix(expected, actual)
    if offset <= common_prefix(expected, oracle):
        return offset
    guess = offset * len(oracle) // len(expected)
    for length in (24, 12, 6):
        anchor = expected[max(offset - length, 0) : offset]
        places = (
            oracle.rfind(anchor, 0, guess + length),
            oracle.find(anchor, max(guess - length, 0)),
        )
        if ends := [place + len(anchor) for place in places if place >= 0]:
            return min(ends, key=lambda end: abs(end - guess))
    return guess


def _source_excerpt(line: str, column: int) -> tuple[str, int]:
    def shown(characters: str) -> list[str]:
        return [printable(each) for each in characters.replace("\t", " ")]

    before = _fit(shown(line[max(column - _SOURCE_BEFORE, 0) : column])[::-1], _SOURCE_BEFORE)
    after = _fit(shown(line[column : column + _SOURCE_AFTER]), _SOURCE_AFTER)
    left = (_CUT if len(before) < min(column, len(line)) else "") + "".join(reversed(before))
    return left + "".join(after) + (_CUT if column + len(after) < len(line) else ""), _cells(left)


def _codes_excerpt(codes: bytes, offset: int) -> str:
    def shown(part: bytes) -> list[str]:
        return [spell(bytes([byte])) for byte in part]

    before = _fit(shown(codes[max(offset - _CODES_BEFORE, 0) : offset])[::-1], _CODES_BEFORE)
    after = _fit(shown(codes[offset : offset + _CODES_AFTER]), _CODES_AFTER)
    left = (_CUT if len(before) < offset else "") + "".join(reversed(before))
    return left + "".join(after) + (_CUT if offset + len(after) < len(codes) else " (end)")


def _fit(pieces: list[str], cells: int) -> list[str]:
    """As many of the first pieces as fit."""
    for count, piece in enumerate(pieces):
        cells -= _cells(piece)
        if cells < 0:
            return pieces[:count]
    return pieces


def _cells(text: str) -> int:
    return sum(
        2 if unicodedata.east_asian_width(character) in "WF" else 1
        for character in text
        if unicodedata.category(character) not in ("Mn", "Me")
    )
