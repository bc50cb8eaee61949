"""The entries of a volume's directories, and the files on a card image."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from rig.board.protocol.requests import CardFile
from rig.virtual.card.fat.volume import ENTRY_SIZE, Snapshot, Volume, geometry_of
from rig.virtual.card.partitions import SECTOR

_DELETED, _LONG_NAME, _LABEL, _FOLDER, _UNDEFINED = 0xE5, 0x0F, 0x08, 0x10, 0xC0
_LOWER_STEM, _LOWER_SUFFIX = 0x08, 0x10
_FORBIDDEN = frozenset(b'"*./:<>?\\|\x7f') | frozenset(range(0x20))


@dataclass(frozen=True)
class Entry:
    folder: str
    long_name: str
    raw: bytes
    cluster: int

    @property
    def short_name(self) -> str:
        stem, suffix = (part.decode("cp437").rstrip() for part in (self.raw[:8], self.raw[8:11]))
        stem = stem.lower() if self.raw[12] & _LOWER_STEM else stem
        suffix = suffix.lower() if self.raw[12] & _LOWER_SUFFIX else suffix
        return f"{stem}.{suffix}" if suffix else stem

    @property
    def path(self) -> str:
        return self.folder + (self.long_name or self.short_name)

    @property
    def size(self) -> int:
        return int.from_bytes(self.raw[28:], "little")

    @property
    def creation_time(self) -> int:
        return int.from_bytes(self.raw[14:18], "little")

    @property
    def is_folder(self) -> bool:
        return bool(self.raw[11] & _FOLDER)

    @property
    def is_label(self) -> bool:
        return bool(self.raw[11] & _LABEL)

    @property
    def is_rubbish(self) -> bool:
        # A first byte of 5 stands for the one that marks a deleted entry.
        name = self.raw[self.raw[0] == 5 : 11]
        has_bad_name = name.startswith(b" ") or not _FORBIDDEN.isdisjoint(name)
        return bool(self.raw[11] & _UNDEFINED) or (has_bad_name and not self.is_label)

    def is_like(self, other: "Entry | None") -> bool:
        """Reading a file may change its access date."""
        if other is None:
            return False
        is_same = (self.raw[:18], self.raw[20:]) == (other.raw[:18], other.raw[20:])
        return is_same and self.path == other.path


@dataclass
class Tree:
    """`entries` by the byte of the card at which each lies; `folders` by path, with a slash."""

    entries: dict[int, Entry] = field(default_factory=dict)
    folders: dict[str, list[int]] = field(default_factory=dict)
    # Of each folder, the sector with its end mark and those after it.
    ends: dict[str, tuple[int, list[int]]] = field(default_factory=dict)

    def files(self) -> Iterator[Entry]:
        return (each for each in self.entries.values() if not (each.is_folder or each.is_label))


def read_tree(volume: Volume) -> Tree:
    tree, geometry = Tree(), volume.geometry
    pending, visited = [("", geometry.root_cluster)], {geometry.root_cluster}
    for folder, first in pending:
        tree.folders[folder] = clusters = volume.chain(first).clusters
        sectors = [each for cluster in clusters for each in geometry.sectors_of(cluster)]
        for entry in _read_folder(volume, folder, sectors if first else [*geometry.root], tree):
            if entry.is_folder and not entry.is_rubbish and entry.cluster not in {0, *visited}:
                visited.add(entry.cluster)
                pending.append((f"{entry.path}/", entry.cluster))
    return tree


def _read_folder(volume: Volume, folder: str, sectors: list[int], tree: Tree) -> Iterator[Entry]:
    name_parts: list[bytes] = []
    for index, sector in enumerate(sectors):
        content = volume.card.sectors(sector)
        for offset in range(0, SECTOR, ENTRY_SIZE):
            raw = content[offset : offset + ENTRY_SIZE]
            if not raw[0]:
                tree.ends[folder] = offset, sectors[index:]
                return
            if raw[0] != _DELETED and raw[11] == _LONG_NAME:
                name_parts.append(raw)
                continue
            if raw[0] != _DELETED and raw[:11].rstrip() not in (b".", b".."):
                high = raw[20:22] if volume.geometry.link_size == 4 else b""
                cluster = int.from_bytes(raw[26:28] + high, "little")
                entry = Entry(folder, _long_name(name_parts, raw), raw, cluster)
                tree.entries[sector * SECTOR + offset] = entry
                yield entry
            name_parts = []


def _long_name(parts: list[bytes], raw: bytes) -> str:
    checksum = 0
    for byte in raw[:11]:
        checksum = ((checksum >> 1 | checksum << 7) + byte) & 0xFF
    own = (part for part in reversed(parts) if part[13] == checksum)
    name = b"".join(part[1:11] + part[14:26] + part[28:] for part in own)
    return name.decode("utf-16-le", "replace").partition("\0")[0]


def read_files(image: Path, only: str | None = None) -> dict[str, CardFile]:
    """By their paths; all, or the one with the path `only`. Of two with one path, the first."""
    with image.open("rb") as file:
        card = Snapshot(file)
        if not (geometry := geometry_of(card)):
            return {}
        volume = Volume(card, geometry)
        return {
            entry.path: CardFile(
                volume.content(entry.cluster, entry.size), entry.size, entry.creation_time
            )
            for entry in reversed([*read_tree(volume).files()])
            if not entry.is_rubbish and (only is None or entry.path.upper() == only.upper())
        }


def file_paths(image: Path) -> list[str]:
    with image.open("rb") as file:
        geometry = geometry_of(card := Snapshot(file))
        return [each.path for each in read_tree(Volume(card, geometry)).files()] if geometry else []
