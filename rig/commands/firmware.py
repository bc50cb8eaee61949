"""`build`, `flash` and `init`."""

import contextlib
from pathlib import Path
from typing import Any

import click

from rig import options
from rig.board import firmware
from rig.board.project import open_project
from rig.check.hookup import Hookup
from rig.commands.parameters import shared
from rig.commands.starter import make_starter
from rig.console import Console
from rig.settings import load_settings


@click.command()
@shared(*options.BUILD)
def build(**given: Any) -> None:
    """Build the firmware. The last line is the ELF's path."""
    settings = load_settings(given)
    project = open_project(settings.project, settings.env, settings.board)
    built = firmware.build(project, Console().say)
    flash, ram = built.sizes()
    click.echo(f"build {built.build_id}: {flash} bytes of flash, {ram} bytes of static RAM")
    click.echo(built.elf)


@click.command()
@shared(options.PORT, *options.BUILD)
def flash(**given: Any) -> None:
    """Build the firmware and upload it, whatever the board has."""
    console = Console()
    with contextlib.closing(Hookup(load_settings(given), console)) as hookup:
        built = firmware.build(hookup.project(), console.say)
        hookup.station.flash(built)
        hookup.station.greet()
        click.echo(f"flashed build {built.build_id} to {hookup.station.port}")


@click.command()
@click.argument("folder", metavar="DIR", type=Path)
def init(folder: Path) -> None:
    """Start a project of your own: the firmware, pages and a test."""
    make_starter(folder)
    click.echo(f"{folder} is ready: edit src/, and run pytest there")
