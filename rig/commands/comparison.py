"""`doctor --report`: what a board shows of the behaviour that the models only assume."""

import contextlib
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import replace
from ipaddress import IPv4Interface
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from rig.board.base import Board
from rig.board.inputs import Inputs
from rig.board.link import BAUD
from rig.board.network import address_fields, mac_address
from rig.board.protocol import ProtocolClient
from rig.board.protocol.requests import Placement, get_fields, resolve
from rig.board.protocol.statuses import GOOD
from rig.build.firmware import Firmware
from rig.build.models import VIRTUAL_SERVER
from rig.build.sketch import VIRTUAL_AIM
from rig.case import Case
from rig.console import Console
from rig.drivers.connecting import build_firmware, take_board, virtual_model
from rig.drivers.setup import host_address
from rig.errors import BenchError
from rig.pages import load_page
from rig.paths import bundled, cache_folder
from rig.server import parse_fault
from rig.server.running import Server
from rig.server.sample_page import sample_page
from rig.settings import Settings
from rig.virtual.simulated_board import SimulatedBoard
from rig.virtual.stepped_sketch import SteppedLink

VERSION = 1
# The fields of the probe's answers. docs/bench.md says what each figure means.
_FIGURES = {
    "AWAKE": "chip_ready_ms",
    "SOFTRESET": "soft_reset_us",
    "LINK": "first_connection_ms",
    "RXSTART": "receive_ring_start",
    "TXSTART": "send_ring_start",
    "HELD": "unread_before_rst",
    "KEPT": "unread_after_rst",
    "INTACT": "ring_intact_after_rst",
    "MOUNT": "card_mount_us",
    "READ": "card_read_us",
    "BUSY": "card_busy_mean_us",
    "LONGEST": "card_busy_longest_us",
}
_RESET_WITH_UNREAD_DATA = Case(
    sample_page(2000), faults=(parse_fault("stall@1000:500ms"), parse_fault("reset@1000"))
)
_DOWNLOAD_TIME = 120.0
# Every character of a request takes the firmware its own time, so the virtual board's are fixed.
_FIXED_MAC, _FIXED_ADDRESS = "020000000001", IPv4Interface("192.0.2.2/24")
_FIXED_REQUEST = {
    "IP": VIRTUAL_SERVER,
    "PORT": 40000,
    "HOST": f"{VIRTUAL_SERVER}:40000",
    "PATH": "/1000/page.html",
    "SOURCE": 10000,
    "STAMP": 0x50210000,
    "START": 1000,
    "TIME": 0x50210000,
}


def compare(settings: Settings, console: Console) -> dict[str, Any]:
    """The bench's figures beside those of a virtual one with the same parts."""
    # A sketch may name its board. The default says nothing, and a USB id may know better.
    if (
        settings.sketch
        and (model := build_firmware(settings, console.say, VIRTUAL_AIM).model) != "uno"
    ):
        settings = replace(settings, board=model)
    settings = replace(settings, sketch=None, project=None, env=None, baud=BAUD)
    parts, figures = _measure(settings, console)
    twin = Settings(board=parts["board"], shield=parts["shield"], board_ip=settings.board_ip)
    _, modelled = _measure(twin, console)
    return parts | {
        "figures": {name: {"bench": figures[name], "virtual": modelled[name]} for name in figures}
    }


def table(comparison: dict[str, Any]) -> str:
    rows = [("", "bench", "virtual")]
    rows += [(name, *each.values()) for name, each in comparison["figures"].items()]
    return "\n".join(f"{name:<24}{bench:>10}{virtual:>10}" for name, bench, virtual in rows)


def _measure(settings: Settings, console: Console) -> tuple[dict[str, Any], dict[str, int]]:
    """The probe comes first, so that the board is left with the bundled firmware."""
    say = console.say
    with contextlib.ExitStack() as resources:
        settings, board = take_board(settings, say, resources, virtual_model(settings, say))
        with _probe_project() as project:
            probe = build_firmware(replace(settings, project=project), say)
        with _dialogue(board, probe, _RESET_WITH_UNREAD_DATA, settings) as dialogue:
            fields = {
                **dialogue.client.ask("GET", **dialogue.request),
                **dialogue.client.ask("CARD"),
            }
        figures = {"reset_to_greeting_ms": round(dialogue.greeting_time * 1000)}
        figures |= {name: int(fields[field]) for field, name in _FIGURES.items()}

        firmware, page = build_firmware(settings, say), bundled("fixtures/pages/manual.html")
        with _dialogue(board, firmware, Case(load_page(page)), settings) as dialogue:
            card = dialogue.client.ask("CARD")
            reply = dialogue.client.download(dialogue.request, _DOWNLOAD_TIME)
    if reply.status not in GOOD or not (reply.body_bytes and reply.transfer_time):
        raise BenchError(f"the download of {page.name} ended with {reply.status}")
    # Nothing that names the machine, its network or the board itself.
    parts = {
        "board": firmware.model,
        "shield": dialogue.chip,
        "card": card["TYPE"],
        "fat": int(card["FAT"]),
        "address": "fixed" if settings.board_ip else "dhcp",
    }
    return parts, figures | {
        "bytes_per_second": round(reply.body_bytes / reply.transfer_time),
        "card_clock_hz": int(reply.card_clock or 0),
        "card_checks_crc": int(bool(reply.card_checks_crc)),
        "chip_is_polled": int(bool(reply.chip_is_polled)),
    }


class _Dialogue(NamedTuple):
    client: ProtocolClient
    # The fields of a GET for the case.
    request: Mapping[str, object]
    greeting_time: float
    chip: str | None


@contextlib.contextmanager
def _dialogue(
    board: Board, firmware: Firmware, case: Case, settings: Settings
) -> Iterator[_Dialogue]:
    """The firmware, just started and given its addresses, and a server with the case."""
    if isinstance(board, SimulatedBoard):
        addresses = address_fields(_FIXED_ADDRESS if settings.board_ip else None, None)
        board.load_directly(firmware)
        with Server() as server, board.start_sketch(server, case.plan(), Inputs()) as sketch:
            client = ProtocolClient(SteppedLink(board.simulator, sketch), first_id=1)
            greeting_time = _greet(client)
            chip = client.ask("SET", MAC=_FIXED_MAC, **addresses).get("CHIP")
            yield _Dialogue(client, _FIXED_REQUEST, greeting_time, chip)
        return
    addresses = address_fields(settings.board_ip, settings.gateway)
    board.upload(firmware)
    client = ProtocolClient(board.link)
    greeting_time = _greet(client)
    answer = client.ask("SET", MAC=mac_address(board.identity), **addresses)
    host = host_address(settings, board, answer["IP"])
    with Server(host, settings.http_port) as server, server.play(case.plan()) as serving:
        request = get_fields(resolve(serving.url), Placement.fresh())
        yield _Dialogue(client, request, greeting_time, answer.get("CHIP"))


def _greet(client: ProtocolClient) -> float:
    if not client.reset():
        raise BenchError(f"the board on {client.link.port} gave no greeting")
    return client.link.clock() - client.link.reset_at


@contextlib.contextmanager
def _probe_project() -> Iterator[Path]:
    """Always in one place, so that it is built once."""
    folder = cache_folder("probe") / "firmware"
    with FileLock(folder.with_suffix(".lock")):
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(bundled("arduino"), folder, copy_function=shutil.copyfile)
        shutil.copyfile(bundled("fixtures/probe/main.cpp"), folder / "src/main.cpp")
        yield folder
