"""Walking a bench from the toolchain to a test download, up to the first thing that is wrong."""

import contextlib
import os
from collections.abc import Generator, Iterable, Iterator, Mapping
from dataclasses import replace
from ipaddress import IPv4Interface
from pathlib import Path

from rig.bench import Bench
from rig.board import ports
from rig.board.base import Board, Inspectable
from rig.board.link import BAUD
from rig.build.firmware import Firmware
from rig.case import Case, load_pages
from rig.console import Console
from rig.drivers.base import Setup
from rig.drivers.connecting import build_firmware, first_build
from rig.drivers.protocol import ProtocolDriver
from rig.drivers.protocol_firmware import ProtocolDevice
from rig.drivers.setup import configure, protocol_device
from rig.errors import BenchError, FirmwareError, UsageError
from rig.pages import load_page
from rig.paths import bundled
from rig.settings import Settings
from rig.virtual.preview import Preview, preview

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
    """What was found at each of `STEPS`. The first that is wrong raises how to fix it."""
    if not settings.sketch:
        settings = replace(
            settings, output=(), expect=settings.expect if settings.project else None
        )
    yield _toolchain(settings, console)
    with contextlib.closing(Bench(settings, console)) as bench:
        with _blaming_port_thieves(settings):
            setup = bench.take_board()
        settings = setup.settings
        _check_access(setup.board.port)
        with _blaming_port_thieves(settings):
            found = _port(setup.board)
        yield found
        firmware = first_build(settings, console.say)
        if not (settings.sketch and firmware):
            device = yield from _hardware(setup, firmware)
            bench.use(ProtocolDriver(setup, device))
            yield _download(bench)
            return
        yield from _hardware_for_sketch(setup, firmware)
    with Bench(settings, console, firmware) as bench:
        yield _download(bench)


def _toolchain(settings: Settings, console: Console) -> str:
    if not (firmware := first_build(settings, console.say)):
        return "not needed with --no-flash"
    flash, ram = firmware.sizes()
    name = firmware.project.environment
    if settings.sketch:
        name = f"{settings.sketch.name} for {firmware.model}"
    return f"{name} builds: {flash} bytes of flash, {ram} of static RAM"


def _hardware(
    setup: Setup, firmware: Firmware | None, needs_card: bool = True
) -> Generator[str, None, ProtocolDevice]:
    """The steps from the bootloader to the address, by firmware with the protocol."""
    device = protocol_device(setup)
    yield _bootloader(setup, firmware)
    device.install(firmware)
    client = device.client
    assert client.greeting
    yield f"build {client.greeting.build_id or 'unknown'}, protocol {client.greeting.version}"
    if not needs_card:
        yield "not tried: the sketch does not start the card"
    elif client.can("CARD"):
        yield _card(client.ask("CARD"))
    else:
        yield "this firmware does not tell"
    yield from _network(device, setup.settings)
    return device


def _hardware_for_sketch(setup: Setup, sketch: Firmware) -> Iterator[str]:
    """A sketch cannot tell of the parts that it uses, so the bundled firmware tries those."""
    settings = setup.settings
    seen = Preview() if settings.no_flash else preview(sketch, settings.shield)
    if not seen.uses_shield:
        yield _bootloader(setup, None if settings.no_flash else sketch)
        reason = "with --no-flash" if settings.no_flash else "for this sketch's board or shield"
        yield from (f"not tried {reason}" for _ in STEPS[STEPS.index("firmware") : -1])
        return
    fixed = IPv4Interface(f"{seen.fixed_address}/24") if seen.fixed_address else None
    own = replace(settings, sketch=None, env=None, board=sketch.model, board_ip=fixed, gateway=None)
    setup.board.link.baud = BAUD
    firmware = build_firmware(own, setup.console.say)
    yield from _hardware(replace(setup, settings=own), firmware, seen.uses_card)


def _bootloader(setup: Setup, firmware: Firmware | None) -> str:
    if not firmware:
        return "not tried with --no-flash"
    with _blaming_port_thieves(setup.settings):
        setup.board.upload(firmware)
    return "an upload was written and verified"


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
    pages = load_pages(bench.settings) if bench.settings.sketch and bench.settings.pages else []
    result = bench.run(Case(pages[0] if pages else load_page(bundled("fixtures/pages/blog.html"))))
    if not result.passed:
        kind = {"error": BenchError, "unclear": UsageError}.get(result.verdict, FirmwareError)
        raise kind(result.explanation)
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
