"""The values and places that faults take. A parser's ValueError says what it expected."""

import re
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction

_PLACE = re.compile(
    r"head(?:\+\d{1,9})?|\d{1,9}|(?:100(?:\.0{1,9})?|\d\d?(?:\.\d{1,9})?)%", re.ASCII
)
_ATTEMPTS = re.compile(r"([1-9]\d{0,6})(-(\d{1,7})?)?", re.ASCII)
_NO_LAST_ATTEMPT = 10**12
LONGEST_TIME = 86_400
_MILLISECONDS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000}


def seconds(text: str) -> float:
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+)(ms|s|m|h)", text, re.ASCII)
    if not match or (time := Decimal(match[1]) * _MILLISECONDS[match[2]] / 1000) > LONGEST_TIME:
        raise ValueError("a time is written like 250ms, 6s, 5m or 2h, and is a day at most")
    return float(time)


def whole_number(text: str, low: int, high: int) -> int:
    if not (re.fullmatch(r"\d{1,9}", text, re.ASCII) and low <= int(text) <= high):
        raise ValueError(f"expected a whole number from {low} to {high}")
    return int(text)


def size(text: str) -> int:
    return whole_number(text, 1, 1_000_000)


def sizes(text: str) -> tuple[int, int]:
    low, dash, high = text.partition("-")
    if (span := (size(low), size(high if dash else low)))[0] > span[1]:
        raise ValueError("the smaller size comes first")
    return span


def one_of(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text not in choices:
            raise ValueError(f"expected one of {', '.join(choices)}")
        return text

    return parse


def attempt_spans(text: str) -> tuple[range, ...]:
    spans = []
    for part in ("1-" if text == "all" else text).split(","):
        match = _ATTEMPTS.fullmatch(part)
        last = match and (match[3] or (_NO_LAST_ATTEMPT if match[2] else match[1]))
        if not (match and last and int(match[1]) <= int(last)):
            raise ValueError("attempts are written like /2, /1-3, /1,3, /3- or /all")
        spans.append(range(int(match[1]), int(last) + 1))
    return tuple(spans)


def check_place(text: str) -> None:
    if not _PLACE.fullmatch(text):
        raise ValueError("a place is a body offset, a percentage, head or head+N")


def offset_of(place: str | None, length: int) -> int:
    """Where a place lies in headers or a body of this length."""
    if place is None:
        return 0
    if place == "head":
        return length // 2
    if place.startswith("head"):
        return min(int(place[5:]), length - 1)
    return length * Fraction(place[:-1]) // 100 if "%" in place else int(place)
