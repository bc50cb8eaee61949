"""Reading firmware images: ELF and Intel HEX."""

from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from rig.errors import UsageError

# avr-gcc gives the EEPROM, fuses and lock bits addresses from here on.
_AVR_EEPROM = 0x810000
_DATA_RECORD, _END_RECORD = 0, 1


def is_elf(image: Path) -> bool:
    return image.suffix.lower() == ".elf"


def image_sizes(image: Path) -> tuple[int, int]:
    """Bytes of flash and of static RAM. A HEX file does not tell the latter, which is then 0."""
    if not is_elf(image):
        return len(_hex_data(image)), 0
    flash = ram = 0
    with image.open("rb") as file:
        elf = ELFFile(file)
        for section in elf.iter_sections():
            is_beyond_ram = elf["e_machine"] == "EM_AVR" and section["sh_addr"] >= _AVR_EEPROM
            if section["sh_flags"] & SH_FLAGS.SHF_ALLOC and not is_beyond_ram:
                flash += section["sh_size"] if section["sh_type"] != "SHT_NOBITS" else 0
                ram += section["sh_size"] if section["sh_flags"] & SH_FLAGS.SHF_WRITE else 0
    return flash, ram


def flash_contents(image: Path) -> bytes:
    """Code and constants, for any processor."""
    if not is_elf(image):
        return _hex_data(image)
    with image.open("rb") as file:
        return b"".join(segment.data() for segment in ELFFile(file).iter_segments("PT_LOAD"))


def avr_program(image: Path) -> bytes:
    """The machine code in an image that the user gave."""
    if not is_elf(image):
        return _hex_data(image)
    try:
        with image.open("rb") as file:
            elf = ELFFile(file)
            text = elf.get_section_by_name(".text")
            if elf["e_machine"] != "EM_AVR" or elf["e_type"] != "ET_EXEC" or text is None:
                raise UsageError(f"{image} is no program for an AVR; give its PlatformIO project")
            return bytes(text.data())
    except ELFError as error:
        raise UsageError(f"{image} is not a whole ELF file: {error}") from error


def _hex_data(image: Path) -> bytes:
    data = bytearray()
    for number, line in enumerate(image.read_text("utf-8-sig", "replace").splitlines(), 1):
        try:
            record = bytes.fromhex(line.strip().removeprefix(":"))
        except ValueError:
            record = b"?"
        if not record:
            continue
        if len(record) != record[0] + 5 or sum(record) % 256:
            raise UsageError(f"{image}:{number}: this is no sound Intel HEX record")
        if record[3] == _END_RECORD and data:
            return bytes(data)
        if record[3] == _DATA_RECORD:
            data += record[4:-1]
    raise UsageError(f"{image} is empty or cut short: an Intel HEX file has data and an end record")
