"""Follows the files of a card write by write, reading only what a write can have changed."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from itertools import islice

from rig.virtual.card.fat.directory import read_tree
from rig.virtual.card.fat.volume import Snapshot, Volume, geometry_of
from rig.virtual.card.partitions import SECTOR

GONE = -1


@dataclass
class _File:
    path: str
    first: int = 0
    size: int = 0
    clusters: list[int] = field(default_factory=list)
    # As much of `size` as the chain holds. None until the file has been reported.
    visible: int | None = None


class FileWatch:
    """Calls `report(path, kept, data)` when a file becomes its first `kept` bytes and `data`.

    It begins with the files that are there. Those in `padding` are left out while they last.
    """

    def __init__(
        self, card: Snapshot, padding: Collection[str], report: Callable[[str, int, bytes], None]
    ) -> None:
        self._card, self._padding, self._report = card, set(padding), report
        self._files: dict[str, _File] = {}
        # Each cluster's file, and its place in that file's chain.
        self._owners: dict[int, tuple[_File, int]] = {}
        self._folder_clusters: set[int] = set()
        self._geometry = geometry_of(card)
        if self._geometry:
            self._read_folders(Volume(card, self._geometry))

    def is_file_data(self, sector: int) -> bool:
        if not (geometry := self._geometry):
            return False
        return sector in geometry.data and geometry.cluster_at(sector) not in self._folder_clusters

    def follow(self, sector: int, old: bytes, new: bytes) -> None:
        """The sector has just been written."""
        if old == new or not (geometry := self._geometry):
            return
        volume = Volume(self._card, geometry)
        if sector in geometry.fats[0]:
            step = geometry.link_size
            first = (sector - geometry.fats[0].start) * SECTOR // step
            places = (at for at in range(0, SECTOR, step) if old[at:][:step] != new[at:][:step])
            self._follow_links(volume, [first + at // step for at in places])
        elif sector in geometry.root or geometry.cluster_at(sector) in self._folder_clusters:
            self._read_folders(volume)
        elif owner := self._owners.get(cluster := geometry.cluster_at(sector)):
            file, index = owner
            in_cluster = sector - geometry.sectors_of(cluster).start
            start = (index * geometry.cluster_sectors + in_cluster) * SECTOR
            shown = max((file.visible or 0) - start, 0)
            if old[:shown] != new[:shown]:
                self._tell(volume, file, start)

    def _follow_links(self, volume: Volume, clusters: list[int]) -> None:
        if not self._folder_clusters.isdisjoint(clusters):
            self._read_folders(volume)
        # A file whose entry was written ahead of its chain may be waiting for these.
        sound = {f.path: len(f.clusters) for f in self._files.values() if f.visible != f.size}
        for file, index in (self._owners[each] for each in clusters if each in self._owners):
            sound[file.path] = min(index, sound.get(file.path, index))
        for path, count in sound.items():
            self._update(volume, self._files[path], count)

    def _read_folders(self, volume: Volume) -> None:
        tree = read_tree(volume)
        self._folder_clusters = {each for chain in tree.folders.values() for each in chain}
        self._folder_clusters |= {each.cluster for each in tree.entries.values() if each.is_folder}
        self._folder_clusters.discard(0)
        entries = {each.path: each for each in reversed([*tree.files()]) if not each.is_rubbish}
        self._padding &= entries.keys()
        for path in sorted(self._files.keys() - entries.keys()):
            self._cut(self._files.pop(path), 0)
            self._report(path, GONE, b"")
        for path in sorted(entries.keys() - self._padding):
            entry, file = entries[path], self._files.setdefault(path, _File(path))
            if file.visible is None or (file.first, file.size) != (entry.cluster, entry.size):
                sound = len(file.clusters) if file.first == entry.cluster else 0
                file.first, file.size = entry.cluster, entry.size
                self._update(volume, file, sound)

    def _update(self, volume: Volume, file: _File, sound: int) -> None:
        """Walk the chain again, behind its first `sound` clusters."""
        old = self._cut(file, sound)
        cluster = volume.link(file.clusters[-1]) if file.clusters else file.first
        new = volume.chain(cluster).clusters
        for cluster in new:
            if self._owners.get(cluster, (None,))[0] is file:
                break
            self._owners[cluster] = file, len(file.clusters)
            file.clusters.append(cluster)
        pairs = enumerate(zip(old, new, strict=False))
        same = sound + next((n for n, (a, b) in pairs if a != b), min(len(old), len(new)))
        cluster_size = volume.geometry.cluster_sectors * SECTOR
        before, file.visible = file.visible, min(file.size, len(file.clusters) * cluster_size)
        kept = min(before or 0, file.visible, same * cluster_size)
        if not before == kept == file.visible:
            self._tell(volume, file, kept)

    def _cut(self, file: _File, count: int) -> list[int]:
        """Returns the clusters that were behind the first `count`."""
        rest = file.clusters[count:]
        del file.clusters[count:]
        for cluster in rest:
            if self._owners.get(cluster, (None,))[0] is file:
                del self._owners[cluster]
        return rest

    def _tell(self, volume: Volume, file: _File, kept: int) -> None:
        geometry, visible = volume.geometry, file.visible or 0
        index, skipped = divmod(kept // SECTOR, geometry.cluster_sectors)
        sectors = (at for each in file.clusters[index:] for at in geometry.sectors_of(each))
        count = -(-visible // SECTOR) - kept // SECTOR
        data = b"".join(map(self._card.sectors, islice(sectors, skipped, skipped + count)))
        self._report(file.path, kept, data[kept % SECTOR :][: visible - kept])
