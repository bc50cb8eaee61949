"""`build`, `flash` and `init`."""

import contextlib
from pathlib import Path
from typing import Any

import click

from rig import options
from rig.bench import Bench
from rig.check.connecting import build_firmware
from rig.check.devices import protocol_device
from rig.commands.parameters import shared
from rig.commands.starter import make_starter
from rig.console import Console
from rig.settings import load_settings


@click.command()
@shared(*options.BUILD)
def build(**given: Any) -> None:
    """Build the firmware. The last line is the ELF's path."""
    built = build_firmware(load_settings(given), Console().say)
    flash, ram = built.sizes()
    click.echo(f"build {built.build_id}: {flash} bytes of flash, {ram} bytes of static RAM")
    click.echo(built.image)


@click.command()
@shared(options.PORT, options.BAUD, *options.BUILD)
def flash(**given: Any) -> None:
    """Build the firmware and upload it, whatever the board has."""
    with contextlib.closing(Bench(load_settings(given))) as bench:
        setup = bench.take_board()
        built = build_firmware(setup.settings, setup.console.say)
        if setup.settings.sketch:
            setup.platform.upload(built)
        else:
            protocol_device(setup).upload(built)
        click.echo(f"flashed build {built.build_id} to {setup.platform.port}")


@click.command()
@click.argument("folder", metavar="DIR", type=Path)
def init(folder: Path) -> None:
    """Start a project of your own: the firmware, pages and a test."""
    make_starter(folder)
    click.echo(f"{folder} is ready: edit src/, and run pytest there")
