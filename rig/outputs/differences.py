"""Telling how any two byte strings differ."""

import re
from collections.abc import Sequence

from rig.causes.models import common_prefix

_BEFORE, _AFTER = 20, 44


def describe_difference(source: str, expected: bytes, actual: bytes) -> str:
    """A sentence, then both sides around the first difference."""
    offset = common_prefix(expected, actual)
    line = expected.count(b"\n", 0, offset) + 1
    if not actual:
        headline = f"the output is empty, but {source} has {len(expected)} bytes"
    elif offset == len(actual):
        headline = f"the output stops after {offset} of the {len(expected)} bytes of {source}"
    elif offset == len(expected):
        headline = f"the output has {len(actual) - offset} bytes more than {source}"
    else:
        headline = (
            f"the output differs from {source} at byte {offset}, in line {line} "
            f"(expected {len(expected)} bytes, got {len(actual)})"
        )
    return (
        f"{headline}\n  expected: {_excerpt(expected, offset)}\n"
        f"  actual:   {_excerpt(actual, offset)}"
    )


def _excerpt(data: bytes, offset: int) -> str:
    """Safe to print."""
    start, end = max(offset - _BEFORE, 0), offset + _AFTER
    text = _escaped(data[start:end])
    return f"{'...' * (start > 0)}{text}{'...' if end < len(data) else ' (end)'}"


def quoted(data: bytes, length: int = 60) -> str:
    """The start of `data`, safe to print."""
    return f'"{_escaped(data[:length])}{"..." * (len(data) > length)}"'


def _escaped(data: bytes) -> str:
    return data.decode("latin-1").encode("unicode_escape").decode()


def without_ignored(output: bytes, patterns: Sequence[str]) -> bytes:
    """Without the lines in which one of the regular expressions is found."""
    if not patterns:
        return output

    def is_ignored(line: bytes) -> bool:
        text = line.rstrip(b"\r\n").decode(errors="replace")
        return any(re.search(pattern, text) for pattern in patterns)

    return b"".join(line for line in output.splitlines(keepends=True) if not is_ignored(line))
