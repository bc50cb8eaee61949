"""Named networks: each is a rate with the faults of its line."""

from typing import NamedTuple

from rig.errors import UsageError
from rig.server.behaviour import USUAL_WINDOW
from rig.server.faults import Fault, parse_fault


class Network(NamedTuple):
    rate: float
    faults: tuple[Fault, ...]

    def time_for(self, size: int) -> float:
        """About how long a page takes to reach a board with the usual window."""
        round_trip: float = next(fault.value for fault in self.faults if fault.name == "latency")
        return max(size / self.rate, size / USUAL_WINDOW * round_trip)


def _network(kilobits: int, faults: str) -> Network:
    return Network(kilobits * 1000 / 8, tuple(map(parse_fault, faults.split())))


# docs/networks.md has a row for each.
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
