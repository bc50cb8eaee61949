"""What an ELF file tells of an address in flash: its function, its line, and whose code it is."""

import re
import subprocess
from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from elftools.common.exceptions import DWARFError, ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from rig.symbols.dwarf import CodeLine, Scope, read_dwarf

HOW_TO_GET_LINES = "give --sketch its source, or compile and link with -gdwarf-4"
Origin = Literal["own", "library", "system"]
_SYSTEM = re.compile(r"^/usr/|/cores/[^/]+/|/(toolchain-[^/]+|avr-gcc|avr/include|gcc/avr)/")
_LIBRARY_FOLDERS = {"libraries", "libdeps", ".platformio", ".arduino15"}
# Nameless scopes and parameters.
_DECORATION = re.compile(r"\(anonymous namespace\)::|(?<!operator)\(.*")


class StackFrame(NamedTuple):
    function: str
    line: CodeLine | None = None
    is_inlined: bool = False


class DebugInfo:
    """`folder` is the user's project or sketch."""

    def __init__(self, path: Path, folder: Path) -> None:
        self.path, self.folder = path, folder
        self.lines: dict[int, CodeLine] = {}
        self.scopes: dict[int, Scope] = {}
        with path.open("rb") as file:
            elf = ELFFile(file)
            text, table = map(elf.get_section_by_name, (".text", ".symtab"))
            self.code: bytes = text.data() if text else b""
            symbols = [
                (symbol["st_value"], symbol["st_size"], symbol.name)
                for symbol in (
                    table.iter_symbols() if isinstance(table, SymbolTableSection) else ()
                )
                if symbol["st_value"] < len(self.code) and symbol["st_info"]["type"] != "STT_OBJECT"
            ]
            try:
                dwarf = elf.get_dwarf_info(relocate_dwarf_sections=False)
                self.lines, self.scopes = read_dwarf(dwarf)
            except (DWARFError, ELFError, AssertionError, LookupError, TypeError):
                # pyelftools has many ways to fail on damaged data, and the symbols still serve.
                self.lines, self.scopes = {}, {}
        # The smallest last, as some routines lie inside others.
        self._symbols = {
            address: name
            for start, size, name in sorted(symbols, key=lambda symbol: -symbol[1])
            for address in range(start, start + size, 2)
        }
        names = {*self._symbols.values(), *(scope.name for scope in self.scopes.values())}
        self._plain_names = demangled(names)

    def frames_at(self, address: int) -> list[StackFrame]:
        """Outermost first: the function that holds the address, then those inlined there."""
        scope, line = self.scopes.get(address), self.lines.get(address)
        frames: list[StackFrame] = []
        while scope and scope.caller:
            frames.insert(0, StackFrame(self.name_of(scope), line, is_inlined=True))
            scope, line = scope.caller, scope.call
        name = (scope and scope.name) or self._symbols.get(address)
        return [
            StackFrame(self._plain_names.get(name, name) if name else f"0x{address:X}", line),
            *frames,
        ]

    def name_of(self, scope: Scope) -> str:
        return self._plain_names.get(scope.name, scope.name) or "(nameless)"

    def symbol_at(self, address: int) -> str | None:
        return self._symbols.get(address)

    def origin(self, line: CodeLine | None) -> Origin:
        return origin_of(line.file, self.folder) if line else "system"


@lru_cache(maxsize=4)
def debug_info(elf: Path, folder: Path) -> DebugInfo:
    """For an image that does not change, as those in the rig's cache."""
    return DebugInfo(elf, folder)


@cache
def origin_of(file: Path, folder: Path) -> Origin:
    if file.suffix in (".ino", ".pde"):
        return "own"
    if file.is_relative_to(folder):
        return "library" if _LIBRARY_FOLDERS & {*file.relative_to(folder).parts} else "own"
    if _SYSTEM.search(str(file)):
        return "system"
    has_manifest = any((above / "library.properties").exists() for above in file.parents[:3])
    return "library" if has_manifest or _LIBRARY_FOLDERS & {*file.parts} else "own"


def demangled(names: Iterable[str]) -> dict[str, str]:
    # The optimiser adds to a symbol, as in `.constprop.3`.
    plain = {name: name.partition(".")[0] for name in names if name.startswith("_Z") or "." in name}
    tool = subprocess.run(
        ["avr-c++filt"], input="\n".join(plain.values()), capture_output=True, text=True
    )
    return {
        name: _DECORATION.sub("", demangled)
        for name, demangled in zip(plain, tool.stdout.splitlines(), strict=False)
    }
