"""The reported changes add up to what a PC reads, after every write and in any order of writes."""

import os
import random
import tempfile
from pathlib import Path

import pytest

from rig.errors import UsageError
from rig.virtual.card.fat.changes import GONE, FileWatch
from rig.virtual.card.fat.directory import read_files
from rig.virtual.card.fat.volume import Snapshot
from rig.virtual.card.fresh_cards import fresh_card, padding_of
from rig.virtual.card.images import LAYOUTS, SECTOR, mtool
from rig.virtual.card.used_card import DATE
from rig.virtual.quirks import BAD_LAYOUTS, SOUND_LAYOUTS

LAYOUT = "fat16-bare"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("cards")


def card_with(folder, contents, image=None, layout=LAYOUT):
    with tempfile.TemporaryDirectory(dir=folder) as staging:
        for path, content in contents.items():
            (file := Path(staging, path)).parent.mkdir(exist_ok=True)
            file.write_bytes(content)
        # Two cards with the same contents must be alike to the byte.
        for file in Path(staging).rglob("*"):
            os.utime(file, (DATE, DATE))
        return fresh_card(folder, layout, sorted(Path(staging).iterdir()), image)


class Watched:
    def __init__(self, folder, file):
        self.files, self.reported, self.file = {}, 0, file
        self.watch = FileWatch(Snapshot(file), padding_of(folder, LAYOUT), self.report)

    def report(self, path, kept, data):
        self.reported += len(data)
        before = self.files.pop(path, b"")
        assert kept <= len(before)
        if kept != GONE:
            self.files[path] = before[:kept] + data

    def writes_towards(self, other):
        self.file.seek(0)
        old, new = self.file.read(), other.read_bytes()
        pairs = (
            (at, old[at : at + SECTOR], new[at : at + SECTOR]) for at in range(0, 1 << 19, SECTOR)
        )
        return [(at // SECTOR, old, new) for at, old, new in pairs if old != new]

    def write(self, sector, old, new):
        self.file.seek(sector * SECTOR)
        self.file.write(new)
        self.watch.follow(sector, old, new)


@pytest.mark.parametrize("seed", range(3))
def test_the_changes_add_up_to_the_files(folder, seed):
    chance, padding = random.Random(seed), padding_of(folder, LAYOUT)
    contents = {"A.TXT": b"given" * 300, "logs/A long name.csv": b"1\n", "EMPTY": b""}
    image = card_with(folder, contents, folder / "watched.img")
    other = card_with(folder, contents)
    with image.open("r+b", buffering=0) as file:
        card = Watched(folder, file)
        assert card.files == contents
        for _ in range(8):
            path = chance.choice([*contents, "logs/B.BIN"])
            if path in card.files and chance.random() < 0.3:
                mtool("mdel", other, f"::{path}")
            else:
                kept = card.files.get(path, b"")[: chance.randrange(3000)]
                (folder / "new").write_bytes(kept + chance.randbytes(chance.randrange(1500)))
                mtool("mcopy", other, "-o", folder / "new", f"::{path}")
            writes = card.writes_towards(other)
            for write in chance.sample(writes, len(writes)):
                card.write(*write)
                found = read_files(image).items()
                assert card.files == {at: each.codes for at, each in found if at not in padding}


def test_a_growing_log_is_reported_once(folder):
    log = random.Random(0).randbytes(7000)
    image = card_with(folder, {"LOG": log[:1]}, folder / "watched.img")
    with image.open("r+b", buffering=0) as file:
        card = Watched(folder, file)
        for size in range(700, 7001, 700):
            longer = card_with(folder, {"LOG": log[:size]})
            for write in reversed(card.writes_towards(longer)):
                card.write(*write)
    assert (card.files, card.reported) == ({"LOG": log}, len(log))


def test_a_name_that_fat_cannot_hold_is_refused(folder, tmp_path):
    (tmp_path / "a:b.txt").touch()
    with pytest.raises(UsageError, match="a:b"):
        fresh_card(folder, LAYOUT, [tmp_path / "a:b.txt"])


def test_the_quirk_knows_every_layout():
    assert sorted(SOUND_LAYOUTS + BAD_LAYOUTS) == sorted(LAYOUTS)


@pytest.mark.parametrize(("size", "cause"), [(2 << 30, "32 MB"), (5 << 20, "full")])
def test_a_file_that_is_too_large_is_refused(folder, tmp_path, size, cause):
    with (tmp_path / "BIG.BIN").open("wb") as file:
        file.truncate(size)
    with pytest.raises(UsageError, match=f"BIG.BIN.*{cause}"):
        fresh_card(folder, LAYOUT, [tmp_path / "BIG.BIN"])


def test_a_card_without_room_still_takes_the_given_files(folder):
    image = card_with(folder, {"A.TXT": b"a" * 5000}, layout="no-room")
    assert read_files(image)["A.TXT"].codes == b"a" * 5000
    assert b" 0 bytes free" in mtool("mdir", image, "::")
