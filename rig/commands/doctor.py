"""Walking a bench from the toolchain to a test download, up to the first thing that is wrong."""

import contextlib
import os
from collections.abc import Generator, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from rig.bench import Bench
from rig.board import ports
from rig.board.base import Board, Inspectable
from rig.case import Case
from rig.console import Console
from rig.drivers.connecting import build_firmware
from rig.drivers.protocol import ProtocolDriver
from rig.drivers.protocol_firmware import ProtocolDevice
from rig.drivers.setup import configure, protocol_device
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
_UNCHECKED_CARD = (
    "this card refuses to check CRCs (CMD59), so the firmware writes to it only while it holds no "
    "other file. Another card is better"
)


def examine(settings: Settings, console: Console) -> Generator[str, None, None]:
    """What was found at each of `STEPS`. The first that is wrong raises how to mend it."""
    # The bench is tried with firmware that can tell of its card and shield.
    settings = replace(settings, sketch=None, env=None) if settings.sketch else settings
    settings = replace(settings, output=(), expect=settings.expect if settings.project else None)
    yield _toolchain(settings, console)
    with contextlib.closing(Bench(settings, console)) as bench:
        with _blaming_port_thieves(settings):
            setup = bench.take_board()
        settings, device = setup.settings, protocol_device(setup)
        _check_access(setup.board.port)
        with _blaming_port_thieves(settings):
            found = _port(setup.board)
        yield found
        firmware = None if settings.no_flash else build_firmware(settings, console.say)
        with _blaming_port_thieves(settings):
            if firmware:
                setup.board.upload(firmware)
        yield "an upload was written and verified" if firmware else "not tried with --no-flash"
        device.install(firmware)
        client = device.client
        assert client.greeting
        yield f"build {client.greeting.build_id or 'unknown'}, protocol {client.greeting.version}"
        if client.can("CARD"):
            yield _card(client.ask("CARD"))
        else:
            yield "this firmware does not tell"
        yield from _network(device, settings)
        bench.use(ProtocolDriver(setup, device))
        yield _download(bench)


def _toolchain(settings: Settings, console: Console) -> str:
    if settings.no_flash:
        return "not needed with --no-flash"
    firmware = build_firmware(settings, console.say)
    flash, ram = firmware.sizes()
    return f"{firmware.project.environment} builds: {flash} bytes of flash, {ram} of static RAM"


def _check_access(port: str) -> None:
    if not ports.is_remote(port) and not os.access(port, os.R_OK | os.W_OK):
        group = Path(port).group()
        raise BenchError(
            f"you may not use {port}. Join its group (sudo usermod -aG {group} $USER) and log in "
            "again."
        )


def _port(board: Board) -> str:
    board.link.reset()
    if isinstance(board, Inspectable):
        return f"{board.port}, the virtual board"
    limit = [] if board.link.can_reset else ["It cannot reset the board."]
    return " ".join([f"{board.port} is free and opens.", *limit, *_running_port_thieves()])


def _card(card: Mapping[str, str]) -> str:
    found = f"{card.get('TYPE')}, FAT{card.get('FAT')}, {card.get('CLUSTERS')} clusters"
    return _with_warnings(found, [_UNCHECKED_CARD] if card.get("CRC") == "0" else [])


def _network(device: ProtocolDevice, settings: Settings) -> Iterator[str]:
    try:
        configure(device, settings)
    except BenchError as error:
        if error.board_status == "no_dhcp":
            yield "an Ethernet chip answers"
        raise
    yield device.chip or "this firmware does not tell"
    yield f"{device.address or 'unknown'}, {'fixed' if settings.board_ip else 'by DHCP'}"


def _download(bench: Bench) -> str:
    result = bench.run(Case(load_page(bundled("fixtures/pages/blog.html"))))
    if not result.passed:
        raise (BenchError if result.verdict == "error" else FirmwareError)(result.explanation)
    found = [f"{result.page_bytes} bytes gave the right output"]
    if result.card_clock:
        found.append(f"the card at {result.card_clock / 1e6:g} MHz")
    if result.chip_is_polled is not None:
        found.append("the chip polled" if result.chip_is_polled else "the chip at full speed")
    return _with_warnings(", ".join(found), result.warnings)


def _with_warnings(found: str, warnings: Iterable[str]) -> str:
    return "\n       warning: ".join([found, *warnings])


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
