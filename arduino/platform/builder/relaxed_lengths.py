"""Mends the debug data of an image that Debian's linker has relaxed. The code stays as it is.

DWARF gives the next line, and the end of a function, as a length. When binutils 2.26 shortens a
call, it shortens those lengths that spanned the call's new address before anything had moved, so
lines slip by several instructions. With --emit-relocs the file still tells where each length began
at that time. Such addresses are called old here.
"""

import bisect
import itertools
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from elftools.elf.elffile import ELFFile

ADDRESS, CALL_OF_NEXT = 1, 0xD000
# By the relocation's type, the size of its length.
SIZES = {31: 2, 32: 4}


class Length(NamedTuple):
    # Where it lies in the file.
    place: slice
    value: int
    old_start: int
    # Known if an address comes just before it. Else it goes on from the last length.
    start: int | None


class Function:
    def __init__(self, code: bytes, start: int, end: int, old_start: int) -> None:
        self.start, self.end, self.old_start = start, end, old_start
        self.shortened = list(ends_of_shortened(code, start, end))
        self._old_ends = [
            at - start + old_start + 2 * count for count, at in enumerate(self.shortened, 1)
        ]
        self.old_end = old_start + end - start + 2 * len(self.shortened)

    def new_address(self, old: int) -> int:
        moved = self.old_start - self.start + 2 * bisect.bisect(self._old_ends, old)
        return min(old - moved, self.end)


def ends_of_shortened(code: bytes, start: int, end: int) -> Iterator[int]:
    """The compiler writes the long form for each call, and each jump out of the function."""
    address = start
    while address < end:
        opcode = int.from_bytes(code[address : address + 2], "little")
        address += 4 if opcode & 0xFC0F == 0x9000 or opcode & 0xFE0C == 0x940C else 2
        target = address + 2 * ((opcode & 0x7FF) - (opcode & 0x800))
        is_call = opcode >> 12 == 0xD and opcode != CALL_OF_NEXT
        if is_call or (opcode >> 12 == 0xC and not start <= target < end):
            yield address


def lengths_in(elf: ELFFile, data: bytearray, name: str, symbols: list[Any]) -> Iterator[Length]:
    section, table = elf.get_section_by_name(name), elf.get_section_by_name(f".rela{name}")
    start = None
    for each in sorted(table.iter_relocations() if table else (), key=lambda r: r["r_offset"]):
        address = symbols[each["r_info_sym"]]["st_value"] + each["r_addend"]
        if size := SIZES.get(each["r_info_type"]):
            at = section["sh_offset"] + each["r_offset"]
            value = int.from_bytes(data[at : at + size], "little")
            yield Length(slice(at, at + size), value, address - value, start)
        start = address if each["r_info_type"] == ADDRESS else None


def mend_lines(
    lengths: list[Length], function_at: dict[int, Function], old_ends: dict[Function, set[int]]
) -> Iterator[tuple[Length, int]]:
    """A line ends where the next begins. Notes in `old_ends` where each function's lines do."""
    start = 0
    for length, following in itertools.pairwise([*lengths, None]):
        start = start if length.start is None else length.start
        if not (function := function_at.get(start)):
            start += length.value
            continue
        is_last = following is None or following.start is not None
        old_end = function.old_end if is_last else following.old_start
        end = max(function.new_address(old_end), start)
        old_ends[function].add(old_end)
        yield length, end - start
        start = end


def mend_scopes(
    lengths: list[Length], function_at: dict[int, Function], old_ends: dict[Function, set[int]]
) -> Iterator[tuple[Length, int]]:
    """A scope ends with one of its function's lines: that for which the linker would give this."""
    shortened = sorted({at for function in old_ends for at in function.shortened})
    for length in lengths:
        if (function := function_at.get(length.start)) not in old_ends:
            continue

        def error(old_end: int, length: Length = length) -> int:
            for at in shortened[bisect.bisect(shortened, length.old_start) :]:
                if at > old_end:
                    break
                old_end -= 2
            return abs(old_end - length.old_start - length.value)

        ends = sorted((end for end in old_ends[function] if end >= length.old_start), reverse=True)
        old_end = min(ends, key=error, default=function.old_end)
        yield length, max(function.new_address(old_end) - length.start, 0)


def mend(path: Path) -> None:
    data = bytearray(path.read_bytes())
    with path.open("rb") as file:
        elf = ELFFile(file)
        code = elf.get_section_by_name(".text").data()
        symbols = list(elf.get_section_by_name(".symtab").iter_symbols())
        frames, lines, scopes = (
            list(lengths_in(elf, data, f".debug_{name}", symbols))
            for name in ("frame", "line", "info")
        )
    sizes = {s["st_value"]: s["st_size"] for s in symbols if s["st_info"]["type"] == "STT_FUNC"}
    frames = [frame for frame in frames if sizes.get(frame.start)]
    functions = [Function(code, f.start, f.start + sizes[f.start], f.old_start) for f in frames]
    # Then nothing was shortened.
    if all(function.old_start == function.start for function in functions):
        return
    function_at = {at: each for each in functions for at in range(each.start, each.end, 2)}
    old_ends = defaultdict(set)
    mended = [(frame, sizes[frame.start]) for frame in frames]
    mended += mend_lines(lines, function_at, old_ends)
    mended += mend_scopes(scopes, function_at, old_ends)
    for length, value in mended:
        data[length.place] = value.to_bytes(length.place.stop - length.place.start, "little")
    path.write_bytes(data)


if __name__ == "__main__":
    # The lengths of binutils 2.44 are right, and mending would spoil them.
    if " 2.26" in subprocess.check_output(["avr-ld", "--version"], text=True):
        mend(Path(sys.argv[1]))
