"""Pages against rates: where the board saturates, and where it fails."""

from collections.abc import Sequence
from typing import Any

from rig.case import Case, policy_of
from rig.pages import SavedPage
from rig.result import VERSION, Result
from rig.server import format_rate
from rig.server.networks import NETWORKS
from rig.settings import Settings

DEFAULT_RATES = (5e3, 10e3, 20e3, 50e3, 100e3, 150e3, 200e3, 300e3, 500e3, None)
# Below this size the commit, not the transfer, sets the achieved rate.
_TELLING_SIZE = 16_000
_KEEPING_UP = 0.9
# They are the line that is being measured. Any other fault only hides its speed.
_NETWORK_FAULTS = {str(fault) for network in NETWORKS.values() for fault in network.faults}


def sweep_cases(pages: Sequence[SavedPage], settings: Settings) -> list[Case]:
    offered = settings.rate or DEFAULT_RATES
    if settings.network and offered == ((most := NETWORKS[settings.network].rate),):
        offered = (*(rate for rate in DEFAULT_RATES if rate and rate < most), most)
    rates = sorted(set(offered), key=lambda rate: rate or float("inf"))
    return [
        Case(page, rate, settings.fault, settings.seed, policy_of(settings))
        for page in pages
        for rate in rates
    ]


def saturation_rate(results: Sequence[Result]) -> float | None:
    """The lowest offered rate of which the large pages together achieved less than 90%."""
    telling = _telling(results)
    for rate in sorted({result.rate for result in telling if result.rate}):
        if _achieved([result for result in telling if result.rate == rate]) < _KEEPING_UP * rate:
            return rate
    return None


def summarise(results: Sequence[Result]) -> dict[str, Any]:
    telling = _telling(results)
    by_rate = [[r for r in telling if r.rate == rate] for rate in {r.rate for r in telling}]
    failing = dict.fromkeys(format_rate(r.rate) for r in results if not r.passed)
    return {
        "version": VERSION,
        "saturates_at": saturation_rate(results),
        "top_rate": max(map(_achieved, by_rate), default=None),
        "fails_at": list(failing),
        "results": [result.to_json() for result in results],
    }


def conclusion(results: Sequence[Result]) -> str:
    summary = summarise(results)
    if summary["top_rate"] is None:
        speed = (
            f"Saturation shows only on a page of {_TELLING_SIZE:,} bytes or more, without faults."
        )
    else:
        offered = summary["saturates_at"]
        where = f"saturates at {format_rate(offered)}" if offered else "keeps up with every rate"
        speed = f"The board {where}; the most it achieves is {summary['top_rate'] / 1e3:.1f} kB/s."
    fails = ", ".join(summary["fails_at"])
    return f"{speed}\n{f'It fails at: {fails}.' if fails else 'It fails at no rate.'}"


def _telling(results: Sequence[Result]) -> list[Result]:
    return [
        result
        for result in results
        if result.passed
        and result.throughput
        and result.page_bytes >= _TELLING_SIZE
        and _NETWORK_FAULTS.issuperset(result.faults)
    ]


def _achieved(results: Sequence[Result]) -> float:
    return sum(r.body_bytes or 0 for r in results) / sum(r.transfer_time or 0 for r in results)
