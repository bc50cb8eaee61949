"""`doctor --report`: what a board shows of the behaviour that the models only assume."""

import contextlib
import shutil
from collections.abc import Iterator
from dataclasses import replace
from ipaddress import IPv4Interface
from pathlib import Path
from typing import Any

from filelock import FileLock

from rig.bench import Bench
from rig.board.base import server_clock
from rig.board.requests import Placement, get_fields, resolve
from rig.case import Case
from rig.check.connecting import build_firmware
from rig.check.devices import protocol_device
from rig.console import Console
from rig.errors import BenchError
from rig.pages import load_page
from rig.paths import bundled, cache_folder
from rig.server import parse_fault
from rig.server.sample_page import sample_page
from rig.settings import Settings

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


def compare(settings: Settings, console: Console) -> dict[str, Any]:
    """The bench's figures beside those of a virtual one with the same parts."""
    settings = replace(
        settings, sketch=None, project=None, env=None, output=None, expect=None, without=()
    )
    parts, figures = _measure(settings, console)
    address = IPv4Interface("127.0.0.2/8") if settings.board_ip else None
    twin = Settings(board=parts["board"], shield=parts["shield"], board_ip=address)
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
    figures = _probe(settings, console)
    with Bench(settings, console) as bench:
        result = bench.run(Case(load_page(bundled("fixtures/pages/manual.html"))))
        if not result.passed:
            raise BenchError(result.explanation)
        card = bench.client.ask("CARD")
    # Nothing that names the machine, its network or the board itself.
    parts = {
        "board": result.bench["board"],
        "shield": result.bench["shield"],
        "card": card["TYPE"],
        "fat": int(card["FAT"]),
        "address": "fixed" if settings.board_ip else "dhcp",
    }
    return parts, figures | {
        "bytes_per_second": round(result.throughput or 0),
        "card_clock_hz": int(result.card_clock or 0),
        "card_checks_crc": int(bool(result.card_checks_crc)),
        "chip_is_polled": int(bool(result.chip_is_polled)),
    }


def _probe(settings: Settings, console: Console) -> dict[str, int]:
    with (
        _probe_project() as project,
        contextlib.closing(Bench(replace(settings, project=project), console)) as bench,
    ):
        setup = bench.take_board()
        device, board = protocol_device(setup), setup.board
        device.install(build_firmware(setup.settings, console.say), settings.bootloader)
        started = board.now()
        device.greet()
        greeting_time = board.now() - started
        device.configure()
        server = setup.serve(device.address)
        with (
            server_clock(board) as stepper,
            server.play(_RESET_WITH_UNREAD_DATA.plan(), stepper) as serving,
        ):
            request = get_fields(resolve(serving.url), Placement.fresh())
            fields = dict(device.client.ask("GET", **request))
        fields |= device.client.ask("CARD")
    figures = {name: int(fields[field]) for field, name in _FIGURES.items()}
    return {"reset_to_greeting_ms": round(greeting_time * 1000), **figures}


@contextlib.contextmanager
def _probe_project() -> Iterator[Path]:
    """Always in one place, so that it is built once."""
    folder = cache_folder("probe") / "firmware"
    with FileLock(folder.with_suffix(".lock")):
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(bundled("arduino"), folder, copy_function=shutil.copyfile)
        shutil.copyfile(bundled("fixtures/probe/main.cpp"), folder / "src/main.cpp")
        yield folder
