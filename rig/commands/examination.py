"""Walking a bench from the toolchain to a test download, up to the first thing that is wrong."""

import contextlib
import os
from collections.abc import Generator, Iterator
from pathlib import Path

from rig.bench import Bench
from rig.board import ports
from rig.board.firmware import build
from rig.board.project import open_project
from rig.case import Case
from rig.check.hookup import Hookup
from rig.console import Console
from rig.errors import BenchError, FirmwareError
from rig.pages import load_page
from rig.paths import bundled
from rig.settings import Settings

STEPS = ("toolchain", "port", "bootloader", "firmware", "card", "shield", "address", "download")
_PROCESSES = Path("/proc")
_PORT_THIEVES = {
    "brltty": (
        "brltty is running, and it seizes CH340, FTDI and CP210x ports. Unless you use a braille "
        "display: apt remove brltty, and plug the board in again."
    ),
    "ModemManager": (
        "ModemManager is running, and may hold a new port for 10 s and write to it. A udev rule "
        'with ENV{ID_MM_DEVICE_IGNORE}="1" for the board\'s USB id keeps it away.'
    ),
}


def examine(settings: Settings, console: Console) -> Generator[str, None, None]:
    """What was found at each of `STEPS`. The first that is wrong raises how to mend it."""
    yield _toolchain(settings, console)
    with contextlib.ExitStack() as resources:
        with _blaming_port_thieves(settings):
            hookup = resources.enter_context(contextlib.closing(Hookup(settings, console)))
        _check_access(hookup.station.port)
        with _blaming_port_thieves(settings):
            found = _port(hookup)
        yield found
        with _blaming_port_thieves(settings):
            found = _bootloader(hookup)
        yield found
        hookup.load_firmware()
        board = hookup.station.board
        assert board.greeting
        yield f"build {board.greeting.build_id or 'unknown'}, protocol {board.greeting.version}"
        if board.can("CARD"):
            card = board.ask("CARD")
            yield f"{card.get('TYPE')}, FAT{card.get('FAT')}, {card.get('CLUSTERS')} clusters"
        else:
            yield "this firmware does not tell"
        yield from _network(hookup)
        bench = resources.enter_context(contextlib.closing(Bench(settings, console)))
        bench.use(hookup)
        yield _download(bench)


def _toolchain(settings: Settings, console: Console) -> str:
    if settings.no_flash:
        return "not needed with --no-flash"
    project = open_project(settings.project, settings.env, settings.board)
    flash, ram = build(project, console.say).sizes()
    return f"{project.environment} builds: {flash} bytes of flash, {ram} of static RAM"


def _check_access(port: str) -> None:
    if not os.access(port, os.R_OK | os.W_OK):
        group = Path(port).group()
        raise BenchError(
            f"you may not use {port}. Join its group (sudo usermod -aG {group} $USER) and log in "
            "again."
        )


def _port(hookup: Hookup) -> str:
    port = hookup.station.port
    hookup.station.board.link.reset()
    if hookup.virtual:
        return f"{port}, the virtual board"
    return " ".join([f"{port} is free and opens.", *_running_port_thieves()])


def _bootloader(hookup: Hookup) -> str:
    if hookup.settings.no_flash:
        return "not tried with --no-flash"
    hookup.station.flash(build(hookup.project()))
    return "an upload was written and verified"


def _network(hookup: Hookup) -> Iterator[str]:
    try:
        hookup.configure()
    except BenchError as error:
        if error.board_status == "no_dhcp":
            yield "an Ethernet chip answers"
        raise
    yield hookup.station.chip or "this firmware does not tell"
    source = "fixed" if hookup.settings.board_ip else "by DHCP"
    yield f"{hookup.station.address or 'unknown'}, {source}"


def _download(bench: Bench) -> str:
    result = bench.run(Case(load_page(bundled("fixtures/pages/blog.html"))))
    if not result.passed:
        raise (BenchError if result.verdict == "error" else FirmwareError)(result.message)
    return f"{result.page_bytes} bytes gave the right codes"


@contextlib.contextmanager
def _blaming_port_thieves(settings: Settings) -> Iterator[None]:
    try:
        yield
    except ports.PortTaken:
        raise
    except BenchError as error:
        if settings.is_virtual:
            raise
        advice = _running_port_thieves() or ["Check the USB cable: some only charge."]
        problem = str(error).replace(ports.DOCTOR_HINT, "")
        raise BenchError("\n".join([problem, *advice])) from error


def _running_port_thieves() -> list[str]:
    names = set()
    for name_file in _PROCESSES.glob("[0-9]*/comm"):
        with contextlib.suppress(OSError):
            names.add(name_file.read_text(errors="replace").strip())
    return [advice for name, advice in _PORT_THIEVES.items() if name in names]
