"""Arduino libraries: where the user keeps them, what they hold, and which has a header."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import platformdirs

from rig.paths import bundled

DEBIAN_ARDUINO = Path("/usr/share/arduino/hardware/arduino/avr")
HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".tpp", ".ipp", ".inc")
COMPILED_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".S")
SOURCE_SUFFIXES = (*COMPILED_SUFFIXES, *HEADER_SUFFIXES)
_NOT_COMPILED = ("examples", "example", "extras", "test", "tests", "docs")
# arduino-cli, the IDE 2 and the IDE 1, each with the key that names the sketchbook.
_PREFERENCES = (
    ("~/.arduino15/arduino-cli.yaml", r"^\s+user:(.*)"),
    ("~/Library/Arduino15/arduino-cli.yaml", r"^\s+user:(.*)"),
    ("~/.arduinoIDE/arduino-cli.yaml", r"^\s+user:(.*)"),
    ("~/.arduino15/preferences.txt", r"^sketchbook\.path=(.*)"),
    ("~/Library/Arduino15/preferences.txt", r"^sketchbook\.path=(.*)"),
)


@dataclass(frozen=True)
class Library:
    """A library's folder, read by the Arduino library specification."""

    folder: Path
    # Named by the project or the sketch's profile, and so preferred to any other.
    is_given: bool = False
    # In a place where the Arduino tools do not look.
    is_spare: bool = False

    @cached_property
    def properties(self) -> dict[str, str]:
        manifest = self.folder / "library.properties"
        text = manifest.read_text("utf-8-sig", "replace") if _is_file(manifest) else ""
        pairs = (line.partition("=") for line in text.splitlines())
        return {key.strip(): value.strip() for key, _, value in pairs}

    @property
    def name(self) -> str:
        return self.properties.get("name", self.folder.name)

    @property
    def architectures(self) -> list[str]:
        return [name.strip() for name in (self.properties.get("architectures") or "*").split(",")]

    @property
    def suits_avr(self) -> bool:
        return "avr" in self.architectures or "*" in self.architectures

    @cached_property
    def root(self) -> Path:
        """The folder of its sources: `src`, or the library's own in the old layout."""
        src = self.folder / "src"
        is_old = not src.exists() or (not self.properties and any(self.folder.glob("*.h")))
        return self.folder if is_old else src

    @cached_property
    def header_folders(self) -> list[Path]:
        """Searched by every file of a sketch that uses the library."""
        platformios = self.folder / "include"
        is_platformios = platformios.is_dir() and (self.is_given or not self.properties)
        return [self.root, platformios] if is_platformios else [self.root]

    @property
    def private_folders(self) -> list[Path]:
        """Searched by the library's own sources as well."""
        utility = self.folder / "utility"
        return [utility] if self.root == self.folder and utility.is_dir() else []

    @property
    def sources(self) -> list[Path]:
        if self.root != self.folder:
            files = sorted(files_under(self.root), key=bytes)
        else:
            folders = (self.root, *self.private_folders)
            files = [file for folder in folders for file in sorted(folder.glob("[!.]*"))]
        return [file for file in files if file.suffix in COMPILED_SUFFIXES and file.is_file()]

    def offers(self, header: str) -> bool:
        return any(_is_file(folder / header) for folder in self.header_folders)

    def priority(self, header: str) -> tuple[bool | int, ...]:
        """The rules of arduino-cli's "Dependency Resolution", but for the location."""
        wanted, *names = map(_simple, (Path(header).stem, self.name, self.folder.name))
        matches = (
            names == [wanted, wanted],
            wanted in names,
            f"{wanted}-main" in names,
            f"{wanted}-master" in names,
            any(name.startswith(wanted) for name in names),
            any(name.endswith(wanted) for name in names),
            any(wanted in name for name in names),
            True,
        )
        is_optimised = "avr" in self.architectures
        return self.is_given, self.suits_avr, -matches.index(True), not self.is_spare, is_optimised


def best_library(header: str, libraries: Sequence[Library]) -> Library | None:
    """The library that the IDE takes for a header. Among equals, the first wins."""
    offers = [lib for lib in libraries if not header.startswith(("/", ".")) and lib.offers(header)]
    return max(offers, key=lambda library: library.priority(header), default=None)


def installed_libraries(sketch: Path) -> list[Library]:
    """Those of the Arduino tools and those beside the sketch, by location, the preferred first."""
    beside = (sketch.parent / "libraries").resolve()
    is_sketchbook = beside in ((book / "libraries").resolve() for book in _sketchbooks())
    return [
        Library(folder, is_spare=folder.parent == beside and not is_sketchbook)
        for folder in libraries_in(arduino_library_folders(sketch))
    ]


def arduino_library_folders(sketch: Path) -> list[Path]:
    """The folders of libraries that are searched, the preferred first."""
    folders = [
        *(sketchbook / "libraries" for sketchbook in _sketchbooks()),
        sketch.parent / "libraries",
        DEBIAN_ARDUINO / "libraries",
        # Where the IDE 2 keeps the libraries that it comes with, Ethernet and SD among them.
        Path("~/.arduino15/libraries").expanduser(),
        Path("/usr/share/arduino/libraries"),
        bundled("library"),
    ]
    return list(dict.fromkeys(folder.resolve() for folder in folders))


def _sketchbooks() -> list[Path]:
    if chosen := os.environ.get("ARDUINO_DIRECTORIES_USER"):
        return [Path(chosen).expanduser()]
    names = []
    for name, pattern in _PREFERENCES:
        if (file := Path(name).expanduser()).is_file():
            names += re.findall(pattern, os.fsdecode(file.read_bytes()), re.M)
    preferred = [Path(name.strip().strip("'\"")).expanduser() for name in names]
    return [*preferred, Path.home() / "Arduino", platformdirs.user_documents_path() / "Arduino"]


def files_under(root: Path) -> Iterator[Path]:
    """The files in a folder, or the file itself, in a fixed order and without hidden ones."""
    if root.is_file():
        yield root
    elif root.is_dir():
        for child in sorted(root.iterdir()):
            leads_back = child.is_symlink() and root.resolve().is_relative_to(child.resolve())
            if not child.name.startswith((".", "__pycache__")) and not leads_back:
                yield from files_under(child)


def libraries_in(folders: Iterable[Path]) -> list[Path]:
    return [path for folder in folders for path in sorted(folder.glob("[!.]*")) if path.is_dir()]


def library_files(library: Path) -> Iterator[Path]:
    """The files that can bear on a build."""
    for child in sorted(library.glob("[!.]*")):
        if child.name not in _NOT_COMPILED:
            yield from files_under(child)


def _is_file(path: Path) -> bool:
    # Not Path.is_file, which raises for a name that is too long or a folder that is closed.
    return os.path.isfile(path)  # noqa: PTH113


def _simple(name: str) -> str:
    return re.sub(r"[^\w.-]", "_", name).lower()
