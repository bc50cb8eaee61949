"""`sweep`: speed at rising rates or latencies, as a table, JSON or CSV."""

import csv
import io
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from rig import options
from rig.artifacts import saving_artifacts, writable_folder
from rig.atomic import write_atomically
from rig.bench import Bench
from rig.case import Case, folder_name, load_pages
from rig.commands.parameters import as_json, shared
from rig.errors import EXIT_STATUSES, UsageError, worst_verdict
from rig.pages import printable
from rig.result import VERSION
from rig.search.sweep import (
    TELLING_SIZE,
    Measurement,
    by_window,
    judge_speed,
    latency_cases,
    measure,
    places,
    rate_cases,
    summarise_rates,
)
from rig.server import format_rate
from rig.settings import load_settings

_CASES = {"rate": rate_cases, "latency": latency_cases}
_SHORTFALLS = {
    "failed": "It fails at: {}.",
    "gave-up": "It gives up, as the faults allow, at: {}.",
    "unclear": "The verdict is unclear at: {}.",
    "error": "The bench failed at: {}.",
    "skipped": "It was not judged at: {}.",
    "unmeasured": "No speed is given for: {}. Every try came out above the offered rate, so the "
    "host is too busy to measure, or the firmware does not wait for the whole page.",
}


@click.command()
@click.argument("pages", metavar="[PAGE or DIR]...", nargs=-1)
@click.option("--over", type=click.Choice(list(_CASES)), default="rate", help="What to vary.")
@click.option(
    "--repeat",
    metavar="N",
    type=click.IntRange(1, 1000),
    default=1,
    help="Measure each speed N times; show the median and the spread.",
)
@click.option(
    "--csv",
    "csv_file",
    metavar="FILE",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Also write the measurements as CSV.",
)
@as_json
@shared(
    *options.JUDGING,
    options.RATE,
    options.MIN_SPEED,
    *options.FAULTS,
    options.NETWORK,
    *options.RETRIES,
    *options.INSPECTION,
    options.ARTIFACTS,
    *options.BENCH,
)
def sweep(over: str, repeat: int, csv_file: Path | None, as_json: bool, **given: Any) -> None:
    """Measure speed at rising rates or latencies.

    It shows where the board saturates, and fails where it does not get the page.
    """
    settings = load_settings(given)
    cases, least = _CASES[over](load_pages(settings), settings), settings.min_speed
    if least and all(case.rate and case.rate <= least for case in cases):
        raise UsageError(f"--min-speed {format_rate(least)} needs a --rate above it, such as max")
    if csv_file and not csv_file.exists():
        writable_folder(csv_file.parent).mkdir(parents=True, exist_ok=True)
    width = max(len(printable(case.page.name)) for case in cases)
    measured: list[Measurement] = []

    def row(page: str, offered: str, achieved: str, spread: str, *rest: object) -> str:
        cells = [offered, achieved, *[spread] * (repeat > 1), *rest]
        return f"{printable(page):<{max(width, 4)}}" + "".join(f"{cell:>11}" for cell in cells)

    with Bench(settings) as bench:
        if over == "rate" and not as_json:
            click.echo(row("page", "offered", "achieved", "spread", "attempts", "verdict"))
        for each in _measure_all(bench, cases, repeat):
            measured.append(each)
            failure = "" if each.result.passed else f"\n{each.result.explanation}"
            if over == "rate" and not as_json:
                bench.console.print(row(each.case.page.name, *_rate_cells(each)) + failure)
            elif failure and not as_json:
                bench.console.print(printable(each.case.id) + failure)
    verdicts: list[str] = [each.result.verdict for each in measured]
    lines = conclusion(measured, over, len(cases))
    if least:
        on_speed, sentence = judge_speed(measured, least)
        verdicts.append(on_speed)
        lines.append(sentence)
    verdict = worst_verdict(verdicts)
    if as_json:
        summary = {"version": VERSION, "verdict": verdict, "conclusion": lines}
        click.echo(json.dumps(summary | to_json(measured, over), indent=1))
    else:
        click.echo("\n".join([*(latency_table(measured) if over == "latency" else ()), *lines]))
    if csv_file:
        write_atomically(csv_file, to_csv(measured))
    raise SystemExit(EXIT_STATUSES[verdict])


def conclusion(measured: Sequence[Measurement], over: str, planned: int) -> list[str]:
    lines = [
        sentence.format(", ".join(where))
        for state, sentence in _SHORTFALLS.items()
        if (where := _where(measured, state, over))
    ]
    if len(measured) < planned:
        lines.append(f"Only {len(measured)} of the {planned} downloads could be tried.")
    speed = _saturation(measured, is_whole=not lines) if over == "rate" else None
    return [*filter(None, [speed]), *(lines or [f"It fails at no {over}."])]


def latency_table(measured: Sequence[Measurement]) -> list[str]:
    """A row for each latency, and a column for each window."""
    points = {(each.latency or 0, each.window): each for each in by_window(measured)}
    windows = list(dict.fromkeys(window for _, window in points))
    rows = [["round trip", *(f"window {window or '?'}" for window in windows)]]
    for latency in sorted({latency for latency, _ in points}):
        cells = (_latency_cell(points.get((latency, window))) for window in windows)
        rows.append([f"{latency * 1000:g} ms", *cells])
    width = max(len(cell) for row in rows for cell in row) + 3
    return ["".join(f"{cell:>{width}}" for cell in row) for row in rows]


def to_json(measured: Sequence[Measurement], over: str) -> dict[str, Any]:
    return {
        **(summarise_rates(measured)._asdict() if over == "rate" else {}),
        "fails_at": _where(measured, "failed", over),
        "points": [_point(each) for each in (measured if over == "rate" else by_window(measured))],
        "results": [result.to_json() for each in measured for result in each.results],
    }


def to_csv(measured: Sequence[Measurement]) -> str:
    points = [_point(each) for each in measured]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(points[0]))
    writer.writeheader()
    for point in points:
        page = printable(point["page"])
        # A spreadsheet would run such a name as a formula.
        writer.writerow(point | {"page": "'" * page.lstrip().startswith(tuple("=+-@")) + page})
    return text.getvalue()


def _measure_all(bench: Bench, cases: Sequence[Case], repeats: int) -> Iterator[Measurement]:
    artifacts, saved = bench.settings.artifacts, 0
    with bench.console.progress("measuring", len(cases), " cases") as progress:
        for number, case in enumerate(cases, 1):
            measurement = measure(bench, case, repeats)
            for result in measurement.results:
                bench.console.say_once(result.warnings)
                for retry in result.retries:
                    bench.console.say(retry)
                if artifacts:
                    saved += 1
                    with saving_artifacts(bench.console):
                        result.save(artifacts / f"{saved}-{folder_name(case.id)}")
            progress(number)
            yield measurement
            if bench.is_stuck:
                return


def _state(each: Measurement) -> str:
    if each.result.passed and each.result.outcome in ("gave-up", "skipped"):
        return each.result.outcome
    return "unmeasured" if each.is_unmeasured else each.result.verdict


def _where(measured: Sequence[Measurement], state: str, over: str) -> list[str]:
    return places((each for each in measured if _state(each) == state), over)


def _saturation(measured: Sequence[Measurement], is_whole: bool) -> str | None:
    saturates_at, top_rate = summarise_rates(measured)
    if top_rate is None:
        hint = f"Saturation shows only on a page of {TELLING_SIZE:,} bytes or more, without faults."
        return hint if any(each.speeds for each in measured) else None
    most = f"most it achieves is {top_rate / 1e3:.1f} kB/s."
    if saturates_at:
        return f"The board saturates at {format_rate(saturates_at)}; the {most}"
    if is_whole and any(each.case.rate for each in measured):
        return f"The board keeps up with every rate; the {most}"
    return f"The {most}"


def _point(each: Measurement) -> dict[str, Any]:
    latency, window = each.latency, each.window if each.latency else None
    return {
        "page": each.case.page.name,
        "page_bytes": len(each.case.page.body),
        "offered": each.case.rate,
        "latency": latency,
        "window": window,
        # One window in each round trip.
        "limit": window / latency if window and latency else None,
        "achieved": each.achieved,
        "slowest": min(each.speeds, default=None),
        "fastest": max(each.speeds, default=None),
        "spread": each.spread,
        "repeats": len(each.speeds),
        "outcome": each.result.outcome,
        "state": _state(each),
        "passed": each.result.passed,
    }


def _rate_cells(each: Measurement) -> tuple[str, str, str, object, str]:
    achieved = format_rate(float(f"{each.achieved:.4g}")) if each.achieved else "-"
    spread = "-" if each.spread is None else f"{each.spread:.1%}"
    return format_rate(each.case.rate), achieved, spread, each.result.attempts or "-", _state(each)


def _latency_cell(each: Measurement | None) -> str:
    if not each or not each.achieved:
        return _state(each) if each else "-"
    spread = "" if each.spread is None else f" ({each.spread:.1%})"
    return f"{each.achieved / 1000:.1f} kB/s{spread}"
