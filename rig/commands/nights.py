"""`nightly` and `report`."""

from pathlib import Path
from typing import Any

import click

from rig import options
from rig.commands.parameters import Time, shared
from rig.console import Console
from rig.report.record import LATER_STAGES
from rig.settings import load_settings


@click.command()
@click.argument("pytest_args", metavar="[-- PYTEST_ARGS]", nargs=-1)
@click.option("--out", metavar="DIR", type=Path, default="nightly", show_default=True)
@click.option("--budget", type=Time(), default="2h", show_default=True, help="90s, 45m or 2h.")
@click.option("--keep", type=click.IntRange(1), default=400, show_default=True, help="Runs kept.")
@click.option(
    "--skip",
    type=click.Choice(LATER_STAGES),
    multiple=True,
    help="A stage to leave out. Repeatable.",
)
@click.option("--accept", is_flag=True, help="Take tonight's speed and outcomes as the usual ones.")
@shared(
    *options.BENCH,
    *options.JUDGING,
    options.PAGES,
    options.RATE,
    options.MIN_SPEED,
    options.BASELINE,
    options.SEED,
    *options.RETRIES,
)
def nightly(
    pytest_args: tuple[str, ...],
    out: Path,
    budget: float,
    keep: int,
    skip: tuple[str, ...],
    accept: bool,
    **given: Any,
) -> None:
    """Run the suite, the survey, sweeps and random search; keep the results."""
    from rig.nightly import run_night

    raise SystemExit(
        run_night(load_settings(given), out, budget, keep, pytest_args, Console(), skip, accept)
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
