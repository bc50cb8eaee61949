"""Card images, made by dosfstools and mtools. They are sparse, so their size costs nothing."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from rig.errors import BenchError
from rig.virtual.card.fat.volume import Snapshot, geometry_of
from rig.virtual.card.partitions import (
    BASIC_DATA,
    EFI_SYSTEM,
    EXFAT,
    EXTENDED,
    FAT16,
    FAT32,
    LINUX,
    PROTECTIVE,
    SECTOR,
    GptEntry,
    PartitionEntry,
    write_gpt,
    write_table,
)
from rig.virtual.card.used_card import add_old_files

__all__ = [
    "LAYOUTS",
    "SECTOR",
    "disk_tool",
    "fill",
    "find_disk_tool",
    "make_card",
    "mtool",
    "volume_offset",
]

# In sectors, as are all places and sizes of a layout.
_MB = 2048


@dataclass(frozen=True)
class VolumeLayout:
    first: int
    sectors: int
    fat: int = 16
    cluster: int = 1
    fat_copies: int = 2
    label: str = "TAGRIG"


@dataclass(frozen=True)
class Layout:
    """The volumes are made in their order, and then the tables, each by its sector."""

    sectors: int
    volumes: Sequence[VolumeLayout] = ()
    tables: Mapping[int, Sequence[PartitionEntry]] = field(default_factory=dict)
    gpt: Sequence[GptEntry] = ()
    prepare: Callable[[Path], None] | None = None
    # The bytes that stay free, however many files a user adds.
    room: int | None = None


def make_card(path: Path, layout: str = "fat32") -> Path:
    """Write a card image in one of the `LAYOUTS`."""
    return write_card(path, LAYOUTS[layout])


def write_card(path: Path, layout: Layout) -> Path:
    with path.open("wb") as image:
        image.truncate(
            max([layout.sectors, *(v.first + v.sectors for v in layout.volumes)]) * SECTOR
        )
    for volume in layout.volumes:
        kind = ["-F", volume.fat, "-s", volume.cluster, "-f", volume.fat_copies]
        place = ["--offset", volume.first, "-h", volume.first]
        disk_tool(
            "mkfs.fat", *kind, *place, "-n", volume.label, path, volume.sectors * SECTOR // 1024
        )
    with path.open("r+b") as image:
        image.truncate(layout.sectors * SECTOR)
        for sector, entries in layout.tables.items():
            write_table(image, sector, entries)
        if layout.gpt:
            write_gpt(image, layout.sectors, layout.gpt)
    if layout.prepare:
        layout.prepare(path)
    if layout.room is not None:
        fill(path, layout.room)
    return path


def volume_offset(image: Path) -> int:
    """The byte at which the first partition with a FAT volume starts; 0 if there is none."""
    with image.open("rb") as file:
        return Snapshot(file).volume_start() * SECTOR


def mtool(name: str, image: Path, *arguments: object) -> bytes:
    """Run one of the mtools on the card's volume, whose files are `::NAME`."""
    return disk_tool(name, "-i", f"{image}@@{volume_offset(image)}", *arguments)


def find_disk_tool(name: str) -> str:
    # Debian keeps dosfstools off an ordinary user's PATH.
    if program := shutil.which(name, path=f"{os.environ.get('PATH', '')}:/usr/sbin:/sbin"):
        return program
    raise BenchError("the virtual board needs: apt install dosfstools mtools")


def disk_tool(name: str, *arguments: object) -> bytes:
    done = subprocess.run(
        [find_disk_tool(name), *map(str, arguments)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        env=os.environ | {"MTOOLS_SKIP_CHECK": "1"},
    )
    if done.returncode:
        raise BenchError(f"{name} failed: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def _add_files(image: Path, sizes: Iterable[int]) -> None:
    """Add F0.BIN, F1.BIN and so on, each filled with its own name."""
    with tempfile.TemporaryDirectory() as folder:
        files = {Path(folder, f"F{number}.BIN"): size for number, size in enumerate(sizes)}
        for file, size in files.items():
            file.write_bytes((file.name.encode() * (size // 6 + 1))[:size])
        mtool("mcopy", image, *files, "::")


def _free_bytes(image: Path) -> int:
    summary = mtool("mdir", image, "::").rsplit(b"bytes free")[0].splitlines()[-1]
    return int(summary.replace(b" ", b""))


def fill(image: Path, room: int) -> None:
    """With the file F0.BIN, so that this many bytes are left."""
    _add_files(image, [max(_free_bytes(image) - room, 0)])


def _fragment(image: Path) -> None:
    """Leave only holes of three clusters, all over the card."""
    pairs = 200
    kept = (_free_bytes(image) // SECTOR // pairs - 3) * SECTOR
    rest = _free_bytes(image) - pairs * (kept + 3 * SECTOR)
    _add_files(image, [kept, 3 * SECTOR] * pairs + [rest])
    mtool("mdel", image, *(f"::F{number}.BIN" for number in range(1, 2 * pairs, 2)))


def _wear_root(image: Path) -> None:
    """Every entry has been used, so only deleted ones are free."""
    _add_files(image, [9] * 511)
    mtool("mdel", image, "::F4??.BIN")


def _fill_fat32_root(image: Path) -> None:
    """The first free clusters, by which the directory will grow, hold old data."""
    with image.open("rb") as file:
        geometry = geometry_of(Snapshot(file))
    assert geometry
    _overwrite(geometry.sectors_of(3).start, b"Old data. " * 10_000)(image)
    _add_files(image, [9] * 31)


def _overwrite(sector: int, content: bytes, offset: int = 0) -> Callable[[Path], None]:
    def prepare(image: Path) -> None:
        with image.open("r+b") as file:
            file.seek(sector * SECTOR + offset)
            file.write(content)

    return prepare


def _used(layout: Layout) -> Layout:
    return replace(
        layout, prepare=lambda image: add_old_files(lambda name, *rest: mtool(name, image, *rest))
    )


def _bare(megabytes: int, fat: int = 16, cluster: int = 1) -> Layout:
    return Layout(megabytes * _MB, [VolumeLayout(0, megabytes * _MB, fat, cluster)])


def _as_sold(megabytes: int, fat: int, cluster: int) -> Layout:
    place = 4 * _MB, (megabytes - 4) * _MB
    entry = PartitionEntry(FAT16 if fat == 16 else FAT32, *place)
    return Layout(megabytes * _MB, [VolumeLayout(*place, fat, cluster)], {0: [entry]})


_EXFAT_BOOT_SECTOR = b"\xeb\x76\x90EXFAT   ".ljust(510, b"\0") + b"\x55\xaa"
# The cards with several partitions have 16 MB, and room for two of 4 MB.
_CARD, _FIRST, _SECOND = 16 * _MB, (1 * _MB, 4 * _MB), (8 * _MB, 4 * _MB)
_PROTECTIVE = PartitionEntry(PROTECTIVE, 1, _CARD - 1)
_SECOND_PARTITION = Layout(
    _CARD,
    [VolumeLayout(*_SECOND)],
    {0: [PartitionEntry(LINUX, *_FIRST), PartitionEntry(FAT16, *_SECOND)]},
)
_LOGICAL_TABLES = {
    0: [PartitionEntry(EXTENDED, 1 * _MB, 15 * _MB)],
    1 * _MB: [PartitionEntry(LINUX, 1 * _MB, 4 * _MB), PartitionEntry(EXTENDED, 6 * _MB, 5 * _MB)],
    7 * _MB: [PartitionEntry(FAT16, 1 * _MB, 4 * _MB)],
}
_LOOP = {7 * _MB: [*_LOGICAL_TABLES[7 * _MB], PartitionEntry(EXTENDED, 0, 5 * _MB)]}
_GPT = Layout(_CARD, [VolumeLayout(*_SECOND)], {0: [_PROTECTIVE]}, [GptEntry(BASIC_DATA, *_SECOND)])
_MACOS = Layout(
    _CARD,
    [VolumeLayout(*_FIRST), VolumeLayout(*_SECOND)],
    _GPT.tables,
    [GptEntry(EFI_SYSTEM, *_FIRST), *_GPT.gpt],
)


def _hybrid(first: int, sectors: int) -> Layout:
    return replace(
        _MACOS,
        tables={0: [PartitionEntry(PROTECTIVE, 1, 33), PartitionEntry(FAT16, first, sectors)]},
    )


# docs/virtual-board.md has each. The volume label takes one entry of the root directory.
LAYOUTS = {
    "fat32": _used(_as_sold(4096, 32, 64)),
    "fat32-bare": _used(_bare(34, 32)),
    "fat16": _used(_as_sold(64, 16, 4)),
    "fat16-bare": _used(_bare(4)),
    "64k-clusters": _used(_as_sold(8192, 32, 128)),
    "blank": _as_sold(64, 16, 4),
    # Room for a tiny page, and little more.
    "full": replace(_bare(4), room=4096),
    # As few clusters as FAT16 can have, for a library searches them all at each failed write.
    "no-room": Layout(4200, [VolumeLayout(0, 4200)], room=0),
    "fragmented": replace(_bare(4), prepare=_fragment),
    "single-fat": _used(Layout(4 * _MB, [VolumeLayout(0, 4 * _MB, fat_copies=1)])),
    "page-label": _used(Layout(4 * _MB, [VolumeLayout(0, 4 * _MB, label="PAGE    TAG")])),
    "worn-root": replace(_bare(4), prepare=_wear_root),
    "full-root": replace(_bare(4), prepare=lambda image: _add_files(image, [9] * 511)),
    "full-root-fat32": replace(_bare(34, 32), prepare=_fill_fat32_root),
    "second-partition": _SECOND_PARTITION,
    "stale-boot-sector": Layout(
        _CARD,
        [VolumeLayout(0, _CARD), VolumeLayout(*_SECOND)],
        {0: [PartitionEntry(), PartitionEntry(FAT16, *_SECOND)]},
    ),
    "logical": replace(_SECOND_PARTITION, tables=_LOGICAL_TABLES),
    "gpt": _GPT,
    "gpt-efi": _MACOS,
    "hybrid-mbr": _hybrid(*_SECOND),
    # The rest are to be refused.
    "fat12": _bare(2, 12, 4),
    "exfat": Layout(
        4096 * _MB,
        tables={0: [PartitionEntry(EXFAT, 4 * _MB, 4092 * _MB)]},
        prepare=_overwrite(4 * _MB, _EXFAT_BOOT_SECTOR),
    ),
    "gpt-exfat": replace(_MACOS, prepare=_overwrite(_SECOND[0], _EXFAT_BOOT_SECTOR)),
    "unformatted": Layout(64 * _MB),
    "overlapping": replace(
        _SECOND_PARTITION,
        tables={0: [PartitionEntry(FAT16, *_SECOND), PartitionEntry(LINUX, 11 * _MB, 4 * _MB)]},
    ),
    "past-partition": replace(
        _SECOND_PARTITION, tables={0: [PartitionEntry(FAT16, 8 * _MB, 3 * _MB)]}
    ),
    "past-card": replace(_SECOND_PARTITION, sectors=11 * _MB),
    "logical-loop": replace(_SECOND_PARTITION, tables=_LOGICAL_TABLES | _LOOP),
    "gpt-bad-crc": replace(_GPT, prepare=_overwrite(2, b"?", offset=56)),
    "hybrid-conflict": _hybrid(10 * _MB, 4 * _MB),
}
