"""Rates, in bytes a second or None for no throttle, and networks: each a rate with its faults."""

import re
from decimal import Decimal
from typing import NamedTuple

from rig.errors import UsageError
from rig.server.behaviour import USUAL_WINDOW
from rig.server.faults import Fault, parse_fault

LOWEST, HIGHEST = 10, 1_000_000
_RATE = re.compile(r"(\d+\.?\d*|\.\d+) ?([kKM]?)(?:B(?:/s)?)?", re.ASCII)
_SCALES = {"": 1, "k": 1000, "K": 1000, "M": 1_000_000}


def parse_rate(text: str) -> float | None:
    if text.strip().lower() in ("max", "unthrottled"):
        return None
    if not (match := _RATE.fullmatch(text.strip())):
        raise UsageError(f"bad rate {text!r}: give bytes a second, such as 300, 2k, 1.5kB/s or max")
    rate = float(Decimal(match[1]) * _SCALES[match[2]])
    if not LOWEST <= rate <= HIGHEST:
        raise UsageError(f"bad rate {text!r}: rates go from 10 to 1M bytes a second, or are max")
    return rate


def format_rate(rate: float | None) -> str:
    if rate is None:
        return "max"
    unit = "M" if rate >= _SCALES["M"] else "k" if rate >= _SCALES["k"] else ""
    return f"{rate / _SCALES[unit]:.12g}{unit}"


class Network(NamedTuple):
    rate: float
    faults: tuple[Fault, ...]

    def time_for(self, size: int) -> float:
        """About how long a page takes to reach a board with the usual window."""
        round_trip: float = next(fault.value for fault in self.faults if fault.name == "latency")
        return max(size / self.rate, size / USUAL_WINDOW * round_trip)


def _network(kilobits: int, faults: str) -> Network:
    return Network(kilobits * 1000 / 8, tuple(map(parse_fault, faults.split())))


# docs/faults.md has a row for each.
NETWORKS = {
    "slow-3g": _network(400, "latency:2s"),
    "fast-3g": _network(1440, "latency:560ms"),
    "dial-up": _network(48, "latency:200ms"),
    "satellite": _network(2000, "latency:650ms loss:1%"),
    "bad-wifi": _network(1000, "latency:40ms loss:10% jitter:30ms/all"),
}


def network_named(name: str) -> Network:
    if name not in NETWORKS:
        raise UsageError(f"there is no network {name!r}; there are: {', '.join(NETWORKS)}")
    return NETWORKS[name]
