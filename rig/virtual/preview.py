"""What an image shows of itself in a short run on the simulator, before a board runs it."""

import contextlib
import hashlib
import json
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network
from typing import NamedTuple

from rig.board.base import Board, BoardTime, Say
from rig.board.inputs import Inputs
from rig.board.link import BAUD
from rig.build.firmware import Firmware
from rig.build.images import flash_contents
from rig.build.models import MODELS
from rig.errors import RigError
from rig.paths import cache_folder
from rig.server import Exchange, make_plan
from rig.server.lock_step import BoardEvent
from rig.server.running import Server
from rig.virtual import cache
from rig.virtual.board import VirtualBoard
from rig.virtual.stepped_sketch import SteppedSketch

_USUAL_BAUDS = (
    *(300, 600, 1200, 2400, 4800, 9600, 14400, 19200, 28800, 31250, 38400, 57600, 74880),
    *(115200, 230400, 250000, 500000, 1000000, 2000000),
)
_TOLERANCE = 0.04
# Seconds of board time: for the sketch to take an address, and from then on.
_LONGEST_START, _FURTHER = 10.0, 1.0
# The virtual network leases only such, and they are on no real LAN.
_FOR_DOCUMENTATION = IPv4Network("192.0.2.0/24")
_CLOCK = "16000000"


class Preview(NamedTuple):
    # None unless the image uses one speed.
    baud: int | None = None
    # None unless the sketch takes an address without DHCP.
    fixed_address: str | None = None
    # Whether it is seen to work with the usual shield's chip, and with its card.
    uses_shield: bool = False
    uses_card: bool = False


def tune_to(
    board: Board, firmware: Firmware, given_baud: int | None, shield: str | None, say: Say
) -> None:
    """Give the board the speed and the address of a sketch, before `host_address` is asked."""
    if isinstance(board, BoardTime) and not firmware.has_tagrig_library:
        # It is heard inside the simulator, at any speed.
        return
    seen = preview(firmware, shield)
    sources = [
        (seen.baud, "as the image sets it on the simulator"),
        (given_baud, "from --baud"),
        (firmware.project.options.get("monitor_speed"), "from monitor_speed"),
        (BAUD, "by default, for the image does not tell; --baud changes that"),
    ]
    baud, source = next((int(baud), source) for baud, source in sources if baud)
    if given_baud and abs(given_baud / baud - 1) > _TOLERANCE:
        say(f"listening at {baud} baud, {source}, and not at the {given_baud} of --baud")
    elif not isinstance(board, BoardTime):
        say(f"listening at {baud} baud, {source}")
    board.link.baud, board.is_baud_certain = baud, seen.baud is not None
    board.fixed_address = IPv4Address(seen.fixed_address) if seen.fixed_address else None


def preview(firmware: Firmware, shield: str | None) -> Preview:
    """It tells nothing of an image that the simulator cannot run, or runs on another clock."""
    clock = str(firmware.project.options.get("board_build.f_cpu", _CLOCK))
    if firmware.model not in MODELS or clock.rstrip("UuLl") != _CLOCK:
        return Preview()
    key = f"{firmware.model} {shield} {Preview._fields} ".encode() + flash_contents(firmware.image)
    kept = cache_folder("previews") / hashlib.sha256(key).hexdigest()[:32]
    if stored := cache.read_intact(kept):
        return Preview(*json.loads(stored))
    try:
        seen = _run(firmware, shield)
    except RigError:
        # A host for a connected board need not be able to build the simulator.
        return Preview()
    with contextlib.suppress(OSError):
        cache.store(kept, json.dumps(seen).encode())
    return seen


def _run(firmware: Firmware, shield: str | None) -> Preview:
    bauds: set[int] = set()
    end = _LONGEST_START

    def watch(
        now: float, events: Sequence[BoardEvent], exchanges: Sequence[Exchange], is_busy: bool
    ) -> bool:
        nonlocal end
        if baud := simulator.channel.call("serial_state")[0]:
            bauds.add(baud)
        if not simulator.channel.call("own_address").is_unspecified:
            end = min(end, now + _FURTHER)
        return now >= end or any(event.kind in ("halt", "crash") for event in events)

    with (
        VirtualBoard(firmware.model, shield, firmware=firmware.image) as simulator,
        Server() as server,
    ):
        sketch = SteppedSketch(simulator)
        with sketch.powered(server, Inputs()), sketch.served(server, make_plan(b"")):
            sketch.run(watch)
        own: IPv4Address = simulator.channel.call("own_address")
        uses_card = simulator.channel.call("signs").was_card_used
    is_fixed = not (own.is_unspecified or own in _FOR_DOCUMENTATION)
    baud = _as_asked(*bauds) if len(bauds) == 1 else None
    return Preview(baud, str(own) if is_fixed else None, not own.is_unspecified, uses_card)


def _as_asked(baud: int) -> int:
    """A divider gives 117647 for 115200, and not every adapter takes such a speed."""
    nearest = min(_USUAL_BAUDS, key=lambda usual: abs(baud / usual - 1))
    return nearest if abs(baud / nearest - 1) <= _TOLERANCE else baud
