"""`sweep`: speed at rising rates or latencies."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import click

from rig import options
from rig.artifacts import saving_artifacts
from rig.bench import Bench
from rig.case import Case, folder_name, load_pages
from rig.commands.parameters import as_json, shared
from rig.pages import printable
from rig.result import Result
from rig.search import latency_sweep
from rig.search import sweep as rate_sweep
from rig.server import format_rate
from rig.settings import load_settings

_SWEEPS = {"rate": rate_sweep, "latency": latency_sweep}
_pages = click.argument("pages", metavar="[PAGE or DIR]...", nargs=-1)
_settings = shared(
    *options.JUDGING,
    options.RATE,
    *options.FAULTS,
    options.NETWORK,
    *options.RETRIES,
    *options.INSPECTION,
    options.ARTIFACTS,
    *options.BENCH,
)


@click.command()
@_pages
@click.option("--over", type=click.Choice(list(_SWEEPS)), default="rate", help="What to vary.")
@as_json
@_settings
def sweep(over: str, as_json: bool, **given: Any) -> None:
    """Try pages at rising rates or latencies: where does the board saturate, or fail?"""
    settings, sweeps = load_settings(given), _SWEEPS[over]
    # A sweep over latency concludes with a table of its own.
    shows_rows = over == "rate" and not as_json
    cases = sweeps.sweep_cases(load_pages(settings), settings)
    width = max(len(printable(case.page.name)) for case in cases)
    results: list[Result] = []

    def row(page: str, *cells: object) -> str:
        return f"{printable(page):<{width}}" + "".join(f"{cell:>10}" for cell in cells)

    with Bench(settings) as bench:
        if shows_rows:
            click.echo(row("page", "offered", "achieved", "attempts", "verdict"))
        for case, result in _run_all(bench, cases, len(cases)):
            results.append(result)
            if not (shows_rows or as_json or result.passed):
                bench.console.print(printable(case.id) + _failure(result))
            elif shows_rows:
                achieved = (
                    format_rate(float(f"{result.throughput:.4g}")) if result.throughput else "-"
                )
                cells = format_rate(result.rate), achieved, result.attempts or "-", result.verdict
                bench.console.print(row(result.page, *cells) + _failure(result))
    click.echo(
        json.dumps(sweeps.summarise(results), indent=1) if as_json else sweeps.conclusion(results)
    )
    raise SystemExit(max(result.exit_status for result in results))


def _run_all(bench: Bench, cases: Iterable[Case], total: int) -> Iterator[tuple[Case, Result]]:
    with bench.console.progress("checks", total, " checks") as progress:
        for number, case in enumerate(cases, 1):
            result = bench.run(case)
            bench.console.say_once(result.warnings)
            for retry in result.retries:
                bench.console.say(retry)
            if bench.settings.artifacts:
                with saving_artifacts(bench.console):
                    result.save(bench.settings.artifacts / f"{number}-{folder_name(case.id)}")
            progress(number)
            yield case, result
            if bench.is_stuck:
                return


def _failure(result: Result) -> str:
    return "" if result.passed else f"\n{result.explanation}"
