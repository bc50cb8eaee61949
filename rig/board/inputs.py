"""What a person would do to a sketch: type to it, and hold or press its inputs."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from rig.server import parse_time

_TIME = r"[\d.]+m?s"
_TYPED = re.compile(rf"(.*?)(?:@({_TIME}))?", re.DOTALL)
_PIN = re.compile(rf"(A?\d+)=(low|high|press|\d(?:\.\d+)?V)(?:@({_TIME})(?:\+({_TIME}))?)?", re.I)
_BETWEEN_LINES, _PRESS = 1.0, 0.2
_VOLTS = {"low": 0.0, "press": 0.0, "high": 5.0}


class PinLevel(NamedTuple):
    time: float
    pin: str
    # None lets the pin go.
    volts: float | None


@dataclass(frozen=True)
class Inputs:
    """Times are seconds from the sketch's start."""

    typed: tuple[tuple[float, bytes], ...] = ()
    pins: tuple[PinLevel, ...] = ()
    card_files: tuple[Path, ...] = ()
    # The card stays as the last run has left it.
    keeps_card: bool = False

    @property
    def last_time(self) -> float:
        return max([0.0, *(time for time, _ in self.typed), *(level.time for level in self.pins)])


def typed_lines(texts: Iterable[str]) -> Iterator[tuple[float, bytes]]:
    """Each `TEXT[@TIME]` as a line; without a time, a second after the one before."""
    time = 0.0
    for text in texts:
        match = _TYPED.fullmatch(text)
        assert match
        time = parse_time(match[2]) if match[2] else time + _BETWEEN_LINES
        yield time, os.fsencode(match[1]) + b"\n"


def pin_levels(text: str) -> list[PinLevel]:
    """The changes that `PIN=LEVEL[@TIME[+DURATION]]` stands for."""
    if not (match := _PIN.fullmatch(text)):
        raise ValueError(f"{text!r} is not like 2=low, A0=2.5V, 2=press@3s or 7=high@1s+500ms")
    pin, level = match[1].upper(), match[2].lower()
    volts = _VOLTS[level] if level in _VOLTS else float(level[:-1])
    if volts > _VOLTS["high"]:
        raise ValueError(f"{text!r} is above 5 V")
    is_press = level == "press"
    start = parse_time(match[3]) if match[3] else _BETWEEN_LINES * is_press
    duration = parse_time(match[4]) if match[4] else _PRESS if is_press else None
    release = [] if duration is None else [PinLevel(start + duration, pin, None)]
    return [PinLevel(start, pin, volts), *release]
