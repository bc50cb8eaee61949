"""`fetch` and `doctor`."""

import contextlib
from ipaddress import IPv4Address
from typing import Any

import click

from rig import options
from rig.bench import Bench
from rig.board.requests import resolve
from rig.commands.examination import STEPS, examine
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
@shared(*options.BENCH)
def doctor(**given: Any) -> None:
    """Check the bench step by step, and say how to mend it."""
    settings = load_settings(given)
    raise SystemExit(max([_walk(board) for board in settings.boards]))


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
