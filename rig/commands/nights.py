"""`nightly` and `report`."""

import re
from pathlib import Path
from typing import Any

import click

from rig import options
from rig.commands.parameters import shared
from rig.console import Console
from rig.errors import UsageError
from rig.settings import load_settings

_SECONDS_IN = {"s": 1, "m": 60, "h": 3600}


@click.command()
@click.argument("pytest_args", metavar="[-- PYTEST_ARGS]", nargs=-1)
@click.option("--out", metavar="DIR", type=Path, default="nightly", show_default=True)
@click.option("--budget", metavar="TIME", default="2h", show_default=True, help="90s, 45m or 2h.")
@click.option("--keep", type=click.IntRange(1), default=400, show_default=True, help="Runs kept.")
@click.option(
    "--skip",
    type=click.Choice(["survey", "sweep", "latency", "explore", "fuzz"]),
    multiple=True,
    help="A stage to leave out. Repeatable.",
)
@shared(
    *options.BENCH, *options.JUDGING, options.PAGES, options.RATE, options.SEED, *options.RETRIES
)
def nightly(
    pytest_args: tuple[str, ...],
    out: Path,
    budget: str,
    keep: int,
    skip: tuple[str, ...],
    **given: Any,
) -> None:
    """Run the suite, the survey, sweeps and random search; keep the results."""
    from rig.nightly import run_night

    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?)([smh])", budget, re.ASCII)):
        raise UsageError(f"bad budget {budget!r}: give a time such as 90s, 45m or 2h")
    seconds = float(match[1]) * _SECONDS_IN[match[2]]
    raise SystemExit(
        run_night(load_settings(given), out, seconds, keep, pytest_args, Console(), skip)
    )


@click.command()
@click.argument("folder", metavar="[DIR]", type=Path, default="nightly")
@click.option("-o", "--output", metavar="FILE", type=Path, help="By default DIR/report.html.")
def report(folder: Path, output: Path | None) -> None:
    """Make one HTML page of the nights in a folder."""
    from rig.report import write_report

    output = output or folder / "report.html"
    write_report(folder, output, Console())
    click.echo(output)
