"""The hardware faults that the virtual board can have, each written `NAME` or `NAME=VALUE`."""

import bisect
import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from rig.errors import UsageError

_UNITS = {"ms": 0.001, "s": 1, "": 1, "m": 60, "h": 3600, "d": 86400}
_HOUR, _YEAR = 3600, 366 * 86400


class Quirk(NamedTuple):
    parse: Callable[[str], Any] | None = None
    default: str | None = None


class Recurrence(NamedTuple):
    period: int
    first: int


class Pull(NamedTuple):
    seconds: float
    after_bytes: int


class Analog(NamedTuple):
    # None for one that varies.
    reading: int | None
    seed: int = 0


def _analog(text: str) -> Analog:
    kind, _, seed = text.lower().partition("@")
    if kind == "varying":
        return Analog(None, int(seed or 0))
    reading = {"low": "0", "high": "1023"}.get(text.lower(), text)
    if not reading.isdecimal() or int(reading) > 1023:
        raise ValueError("expected low, high, varying, varying@SEED, or a reading up to 1023")
    return Analog(int(reading))


class ClockWrap(NamedTuple):
    counter: str
    seconds: float


class Outages:
    """When parts of the network are away: `cable@120s+5m,dns@1h+10m`."""

    def __init__(self, text: str) -> None:
        # For each part, in order, the times at which it goes and comes back.
        self._edges: dict[str, list[float]] = {"cable": [], "dhcp": [], "dns": [], "server": []}
        for start, length, part in sorted(map(self._window, text.split(","))):
            edges = self._edges[part]
            if edges and start <= edges[-1]:
                edges[-1] = max(edges[-1], start + length)
            else:
                edges += start, start + length

    def _window(self, text: str) -> tuple[float, float, str]:
        if not (match := re.fullmatch(r"(\w+)@(.+)\+(.+)", text)) or match[1] not in self._edges:
            raise ValueError(f"expected PART@START+LENGTH, of the parts {', '.join(self._edges)}")
        return _seconds(match[2], _YEAR), _seconds(match[3], _YEAR), match[1]

    def time_left(self, part: str, now: float) -> float:
        index = bisect.bisect(edges := self._edges[part], now)
        return edges[index] - now if index % 2 else 0

    @property
    def end(self) -> float:
        return max(edges[-1] for edges in self._edges.values() if edges)

    def last_end(self, start: float, end: float) -> float:
        """Of the outages that are on at any moment between these times; 0 without any."""
        ends = [0.0]
        for edges in self._edges.values():
            index = bisect.bisect(edges, end)
            ends += edges[index : index + 1] if index % 2 else edges[index - 1 : index]
        return max(ends) if max(ends) > start else 0.0

    def next_edge(self, part: str, now: float) -> float | None:
        index = bisect.bisect(edges := self._edges[part], now)
        return edges[index] if index < len(edges) else None


def _seconds(text: str, most: int = _HOUR) -> float:
    unit = next(unit for unit in ("ms", "s", "m", "h", "d", "") if text.endswith(unit))
    if not 0 <= (seconds := float(text.removesuffix(unit)) * _UNITS[unit]) <= most:
        raise ValueError(f"expected 0 to {most} seconds")
    return seconds


def _megahertz(text: str) -> float:
    if not 0 < (megahertz := float(text)) <= 8:
        raise ValueError("expected megahertz, up to 8")
    return megahertz * 1e6


def _count(text: str) -> int:
    if (count := int(text)) < 1:
        raise ValueError("expected a count from 1")
    return count


def _recurrence(text: str) -> Recurrence:
    period, has_first, first = text.partition("@")
    return Recurrence(_count(period), _count(first if has_first else period))


def _pull(text: str) -> Pull:
    time, has_place, place = text.partition("@")
    return Pull(_seconds(time), _count(place) if has_place else 1000)


def _clock_wrap(text: str) -> ClockWrap:
    counter, has_time, time = text.partition("@")
    if not (seconds := _seconds(time, 30 * 24 * _HOUR) if has_time else 60):
        raise ValueError("expected a time after power-on")
    return ClockWrap(_one_of("millis16", "millis32", "micros32")(counter), seconds)


def _phrases(text: str) -> list[str]:
    if not all(phrases := text.split(",")):
        raise ValueError("expected words from a report, such as MISO")
    return phrases


def _one_of(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text.lower() not in choices:
            raise ValueError(f"expected one of {', '.join(choices)}")
        return text.lower()

    return parse


# The names of `card.images.LAYOUTS`: cards that work, and those that are full or to be refused.
SOUND_LAYOUTS = (
    *("fat32", "fat32-bare", "fat16", "fat16-bare", "64k-clusters", "blank", "fragmented"),
    *("single-fat", "page-label", "worn-root", "full-root-fat32", "second-partition"),
    *("stale-boot-sector", "logical", "gpt", "gpt-efi", "hybrid-mbr"),
)
BAD_LAYOUTS = (
    *("full", "no-room", "full-root", "fat12", "exfat", "gpt-exfat", "unformatted", "overlapping"),
    *("past-partition", "past-card", "logical-loop", "gpt-bad-crc", "hybrid-conflict"),
)
# docs/virtual-board.md says what each does.
QUIRKS = {
    "slow-reset": Quirk(_seconds, "0.56"),
    "slow-soft-reset": Quirk(_seconds, "0.2"),
    "needs-gap": Quirk(),
    "late-link": Quirk(_seconds, "2"),
    "pull-cable": Quirk(_pull, "3"),
    "outage": Quirk(Outages),
    "gateway": Quirk(),
    "slow-arp": Quirk(_seconds, "1.2"),
    "no-arp": Quirk(),
    "no-dhcp": Quirk(),
    "slow-dhcp": Quirk(_seconds, "3"),
    "long-offer": Quirk(),
    "odd-offer": Quirk(),
    "other-clients": Quirk(),
    "lease": Quirk(lambda text: min(_count(text), 0xFFFFFFFF)),
    "strict-lease": Quirk(),
    "ring-start": Quirk(lambda text: int(text, 16) & 0xFFFF, "FFF0"),
    "torn-size": Quirk(),
    "fin-with-data": Quirk(),
    "rst-loses-data": Quirk(),
    "no-send-ok": Quirk(),
    "port-memory": Quirk(),
    "no-shield": Quirk(_one_of("00", "ff"), "ff"),
    "card": Quirk(_one_of(*SOUND_LAYOUTS, *BAD_LAYOUTS)),
    "card-type": Quirk(_one_of("v1", "v2", "sdhc")),
    "no-card": Quirk(),
    "crc-required": Quirk(),
    "no-crc-checking": Quirk(),
    "rubbish": Quirk(),
    "busy": Quirk(_seconds, "0.9"),
    "card-clock": Quirk(_megahertz, "4"),
    "read-error": Quirk(_count, "1"),
    "damaged-write": Quirk(_count, "1"),
    "write-protected": Quirk(),
    "write-error": Quirk(_count, "1"),
    "data-write-error": Quirk(_count, "1"),
    "pull-card": Quirk(_count, "1"),
    "reset-in-write": Quirk(_count, "1"),
    "power-cut": Quirk(_count, "1"),
    "lose-input": Quirk(_recurrence, "700"),
    "damage-input": Quirk(_recurrence, "700"),
    "lose-output": Quirk(_recurrence, "3000"),
    "damage-output": Quirk(_recurrence, "3000"),
    "noise": Quirk(),
    "analog": Quirk(_analog, "varying"),
    "reset": Quirk(_count, "1"),
    "freeze": Quirk(_count, "1"),
    "lock-up": Quirk(_count, "1"),
    "clock-wrap": Quirk(_clock_wrap, "millis32@60"),
    "no-skipping": Quirk(),
    "tolerate": Quirk(_phrases),
}
# Sets for a search to draw from.
DHCP_HABITS = ("long-offer", "odd-offer", "other-clients", "slow-dhcp", "lease=120")
SLOW_STARTS = ("slow-reset", "late-link")
# What sound hardware has with any value, and what up to so many seconds.
_ORDINARY = (
    *("gateway", "long-offer", "odd-offer", "other-clients", "strict-lease", "ring-start"),
    *("torn-size", "fin-with-data", "rst-loses-data", "card-type", "crc-required"),
    *("no-crc-checking", "rubbish", "analog", "tolerate", "clock-wrap", "no-skipping"),
)
_ORDINARY_SECONDS = {
    "slow-reset": 0.56,
    "slow-soft-reset": 0.2,
    "late-link": 35,
    "slow-arp": 0.5,
    "slow-dhcp": 3.9,
    "busy": 0.9,
}
_SHORTEST_ORDINARY_LEASE = 60


def is_ordinary(text: str) -> bool:
    """Whether sound hardware has this quirk too, so that a failure under it is the firmware's."""
    name, value = _parse(text)
    if name in _ORDINARY_SECONDS:
        return bool(round(value, 6) <= _ORDINARY_SECONDS[name])
    if name == "lease":
        return bool(value >= _SHORTEST_ORDINARY_LEASE)
    return value in SOUND_LAYOUTS if name == "card" else name in _ORDINARY


def describes_the_hardware(text: str) -> bool:
    """Whether the quirk says what the bench is like, and not what happens to it in a run."""
    return is_ordinary(text) and text.partition("=")[0] not in ("clock-wrap", "strict-lease")


class Quirks:
    """The active quirks. `get` gives one's value, True if it has none, and None if it is off."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self.is_counting = True
        self.set(texts)

    def set(self, texts: Iterable[str]) -> None:
        self._texts: dict[str, str] = {}
        for text in texts:
            name, _, value = text.partition("=")
            # Outages add up. Any other quirk replaces one of its name.
            adds = name == "outage" and name in self._texts
            self._texts[name] = f"{self._texts[name]},{value}" if adds else text
        self._values = dict(map(_parse, self._texts.values()))
        self.restart()

    def restart(self) -> None:
        self._occasions: Counter[str] = Counter()
        # Those that the firmware has met, so that a test can tell survival from a miss.
        self.injected: set[str] = set()

    @property
    def last_outage_end(self) -> float:
        return float(outages.end) if (outages := self.get("outage")) else 0.0

    def get(self, name: str, default: Any = None) -> Any:
        return self._values.get(name, default)

    def use(self, name: str, default: Any = None) -> Any:
        """As `get`, at a moment when the quirk makes a difference."""
        self.note(name)
        return self.get(name, default)

    def note(self, name: str, is_injected: bool = True) -> bool:
        """True, and remembered, if the quirk is on and its moment has come."""
        if is_injected := is_injected and name in self._values:
            self.injected.add(name)
        return is_injected

    def is_due(self, name: str) -> bool:
        """Count one occasion for a quirk that acts at the Nth, or at every Nth."""
        if not self.is_counting or name not in self._values:
            return False
        is_now = self._occasions_left(name) == 1
        self._occasions[name] += 1
        return self.note(name, is_now)

    def is_to_come(self, name: str) -> bool:
        """Whether a quirk that counts its occasions can still act."""
        return self.is_counting and name in self._values and self._occasions_left(name) > 0

    def remaining(self) -> tuple[str, ...]:
        """The quirks, written so that a fresh board meets them as this one will from now on."""
        texts = []
        for name, text in self._texts.items():
            if not self._occasions[name]:
                texts.append(text)
            elif isinstance(value := self._values[name], Recurrence):
                texts.append(f"{name}={value.period}@{self._occasions_left(name)}")
            elif (left := self._occasions_left(name)) > 0:
                texts.append(f"{name}={left}")
        return tuple(texts)

    def _occasions_left(self, name: str) -> int:
        """Up to and including the one at which it next acts."""
        value, count = self._values[name], self._occasions[name]
        if isinstance(value, Pull):
            return 1 - count
        if not isinstance(value, Recurrence):
            return int(value) - count
        left = value.first - count
        return left if left > 0 else (left - 1) % value.period + 1


def _parse(text: str) -> tuple[str, Any]:
    name, _, value = text.partition("=")
    if name not in QUIRKS:
        raise UsageError(f"there is no quirk {name!r}; there are: {', '.join(QUIRKS)}")
    parse, default = QUIRKS[name]
    if value and not parse:
        raise UsageError(f"the quirk {name} takes no value")
    try:
        return name, parse(value or default or "") if parse else True
    except ValueError as error:
        raise UsageError(f"bad quirk {text!r}: {error}") from error
