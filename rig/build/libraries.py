"""Arduino libraries: where the user keeps them, and which of them a sketch includes."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import platformdirs

from rig.paths import bundled

DEBIAN_ARDUINO = Path("/usr/share/arduino/hardware/arduino/avr")
HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".tpp", ".ipp", ".inc")
SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".S", *HEADER_SUFFIXES)
_INCLUDE = re.compile(rb'#[ \t]*include[ \t]*[<"]([^>"\r\n]+)')
_BUILT_IN = (DEBIAN_ARDUINO / "cores/arduino", Path("/usr/lib/avr/include"))
_NOT_COMPILED = ("examples", "example", "extras", "test", "tests", "docs")
# arduino-cli, the IDE 2 and the IDE 1, each with the key that names the sketchbook.
_PREFERENCES = (
    ("~/.arduino15/arduino-cli.yaml", r"^\s+user:(.*)"),
    ("~/Library/Arduino15/arduino-cli.yaml", r"^\s+user:(.*)"),
    ("~/.arduinoIDE/arduino-cli.yaml", r"^\s+user:(.*)"),
    ("~/.arduino15/preferences.txt", r"^sketchbook\.path=(.*)"),
    ("~/Library/Arduino15/preferences.txt", r"^sketchbook\.path=(.*)"),
)


def arduino_library_folders(sketch: Path) -> list[Path]:
    """The folders of libraries that the Arduino tools would search, the preferred first."""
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


def included_libraries(
    sources: Iterable[Path], given: Sequence[Path], candidates: Sequence[Path]
) -> list[Path]:
    """The `given` libraries, then the candidates that they or the sources lead to by #include."""
    chosen = list(given)
    pending = [*sources, *(file for library in given for file in library_files(library))]
    seen = set()
    while pending:
        file = pending.pop(0)
        if file.suffix.lower() not in (*SOURCE_SUFFIXES, ".s", ".ino", ".pde"):
            continue
        for header in map(os.fsdecode, _INCLUDE.findall(file.read_bytes())):
            if header in seen or any(_is_file(near / header) for near in (file.parent, *_BUILT_IN)):
                continue
            seen.add(header)
            if any(_offers(library, header) for library in chosen):
                continue
            offers = [lib for lib in candidates if _offers(lib, header) and _suits_avr(lib)]
            if offers:
                chosen.append(min(offers, key=lambda library: _rank(library, header)))
                pending += library_files(chosen[-1])
    return chosen


def _is_file(path: Path) -> bool:
    # Not Path.is_file, which raises for a name that is too long or a folder that is closed.
    return os.path.isfile(path)  # noqa: PTH113


def _offers(library: Path, header: str) -> bool:
    folders = (library / "src", library, library / "include")
    return not header.startswith(("/", ".")) and any(_is_file(f / header) for f in folders)


def _suits_avr(library: Path) -> bool:
    manifest = library / "library.properties"
    text = manifest.read_bytes() if manifest.is_file() else b""
    architectures = re.search(rb"^architectures\s*=(.+)", text, re.M)
    return not architectures or re.search(rb"\*|\bavr\b", architectures[1]) is not None


def _rank(library: Path, header: str) -> tuple[bool, bool]:
    """As in the IDE, a library that is named after the header wins."""
    name, stem = library.name.lower(), Path(header).stem.lower()
    return name.removesuffix("-master").removesuffix("-main") != stem, stem not in name
