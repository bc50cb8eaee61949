"""The bundled firmware's image: it fits every board, and its line numbers are right."""

import re
import subprocess

import pytest

from benchmarks.stack import deepest_chain, depth
from rig.build.firmware import build
from rig.build.images import image_sizes
from rig.build.models import MODELS
from rig.build.project import open_project
from rig.symbols.debug_info import DebugInfo

SPARE_FLASH, SPARE_RAM = 1024, 400
# Its RAM, and the bytes of a return address.
PROCESSORS = {"atmega328p": (2048, 2), "atmega2560": (8192, 3)}


@pytest.mark.parametrize("name", MODELS)
def test_it_fits_with_room_to_spare(name):
    model, elf = MODELS[name], build(open_project(model=name)).elf
    ram, return_address = PROCESSORS[model.mcu]
    flash, static_ram = image_sizes(elf)
    stack = depth(deepest_chain(elf, return_address))
    print(f"{name}: {flash} bytes of flash, {static_ram} + {stack} of RAM")
    assert flash + SPARE_FLASH <= model.max_program_size
    assert static_ram + stack + SPARE_RAM <= ram


@pytest.mark.parametrize("name", ["uno", "nano"])
def test_calls_have_the_lines_that_make_them(name):
    """Linker relaxation, for one, makes binutils 2.26 shift the lines of a long function."""
    project = open_project(model=name)
    elf = build(project).elf
    info = DebugInfo(elf, project.folder)
    listing = subprocess.check_output(["avr-objdump", "-dC", "--no-show-raw-insn", elf], text=True)
    calls = re.findall(r"^ *(\w+):\tr?call.*<(?:answer|wiznet)::(\w+)\(.*\)>$", listing, re.M)
    assert len(calls) > 50
    lines = [(called, info.frames_at(int(address, 16))[-1].line) for address, called in calls]
    wrong = [
        (called, line)
        for called, line in lines
        if f"{called}(" not in line.file.read_text().splitlines()[line.number - 1]
    ]
    assert not wrong
