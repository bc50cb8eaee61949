"""Reading firmware images, ELF and Intel HEX: what goes into flash, its size and its symbols."""

import io
import re
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection
from intelhex import IntelHex, IntelHexError

from rig.errors import UsageError

# avr-gcc gives RAM addresses from the first on; the EEPROM, fuses and lock bits from the second.
_AVR_RAM, _AVR_EEPROM = 0x800000, 0x810000
# The Mega's flash is 0.7 MB as HEX. An ELF file is mostly debug data.
_LARGEST_HEX, _LARGEST_ELF = 4 << 20, 256 << 20
_END_RECORD = ":00000001FF"
# libgcc's __do_clear_bss: ldi high; ldi X; rjmp; st X+, r1; cpi r26, low; cpc; brne.
_CLEARING_LOOP = re.compile(rb"(.[\xe0-\xef]).{4}\x01\xc0\x1d\x92(..).\x07\xe1\xf7", re.DOTALL)

Segment = tuple[int, bytes]


class BadImage(UsageError):
    """The file is cut short, damaged, or no program."""


@dataclass(frozen=True)
class Symbols:
    """An address that is not known is 0."""

    # Each one's addresses in flash.
    functions: dict[str, range] = field(default_factory=dict)
    # The first address in RAM past the static data, and that of malloc's pointer past the heap.
    data_end: int = 0
    heap_end_address: int = 0
    # Where the C library's and the linker's own symbols lie, in RAM or in flash.
    library: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class _Image:
    # Flash, by address.
    segments: tuple[Segment, ...]
    static_ram: int
    symbols: Symbols
    may_be_for_avr: bool


def is_elf(image: Path) -> bool:
    return image.suffix.lower() == ".elf"


def read_program(image: Path) -> list[Segment]:
    """What goes into an AVR's flash, by address."""
    read = _read(image)
    if not read.may_be_for_avr:
        raise BadImage(f"{image} is no program for an AVR; give its PlatformIO project")
    return list(read.segments)


def read_symbols(image: Path) -> Symbols:
    return _read(image).symbols


def flash_contents(image: Path) -> bytes:
    """Code and constants, for any processor."""
    return b"".join(data for _, data in _read(image).segments)


def image_sizes(image: Path) -> tuple[int, int]:
    """Bytes of flash and of static RAM. A HEX file does not tell the latter, which is then 0."""
    return len(flash_contents(image)), _read(image).static_ram


def with_initial_value(image: Path, variable: str, value: bytes) -> bytes | None:
    """An AVR's ELF file in which a variable of the C library starts so; None if it has none."""
    if (address := read_symbols(image).library.get(variable)) is None:
        return None
    content = image.read_bytes()
    [offset] = ELFFile(io.BytesIO(content)).address_offsets(_AVR_RAM + address)
    return content[:offset] + value + content[offset + len(value) :]


def _read(image: Path) -> _Image:
    kind, largest = ("ELF", _LARGEST_ELF) if is_elf(image) else ("Intel HEX", _LARGEST_HEX)
    try:
        if image.stat().st_size > largest:
            raise BadImage(f"{image} is too large: an {kind} file may have {largest >> 20} MB")
        content = image.read_bytes()
    except OSError as error:
        raise BadImage(f"cannot read {image}: {error.strerror}") from error
    try:
        read = _read_elf(content) if is_elf(image) else _read_hex(content)
        if not read.segments:
            raise ValueError("it holds no program")
    # pyelftools has many ways to fail on damaged tables.
    except (ELFError, IntelHexError, ValueError, LookupError, OverflowError, TypeError) as error:
        message = f"{image} is not a whole {kind} file: {error}. Build or copy it again."
        raise BadImage(message) from error
    return read


@lru_cache(maxsize=8)
def _read_hex(content: bytes) -> _Image:
    lines = [line.strip() for line in content.decode("utf-8-sig", "replace").upper().splitlines()]
    # intelhex takes the end of the file for the end record.
    if _END_RECORD not in lines:
        raise ValueError("it has no end record")
    memory = IntelHex(io.StringIO("\n".join(lines)))
    segments = tuple(
        (start, memory.gets(start, end - start))
        for start, end in memory.segments()
        if start < _AVR_RAM
    )
    data_end = _end_of_cleared_ram(b"".join(data for _, data in segments))
    return _Image(segments, 0, Symbols(data_end=data_end), may_be_for_avr=True)


@lru_cache(maxsize=8)
def _read_elf(content: bytes) -> _Image:
    elf = ELFFile(io.BytesIO(content))
    is_avr = elf["e_machine"] == "EM_AVR"
    loaded, sections = list(elf.iter_segments("PT_LOAD")), list(elf.iter_sections())
    ends = [segment["p_offset"] + segment["p_filesz"] for segment in loaded]
    ends += [s["sh_offset"] + s["sh_size"] for s in sections if s["sh_type"] != "SHT_NOBITS"]
    if max(ends, default=0) > len(content):
        raise ValueError("it is cut short")
    segments = sorted(
        (segment["p_paddr"], segment.data())
        for segment in loaded
        if segment["p_filesz"] and not (is_avr and segment["p_paddr"] >= _AVR_RAM)
    )
    variable = SH_FLAGS.SHF_ALLOC | SH_FLAGS.SHF_WRITE
    static_ram = sum(
        section["sh_size"]
        for section in sections
        if section["sh_flags"] & variable == variable
        and not (is_avr and section["sh_addr"] >= _AVR_EEPROM)
    )
    return _Image(tuple(segments), static_ram, _symbols(elf) if is_avr else Symbols(), is_avr)


def _symbols(elf: ELFFile) -> Symbols:
    table = elf.get_section_by_name(".symtab")
    symbols = list(table.iter_symbols()) if isinstance(table, SymbolTableSection) else []
    functions = {
        symbol.name: range(symbol["st_value"], symbol["st_value"] + symbol["st_size"])
        for symbol in symbols
        if symbol["st_size"] and symbol["st_value"] < _AVR_RAM
    }
    in_ram = {s.name: s["st_value"] - _AVR_RAM for s in symbols if s["st_value"] >= _AVR_RAM}
    library = {s.name: s["st_value"] % _AVR_RAM for s in symbols if s.name.startswith("__")}
    return Symbols(functions, in_ram.get("_end", 0), in_ram.get("__brkval", 0), library)


def _end_of_cleared_ram(code: bytes) -> int:
    if not (loop := _CLEARING_LOOP.search(code)):
        return 0
    high, low = ((word[1] & 0x0F) << 4 | word[0] & 0x0F for word in loop.groups())
    return high << 8 | low
