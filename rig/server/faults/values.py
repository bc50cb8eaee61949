"""The values and places that faults take. A parser's ValueError says what it expected."""

import re
from collections.abc import Callable
from fractions import Fraction

_PLACE = re.compile(
    r"head(?:\+\d{1,9})?|\d{1,9}|(?:100(?:\.0{1,9})?|\d\d?(?:\.\d{1,9})?)%", re.ASCII
)
LONGEST_TIME = 3600


def seconds(text: str) -> float:
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+)(s|ms)", text, re.ASCII)
    if not match or (time := float(match[1]) / {"s": 1, "ms": 1000}[match[2]]) > LONGEST_TIME:
        raise ValueError("a time is written like 6s or 250ms, and is an hour at most")
    return time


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


def check_place(text: str) -> None:
    if not _PLACE.fullmatch(text):
        raise ValueError("a place is a body offset, a percentage, head or head+N")


def offset_of(place: str | None, length: int) -> int:
    """Where a place lies in a head or a body of this length."""
    if place is None:
        return 0
    if place == "head":
        return length // 2
    if place.startswith("head"):
        return min(int(place[5:]), length - 1)
    return length * Fraction(place[:-1]) // 100 if "%" in place else int(place)
