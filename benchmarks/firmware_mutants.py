"""Mechanical mutants of the bundled firmware: one changed line each, made by universalmutator."""

import contextlib
import io
import random
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from universalmutator.mutator import mutants_regexp

from rig.build.firmware import Firmware, build
from rig.build.images import flash_contents
from rig.build.libraries import DEBIAN_ARDUINO
from rig.build.project import open_project
from rig.errors import FirmwareError
from rig.paths import bundled

_ORIGINAL = bundled("arduino")
_RULES = ["universal.rules", "c_like.rules", "cpp.rules"]
_SYNTAX_CHECK = [
    *["avr-g++", "-fsyntax-only", "-std=gnu++11", "-Os", "-Wall", "-Wextra", "-Werror"],
    *["-mmcu=atmega328p", "-DF_CPU=16000000L", "-DDECIMAL_DIG=17", "-Isrc", "-Ilib/uart"],
    *[f"-I{DEBIAN_ARDUINO / name}" for name in ("cores/arduino", "variants/standard")],
]


class Mutant(NamedTuple):
    file: str
    line: int
    old: str
    new: str

    @property
    def name(self) -> str:
        """Where its text tells the line, it has no number, and so outlasts edits elsewhere."""
        alike = [line.strip() for line in _lines(_ORIGINAL / self.file)].count(self.old.strip())
        place = self.file if alike == 1 else f"{self.file}:{self.line}"
        return f"{place}: {' '.join(self.old.split())}  =>  {' '.join(self.new.split())}"

    def write_project(self, folder: Path) -> None:
        shutil.copytree(_ORIGINAL, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))
        lines = _lines(_ORIGINAL / self.file)
        lines[self.line - 1] = self.new
        (folder / self.file).write_text("".join(lines))


def shuffled_mutants(seed: int) -> list[Mutant]:
    mutants = [mutant for file in _sources() for mutant in _mutants_of(file)]
    random.Random(seed).shuffle(mutants)
    return mutants


def original_image() -> bytes:
    return _image(build(open_project()))


def built_image(mutant: Mutant, folder: Path) -> bytes | None:
    """Writes and builds the mutant's project. None if it does not compile."""
    mutant.write_project(folder)
    # Most mutants fail here, in a twentieth of a build's time.
    headers = ["src/main.cpp", "src/tagparse.cpp"]
    units = [mutant.file] if mutant.file.endswith(".cpp") else headers
    if subprocess.run([*_SYNTAX_CHECK, *units], cwd=folder, capture_output=True).returncode:
        return None
    try:
        return _image(build(open_project(folder)))
    except FirmwareError:
        return None


def _image(firmware: Firmware) -> bytes:
    return flash_contents(firmware.image).replace(firmware.build_id.encode(), b"")


def _sources() -> list[Path]:
    files = [*(_ORIGINAL / "src").rglob("*"), *(_ORIGINAL / "lib").rglob("*")]
    return sorted(file for file in files if file.suffix in (".cpp", ".h"))


def _lines(file: Path) -> list[str]:
    return file.read_text().splitlines(keepends=True)


def _mutants_of(file: Path) -> Iterator[Mutant]:
    lines = _lines(file)
    with contextlib.redirect_stdout(io.StringIO()):
        changes = mutants_regexp(lines, ruleFiles=_RULES, ignorePatterns=[r"^\s*//"])
    for line, new, *_ in changes:
        yield Mutant(str(file.relative_to(_ORIGINAL)), line, lines[line - 1], new)
