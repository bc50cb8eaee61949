"""`build` and `flash`."""

import contextlib
from typing import Any

import click

from rig import options
from rig.bench import Bench
from rig.build.sketch import aim_macros
from rig.commands.parameters import shared
from rig.console import Console
from rig.drivers.connecting import build_firmware
from rig.drivers.setup import protocol_device
from rig.errors import UsageError
from rig.settings import load_settings

_AIM = [option for option in options.BENCH if option.name in ("host-ip", "http-port")]


@click.command()
@shared(*options.BUILD)
def build(**given: Any) -> None:
    """Build the firmware. The last line is the ELF's path."""
    built = build_firmware(load_settings(given), Console().say)
    flash, ram = built.sizes()
    click.echo(f"build {built.build_id}: {flash} bytes of flash, {ram} bytes of static RAM")
    click.echo(built.image)


@click.command()
@shared(options.PORT, options.BAUD, *options.BUILD, *_AIM)
def flash(**given: Any) -> None:
    """Build the firmware and upload it, whatever the board has.

    With --host-ip and --http-port, a sketch is aimed at that server, for runs with --no-flash.
    """
    with contextlib.closing(Bench(load_settings(given))) as bench:
        setup = bench.take_board()
        settings, macros = setup.settings, {}
        if settings.host_ip and settings.http_port:
            macros = aim_macros(str(settings.host_ip), settings.http_port)
        elif given["host_ip"] or given["http_port"]:
            raise UsageError("to aim a sketch, give both --host-ip and --http-port")
        built = build_firmware(settings, setup.console.say, macros)
        if settings.sketch or built.has_tagrig_library:
            setup.board.upload(built)
        else:
            protocol_device(setup).upload(built)
        click.echo(f"flashed build {built.build_id} to {setup.board.port}")
