"""Putting each kind of firmware on a board, and choosing its driver."""

import time
from ipaddress import IPv4Address

from rig.board.base import Board, BoardTime, Inspectable, note_running
from rig.board.link import BAUD
from rig.board.network import address_fields
from rig.board.protocol import START_TIME
from rig.build.firmware import Firmware
from rig.build.images import flash_contents
from rig.build.sketch import aim_macros
from rig.drivers.base import Driver, Setup
from rig.drivers.connecting import build_firmware
from rig.drivers.library import LibraryDriver
from rig.drivers.protocol import LINK_TIME, ProtocolDriver
from rig.drivers.protocol_firmware import ProtocolDevice
from rig.drivers.sketch import SketchDriver
from rig.errors import BenchError, UsageError
from rig.settings import Settings
from rig.virtual.preview import tune_to

_FOR_SKETCHES = ("done", "gave_up", "send", "pin", "card_file")


class OtherChip(BenchError):
    """The firmware names another Ethernet chip than the settings do."""


def set_up_driver(setup: Setup, firmware: Firmware | None) -> Driver:
    """Only its image tells whether a sketch has the library, and so whether it must be aimed."""
    settings = setup.settings
    if not (settings.sketch and firmware):
        return _protocol_firmware(setup, firmware)
    is_given = "--baud" in settings.bench_options or "baud" in settings.keys_in_file
    baud = settings.baud if is_given or settings.baud != BAUD else None
    tune_to(setup.board, firmware, baud, settings.shield, setup.console.say)
    return (_protocol_firmware if firmware.has_tagrig_library else _sketch)(setup, firmware)


def protocol_device(setup: Setup) -> ProtocolDevice:
    settings = setup.settings
    addresses = address_fields(settings.board_ip, settings.gateway)
    return ProtocolDevice(setup.board, setup.allow, setup.console, addresses, settings.without)


def configure(device: ProtocolDevice, settings: Settings) -> None:
    device.configure()
    wanted, found = settings.shield, device.chip
    if wanted and found and wanted != found:
        raise OtherChip(f"the shield on {device.board.port} has a {found}, not a {wanted}")


def host_address(settings: Settings, board: Board, board_address: str | None) -> str:
    if settings.host_ip:
        return str(settings.host_ip)
    if not settings.board_ip or settings.gateway or isinstance(board, BoardTime):
        return board.host_address(board_address)
    # A reset drops a direct cable's link, and until it is back the route leads elsewhere.
    deadline = time.monotonic() + LINK_TIME
    while True:
        is_late = time.monotonic() > deadline
        try:
            host = board.host_address(board_address)
            if is_late or IPv4Address(host) in settings.board_ip.network:
                return host
        except BenchError:
            if is_late:
                raise
        time.sleep(0.25)


def _protocol_firmware(setup: Setup, firmware: Firmware | None) -> Driver:
    settings = setup.settings
    if given := [key.replace("_", "-") for key in _FOR_SKETCHES if getattr(settings, key)]:
        raise UsageError(f"--{given[0]} is for a --sketch without the TagRig library")
    device = protocol_device(setup)
    if firmware and firmware.has_tagrig_library:
        device.start_time = START_TIME
    device.install(None if settings.no_flash else firmware, settings.bootloader)
    configure(device, settings)
    greeting = device.client.greeting
    if greeting and firmware and settings.no_flash:
        if greeting.build_id == firmware.build_id:
            device.firmware = firmware
        else:
            setup.console.announce(
                f"the board has build {greeting.build_id}, and the sketch is {firmware.build_id}"
            )
    return (LibraryDriver if greeting and greeting.library else ProtocolDriver)(setup, device)


def _sketch(setup: Setup, firmware: Firmware) -> Driver:
    settings, board, say = setup.settings, setup.board, setup.console.say
    for file in settings.card_file:
        if not file.is_file():
            raise UsageError(f"there is no card file {file}")
    if not isinstance(board, BoardTime):
        _check_for_real_board(settings, board)
        firmware = _aimed(setup, firmware)
    if settings.no_flash:
        # The board may hold another build.
        board.is_baud_certain = False
        note_running(board, None)
        return SketchDriver(setup, firmware)
    if isinstance(board, Inspectable) and not settings.bootloader:
        board.load_directly(firmware)
    elif board.holds(firmware):
        say(f"the board has build {firmware.build_id}: flashing skipped")
    else:
        say(f"flashing build {firmware.build_id}")
        board.upload(firmware)
    note_running(board, firmware)
    return SketchDriver(setup, firmware)


def _aimed(setup: Setup, unaimed: Firmware) -> Firmware:
    """The sketch, built for a server that then stays on its port."""
    settings = setup.settings
    host, port = setup.serve(str(settings.board_ip.ip) if settings.board_ip else None).fix_address()
    firmware = build_firmware(settings, setup.console.say, aim_macros(host, port))
    if not settings.http_port and flash_contents(firmware.image) == flash_contents(unaimed.image):
        raise UsageError(
            "on a connected board a sketch must be aimed at the rig's server. Make it call "
            "client.connect(TAGRIG_HOST, TAGRIG_PORT), or IPAddress(TAGRIG_IP) for the host; the "
            f"rig defines these for the build. Or write {host} and a port of your choice into it, "
            "and give that port as --http-port"
        )
    return firmware


def _check_for_real_board(settings: Settings, board: Board) -> None:
    if settings.pin or settings.card_file:
        raise UsageError("--pin and --card-file need the virtual board")
    if not set(settings.output) <= {"serial", "request"}:
        raise UsageError(
            "the rig cannot read a connected board's card, pins or display: use "
            "--output serial, or add the TagRig library (`tagrig init --library DIR`)"
        )
    if not board.link.can_reset:
        raise UsageError(
            "a sketch is reset for each check, which a socket:// port cannot do: use rfc2217://, "
            "or add the TagRig library (`tagrig init --library DIR`)"
        )
    if settings.no_flash and not settings.http_port:
        raise UsageError("with --no-flash, give the --http-port that the sketch was built for")
