"""Round trips against windows: the speed that a far server leaves a board."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from rig.case import Case, policy_of
from rig.pages import SavedPage
from rig.result import VERSION, Result
from rig.server import parse_fault
from rig.settings import Settings

LATENCIES = ("1ms", "10ms", "30ms", "100ms", "300ms", "1s")
# The stock library's window, twice that, and the board's own.
_WINDOWS = (2048, 4096, None)


class LatencyPoint(NamedTuple):
    """`window` is the one that the server kept to; None if no request came."""

    page: str
    latency: float
    window: int | None
    achieved: float | None
    passed: bool

    @property
    def limit(self) -> float | None:
        """One window in each round trip."""
        return self.window and self.window / self.latency


def sweep_cases(pages: Sequence[SavedPage], settings: Settings) -> list[Case]:
    """Only the largest page: the more windows it fills, the less the first one counts."""
    page = max(pages, key=lambda page: len(page.body))
    rate = settings.rate[0] if settings.rate else None
    kept = tuple(fault for fault in settings.fault if fault.name not in ("latency", "window"))
    cases = []
    for window in _WINDOWS:
        for latency in LATENCIES:
            line = [f"latency:{latency}", *([f"window:{window}"] if window else [])]
            faults = (*kept, *map(parse_fault, line))
            cases.append(Case(page, rate, faults, settings.seed, policy_of(settings)))
    return cases


def latency_points(results: Iterable[Result]) -> list[LatencyPoint]:
    """One for each window and latency, in that order. A failure is never hidden by a repeat."""
    points: dict[tuple[int, float], LatencyPoint] = {}
    for point in sorted(map(_point, results), key=lambda point: not point.passed):
        points[point.window or 0, point.latency] = point
    return [points[key] for key in sorted(points)]


def summarise(results: Sequence[Result]) -> dict[str, Any]:
    return {
        "version": VERSION,
        "points": [point._asdict() | {"limit": point.limit} for point in latency_points(results)],
        "results": [result.to_json() for result in results],
    }


def conclusion(results: Sequence[Result]) -> str:
    """A table: a row for each latency, and a column for each window."""
    points = {(each.latency, each.window): each for each in latency_points(results)}
    windows = list(dict.fromkeys(window for _, window in points))
    rows = [["round trip", *(f"window {window or '?'}" for window in windows)]]
    for latency in sorted({latency for latency, _ in points}):
        cells = (_cell(points.get((latency, window))) for window in windows)
        rows.append([f"{latency * 1000:g} ms", *cells])
    return "\n".join("".join(f"{cell:>14}" for cell in row) for row in rows)


def _point(result: Result) -> LatencyPoint:
    latency = next(each.value for each in map(parse_fault, result.faults) if each.name == "latency")
    window = next((entry["window"] for entry in result.timeline if "window" in entry), None)
    achieved = result.throughput if result.passed and result.outcome != "gave-up" else None
    return LatencyPoint(result.page, latency, window, achieved, result.passed)


def _cell(point: LatencyPoint | None) -> str:
    if not point:
        return "-"
    if point.achieved:
        return f"{point.achieved / 1000:.1f} kB/s"
    return "gave up" if point.passed else "fails"
