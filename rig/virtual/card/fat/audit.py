"""What some writes have done to a card's file system.

Only the directories are read whole, and the chains of the files that the writes touch. Damage that
was there before them is not reported.
"""

import contextlib
from collections import Counter
from collections.abc import Mapping
from functools import cached_property, partial
from pathlib import Path

from rig.board.base import CardChanges
from rig.pages import printable
from rig.virtual.card.fat.directory import Entry, read_tree
from rig.virtual.card.fat.volume import ENTRY_SIZE, Snapshot, Volume, geometry_of
from rig.virtual.card.partitions import SECTOR


def audit(image: Path, overwritten: Mapping[int, bytes]) -> CardChanges:
    """`overwritten` has what each sector that was written held before."""
    changes = CardChanges()
    if overwritten:
        with image.open("rb") as file:
            before, after = Snapshot(file, overwritten), Snapshot(file)
            left = {sector: after.sectors(sector) for sector in overwritten}
            changes.undo = partial(_restore, image, overwritten, left)
            if geometry := geometry_of(before):
                volumes = Volume(before, geometry), Volume(after, geometry)
                _Audit(*volumes, overwritten, changes).run()
    return changes


def _restore(image: Path, overwritten: Mapping[int, bytes], left: Mapping[int, bytes]) -> None:
    """Unless the image has been replaced or written to since."""
    with contextlib.suppress(FileNotFoundError), image.open("r+b") as file:
        if all(Snapshot(file).sectors(sector) == content for sector, content in left.items()):
            for sector, content in overwritten.items():
                file.seek(sector * SECTOR)
                file.write(content)


class _Audit:
    def __init__(
        self, before: Volume, after: Volume, written: Mapping[int, bytes], changes: CardChanges
    ) -> None:
        self._before, self._after, self._geometry = before, after, before.geometry
        self._old, self._new = read_tree(before), read_tree(after)
        self._written, self._changes = written, changes
        self._changed = sorted(at for at, old in written.items() if old != after.card.sectors(at))

    def run(self) -> None:
        old, new, changes = self._old.entries, self._new.entries, self._changes
        touched = self._touched_clusters()
        places = {at for at in old if not old[at].is_like(new.get(at))}
        places |= {at for at in new if at not in old}
        # A file can be harmed without its entry.
        known = {cluster for clusters in self._old.folders.values() for cluster in clusters}
        known |= {cluster for at in places & old.keys() for cluster in self._held_by(old[at])}
        strays = (cluster for cluster in touched - known if self._before.link(cluster))
        places |= {self._owners[cluster] for cluster in strays if cluster in self._owners}

        gone, come = ([side[at] for at in sorted(places & side.keys())] for side in (old, new))
        # Some libraries date a folder when a file in it changes.
        kept = {entry.path for entry in come if entry.is_folder}
        changes.altered = {entry.path.upper() for entry in gone if entry.path not in kept}
        changes.created = {entry.path.upper() for entry in come}
        changes.created -= {entry.path.upper() for entry in gone}

        released = known | {cluster for entry in gone for cluster in self._held_by(entry)}
        come = self._check_names(come)
        in_use = self._check_chains(come, released)
        self._check_folders()
        self._check_for_lost(touched | released, released, in_use)

    def _held_by(self, entry: Entry) -> list[int]:
        return self._before.chain(entry.cluster).clusters

    @cached_property
    def _owners(self) -> dict[int, int]:
        """The place of the entry that held each cluster. Sound firmware seldom needs this."""
        entries = self._old.entries.items()
        return {cluster: at for at, entry in entries for cluster in self._held_by(entry)}

    def _touched_clusters(self) -> set[int]:
        """Those whose content or link has changed. Notes the writes that belong nowhere."""
        geometry, touched, fat_sectors = self._geometry, set(), set()
        for sector in self._changed:
            if sector in geometry.data:
                touched.add(geometry.cluster_at(sector))
            elif fat := next((fat for fat in geometry.fats if sector in fat), None):
                fat_sectors.add(sector - fat.start)
            elif sector not in geometry.root and sector != geometry.info_sector:
                where = "outside the file system's tables and data"
                names = {0: "the partition table", geometry.start: "the boot sector"}
                self._damage(f"sector {sector}, {names.get(sector, where)}, was overwritten")
        for number in fat_sectors:
            old, new = self._before.links_in(number), self._after.links_in(number)
            touched |= {number * len(old) + n for n in range(len(old)) if old[n] != new[n]}
        if any(self._differs(self._after, n) > self._differs(self._before, n) for n in fat_sectors):
            self._changes.loose_ends.append("the copies of the FAT differ")
        # The link of cluster 1 holds the flag for a clean unmount.
        if outside := {each for each in touched if each not in geometry.clusters} - {1}:
            self._damage(f"the FAT's entry {min(outside)}, which is no cluster's, was changed")
        return {cluster for cluster in touched if cluster in geometry.clusters}

    def _differs(self, volume: Volume, fat_sector: int) -> bool:
        return len({volume.card.sectors(fat[fat_sector]) for fat in self._geometry.fats}) > 1

    def _check_names(self, entries: list[Entry]) -> list[Entry]:
        """Returns those that are not rubbish."""
        if rubbish := [entry for entry in entries if entry.is_rubbish]:
            self._damage(
                f"{_folder(rubbish[0].folder)} has {len(rubbish)} new entries of rubbish, "
                f"such as {rubbish[0].raw[:11]!r}"
            )
        old, new = (
            Counter((each.folder + each.short_name).upper() for each in listed if not each.is_label)
            for listed in (self._old.entries.values(), self._new.entries.values())
        )
        for path in new - old:
            if new[path] > 1 and not rubbish:
                self._damage(f"there are {new[path]} entries named {path}")
        return [entry for entry in entries if not entry.is_rubbish]

    def _check_chains(self, entries: list[Entry], released: set[int]) -> dict[int, str]:
        """Returns who holds each cluster of these entries and of the folders."""
        cluster_size = self._geometry.cluster_sectors * SECTOR
        holders = {_folder(""): self._geometry.root_cluster}
        holders |= {
            each.path: each.cluster for each in self._new.entries.values() if each.is_folder
        }
        files = [entry for entry in entries if not entry.is_folder]
        sized = [(entry.path, entry.cluster, entry.size) for entry in files]
        in_use: dict[int, str] = {}
        for path, first, size in [*((*holder, None) for holder in holders.items()), *sized]:
            clusters, flaw = self._after.chain(first)
            needed = len(clusters) if size is None else -(-size // cluster_size)
            if flaw and (size is not None or self._before.chain(first) != (clusters, flaw)):
                self._damage(f"the chain of {path} {flaw}")
            elif len(clusters) < needed:
                self._damage(f"{path} has {len(clusters)} of the {needed} clusters that it needs")
            elif len(clusters) > needed:
                self._changes.loose_ends.append(f"{path} has more clusters than its size needs")
            others = (in_use.get(each) or self._keeper(each, released) for each in clusters)
            if other := next(filter(None, others), None):
                self._damage(f"{path} shares clusters with {other}")
            in_use |= dict.fromkeys(clusters, path)
        return in_use

    def _keeper(self, cluster: int, released: set[int]) -> str | None:
        """The untouched file that has held the cluster since before the writes."""
        if cluster in released or not self._before.link(cluster) or cluster not in self._owners:
            return None
        return self._old.entries[self._owners[cluster]].path

    def _check_folders(self) -> None:
        for folder, clusters in self._new.folders.items():
            added = (each for each in clusters if not self._before.link(each))
            sectors = (at for each in added for at in self._geometry.sectors_of(each))
            if any(at not in self._written for at in sectors):
                self._damage(
                    f"{_folder(folder)} has grown by a cluster that was not cleared, so on a used "
                    "card old data would show as entries"
                )
        changed = set(self._changed)
        for folder, (offset, sectors_left) in self._new.ends.items():
            for sector in changed.intersection(sectors_left):
                start = offset if sector == sectors_left[0] else 0
                if self._after.card.sectors(sector)[start::ENTRY_SIZE].strip(b"\0\xe5"):
                    self._damage(f"{_folder(folder)} has entries or rubbish behind its end mark")

    def _check_for_lost(self, suspects: set[int], held: set[int], in_use: dict[int, str]) -> None:
        lost = [
            cluster
            for cluster in suspects - in_use.keys()
            if self._after.link(cluster) and (cluster in held or not self._before.link(cluster))
        ]
        if lost:
            count = "1 cluster is" if len(lost) == 1 else f"{len(lost)} clusters are"
            self._changes.loose_ends.append(f"{count} marked as used but in no file")

    def _damage(self, text: str) -> None:
        if (text := printable(text)) not in self._changes.damage:
            self._changes.damage.append(text)


def _folder(path: str) -> str:
    return f"the folder {path.rstrip('/')}" if path else "the root directory"
