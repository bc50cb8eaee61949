"""Speed tests: pages against rates, or round trips against windows, and what follows from them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Literal, NamedTuple

from rig.bench import Bench
from rig.case import Case, policy_of
from rig.check.replay import replay_command
from rig.errors import worst_verdict
from rig.pages import SavedPage
from rig.result import Result
from rig.server import format_rate, parse_fault
from rig.server.networks import NETWORKS
from rig.settings import Settings

DEFAULT_RATES = (5e3, 10e3, 20e3, 50e3, 100e3, 150e3, 200e3, 300e3, 500e3, None)
LATENCIES = ("1ms", "10ms", "30ms", "100ms", "300ms", "1s")
# The stock library's window, twice that, and the board's own.
_WINDOWS = (2048, 4096, None)
# Below this size the commit, not the transfer, sets the achieved rate.
TELLING_SIZE = 16_000
_KEEPING_UP = 0.9
# They are the network that is being measured. Any other fault only hides its speed.
_NETWORK_FAULTS = {fault for network in NETWORKS.values() for fault in network.faults}
# These neither lose anything, nor let the server catch up.
_STEADY_FAULTS = ("latency", "window")
# A board's clock may be off by this share, and it may see the first byte so many seconds late.
_CLOCK_ERROR, _LATE_START = 0.03, 0.02
_EXTRA_TRIES = 2
SpeedVerdict = Literal["passed", "failed", "unclear", "error"]


@dataclass(frozen=True)
class Measurement:
    """The repeats of one case. A download that does not pass is the last."""

    case: Case
    results: tuple[Result, ...]

    @property
    def result(self) -> Result:
        """The one to show."""
        return self.results[-1]

    @property
    def gave_up(self) -> bool:
        return self.result.outcome == "gave-up"

    @property
    def speeds(self) -> list[float]:
        """Empty unless every repeat got the page."""
        if not _got_the_page(self.result):
            return []
        true = (each for each in self.results if not _is_too_fast(self.case, each))
        return [each.throughput for each in true if each.throughput]

    @property
    def achieved(self) -> float | None:
        return median(self.speeds) if self.speeds else None

    @property
    def spread(self) -> float | None:
        """From the slowest repeat to the fastest, as a share of their median."""
        speeds = self.speeds
        return (max(speeds) - min(speeds)) / median(speeds) if len(speeds) > 1 else None

    @property
    def is_unmeasured(self) -> bool:
        """Every try came out faster than the server had sent."""
        return not self.speeds and _is_too_fast(self.case, self.result)

    @property
    def latency(self) -> float | None:
        return next((each.value for each in self.case.faults if each.name == "latency"), None)

    @property
    def window(self) -> int | None:
        """The one that the server kept to; None if no request came."""
        return next((entry["window"] for entry in self.result.timeline if "window" in entry), None)


class RateSummary(NamedTuple):
    # The lowest offered rate of which the large pages together achieved less than 90%.
    saturates_at: float | None
    top_rate: float | None


def rate_cases(pages: Sequence[SavedPage], settings: Settings) -> list[Case]:
    offered = settings.rate or DEFAULT_RATES
    if settings.network and offered == ((most := NETWORKS[settings.network].rate),):
        offered = (*(rate for rate in DEFAULT_RATES if rate and rate < most), most)
    rates = sorted(set(offered), key=lambda rate: rate or float("inf"))
    return [
        Case(page, rate, settings.fault, settings.seed, policy_of(settings))
        for page in pages
        for rate in rates
    ]


def latency_cases(pages: Sequence[SavedPage], settings: Settings) -> list[Case]:
    """Only the largest page: the more windows it fills, the less the first one counts."""
    page = max(pages, key=lambda page: len(page.body))
    rate = settings.rate[0] if settings.rate else None
    kept = tuple(fault for fault in settings.fault if fault.name not in _STEADY_FAULTS)
    cases = []
    for window in _WINDOWS:
        for latency in LATENCIES:
            added = [f"latency:{latency}", *([f"window:{window}"] if window else [])]
            faults = (*kept, *map(parse_fault, added))
            cases.append(Case(page, rate, faults, settings.seed, policy_of(settings)))
    return cases


def measure(bench: Bench, case: Case, repeats: int = 1, may_give_up: bool = False) -> Measurement:
    """A speed above the throttle is a late start of the clock, so that download is made again."""
    results: list[Result] = []
    for _ in range(repeats + _EXTRA_TRIES):
        result = bench.run(case)
        if result.passed and result.outcome == "gave-up" and not may_give_up:
            result = _judge_giving_up(bench.settings, case, result)
        results.append(result)
        counted = sum(not _is_too_fast(case, each) for each in results)
        if counted == repeats or not _got_the_page(result):
            break
    return Measurement(case, tuple(results))


def summarise_rates(measurements: Sequence[Measurement]) -> RateSummary:
    telling = [
        each
        for each in measurements
        if each.speeds
        and len(each.case.page.body) >= TELLING_SIZE
        and _NETWORK_FAULTS.issuperset(each.case.faults)
    ]
    achieved = {
        rate: _together([each for each in telling if each.case.rate == rate])
        for rate in {each.case.rate for each in telling}
    }
    behind = (rate for rate, speed in achieved.items() if rate and speed < _KEEPING_UP * rate)
    return RateSummary(min(behind, default=None), max(achieved.values(), default=None))


def by_window(measurements: Iterable[Measurement]) -> list[Measurement]:
    """One for each window and latency, in that order. Of two, the one that did not get the page."""
    last_wins = sorted(measurements, key=lambda each: (not each.result.passed, not each.speeds))
    points = {(each.window or 0, each.latency or 0): each for each in last_wins}
    return [points[key] for key in sorted(points)]


def places(measurements: Iterable[Measurement], over: str) -> list[str]:
    """Their rates or round trips, each once."""
    names = (
        format_rate(each.case.rate) if over == "rate" else f"{(each.latency or 0) * 1000:g} ms"
        for each in measurements
    )
    return list(dict.fromkeys(names))


def judge_speed(measurements: Sequence[Measurement], least: float) -> tuple[SpeedVerdict, str]:
    """The verdict on `--min-speed`, and its sentence."""
    fastest = max((each.achieved or 0 for each in measurements), default=0)
    wanted = f"--min-speed {format_rate(least)}"
    if fastest >= least:
        return "passed", f"At {fastest / 1e3:.1f} kB/s it meets {wanted}."
    # Those that were offered enough, and gave no speed through no fault of the firmware's.
    unknown: list[SpeedVerdict] = [
        "error" if each.is_unmeasured or each.result.verdict == "error" else "unclear"
        for each in measurements
        if not (each.speeds or each.gave_up or each.result.verdict == "failed")
        and (each.case.rate or least) >= least
    ]
    if unknown:
        return worst_verdict(unknown), f"It is not known whether it meets {wanted}."
    if not fastest:
        return "failed", f"No download gave a speed, so it misses {wanted}."
    return "failed", f"Its fastest download, at {fastest / 1e3:.1f} kB/s, misses {wanted}."


def _got_the_page(result: Result) -> bool:
    return result.passed and result.outcome not in ("gave-up", "skipped")


def _is_steady(case: Case) -> bool:
    return all(fault.name in _STEADY_FAULTS for fault in case.faults)


def _is_too_fast(case: Case, result: Result) -> bool:
    if not (case.rate and result.throughput and _got_the_page(result) and _is_steady(case)):
        return False
    sending = (result.body_bytes or 0) / case.rate
    return (result.transfer_time or 0) < sending * (1 - _CLOCK_ERROR) - _LATE_START


def _judge_giving_up(settings: Settings, case: Case, result: Result) -> Result:
    """A speed test that does not get its page has failed, unless a fault gave it a reason."""
    # The reply begins after two round trips.
    silence = 2 * max((each.value for each in case.faults if each.name == "latency"), default=0)
    if not _is_steady(case) or silence >= case.policy.idle:
        return result
    options = (*settings.bench_options, "--must-succeed")
    return replace(
        result,
        verdict="failed",
        problem="gave-up",
        message="it gave up on a download that was only slow",
        replay=replay_command(case, options, settings.quirk, settings.keys_in_file),
    )


def _together(measurements: Sequence[Measurement]) -> float:
    """Each page counts by its time."""
    sizes = [len(each.case.page.body) for each in measurements]
    times = (size / median(each.speeds) for size, each in zip(sizes, measurements, strict=True))
    return sum(sizes) / sum(times)
