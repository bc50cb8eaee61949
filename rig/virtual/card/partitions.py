"""Partition tables for card images. They may be as wrong as a layout asks."""

import struct
import zlib
from collections.abc import Sequence
from typing import BinaryIO, NamedTuple
from uuid import UUID

SECTOR = 512
FAT16, FAT32, EXFAT, EXTENDED, LINUX, PROTECTIVE = 0x06, 0x0C, 0x07, 0x0F, 0x83, 0xEE
BASIC_DATA = UUID("ebd0a0a2-b9e5-4433-87c0-68b6b72699c7")
EFI_SYSTEM = UUID("c12a7328-f81f-11d2-ba4b-00a0c93ec93b")
_GPT_ENTRY_SIZE, _GPT_ENTRIES, _GPT_ENTRY_SECTORS = 128, 128, 32


class PartitionEntry(NamedTuple):
    """Of an MBR or of a logical partition's boot record, in sectors."""

    type: int = 0
    first: int = 0
    sectors: int = 0


class GptEntry(NamedTuple):
    type: UUID
    first: int
    sectors: int


def write_table(image: BinaryIO, sector: int, entries: Sequence[PartitionEntry]) -> None:
    """Like fdisk, this leaves the sector's boot code as it was."""
    slots = b"".join(struct.pack("<4xB3xII", *entry) for entry in entries)
    image.seek(sector * SECTOR + 446)
    image.write(slots.ljust(64, b"\0") + b"\x55\xaa")


def write_gpt(image: BinaryIO, sectors: int, entries: Sequence[GptEntry]) -> None:
    """Both copies, on a card of so many sectors. The protective MBR is the caller's."""
    table = b"".join(
        struct.pack("<16s16sQQ80x", kind.bytes_le, _id(number), first, first + count - 1)
        for number, (kind, first, count) in enumerate(entries, 1)
    ).ljust(_GPT_ENTRIES * _GPT_ENTRY_SIZE, b"\0")
    last = sectors - 1
    usable = 2 + _GPT_ENTRY_SECTORS, last - _GPT_ENTRY_SECTORS - 1
    for own, other, table_at in ((1, last, 2), (last, 1, last - _GPT_ENTRY_SECTORS)):
        header = bytearray(struct.pack("<8sII8x4Q", b"EFI PART", 0x10000, 92, own, other, *usable))
        header += _id(0xCA4D)
        header += struct.pack("<QIII", table_at, _GPT_ENTRIES, _GPT_ENTRY_SIZE, zlib.crc32(table))
        struct.pack_into("<I", header, 16, zlib.crc32(header))
        for sector, content in ((own, header), (table_at, table)):
            image.seek(sector * SECTOR)
            image.write(content)


def data_partitions(image: BinaryIO) -> list[int]:
    """The first sectors of the partitions that a PC shows, in its order."""
    primary = _read_table(image, 0)
    if any(entry.type == PROTECTIVE for entry in primary):
        image.seek(2 * SECTOR)
        rows = struct.iter_unpack("<16s16xQ88x", image.read(_GPT_ENTRIES * _GPT_ENTRY_SIZE))
        return [first for kind, first in rows if any(kind) and kind != EFI_SYSTEM.bytes_le]
    starts = [entry.first for entry in primary if not _is_extended(entry)]
    for base in (entry.first for entry in primary if _is_extended(entry)):
        records = [base]
        for record in records:
            for entry in _read_table(image, record):
                if not _is_extended(entry):
                    starts.append(record + entry.first)
                elif base + entry.first not in records:
                    records.append(base + entry.first)
    return starts


def _read_table(image: BinaryIO, sector: int) -> list[PartitionEntry]:
    image.seek(sector * SECTOR + 446)
    slots = image.read(64).ljust(64, b"\0")
    entries = map(PartitionEntry._make, struct.iter_unpack("<4xB3xII", slots))
    return [entry for entry in entries if entry.sectors]


def _is_extended(entry: PartitionEntry) -> bool:
    return entry.type in (0x05, EXTENDED, 0x85)


def _id(number: int) -> bytes:
    return UUID(int=number, version=4).bytes_le
