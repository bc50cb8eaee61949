"""The audit of a card's writes, against mtools as a sound writer and fsck.fat as a second judge."""

import random
import struct

import pytest

from rig.virtual.card.fat.audit import audit
from rig.virtual.card.fat.directory import read_files, read_tree
from rig.virtual.card.fat.volume import Snapshot, Volume, geometry_of
from rig.virtual.card.fresh_cards import fresh_card
from rig.virtual.card.images import SECTOR, mtool
from rig.virtual.card.used_card import OTHER_FILES
from tests.cards import add_file, assert_sound

PHOTO = "Holiday in the mountains.jpg"
# All that the tests write lies this near the start of the image.
USED = 3 << 20


class Card:
    def __init__(self, image):
        self.image = image
        self.mark()

    def mark(self):
        with self.image.open("rb") as file:
            self.before = file.read(USED)
            self.geometry = geometry_of(Snapshot(file))

    def changes(self, also_written=()):
        with self.image.open("rb") as file:
            now = file.read(USED)
        old = {at // SECTOR: self.before[at : at + SECTOR] for at in range(0, USED, SECTOR)}
        differ = (n for n, content in old.items() if not now.startswith(content, n * SECTOR))
        return audit(self.image, {n: old[n] for n in (*differ, *also_written)})

    def entry(self, path):
        with self.image.open("rb") as file:
            tree = read_tree(Volume(Snapshot(file), self.geometry))
        return next((at, entry) for at, entry in tree.entries.items() if entry.path == path)

    def write(self, at, content):
        with self.image.open("r+b") as file:
            file.seek(at)
            file.write(content)

    def link(self, cluster, value, copies=slice(None)):
        size = self.geometry.link_size
        value &= 0xFFFF if size == 2 else 0x0FFFFFFF
        for fat in self.geometry.fats[copies]:
            self.write(fat.start * SECTOR + cluster * size, value.to_bytes(size, "little"))

    def first(self, path):
        return self.entry(path)[1].cluster

    def start_at(self, path, cluster):
        self.write(self.entry(path)[0] + 26, struct.pack("<H", cluster))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("cards")


@pytest.fixture(params=["fat16-bare", "fat32-bare"])
def card(request, folder):
    image = fresh_card(folder, request.param, ())
    add_file(image, "MINE.TXT", b"mine" * 400)
    return Card(image)


@pytest.mark.parametrize("layout", ["fat16", "fat16-bare", "fat32", "fat32-bare", "64k-clusters"])
def test_a_fresh_card_is_a_used_one_and_is_sound(folder, layout):
    image = fresh_card(folder, layout, ())
    files = read_files(image)
    assert sorted(files) == sorted(OTHER_FILES)
    assert all(files[path].codes == mtool("mtype", image, f"::{path}") for path in files)
    assert_sound(image)


def test_what_a_pc_does_is_no_damage(card):
    generator, known = random.Random(1), {"MINE.TXT"}
    for _ in range(12):
        name = generator.choice(["MINE.TXT", "a long name.text", "DCIM/NEW.BIN", "low.txt"])
        card.mark()
        if is_deleted := name.upper() in known and generator.random() < 0.3:
            mtool("mdel", card.image, f"::{name}")
        else:
            add_file(card.image, name, content := generator.randbytes(generator.randrange(1, 3000)))
            assert read_files(card.image, name)[name].codes == content
        # mtools clears a new cluster of a directory, also where that changes nothing.
        changes = card.changes(also_written=range(USED // SECTOR))
        assert (changes.damage, changes.loose_ends) == ([], [])
        assert (changes.altered if name.upper() in known else changes.created) == {name.upper()}
        assert len(changes.altered | changes.created) == 1
        known = known - {name.upper()} if is_deleted else known | {name.upper()}


def second_entry(card):
    add_file(card.image, "OTHER.TXT", b"other")
    card.write(card.entry("OTHER.TXT")[0], b"MINE    TXT")


def rubbish(card):
    add_file(card.image, "OTHER.TXT", b"")
    card.write(card.entry("OTHER.TXT")[0], b"<p>Some old data, not an entry\x01\x02")


DAMAGE = {
    "2 entries named MINE.TXT": second_entry,
    "rubbish": rubbish,
    "which the FAT calls free": lambda card: card.link(card.first("MINE.TXT") + 1, 0),
    "loops back": lambda card: card.link(card.first("MINE.TXT") + 1, card.first("MINE.TXT")),
    "outside the volume": lambda card: card.link(card.first("MINE.TXT"), 1),
    "1 of the 4 clusters": lambda card: card.link(card.first("MINE.TXT"), -1),
    f"shares clusters with {PHOTO}": lambda card: card.start_at("MINE.TXT", card.first(PHOTO)),
}
LOOSE_ENDS = {
    "1 cluster is marked as used": lambda card: card.link(2000, -1),
    "4 clusters are marked as used": lambda card: card.write(card.entry("MINE.TXT")[0], b"\xe5"),
    "copies of the FAT differ": lambda card: card.link(2000, -1, slice(1, 2)),
    "more clusters than": lambda card: card.write(card.entry("MINE.TXT")[0] + 28, b"\1\0"),
}


@pytest.mark.parametrize("words", DAMAGE | LOOSE_ENDS)
def test_what_fsck_finds_is_named(card, words):
    (DAMAGE | LOOSE_ENDS)[words](card)
    changes = card.changes()
    assert words in "\n".join(changes.damage if words in DAMAGE else changes.loose_ends)
    assert words in DAMAGE or not changes.damage
    with pytest.raises(AssertionError):
        assert_sound(card.image)
    changes.undo()
    assert_sound(card.image)


@pytest.mark.parametrize(
    ("path", "harm"),
    [
        (PHOTO, lambda c: c.write(c.geometry.sectors_of(c.first(PHOTO) + 2)[0] * SECTOR, b"!")),
        (PHOTO, lambda card: card.write(card.entry(PHOTO)[0] - 32, b"\xe5")),
        ("NOTES.OLD", lambda card: card.write(card.entry("NOTES.OLD")[0] + 22, b"\1\1")),
        ("NOTES.OLD", lambda card: card.link(card.first("NOTES.OLD"), 0)),
        ("DCIM/PAGE.TAG", lambda card: mtool("mdel", card.image, "::DCIM/PAGE.TAG")),
        ("PAGE.TA", lambda card: card.write(card.entry("PAGE.TA")[0] - 32, b"\0")),
    ],
)
def test_any_change_to_another_file_names_it(card, path, harm):
    harm(card)
    assert path.upper() in card.changes().altered


def test_a_write_to_the_boot_sector_is_damage(card):
    card.write(0, bytes(SECTOR))
    assert "sector 0" in card.changes().damage[0]


def test_a_directory_must_clear_the_cluster_that_it_grows_by(card):
    card.link(card.first("DCIM"), 3000)
    card.link(3000, -1)
    assert "DCIM has grown" in card.changes().damage[0]
    assert card.changes(also_written=card.geometry.sectors_of(3000)).damage == []


def test_old_damage_and_a_new_access_date_are_not_blamed(card):
    card.link(card.first("NOTES.OLD"), 0)
    card.link(2000, -1, slice(0, 1))
    card.mark()
    card.write(card.entry(PHOTO)[0] + 18, b"\1\1")
    changes = card.changes()
    assert (changes.altered, changes.damage, changes.loose_ends) == (set(), [], [])
