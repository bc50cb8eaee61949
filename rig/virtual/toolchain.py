"""What the virtual board compiles on first use: its C core and optiboot."""

import hashlib
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from rig.build.process import run_tool
from rig.errors import BenchError
from rig.paths import cache_folder
from rig.virtual import cache

_CORE = Path(__file__).with_name("core")
_SIMAVR = Path("/usr/include/simavr")
_BOOTLOADERS = Path("/usr/share/arduino/hardware/arduino/avr/bootloaders")
_IMAGES = {
    "ATmegaBOOT": "atmega/ATmegaBOOT_168_atmega328.hex",
    "stk500v2": "stk500v2/stk500boot_v2_mega2560.hex",
}
# Debian's own optiboot image is too large for its 512 bytes.
_OPTIBOOT_FLAGS = """
    -mmcu=atmega328p -DF_CPU=16000000L -DBAUD_RATE=115200 -Os -mrelax
    -fno-split-wide-types -fno-inline-small-functions -fno-caller-saves -fno-move-loop-invariants
    -fno-tree-scev-cprop -nostartfiles -nostdlib -Wl,--gc-sections
    -Wl,--section-start=.text=0x7e00 -Wl,--section-start=.version=0x7ffe
    -Wl,--defsym=__TEXT_REGION_LENGTH__=0x7ffe
"""
# What fits depends on the compiler. The last resort gives up the blinking, and its 375 ms.
_OPTIBOOT_ATTEMPTS = (
    "-DLED_START_FLASHES=3",
    "-DLED_START_FLASHES=3 -fwhole-program -fno-ivopts",
    "-DLED_START_FLASHES=0 -fwhole-program",
)


def check_tools() -> None:
    if sys.platform != "linux":
        raise BenchError("the virtual board runs on Linux only; name a real board with --port")
    present = {
        "gcc": shutil.which("cc"),
        "libsimavr-dev": _SIMAVR.is_dir(),
        "gcc-avr": shutil.which("avr-gcc"),
        "arduino-core-avr": _BOOTLOADERS.is_dir(),
    }
    if missing := [package for package, found in present.items() if not found]:
        raise BenchError(f"the virtual board needs: apt install {' '.join(missing)}")


def core_library() -> Path:
    sources = sorted(_CORE.glob("*.c"))
    command = ["cc", "-shared", "-fPIC", "-O3", "-flto", "-Wall", "-Wextra", "-Wl,-Bsymbolic"]
    # Or no function that Python can see would be inlined.
    command += ["-fno-semantic-interposition", "-fno-plt"]
    command += ["-isystem", str(_SIMAVR), *map(str, sources), "-lsimavr"]
    return _compiled("core.so", [command], [*sources, _CORE / "core.h"])


def bootloader(name: str) -> Path:
    if name in _IMAGES:
        return _BOOTLOADERS / _IMAGES[name]
    source = _BOOTLOADERS / "optiboot" / "optiboot.c"
    commands = [
        ["avr-gcc", *_OPTIBOOT_FLAGS.split(), *attempt.split(), str(source)]
        for attempt in _OPTIBOOT_ATTEMPTS
    ]
    return _compiled("optiboot.elf", commands, [source])


def _compiled(name: str, commands: Sequence[list[str]], sources: Sequence[Path]) -> Path:
    """The product of the first command that succeeds."""
    digest = hashlib.sha256(repr([commands, *(s.read_bytes() for s in sources)]).encode())
    folder = cache_folder("virtual")
    product, unfinished = folder / f"{digest.hexdigest()[:12]}-{name}", folder / "unfinished"
    with FileLock(folder / "lock"):
        if cache.read_intact(product):
            return product
        for command in commands:
            succeeded, output = run_tool([*command, "-o", str(unfinished)], timeout=120)
            if succeeded:
                cache.store(product, unfinished.read_bytes())
                unfinished.unlink()
                return product
    raise BenchError(f"this {commands[0][0]} cannot make the virtual board's {name}:\n{output}")
