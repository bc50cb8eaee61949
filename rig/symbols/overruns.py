"""Finds the write that ran off an array, among the stretches of RAM that a sketch has filled."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from elftools.common.exceptions import DWARFError, ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from rig.symbols.debug_info import DebugInfo, StackFrame, demangled
from rig.symbols.dwarf import LocalArray, read_local_arrays
from rig.symbols.places import Chain, own_frame

_RAM_IN_ELF = 0x800000
# As in core/writes.c of the virtual board.
_FILLED, _TERMINATED, _HIT_RETURN_ADDRESS = range(3)


class MemoryWrite(NamedTuple):
    """Addresses that one chain of calls has filled in order."""

    kind: int
    start: int
    end: int
    chain: Chain
    # For each step of the chain, the Y register, from which its local variables are counted.
    frames: tuple[int, ...]


class Overrun(NamedTuple):
    # In the user's code, with a line.
    frame: StackFrame
    # Empty if only a return address shows the overrun.
    array: str = ""
    size: int = 0
    excess: int = 0

    def __str__(self) -> str:
        assert self.frame.line
        where = f"in {self.frame.function} at {self.frame.line.file.name}:{self.frame.line.number}"
        if not self.array:
            return f"wrote over a return address {where}"
        excess = "1 byte" if self.excess == 1 else f"{self.excess} bytes"
        return f"wrote {excess} past the end of `{self.array}` ({self.size} bytes) {where}"


def find_overrun(info: DebugInfo, writes: Iterable[MemoryWrite]) -> Overrun | None:
    """The first that the user's code made or asked for. It explains a failure, and is none."""
    for write in writes:
        if not (frame := own_frame(info, write.chain)):
            continue
        if write.kind == _HIT_RETURN_ADDRESS:
            return Overrun(frame)
        # A library's zero behind a full array may well be for the variable that lies there.
        if write.kind == _TERMINATED and frame != info.frames_at(write.chain[-1][0])[-1]:
            continue
        holders = [each for each in _arrays(info.path, write) if write.start in each[1]]
        if holders and all(write.end > span.stop for _, span in holders):
            name, span = max(holders, key=lambda each: len(each[1]))
            plain = demangled([name]).get(name, name)
            return Overrun(frame, plain, len(span), write.end - span.stop)
    return None


def _arrays(elf: Path, write: MemoryWrite) -> Iterator[tuple[str, range]]:
    statics, locals_ = _read_arrays(elf)
    yield from statics
    for (site, _), base in zip(write.chain, write.frames, strict=False):
        for each in locals_:
            if any(site in span for span in each.code):
                yield each.name, range(base + each.offset, base + each.offset + each.size)


@lru_cache(maxsize=4)
def _read_arrays(path: Path) -> tuple[list[tuple[str, range]], list[LocalArray]]:
    with path.open("rb") as file:
        elf = ELFFile(file)
        table = elf.get_section_by_name(".symtab")
        statics = [
            (symbol.name, range(start, start + symbol["st_size"]))
            for symbol in (table.iter_symbols() if isinstance(table, SymbolTableSection) else ())
            if (start := symbol["st_value"] - _RAM_IN_ELF) >= 0 and symbol["st_size"] > 2
        ]
        try:
            return statics, read_local_arrays(elf.get_dwarf_info(relocate_dwarf_sections=False))
        except (DWARFError, ELFError, AssertionError, LookupError, TypeError):
            return statics, []
