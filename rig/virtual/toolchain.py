"""What the virtual board compiles on first use: its C core and the Uno's bootloader."""

import hashlib
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from rig.board.process import run_tool
from rig.errors import BenchError
from rig.paths import cache_folder

_CORE = Path(__file__).with_name("core")
_SIMAVR = Path("/usr/include/simavr")
_BOOTLOADERS = Path("/usr/share/arduino/hardware/arduino/avr/bootloaders")
# Debian's own optiboot image is too large for its slot. With these flags it fits.
_OPTIBOOT_FLAGS = """
    -mmcu=atmega328p -DF_CPU=16000000L -DLED_START_FLASHES=3 -DBAUD_RATE=115200 -Os -mrelax
    -fno-split-wide-types -fno-inline-small-functions -fno-caller-saves -fno-move-loop-invariants
    -fno-tree-scev-cprop -nostartfiles -nostdlib -Wl,--gc-sections
    -Wl,--section-start=.text=0x7e00 -Wl,--section-start=.version=0x7ffe
"""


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
    command = ["cc", "-shared", "-fPIC", "-O2", "-flto", "-Wall", "-Wextra", "-Werror"]
    command += ["-Wl,-Bsymbolic", "-isystem", str(_SIMAVR), *map(str, sources), "-lsimavr"]
    return _compiled("core.so", command, [*sources, _CORE / "core.h"])


def bootloader(name: str) -> Path:
    if name == "ATmegaBOOT":
        return _BOOTLOADERS / "atmega" / "ATmegaBOOT_168_atmega328.hex"
    if name == "stk500v2":
        return _BOOTLOADERS / "stk500v2" / "stk500boot_v2_mega2560.hex"
    source = _BOOTLOADERS / "optiboot" / "optiboot.c"
    return _compiled("optiboot.elf", ["avr-gcc", *_OPTIBOOT_FLAGS.split(), str(source)], [source])


def _compiled(name: str, command: list[str], sources: Sequence[Path]) -> Path:
    digest = hashlib.sha256(repr([command, *(s.read_bytes() for s in sources)]).encode())
    folder = cache_folder("virtual")
    product, unfinished = folder / f"{digest.hexdigest()[:12]}-{name}", folder / "unfinished"
    with FileLock(folder / "lock"):
        if not product.exists():
            succeeded, output = run_tool([*command, "-o", str(unfinished)], timeout=120)
            if not succeeded:
                raise BenchError(f"cannot compile the virtual board's {name}:\n{output}")
            unfinished.replace(product)
    return product
