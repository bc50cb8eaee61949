"""Where optimised firmware hangs or crashes: each caller that is named is a true one."""

import re
import subprocess
from pathlib import Path

import pytest

from rig.symbols.debug_info import DebugInfo
from rig.symbols.places import describe_place
from rig.virtual import VirtualBoard

SOURCE = Path(__file__).with_name("stuck.cpp")
MARKS = {
    f"stuck.cpp:{number}": line.partition("  // ")[2]
    for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
}
BUILDS = {
    "uno": "-mmcu=atmega328p",
    "uno with shared prologues": "-mmcu=atmega328p -mcall-prologues",
    "mega": "-mmcu=atmega2560",
}


def compiled(folder, flags):
    subprocess.run(
        ["avr-g++", "-Os", "-flto", *flags.split(), SOURCE, "-o", folder / "stuck.elf"], check=True
    )
    return folder / "stuck.elf"


@pytest.fixture(scope="module", params=BUILDS)
def stuck(request, tmp_path_factory):
    elf = compiled(tmp_path_factory.mktemp("stuck"), f"-gdwarf-4 {BUILDS[request.param]}")
    with VirtualBoard(request.param.split()[0], firmware=elf) as board:
        yield board, DebugInfo(elf, SOURCE.parent)


def place(board, info, way):
    with board.power_on(("127.0.0.1", 9), [(0, b"%d" % way)]) as stepper:
        while stepper(0.1, {}).now < 0.1:
            pass
    seen = board.channel.call("whereabouts")
    chains = [seen.chain] if seen.mishap else seen.samples
    return describe_place(info, seen.mishap or "is", chains)


def chain_in(text):
    """Each function, innermost first, with the mark on its line."""
    rows = re.findall(r"^[> ] (\S+) *(\S+:\d+)?", text, re.M)
    return " ".join(f"{name}@{MARKS[at]}" if MARKS.get(at) else name for name, at in rows)


@pytest.mark.parametrize(
    ("way", "said", "chain"),
    [
        (0, "is in spin", "spin@spin with_old_returns_in_its_frame@roomy stale@stale main@main"),
        (1, "is in spin", "spin@spin tail main@main"),
        (2, "return address overwritten in smash", "(__epilogue_restores__ )?smash main@main"),
        (3, "null or wild pointer in null", "null@null main@main"),
        (4, "is in spin", "spin@spin jumps_back@jumps_back main@main"),
        (5, "is in __vector", r"__vector_\d+@handler spin@spin interrupted@interrupted main@main"),
        (6, "watchdog in spin", "spin@spin starves@starves main@main"),
        (7, "is in spin", "spin@spin Poller::poll@poll Poller::wait@wait main@virtual"),
    ],
)
def test_the_chain_is_the_true_one(stuck, way, said, chain):
    text = place(*stuck, way)
    assert re.fullmatch(chain, chain_in(text)), text
    assert said in text


@pytest.mark.parametrize("flags", ["", "-gstabs"])
def test_without_lines_there_are_symbols_and_advice(tmp_path, flags):
    elf = compiled(tmp_path, f"{BUILDS['uno']} {flags}")
    with VirtualBoard(firmware=elf) as board:
        text = place(board, DebugInfo(elf, tmp_path), 0)
        assert chain_in(text) == "spin with_old_returns_in_its_frame stale main"
        assert "-gdwarf-4" in text
        assert re.search(r"at 0x[0-9A-F]+; .*\.elf", place(board, None, 0))
