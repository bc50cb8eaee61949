"""A sketch's files as the compiler gets them: the `.ino` tabs joined, the user's lines named."""

import bisect
import codecs
import os
import re
from collections.abc import Sequence
from pathlib import Path

from rig.build.prototypes import prototypes
from rig.errors import UsageError

TAB_SUFFIXES = (".ino", ".pde")
# One character for each byte, so that string literals keep the bytes that they were saved with.
_BYTES = "latin-1"


def tabs_in(folder: Path) -> list[Path]:
    """The `.ino` files in the IDE's order: the main one, then the others by their names' bytes."""
    tabs = sorted(
        (p for p in folder.glob("[!.]*") if p.suffix.lower() in TAB_SUFFIXES and p.is_file()),
        key=bytes,
    )
    # The IDE opens no folder without a tab of its name. There, `setup` tells the main one.
    mains = [tab for tab in tabs if tab.stem == folder.name] or [*filter(defines_setup, tabs)]
    return sorted(tabs, key=lambda tab: tab not in mains[:1])


def defines_setup(tab: Path) -> bool:
    return re.search(r"^[ \t]*void\s+setup\s*\([^)]*\)\s*[{/]", _read(tab), re.M) is not None


def with_own_name(file: Path) -> bytes:
    """The file for a copy elsewhere: errors and debug data still name the original."""
    return (_line_directive(file, 1) + _read(file)).encode(_BYTES)


def join_tabs(tabs: Sequence[Path]) -> bytes:
    """One C++ file of all tabs, with `Arduino.h` and the prototypes."""
    source = "#include <Arduino.h>\n"
    starts = []
    for tab in tabs:
        source += _line_directive(tab, 1)
        starts.append(len(source))
        source += _read(tab) + "\n\n"
    line_ends = [match.start() for match in re.finditer("\n", source)]

    def origin(offset: int) -> str:
        index = bisect.bisect(starts, offset) - 1
        line, first = (bisect.bisect_left(line_ends, at) for at in (offset, starts[index]))
        return _line_directive(tabs[index], line - first + 1)

    pieces, done = [], 0
    for offset, functions in sorted(prototypes(source).items()):
        pieces += [source[done:offset], "\n"]
        pieces += [f"{origin(function)}{text}\n" for function, text in functions]
        pieces.append(origin(offset))
        done = offset
    return "".join([*pieces, source[done:]]).encode(_BYTES)


def _read(file: Path) -> str:
    content = file.read_bytes()
    if b"\0" in content[:200]:
        raise UsageError(f"{file} is saved as UTF-16 or is no text; the compiler needs UTF-8")
    return re.sub("\r\n?", "\n", content.removeprefix(codecs.BOM_UTF8).decode(_BYTES))


def _line_directive(file: Path, line: int) -> str:
    name = re.sub(r'["\\]', r"\\\g<0>", os.fsencode(file).decode(_BYTES))
    return f'#line {line} "{name}"\n'
