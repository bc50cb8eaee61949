"""The report's charts, as SVG in data URLs: an image runs no script, whatever its text."""

import base64
import contextlib
import io
import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, FuncFormatter, MaxNLocator, NullLocator

from rig.report.record import LatencyPoint, Night, ResourcePoint, SweepPoint

_BLUE, _GREY, _RED = "#2563a8", "#8a929c", "#c0362c"
_SERIES = (_BLUE, "#1d8a7a", "#8256b0")
_STYLE: dict[str, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "tagrig",
    "text.parse_math": False,
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 9,
    "axes.edgecolor": _GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e8ebee",
    "legend.frameon": False,
    "xtick.color": "#4b535c",
    "ytick.color": "#4b535c",
}
_ORDINARY_EVENTS = ("request", "head", "write", "latency", "done", "gone")
_MOST_LABELS = 12


@dataclass
class TimelineEntry:
    """An entry of the server's timeline."""

    time: float
    attempt: int
    event: str
    offset: int | None = None
    acked: int | None = None


@contextlib.contextmanager
def chart_style() -> Iterator[None]:
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def timeline_chart(events: Sequence[TimelineEntry]) -> str:
    """Body bytes over time, a line for each attempt, with the faults marked."""
    axes = _axes(7.6, 2.1, left=0.65, top=0.3)
    events = sorted(events, key=lambda event: event.time)
    for index, attempt in enumerate(sorted({event.attempt for event in events})):
        own = [event for event in events if event.attempt == attempt]
        for label, colour, counts in (
            ("written", _GREY, [event.offset for event in own]),
            ("acknowledged", _BLUE, [event.acked for event in own]),
        ):
            times = [event.time for event in own]
            label = "" if index else label
            axes.plot(times, _gaps(counts), color=colour, label=label, drawstyle="steps-post")
    faults = [event for event in events if event.event not in _ORDINARY_EVENTS]
    for index, fault in enumerate(faults):
        axes.axvline(fault.time, color=_RED, linestyle="--", linewidth=1)
        if index < _MOST_LABELS:
            # Staggered, since faults often come together.
            place = (fault.time, 0.9 - 0.14 * (index % 4))
            text = f" {_label(fault.event)}"
            axes.text(*place, text, color=_RED, transform=axes.get_xaxis_transform())
    axes.set(xlabel="seconds", ylabel="body bytes")
    axes.set_ylim(0, max(1, axes.get_ylim()[1]))
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.yaxis.set_major_formatter(EngFormatter(sep=""))
    axes.legend(loc="lower right", bbox_to_anchor=(1, 0.97), ncols=2, borderaxespad=0)
    return _data_url(axes)


def sweep_chart(points: Sequence[SweepPoint]) -> str:
    axes = _axes(5.0, 2.5, left=0.65)
    rates = sorted({point.offered for point in points if point.offered})
    unlimited = 2.5 * max(rates, default=1e5)
    axes.plot(rates, rates, color=_GREY, linestyle=":", label="keeping up")
    for index, page in enumerate(dict.fromkeys(point.page for point in points)):
        own = [point for point in points if point.page == page]
        axes.plot(
            [point.offered or unlimited for point in own],
            _gaps([point.achieved if point.passed else None for point in own]),
            marker=".",
            color=_SERIES[index % len(_SERIES)],
            label=_label(page),
        )
    if failed := [point for point in points if not point.passed]:
        offered = [point.offered or unlimited for point in failed]
        _mark_failures(axes, offered)
    limits = min(rates, default=unlimited / 2) / 1.25, unlimited * 1.25
    axes.set(xlim=limits, xscale="log", xlabel="offered, bytes a second", ylabel="achieved")
    axes.set_ylim(0, 1.2 * max([1e3, *(point.achieved or 0 for point in points if point.passed)]))
    ticks = _spaced(rates)
    labels = [EngFormatter(sep="")(rate) for rate in ticks]
    axes.set_xticks([*ticks, unlimited], [*labels, "max"])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(EngFormatter(sep=""))
    # On this scale the line of equal rates is a curve.
    if rates:
        curve = [rates[0] * (rates[-1] / rates[0]) ** (step / 60) for step in range(61)]
        axes.lines[0].set_data(curve, curve)
    axes.legend(loc="best", fontsize=8)
    return _data_url(axes)


def latency_chart(points: Sequence[LatencyPoint]) -> str:
    """A line for each window, beside what that window allows: one of it in each round trip."""
    axes = _axes(5.0, 2.5, left=0.65)
    latencies = sorted({point.latency for point in points})
    for colour, window in zip(cycle(_SERIES), sorted({point.window or 0 for point in points})):
        own = [point for point in points if point.window == window]
        speeds = _gaps([point.achieved for point in own])
        label = f"window of {window:,} bytes"
        axes.plot([point.latency for point in own], speeds, marker=".", color=colour, label=label)
        axes.plot(latencies, [window / each for each in latencies], color=colour, linestyle=":")
    if failed := [point.latency for point in points if not point.passed]:
        _mark_failures(axes, failed)
    axes.plot([], [], color=_GREY, linestyle=":", label="a window each round trip")
    axes.set(xscale="log", yscale="log", xlabel="round trip", ylabel="achieved, bytes a second")
    axes.set_ylim(top=2 * max(point.achieved or 0 for point in points))
    axes.set_xticks(latencies, [f"{each * 1000:g} ms" for each in latencies])
    axes.minorticks_off()
    axes.yaxis.set_major_formatter(EngFormatter(sep=""))
    axes.legend(loc="lower left", fontsize=8)
    return _data_url(axes)


def trend_chart(
    nights: Sequence[Night], series: dict[str, list[float | None]], top: float = 0
) -> str:
    """One step a night, so that several runs in a day stay apart."""
    axes = _axes(5.0, 2.5, left=0.65, bottom=0.3)
    series = {label: values for label, values in series.items() if any(values)}
    for colour, (label, values) in zip(_SERIES, series.items(), strict=False):
        size = 7 if len(nights) < 60 else 2
        axes.plot(_gaps(values), marker=".", markersize=size, color=colour, label=label)
    one_day = nights[0].started.date() == nights[-1].started.date()

    def date(place: float, _: int) -> str:
        if not 0 <= place < len(nights):
            return ""
        return nights[int(place)].started.strftime("%H:%M" if one_day else "%d %b")

    highest = max(value or 0 for values in series.values() for value in values)
    axes.set(xlim=(-0.5, len(nights) - 0.5), ylim=(0, top or 1.25 * highest or 1))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    axes.xaxis.set_major_formatter(FuncFormatter(date))
    axes.yaxis.set_major_formatter(EngFormatter(sep=""))
    if len(series) > 1:
        axes.legend(loc="upper left", ncols=len(series), fontsize=8)
    return _data_url(axes)


def soak_charts(trend: Sequence[ResourcePoint]) -> dict[str, str]:
    """By their titles. A connected board shows none of this."""
    memory = {
        "heap in use": [point.heap_used for point in trend],
        "largest free block": [point.largest_free_block for point in trend],
        "deepest stack": [point.stack_peak for point in trend],
    }
    sockets = {"open as it connects": [point.sockets for point in trend]}
    kinds = (("Memory", "bytes", memory), ("Sockets", "sockets", sockets)) if trend else ()
    return {title: _soak_chart(trend, unit, series) for title, unit, series in kinds}


def _soak_chart(trend: Sequence[ResourcePoint], unit: str, series: dict[str, list[int]]) -> str:
    axes = _axes(5.0, 2.5, left=0.65, top=0.3)
    scale, scale_name = (3600, "hours") if trend[-1].time > 7200 else (60, "minutes")
    times = [point.time / scale for point in trend]
    for colour, (label, values) in zip(_SERIES, series.items(), strict=False):
        axes.plot(times, values, color=colour, label=label, drawstyle="steps-post")
    highest = max(4, *map(max, series.values()))
    axes.set(xlabel=f"{scale_name} since power-on", ylabel=unit)
    # Below 0, or an empty heap would hide in the axis.
    axes.set(xlim=(0, times[-1] or 1), ylim=(-0.03 * highest, 1.1 * highest))
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.legend(loc="lower right", bbox_to_anchor=(1, 0.99), ncols=3, borderaxespad=0, fontsize=8)
    return _data_url(axes)


def _mark_failures(axes: Axes, places: Sequence[float]) -> None:
    """As upright lines, since a failed check has no speed."""
    for index, place in enumerate(sorted(set(places))):
        label = "" if index else "did not pass"
        axes.axvline(place, color=_RED, linestyle="--", linewidth=1, label=label)


def _axes(width: float, height: float, left: float, bottom: float = 0.45, top: float = 0.1) -> Axes:
    """Margins are given, in inches: a layout engine would draw each chart twice."""
    box = (left / width, bottom / height, 1 - (left + 0.3) / width, 1 - (bottom + top) / height)
    return Figure(figsize=(width, height)).add_axes(box)


def _data_url(axes: Axes) -> str:
    assert isinstance(axes.figure, Figure)
    svg = io.BytesIO()
    metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    axes.figure.savefig(svg, format="svg", metadata=metadata)
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def _gaps(values: Sequence[float | None]) -> list[float]:
    return [math.nan if value is None else value for value in values]


def _spaced(rates: Sequence[float]) -> list[float]:
    """The rates whose labels have room on a logarithmic axis."""
    kept: list[float] = []
    for rate in rates:
        if not kept or rate / kept[-1] >= (rates[-1] / rates[0]) ** 0.12:
            kept.append(rate)
    return kept


def _label(text: str) -> str:
    """XML allows no control characters, and a legend hides what starts with an underscore."""
    shown = "".join(each if each.isprintable() else "?" for each in text).lstrip("_")
    return shown if len(shown) <= 28 else f"{shown[:27]}…"
