"""The one syntax for faults: `NAME[@WHERE][:VALUE][/ATTEMPTS]`.

A new fault is a subclass of `Kind`, and a row in `table.KINDS`.
"""

import difflib
import random
import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from rig.errors import UsageError
from rig.server.faults.kind import Kind, RandomParts
from rig.server.faults.table import KINDS
from rig.server.faults.values import attempt_spans, check_place, offset_of, seconds

__all__ = ["KINDS", "Fault", "parse_fault", "parse_time", "random_fault"]

_FAULT = re.compile(r"([^@:/]*)(?:@([^:/]+))?(?::([^/]+))?(?:/(.+))?", re.DOTALL)


@dataclass(frozen=True)
class Fault:
    """The parts as they were written, and None for those left out."""

    name: str
    where: str | None = None
    argument: str | None = None
    attempts: str | None = None

    @cached_property
    def effect(self) -> Kind:
        kind = KINDS[self.name]
        text = self.argument or kind.default_value or ""
        return kind(self.where, kind.parse_value(text) if kind.parse_value else None)

    @property
    def value(self) -> Any:
        return self.effect.value

    @property
    def is_in_headers(self) -> bool:
        return self.effect.is_in_headers

    def offset(self, length: int) -> int:
        """Where it is injected, in headers or a body of this length."""
        return offset_of(self.where, length)

    @property
    def is_ordinary(self) -> bool:
        """Healthy servers and networks do this every day, so a client may not give up on it."""
        return self.effect.is_ordinary

    @property
    def is_habit(self) -> bool:
        """A trait of a server or its network, which a retry would meet again."""
        return self.effect.is_habit

    def as_habit(self) -> "Fault":
        """On all attempts, if it is a habit and names none."""
        is_once = not (self.attempts or self.effect.is_lasting)
        return replace(self, attempts="all") if self.is_habit and is_once else self

    @cached_property
    def attempt_spans(self) -> tuple[range, ...]:
        return attempt_spans(self.attempts or ("all" if KINDS[self.name].is_lasting else "1"))

    def is_on(self, attempt: int) -> bool:
        return any(attempt in span for span in self.attempt_spans)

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


def parse_time(text: str) -> float:
    """The seconds in `6s` or `250ms`."""
    try:
        return seconds(text.strip())
    except ValueError as error:
        raise UsageError(f"bad time {text!r}: {error}") from None


def random_fault(generator: random.Random, size: int, idle: float) -> Fault:
    """A fault for a page of `size` bytes, and a board that waits `idle` seconds for data."""
    [name] = generator.choices(list(KINDS), [kind.weight for kind in KINDS.values()])
    form = KINDS[name].random_form(RandomParts(generator, size, idle))
    attempts = generator.choice(["", "", "", "", "/2", "/1-2", "/1-3", "/all"])
    return parse_fault(name + form + attempts)


def _checked(fault: Fault) -> Fault:
    kind = KINDS[fault.name]
    if kind.takes_place == ("none" if fault.where else "needed"):
        raise ValueError(f"{fault.name} {'takes no' if fault.where else 'needs a'} place")
    if fault.where:
        check_place(fault.where)
    if fault.argument and not kind.parse_value:
        raise ValueError(f"{fault.name} takes no value")
    if kind.parse_value and not (fault.argument or kind.default_value):
        raise ValueError(f"{fault.name} needs a value")
    if kind.parse_value and fault.argument:
        kind.parse_value(fault.argument)
    if fault.attempts:
        attempt_spans(fault.attempts)
    return fault
