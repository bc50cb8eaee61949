"""`serve` and `virtual`: one part of the rig alone, for other tools."""

import re
import signal
import threading
from pathlib import Path
from typing import Any
from urllib.parse import quote

import click

from rig import options
from rig.build.models import MODELS
from rig.case import Case, is_case_file, load_case, load_pages
from rig.commands.parameters import shared
from rig.console import Console
from rig.errors import UsageError
from rig.pages import printable
from rig.server.running import serve_plans
from rig.settings import load_settings
from rig.virtual import VirtualBoard
from rig.virtual.card.images import make_card


@click.command()
@click.argument("pages", metavar="[PAGE or DIR]...", nargs=-1)
@click.option("--listen", metavar="HOST:PORT", default="127.0.0.1:8000", show_default=True)
@shared(options.RATE, *options.FAULTS)
def serve(listen: str, **given: Any) -> None:
    """Serve pages at a rate and with faults, until stopped.

    Each request for a page is its next attempt.
    """
    settings, console = load_settings(given), Console()
    host, _, port = listen.rpartition(":")
    if not re.fullmatch(r"[\w.-]+:\d{1,5}", listen, re.ASCII) or int(port) > 65535:
        raise UsageError(f"bad --listen {listen!r}: give an IPv4 HOST:PORT, such as 127.0.0.1:8000")
    if len(given["rate"]) > 1:
        raise UsageError("serve takes one rate")
    rate, plans = settings.rate[0] if settings.rate else None, {}
    saved = [load_case(path) for path in settings.pages if is_case_file(path)]
    for page in load_pages(settings):
        if f"/{page.name}" in plans:
            raise UsageError(f"two pages are named {printable(page.name)}")
        own_plans = (case for case in saved if case.page == page)
        case = next(own_plans, Case(page, rate, settings.fault, settings.seed))
        plan = plans[f"/{page.name}"] = case.plan()
        for warning in (*page.warnings, *(f"{page.name}: {text}" for text in plan.warnings)):
            console.say(printable(warning))

    def ready(url: str) -> None:
        console.say(f"serving {len(plans)} page{'s' * (len(plans) != 1)} on {url}")
        click.echo("\n".join(url + quote(path, errors="surrogateescape") for path in plans))

    serve_plans(plans, host, int(port), ready)


@click.command()
@click.option("--firmware", metavar="FILE", type=Path, help="An .elf or .hex to start with.")
@click.option("--card", metavar="IMAGE", type=Path, help="The card's image; made if missing.")
@click.option("--board", type=click.Choice(list(MODELS)), default="uno", show_default=True)
@shared(*options.VIRTUAL)
def virtual(firmware: Path | None, card: Path | None, board: str, **given: Any) -> None:
    """Run a virtual board in real time, and print its port.

    SIGUSR1 cycles its power.
    """
    settings, console = load_settings(given), Console()
    if card and not card.exists():
        if not card.parent.is_dir():
            raise UsageError(f"cannot make {card}: there is no folder {card.parent}")
        make_card(card)
    power_button = threading.Event()
    signal.signal(signal.SIGUSR1, lambda *_: power_button.set())
    shield = settings.shield or "w5100"
    with VirtualBoard(board, shield, card, firmware, quirks=settings.quirk) as running:
        click.echo(running.port)
        console.say(f"a virtual {board} with a {shield} is on {running.port}; Ctrl-C stops it")
        while True:
            if power_button.wait(0.2):
                power_button.clear()
                running.power_cycle()
            for violation in running.violations():
                console.say(f"real chips would punish this: {violation}")
