"""The geometry of a FAT16 or FAT32 volume, and its cluster chains."""

import io
import os
import struct
from collections.abc import Mapping
from functools import cache
from typing import BinaryIO, NamedTuple, cast

from rig.virtual.card.partitions import SECTOR, data_partitions

_BOOT_SECTOR = struct.Struct("<11xHBHBHHxH8xII4xIH")
_FEWEST_FAT16_CLUSTERS, _FEWEST_FAT32_CLUSTERS = 4085, 65525
ENTRY_SIZE = 32


class Snapshot(io.RawIOBase):
    """An image as it was while the sectors in `earlier` still held those bytes."""

    def __init__(self, image: BinaryIO | int, earlier: Mapping[int, bytes] = {}) -> None:
        self._image = image if isinstance(image, int) else image.fileno()
        self._earlier, self._position = earlier, 0

    def sectors(self, first: int, count: int = 1) -> bytes:
        data = os.pread(self._image, count * SECTOR, first * SECTOR).ljust(count * SECTOR, b"\0")
        if self._earlier.keys().isdisjoint(range(first, first + count)):
            return data
        return b"".join(
            self._earlier.get(first + n) or data[n * SECTOR : (n + 1) * SECTOR]
            for n in range(count)
        )

    def seek(self, position: int, whence: int = os.SEEK_SET, /) -> int:
        self._position = position
        return position

    def read(self, size: int = -1, /) -> bytes:
        first, skip = divmod(self._position, SECTOR)
        return self.sectors(first, -(-(skip + size) // SECTOR))[skip : skip + size]

    def volume_start(self) -> int:
        """The first sector of the first partition with a FAT volume; 0 if there is none."""
        for start in data_partitions(cast(BinaryIO, self)):
            boot = self.sectors(start)
            if boot[54:59] == b"FAT16" or boot[82:87] == b"FAT32":
                return start
        return 0


class Geometry(NamedTuple):
    """Places are sectors of the card."""

    start: int
    fats: list[range]
    # Empty on FAT32, whose root is the chain from `root_cluster`.
    root: range
    data: range
    cluster_sectors: int
    root_cluster: int
    info_sector: int | None

    @property
    def clusters(self) -> range:
        return range(2, 2 + len(self.data) // self.cluster_sectors)

    @property
    def link_size(self) -> int:
        return 2 if self.root else 4

    def sectors_of(self, cluster: int) -> range:
        first = self.data.start + (cluster - 2) * self.cluster_sectors
        return range(first, first + self.cluster_sectors)

    def cluster_at(self, sector: int) -> int:
        return 2 + (sector - self.data.start) // self.cluster_sectors


def geometry_of(card: Snapshot) -> Geometry | None:
    """None unless the card has a FAT16 or FAT32 volume."""
    start = card.volume_start()
    fields = _BOOT_SECTOR.unpack_from(card.sectors(start))
    sector_size, cluster_sectors, reserved, copies, root_entries, *rest = fields
    small_total, small_fat, large_total, large_fat, root_cluster, info = rest
    fat_size, first_fat = small_fat or large_fat, start + reserved
    if sector_size != SECTOR or not (cluster_sectors and copies and fat_size):
        return None
    fats = [range(first_fat + n * fat_size, first_fat + (n + 1) * fat_size) for n in range(copies)]
    root = range(fats[-1].stop, fats[-1].stop + root_entries * ENTRY_SIZE // SECTOR)
    clusters = (start + (small_total or large_total) - root.stop) // cluster_sectors
    if clusters < (_FEWEST_FAT16_CLUSTERS if root else _FEWEST_FAT32_CLUSTERS):
        return None
    data = range(root.stop, root.stop + clusters * cluster_sectors)
    fat32_only = (0, None) if root else (root_cluster, start + info)
    return Geometry(start, fats, root, data, cluster_sectors, *fat32_only)


class Chain(NamedTuple):
    clusters: list[int]
    # How it ends, unless with an end mark.
    flaw: str | None = None


class Volume:
    def __init__(self, card: Snapshot, geometry: Geometry) -> None:
        self.card, self.geometry = card, geometry
        self._links = struct.Struct("<256H" if geometry.link_size == 2 else "<128I")
        self._mask = 0xFFFF if geometry.link_size == 2 else 0x0FFFFFFF
        self.links_in = cache(self._links_in)

    def _links_in(self, fat_sector: int) -> list[int]:
        """The sector counts from the start of the first FAT."""
        sector = self.card.sectors(self.geometry.fats[0].start + fat_sector)
        return [link & self._mask for link in self._links.unpack(sector)]

    def link(self, cluster: int) -> int:
        """0 for a free cluster."""
        fat_sector, index = divmod(cluster, SECTOR // self.geometry.link_size)
        return self.links_in(fat_sector)[index]

    def chain(self, first: int) -> Chain:
        clusters: dict[int, None] = {}
        cluster, valid = first, self.geometry.clusters
        while cluster and not (clusters and cluster >= self._mask - 7):
            if cluster not in valid:
                return Chain([*clusters], f"leads to cluster {cluster}, outside the volume")
            if cluster in clusters:
                return Chain([*clusters], f"loops back to cluster {cluster}")
            if not (following := self.link(cluster)):
                return Chain([*clusters], f"leads to cluster {cluster}, which the FAT calls free")
            clusters[cluster], cluster = None, following
        return Chain([*clusters])

    def content(self, first: int, size: int) -> bytes:
        """As much of a file as its chain holds."""
        geometry = self.geometry
        parts, left = [], -(-size // SECTOR)
        for cluster in self.chain(first).clusters:
            count = min(left, geometry.cluster_sectors)
            parts.append(self.card.sectors(geometry.sectors_of(cluster).start, count))
            left -= count
        return b"".join(parts)[:size]
