"""Building a sketch as the Arduino IDE does, with Debian's compiler.

The preprocessor tells which libraries are included. PlatformIO would choose other libraries,
compile other files of them and link in another order, so the image would not be the user's.
"""

import contextlib
import json
import os
import re
import shlex
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from rig.build.cache import BUILD_ID, BuildStep, BuildSteps, short_digest, with_steps
from rig.build.diagnostics import MISSING_HEADER, build_error
from rig.build.images import image_sizes
from rig.build.ino import join_tabs, tabs_in
from rig.build.libraries import (
    COMPILED_SUFFIXES,
    DEBIAN_ARDUINO,
    SOURCE_SUFFIXES,
    Library,
    best_library,
    files_under,
    installed_libraries,
)
from rig.build.project import Project
from rig.errors import BenchError, FirmwareError, UsageError
from rig.paths import bundled

_CORE = DEBIAN_ARDUINO / "cores/arduino"
_C_HEADERS = Path("/usr/lib/avr/include")
# The flags of the core's platform.txt. Debian's compiler needs to be told the debug format.
_CODE = ("-Os", "-gdwarf-4", "-flto", "-w")
_SECTIONS = ("-ffunction-sections", "-fdata-sections")
_CPP = ("-std=gnu++11", "-fpermissive", "-fno-exceptions", "-fno-threadsafe-statics")
_COMPILERS = {
    ".c": ("avr-gcc", *_CODE, *_SECTIONS, "-std=gnu11", "-fno-fat-lto-objects"),
    ".S": ("avr-gcc", "-gdwarf-4", "-flto", "-x", "assembler-with-cpp"),
    # The core uses DECIMAL_DIG, which Debian's compiler defines for C only.
    ".cpp": ("avr-g++", *_CODE, *_SECTIONS, *_CPP, "-Wno-error=narrowing", "-DDECIMAL_DIG=9"),
}
_NAME_IN_RULE = re.compile(r"(?:\\[ #]|[^\s])+")
_ESCAPE = re.compile(r"\\([ #])|\$(\$)")


@dataclass(frozen=True)
class _Unit:
    """A source file, and the folders that are searched for it alone."""

    source: Path
    folders: Sequence[Path] = ()
    # Searched for `#include "..."` only.
    sketch: Path | None = None
    # Files that it may read without the preprocessor, as `.incbin` does.
    data: Sequence[Path] = ()


def compile_sketch(project: Project, announce: Callable[[], None]) -> tuple[str, list[Path]]:
    """The build's id, and its ELF and HEX files."""
    return with_steps(lambda steps: _Build(project, steps).sketch(), announce)


def included_by_project(
    project: Project, own: Sequence[Path], tabs: Sequence[Path], given: Sequence[Path]
) -> list[Path]:
    """The libraries that a project includes, as far as its options tell the flags."""
    flags = [] if project.sketch_files else ["-DPLATFORMIO"]
    folders = [folder for kind, folder in project.directories.items() if kind in ("include", "src")]
    for option in ("build_flags", "build_src_flags"):
        for line in project.options.get(option, []):
            line = re.sub(r"(^|\s)(-[DUI]|-include)\s+", r"\1\2", line)
            with contextlib.suppress(ValueError):
                for word in shlex.split(line.replace("$PROJECT_DIR", ".")):
                    if word.startswith("-I"):
                        folders.append(project.folder / word[2:])
                    elif word.startswith("-include"):
                        flags += ["-include", str(project.folder / word[8:])]
                    elif word.startswith(("-D", "-U")):
                        flags.append(word)

    def find(steps: BuildSteps) -> list[Path]:
        build = _Build(project, steps, flags, folders)
        return [library.folder for library in build.libraries(build.units(own, tabs), given)]

    return with_steps(find)


def files_in_rule(rule: str) -> list[str]:
    """What the target depends on, in a Makefile rule that the compiler wrote."""
    names = _NAME_IN_RULE.findall(rule.replace("\\\n", " ").partition(": ")[2])
    return [_ESCAPE.sub(r"\1\2", name) for name in names]


def _order(file: Path, sketch: Path | None) -> tuple[bool, bytes]:
    """The sketch's own folder comes before its `src`."""
    return file.parent != sketch, bytes(file)


class _Build:
    def __init__(
        self,
        project: Project,
        steps: BuildSteps,
        flags: Sequence[str] = (),
        folders: Sequence[Path] = (),
    ) -> None:
        self._project, self._steps = project, steps
        boards = bundled("arduino/platform/boards")
        own = boards / f"{project.options.get('board')}.json"
        # A project's own board has the same libraries.
        self._board = json.loads((own if own.is_file() else boards / "uno.json").read_bytes())
        chip = self._board["build"]
        self._mcu = f"-mmcu={chip['mcu']}"
        self._flags = [self._mcu, f"-DF_CPU={chip['f_cpu']}", *chip["extra_flags"].split()]
        self._flags += ["-DARDUINO=10807", "-DARDUINO_ARCH_AVR", *flags]
        self._core_folders = [*folders, _CORE, DEBIAN_ARDUINO / "variants" / chip["variant"]]
        self._read: set[str] = set()

    def sketch(self) -> tuple[str, list[Path]]:
        project = self._project
        tabs = [tab for tab in tabs_in(project.folder) if tab in project.sketch_files]
        own = self.units(project.sketch_files, tabs)
        libraries = self.libraries(own, project.linked_libraries)
        build_id = self._build_id(libraries)
        try:
            objects = self._objects(own, libraries, {**project.macros, BUILD_ID: f'"{build_id}"'})
            elf = self._link(objects)
        except FirmwareError as error:
            if foreign := [library.folder.name for library in libraries if not library.suits_avr]:
                raise UsageError(f"{error}\n{foreign[0]} is not made for AVR boards.") from error
            raise
        to_hex = ["avr-objcopy", "-O", "ihex", "-R", ".eeprom", str(elf), "firmware.hex"]
        hex_file = self._made(self._steps.run(to_hex)) / "firmware.hex"
        return build_id, [elf, hex_file]

    def units(self, files: Sequence[Path], tabs: Sequence[Path]) -> list[_Unit]:
        """The joined tabs, then the other sources."""
        folder = tabs[0].parent if tabs else None
        sources = [file for file in files if file.suffix in COMPILED_SUFFIXES and file.is_file()]
        sources.sort(key=lambda file: _order(file, folder))
        if tabs:
            sources.insert(0, self._steps.keep("sketch.ino.cpp", join_tabs(tabs)))
        data = [file for file in files if file.suffix not in SOURCE_SUFFIXES and file not in tabs]
        return [_Unit(source, sketch=folder, data=data) for source in sources]

    def libraries(self, own: Sequence[_Unit], given: Sequence[Path]) -> list[Library]:
        """In the order of their first #include. A header that none has is left to the compiler."""
        candidates = [Library(folder, is_given=True) for folder in given]
        candidates += installed_libraries(self._project.folder)
        chosen: list[Library] = []
        pending = deque(own)
        while pending:
            missing = self._missing_headers(pending[0], chosen)
            offers = (best_library(header, candidates) for header in missing)
            if library := next((each for each in offers if each and each not in chosen), None):
                chosen.append(library)
                pending += self._units_of(library)
            elif alias := next(
                (e for e in self._aliases(missing, candidates) if e not in chosen), None
            ):
                chosen.append(alias)
            else:
                pending.popleft()
        return chosen

    def _aliases(self, headers: Sequence[str], libraries: Sequence[Library]) -> Iterator[Library]:
        """On Windows and macOS, `#include <String.h>` finds string.h."""
        if not (headers and self._project.sketch_files and self._project.uses_debian_tools):
            return
        folders = [self._project.folder, *self._core_folders, _C_HEADERS]
        folders += [folder for library in libraries for folder in library.header_folders]
        names = {
            file.name.lower(): file.name for each in folders[::-1] for file in each.glob("*.h")
        }
        for header in headers:
            if (name := names.get(header.lower(), header)) != header:
                yield Library(self._steps.keep(header, os.fsencode(f'#include "{name}"\n')).parent)

    def _missing_headers(self, unit: _Unit, libraries: Sequence[Library]) -> list[str]:
        macros = {**self._project.macros, BUILD_ID: '""'}
        # -MG goes on past a missing header, and lists it as it is written.
        step = self._compile(unit, libraries, macros, "-o", "rule", "-M", "-MG")
        if step.succeeded:
            rule = os.fsdecode((step.folder / "rule").read_bytes())
            missing = [name for name in files_in_rule(rule) if not name.startswith("/")]
        else:
            # The error may follow from the lack of a header.
            step = self._compile(unit, libraries, macros, "-o", "rule", "-M")
            missing = [header for _, header in MISSING_HEADER.findall(step.output)]
            if not step.succeeded:
                error = build_error(self._project, step.output, self._steps.folder)
                if isinstance(error, BenchError):
                    raise error
        self._read.update(step.read)
        return missing

    def _units_of(self, library: Library) -> list[_Unit]:
        if library.properties.get("precompiled") == "full" and self._archives_of(library):
            return []
        return [_Unit(source, library.private_folders) for source in library.sources]

    def _archives_of(self, library: Library) -> list[Path]:
        is_precompiled = library.properties.get("precompiled") in ("true", "full")
        folder = library.root / self._board["build"]["mcu"]
        return sorted(folder.glob("*.a")) if is_precompiled else []

    def _build_id(self, libraries: Sequence[Library]) -> str:
        """It is the same wherever the sketch lies."""
        steps = self._steps
        files = {*self._project.sketch_files, *files_under(_CORE)}
        files |= {Path(name) for name in self._read if not name.startswith(str(steps.folder))}
        for library in libraries:
            files |= {library.folder / "library.properties", *self._archives_of(library)}
        contents = sorted({f"{file.name} {steps.digest(str(file))}" for file in files})
        settings = json.dumps([self._flags, _COMPILERS, sorted(self._project.macros.items())])
        return short_digest(steps.tools, settings, *contents)[:12].upper()

    def _objects(
        self, own: Sequence[_Unit], libraries: Sequence[Library], macros: Mapping[str, str]
    ) -> list[Path]:
        """Object files and archives in the IDE's order, which is that of their constructors too."""
        main = self._project.sketch_files[0]
        joined = main.with_name(f"{main.name}.cpp")
        places = {unit.source: unit.source for unit in own} | {own[0].source: joined}
        own = sorted(own, key=lambda unit: _order(places[unit.source], main.parent))
        core = Library(_CORE).sources

        def compiled(unit: _Unit) -> Path:
            name = f"{unit.source.name}.o"
            # The core sees no library, so all sketches share it.
            seen = () if unit.source in core else libraries
            return self._made(self._compile(unit, seen, macros, "-o", name, "-c")) / name

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            objects = list(pool.map(compiled, own))
            groups = [pool.map(compiled, self._units_of(library)) for library in libraries]
            core_objects = pool.map(compiled, map(_Unit, core))
            for library, group in zip(libraries, map(list, groups), strict=True):
                is_archived = library.properties.get("dot_a_linkage", "").lower() == "true"
                is_archived = is_archived and library.root != library.folder and bool(group)
                objects += [self._archive(group)] if is_archived else group
            objects += [file for library in libraries for file in self._archives_of(library)]
            return [*objects, self._archive(list(core_objects))]

    def _compile(
        self, unit: _Unit, libraries: Sequence[Library], macros: Mapping[str, str], *action: str
    ) -> BuildStep:
        compiler, *flags = _COMPILERS.get(unit.source.suffix, _COMPILERS[".cpp"])
        folders = [*self._core_folders, *(f for lib in libraries for f in lib.header_folders)]
        folders += unit.folders
        command = [compiler, *action, "-H", *flags, *self._flags]
        command += [f"-I{folder}" for folder in folders]
        if unit.sketch:
            command += ["-iquote", str(unit.sketch)]
            folders.append(unit.sketch)
        inputs = [unit.source, *unit.data]
        return self._steps.run([*command, str(unit.source)], inputs, folders, macros)

    def _archive(self, objects: Sequence[Path]) -> Path:
        # q, since r would replace a member by a later one of the same name.
        step = self._steps.run(["avr-gcc-ar", "qcs", "all.a", *map(str, objects)])
        return self._made(step) / "all.a"

    def _link(self, objects: Sequence[Path]) -> Path:
        command = ["avr-gcc", *_CODE, "-fuse-linker-plugin", "-Wl,--gc-sections", self._mcu]
        command += ["-o", "firmware.elf", *map(str, objects), "-lm"]
        elf = self._made(self._steps.run(command, objects)) / "firmware.elf"
        size, most = image_sizes(elf)[0], self._board["upload"]["maximum_size"]
        # The linker does not know of the bootloader.
        if size > most:
            raise FirmwareError(
                f"{self._project.folder} is too large for the {self._project.model}: "
                f"it needs {size} bytes of flash, and there are {most}"
            )
        return elf

    def _made(self, step: BuildStep) -> Path:
        if not step.succeeded:
            raise build_error(self._project, step.output, self._steps.folder)
        return step.folder
