"""Telling how an output differs from what was expected."""

import re
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from rig.causes import common_prefix
from rig.codes import Mismatch
from rig.outputs.lines import Line

_BEFORE, _AFTER = 20, 44
# Of a long line, this much is shown before its first difference.
_CONTEXT = 30
# Two texts are nearly the same if this share of each one's stretches stands in the other.
_STRETCH, _NEARLY, _MOST_STRETCHES = 8, 0.75, 400


class Difference(NamedTuple):
    """`text` is a clause, and may go on with indented lines."""

    text: str
    # Given where the difference can be traced to a place in the page.
    mismatch: Mismatch | None = None


def describe_difference(label: str, source: str, expected: bytes, actual: bytes) -> str:
    """A clause, then both sides around the first difference."""
    offset = common_prefix(expected, actual)
    line = expected.count(b"\n", 0, offset) + 1
    if not actual:
        headline = f"{label} has none of the {len(expected)} bytes of {source}"
    elif offset == len(actual):
        headline = f"{label} stops after {offset} of the {len(expected)} bytes of {source}"
    elif offset == len(expected):
        headline = f"{label} has {len(actual) - offset} bytes more than {source}"
    else:
        headline = (
            f"{label} differs from {source} at byte {offset}, in line {line} "
            f"(expected {len(expected)} bytes, got {len(actual)})"
        )
    return headline + both_sides(_excerpt(expected, offset), _excerpt(actual, offset))


def explain_values(label: str, got: Sequence[Line], wanted: Sequence[Line]) -> Difference:
    """By the first line whose values are not those of a clean run."""
    keys = zip_longest((line.key for line in got), (line.key for line in wanted))
    at = next((n for n, (one, other) in enumerate(keys) if one != other), None)
    if at is None:
        return Difference(f"{label} shows nothing new")
    right, shown = (lines[at].text if at < len(lines) else b"" for lines in (wanted, got))
    is_long = max(len(right), len(shown)) > 2 * _CONTEXT
    start = max(common_prefix(right, shown) - _CONTEXT, 0) if is_long else 0

    def excerpt(text: bytes) -> str:
        if not text:
            return "nothing more" if at else "nothing"
        return ("..." if start else "") + quoted(text[start:])

    expected, actual = excerpt(right), excerpt(shown)
    text = f"{label} shows {actual} where a clean run has {expected}"
    if b"\xff" in shown and b"\xff" not in right:
        text = f"{label} shows \\xff, which read() gives when no byte has come"
    return Difference(text + both_sides(expected, actual))


def both_sides(expected: str, actual: str) -> str:
    return f"\n  expected: {expected}\n  actual:   {actual}"


def quoted(data: bytes, length: int = 60) -> str:
    """The start of `data`, safe to print."""
    return f'"{_escaped(data[:length])}{"..." * (len(data) > length)}"'


def is_nearly(one: bytes, other: bytes) -> bool:
    def share(part: bytes, whole: bytes) -> float:
        starts = range(0, len(part) - _STRETCH + 1, len(part) // _MOST_STRETCHES + 1)
        return sum(part[at : at + _STRETCH] in whole for at in starts) / max(len(starts), 1)

    return min(share(one, other), share(other, one)) >= _NEARLY


def is_ignored(line: bytes, patterns: Sequence[str]) -> bool:
    text = line.rstrip(b"\r\n").decode(errors="replace") if patterns else ""
    return any(re.search(pattern, text) for pattern in patterns)


def without_ignored(output: bytes, patterns: Sequence[str]) -> bytes:
    """Without the lines in which one of the regular expressions is found."""
    if not patterns:
        return output
    lines = output.splitlines(keepends=True)
    return b"".join(line for line in lines if not is_ignored(line, patterns))


def _excerpt(data: bytes, offset: int) -> str:
    start, end = max(offset - _BEFORE, 0), offset + _AFTER
    return (
        f"{'...' * (start > 0)}{_escaped(data[start:end])}{'...' if end < len(data) else ' (end)'}"
    )


def _escaped(data: bytes) -> str:
    """Letters of any script stay as they are; what could steer a terminal does not."""
    return "".join(
        each if each.isprintable() else each.encode("unicode_escape").decode()
        for each in data.replace(b"\\", b"\\\\").decode(errors="backslashreplace")
    )
