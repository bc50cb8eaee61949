"""From runs to the report's HTML."""

import json
from collections.abc import Sequence
from datetime import UTC
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from rig.causes.models import common_prefix
from rig.console import counted, duration
from rig.report import charts, history
from rig.report.record import BenchFacts, Night, Outcome, SavedNight, from_json

# Every failure of the last night is shown in full; of earlier ones, this many a section.
_EARLIER_IN_FULL = 10
_LONGEST_MESSAGE = 6_000

Series = dict[str, list[float | None]]
"""A figure for each night, by its unit."""


class Trend(NamedTuple):
    title: str
    latest: str
    chart: str


def render_page(template: str, **values: object) -> str:
    """A template that extends base.html. It can draw a `Result.timeline` with `timeline_plot`."""
    environment = Environment(
        loader=PackageLoader("rig.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        by_finding=_by_finding,
        counted=counted,
        when=_when,
        duration=duration,
        clipped=_clipped,
        rate=_rate,
    )
    environment.globals.update(plot=_plot, split_diff=_split_diff, timeline_plot=_timeline_plot)
    with charts.chart_style():
        return environment.get_template(template).render(**values)


def render(runs: Sequence[SavedNight], damaged: dict[str, str]) -> str:
    traced = history.trace_changes(runs)
    comparable = history.same_bench(runs)
    recent = comparable[-history.RECENT_NIGHTS :]
    verdicts = history.recent_verdicts(recent)
    last = runs[-1].night
    latencies = [each for each in last.latency if each.window and each.latency]
    with charts.chart_style():
        return render_page(
            "report.html",
            night=last,
            changes=traced[-1],
            verdict_of={outcome.id: outcome.verdict for outcome in last.outcomes},
            traced=traced,
            damaged=damaged,
            recent=recent,
            verdicts=verdicts,
            flaky=[test for test, each in verdicts.items() if history.is_flaky(each, recent)],
            explored_earlier=[
                history.LastFailure(outcome, run, run)
                for run in reversed(recent[:-1])
                for outcome in run.night.having("failed")
                if outcome.stage in ("soak", "explore", "fuzz")
            ],
            in_full=_EARLIER_IN_FULL,
            sweep_chart=charts.sweep_chart(last.sweep) if last.sweep else None,
            latency_chart=charts.latency_chart(latencies)
            if any(p.achieved for p in latencies)
            else None,
            soak_charts=charts.soak_charts(last.soak.trend) if last.soak else {},
            trends=_trends([run.night for run in comparable]),
            coverage_trends=_coverage_trends([run.night for run in comparable]),
        )


def _trends(nights: Sequence[Night]) -> list[Trend]:
    benches = [night.bench or BenchFacts() for night in nights]
    trends: dict[str, Series] = {
        "Throughput": {"bytes a second": [_top_rate(night) for night in nights]},
        "Flash": {"bytes": [bench.flash for bench in benches]},
        "RAM": {
            "bytes static": [bench.static_ram for bench in benches],
            "bytes of stack": [night.peak_stack for night in nights],
        },
    }
    return [
        Trend(title, _latest(series), charts.trend_chart(nights, series))
        for title, series in trends.items()
        if any(map(any, series.values()))
    ]


def _top_rate(night: Night) -> float | None:
    """The first nights stored the best of what passed, which is no speed if the fastest failed."""
    has_failed = any(each.stage == "sweep" for each in night.having("failed"))
    return None if has_failed and not night.usual else night.top_rate


def _coverage_trends(nights: Sequence[Night]) -> list[Trend]:
    lines: Series = {"% of the lines run": [night.percent_covered for night in nights]}
    branches: Series = {
        "branches": [each.fuzzing.branches if each.fuzzing else None for each in nights]
    }
    return [
        Trend(title, _latest(series, digits), charts.trend_chart(nights, series, top))
        for title, series, digits, top in (
            ("Your code", lines, 1, 104),
            ("Reached by fuzzing", branches, 0, 0),
        )
        if any(map(any, series.values()))
    ]


def _latest(series: Series, digits: int = 0) -> str:
    parts = []
    for unit, (*earlier, value) in series.items():
        if value is not None:
            before = next((each for each in reversed(earlier) if each is not None), value)
            change = round(value - before, digits)
            figure = f"{value:,.{digits}f} {unit}".replace(" %", "%")
            parts.append(figure + (f" ({change:+,.{digits}f})" if change else ""))
    return ", ".join(parts) or "not measured on the last night"


def _by_finding(failures: Sequence[history.LastFailure]) -> list[list[history.LastFailure]]:
    groups: dict[object, list[history.LastFailure]] = {}
    for failure in failures:
        groups.setdefault(failure.outcome.finding or id(failure), []).append(failure)
    # The shortest replay is that of the simplest row.
    return [sorted(same, key=lambda each: len(each.outcome.replay)) for same in groups.values()]


def _plot(run: SavedNight, outcome: Outcome) -> str | None:
    try:
        timeline = json.loads((run.folder / (outcome.check or "") / "timeline.json").read_bytes())
        return _timeline_plot(timeline)
    except (OSError, ValueError):
        return None


def _timeline_plot(timeline: object) -> str | None:
    events = from_json(list[charts.TimelineEntry], timeline)
    return charts.timeline_chart(events) if events else None


def _split_diff(expected: str, actual: str) -> tuple[str, str, str]:
    """What both start with, and the rest of each. A code's name is not cut in two."""
    shared = expected[
        : common_prefix(*(text.encode("ascii", "replace") for text in (expected, actual)))
    ]
    if shared.rfind("{") > shared.rfind("}"):
        shared = shared[: shared.rfind("{")]
    return shared, expected[len(shared) :], actual[len(shared) :]


def _when(run: SavedNight) -> str:
    return run.night.started.astimezone(UTC).strftime("%Y-%m-%d %H:%M")


def _rate(rate: float) -> str:
    return f"{rate / 1e3:g} kB/s"


def _clipped(text: str) -> str:
    """A traceback says most at its ends."""
    half = _LONGEST_MESSAGE // 2
    return text if len(text) <= _LONGEST_MESSAGE else f"{text[:half]}\n[…]\n{text[-half:]}"
