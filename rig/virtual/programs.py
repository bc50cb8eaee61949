"""Reading what goes into flash, and the symbols that go with it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from rig.errors import UsageError

_RAM_IN_ELF = 0x800000
# libgcc's __do_clear_bss: ldi high; ldi X; rjmp; st X+, r1; cpi r26, low; cpc; brne.
_CLEARING_LOOP = re.compile(rb"(.[\xe0-\xef]).{4}\x01\xc0\x1d\x92(..).\x07\xe1\xf7", re.DOTALL)
Segment = tuple[int, bytes]


@dataclass(frozen=True)
class Symbols:
    """An address that is not known is 0."""

    # Each one's addresses in flash.
    functions: dict[str, range] = field(default_factory=dict)
    # The first address in RAM past the static data, and that of malloc's pointer past the heap.
    data_end: int = 0
    heap_end_address: int = 0


def read_program(path: Path) -> list[Segment]:
    """The flash contents of an ELF or Intel HEX file, by address."""
    try:
        if path.suffix.lower() == ".hex":
            return list(_hex_records(path.read_text("utf-8-sig")))
        with path.open("rb") as file:
            elf = ELFFile(file)
            if elf["e_machine"] != "EM_AVR":
                raise ValueError("it is not for an AVR")
            loaded = elf.iter_segments("PT_LOAD")
            return [(s["p_paddr"], s.data()) for s in loaded if s["p_paddr"] < _RAM_IN_ELF]
    except (OSError, ValueError, IndexError, ELFError) as error:
        raise UsageError(f"{path} is not firmware in an .elf or .hex file: {error}") from error


def read_symbols(firmware: Path) -> Symbols:
    if firmware.suffix.lower() == ".hex":
        code = b"".join(data for _, data in sorted(read_program(firmware)))
        return Symbols(data_end=_end_of_cleared_ram(code))
    with firmware.open("rb") as file:
        table = ELFFile(file).get_section_by_name(".symtab")
        symbols = list(table.iter_symbols()) if isinstance(table, SymbolTableSection) else []
    functions = {
        symbol.name: range(symbol["st_value"], symbol["st_value"] + symbol["st_size"])
        for symbol in symbols
        if symbol["st_size"] and symbol["st_value"] < _RAM_IN_ELF
    }
    in_ram = {s.name: s["st_value"] - _RAM_IN_ELF for s in symbols if s["st_value"] >= _RAM_IN_ELF}
    return Symbols(functions, in_ram.get("_end", 0), in_ram.get("__brkval", 0))


def _end_of_cleared_ram(code: bytes) -> int:
    if not (loop := _CLEARING_LOOP.search(code)):
        return 0
    high, low = ((word[1] & 0x0F) << 4 | word[0] & 0x0F for word in loop.groups())
    return high << 8 | low


def _hex_records(text: str) -> Iterator[Segment]:
    base = 0
    for line in text.split():
        record = bytes.fromhex(line.removeprefix(":"))
        if sum(record) % 256:
            raise ValueError("a record has a wrong checksum")
        kind, data = record[3], record[4:-1]
        if kind == 0:
            yield base + int.from_bytes(record[1:3]), data
        elif kind in (2, 4):
            base = int.from_bytes(data) << (4 if kind == 2 else 16)
