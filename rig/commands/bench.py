"""`fetch` and `doctor`."""

import contextlib
import json
from ipaddress import IPv4Address
from pathlib import Path
from typing import Any

import click

from rig import options
from rig.bench import Bench
from rig.board.protocol.requests import resolve
from rig.commands import comparison
from rig.commands.doctor import STEPS, examine
from rig.commands.pages import print_codes
from rig.commands.parameters import raw, shared
from rig.console import Console
from rig.errors import RigError, UsageError
from rig.settings import Settings, load_settings


@click.command()
@click.argument("url")
@raw
@shared(*options.BENCH, *options.RETRIES)
def fetch(url: str, raw: bool, **given: Any) -> None:
    """Let the board download a URL, and print the card's file."""
    settings, target = load_settings(given), resolve(url)
    if all(b.is_virtual for b in settings.boards) and not IPv4Address(target.address).is_loopback:
        raise UsageError(f"the virtual board reaches loopback only, not {target.address}")
    with Bench(settings) as bench:
        print_codes(bench.fetch(target), raw)


@click.command()
@click.option(
    "--report",
    metavar="FILE",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Save the chips' behaviour and timings, beside the virtual board's.",
)
@shared(*options.BENCH)
def doctor(report: Path | None, **given: Any) -> None:
    """Check the bench step by step, and say how to fix it."""
    boards = load_settings(given).boards
    if report and any(board.no_flash for board in boards):
        raise UsageError("--report flashes a probe, so it cannot go with --no-flash")
    if report and not report.parent.is_dir():
        raise UsageError(f"cannot make {report}: there is no folder {report.parent}")
    if status := max([_walk(board) for board in boards]):
        raise SystemExit(status)
    if report:
        benches = [comparison.compare(board, Console()) for board in boards]
        click.echo("\n".join(map(comparison.table, benches)))
        saved = {"version": comparison.VERSION, "benches": benches}
        report.write_text(json.dumps(saved, indent=1) + "\n")


def _walk(settings: Settings) -> int:
    if settings.name:
        click.echo(f"board {settings.name}")
    with contextlib.closing(examine(settings, Console())) as findings:
        for step in STEPS:
            try:
                click.echo(f"ok     {step}: {next(findings)}")
            except RigError as error:
                click.echo(f"WRONG  {step}: {error}")
                return error.exit_status
    return 0
