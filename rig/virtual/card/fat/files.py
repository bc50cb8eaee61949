"""The files on a card image."""

from pathlib import Path

from rig.board.protocol.requests import CardFile
from rig.virtual.card.fat.directory import read_tree
from rig.virtual.card.fat.volume import Snapshot, Volume, geometry_of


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
