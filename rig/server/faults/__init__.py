"""The one syntax for faults: `NAME[@WHERE][:VALUE][/ATTEMPTS]`. docs/faults.md describes each."""

import difflib
import re
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, Literal, NamedTuple

from rig.errors import UsageError

_FAULT = re.compile(r"([^@:/]*)(?:@([^:/]+))?(?::([^/]+))?(?:/(.+))?", re.DOTALL)
_WHERE = re.compile(
    r"head(?:\+\d{1,9})?|\d{1,9}|(?:100(?:\.0{1,9})?|\d\d?(?:\.\d{1,9})?)%", re.ASCII
)
_ATTEMPTS = re.compile(r"all|[1-9]\d{0,3}(?:-\d{1,4})?(?:,[1-9]\d{0,3}(?:-\d{1,4})?)*", re.ASCII)
_LONGEST_TIME = 3600


def _seconds(text: str) -> float:
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+)(s|ms)", text, re.ASCII)
    if not match or (seconds := float(match[1]) / {"s": 1, "ms": 1000}[match[2]]) > _LONGEST_TIME:
        raise ValueError("a time is written like 6s or 250ms, and is an hour at most")
    return seconds


def _whole(low: int, high: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (re.fullmatch(r"\d{1,9}", text, re.ASCII) and low <= int(text) <= high):
            raise ValueError(f"expected a whole number from {low} to {high}")
        return int(text)

    return parse


_size = _whole(1, 1_000_000)


def _sizes(text: str) -> tuple[int, int]:
    low, dash, high = text.partition("-")
    if (sizes := (_size(low), _size(high if dash else low)))[0] > sizes[1]:
        raise ValueError("the smaller size comes first")
    return sizes


def _difference(text: str) -> int:
    if not re.fullmatch(r"[+-][1-9]\d{0,8}", text, re.ASCII):
        raise ValueError("give the error in bytes, with its sign")
    return int(text)


def _redirection(text: str) -> int | str:
    try:
        return text if text in ("https", "elsewhere") else _whole(1, 100)(text)
    except ValueError as error:
        raise ValueError(f"{error}, https or elsewhere") from None


class Kind(NamedTuple):
    example: str
    where: Literal["needed", "optional", "none"] = "none"
    value: Callable[[str], Any] | None = None
    default: str | None = None
    # A trait of the server, which would mean nothing on the first attempt alone.
    is_lasting: bool = False


KINDS = {
    "stall": Kind("stall@2048:6s", "needed", _seconds),
    "reset": Kind("reset@50%", "needed"),
    "close": Kind("close@1000", "needed"),
    "hang": Kind("hang@head", "optional"),
    "refuse": Kind("refuse:3s", value=_seconds),
    "delay": Kind("delay:2s", value=_seconds),
    "jitter": Kind("jitter:200ms", value=_seconds),
    "burst": Kind("burst:4096", value=_size),
    "segment": Kind("segment:1-40", value=_sizes),
    "split": Kind("split@17", "optional"),
    "chunked": Kind("chunked:1-99", value=_sizes, default="1-999"),
    "extensions": Kind("extensions"),
    "trailers": Kind("trailers"),
    "no-length": Kind("no-length"),
    "length": Kind("length:+10", value=_difference),
    "status": Kind("status:503", value=_whole(400, 599)),
    "redirect": Kind("redirect:3", value=_redirection, default="1"),
    "ignore-range": Kind("ignore-range", is_lasting=True),
    "weak-etag": Kind("weak-etag", is_lasting=True),
    "change": Kind("change"),
    "gzip": Kind("gzip"),
    "not-http": Kind("not-http"),
    "continue": Kind("continue"),
    "long-header": Kind("long-header:5000", value=_size, default="3000"),
    "odd-case": Kind("odd-case"),
}


@dataclass(frozen=True)
class Fault:
    """The parts as they were written, and None for those left out."""

    name: str
    where: str | None = None
    argument: str | None = None
    attempts: str | None = None

    @cached_property
    def value(self) -> Any:
        kind = KINDS[self.name]
        return kind.value(self.argument or kind.default or "") if kind.value else None

    @property
    def is_in_head(self) -> bool:
        return self.name in ("hang", "delay") if self.where is None else "head" in self.where

    def offset(self, length: int) -> int:
        """Where it strikes, in a head or a body of this length."""
        if self.where is None:
            return 0
        if self.where == "head":
            return length // 2
        if self.where.startswith("head"):
            return min(int(self.where[5:]), length - 1)
        return length * Fraction(self.where[:-1]) // 100 if "%" in self.where else int(self.where)

    def strikes(self, attempt: int) -> bool:
        chosen = self.attempts or ("all" if KINDS[self.name].is_lasting else "1")
        spans = (part.split("-") for part in chosen.split(","))
        return chosen == "all" or any(int(span[0]) <= attempt <= int(span[-1]) for span in spans)

    def __str__(self) -> str:
        parts = {"@": self.where, ":": self.argument, "/": self.attempts}
        return self.name + "".join(mark + part for mark, part in parts.items() if part)


def parse_fault(text: str) -> Fault:
    match = _FAULT.fullmatch(text.strip())
    name = match[1] if match else re.split("[@:/]", text)[0]
    if name not in KINDS:
        near = difflib.get_close_matches(name.lower(), KINDS, n=1)
        hint = f"did you mean {KINDS[near[0]].example}?" if near else f"known: {', '.join(KINDS)}"
        raise UsageError(f"unknown fault {text!r}; {hint}")
    try:
        if not match:
            raise ValueError("its parts are NAME@WHERE:VALUE/ATTEMPTS, and none may be empty")
        return _checked(Fault(*match.groups()))
    except ValueError as error:
        raise UsageError(
            f"bad fault {text!r}: {error}; for example {KINDS[name].example}"
        ) from None


def _checked(fault: Fault) -> Fault:
    kind = KINDS[fault.name]
    if kind.where == ("none" if fault.where else "needed"):
        raise ValueError(f"{fault.name} {'takes no' if fault.where else 'needs a'} place")
    if fault.where and not _WHERE.fullmatch(fault.where):
        raise ValueError("a place is a body offset, a percentage, head or head+N")
    if fault.argument and not kind.value:
        raise ValueError(f"{fault.name} takes no value")
    if kind.value and not (fault.argument or kind.default):
        raise ValueError(f"{fault.name} needs a value")
    if kind.value:
        kind.value(fault.argument or kind.default or "")
    if fault.attempts:
        spans = [part.split("-") for part in fault.attempts.split(",")]
        is_sound = _ATTEMPTS.fullmatch(fault.attempts) and all(
            len(span) == 1 or int(span[0]) <= int(span[1]) for span in spans
        )
        if not is_sound:
            raise ValueError("attempts are written like /2, /1-3, /1,3 or /all")
    return fault
