"""The card as a PC sees it, and cards as awkward as real ones."""

import itertools
import os
import struct
from dataclasses import replace

import pytest

from rig.virtual.card.images import (
    LAYOUTS,
    SECTOR,
    VolumeLayout,
    make_card,
    mtool,
    volume_offset,
    write_card,
)
from rig.virtual.card.partitions import EXTENDED, FAT16, LINUX, PartitionEntry
from tests.board.plain_server import download
from tests.cards import add_file, assert_sound, other_files, page_file
from tests.responses import OK
from tests.samples import plain_page

pytestmark = pytest.mark.tagrig_virtual
OLD, NEW = plain_page(1300, "old"), plain_page(2100, "new")


USUAL = ["fat16", "fat16-bare", "fat32", "fat32-bare", "64k-clusters", "fragmented"]


@pytest.mark.parametrize("layout", [*USUAL, "single-fat", "page-label", "worn-root"])
def test_a_pc_reads_the_file_and_finds_the_rest_untouched(tagrig, layout):
    tagrig.virtual.set_quirks(f"card={layout}")
    card = tagrig.virtual.card
    add_file(card, "A neighbour with a long name.txt", b"keep me" * 300)
    others = other_files(card)
    for page in (plain_page(70_000), b"", NEW):
        assert tagrig.check(page).codes == page_file(card) == page
        assert_sound(card)
    assert other_files(card) == others


MB = 2048
SECOND = PartitionEntry(FAT16, 8 * MB, 4 * MB)
BOOT_TEXT = b"Remove disks or other media.\xff\r\nDisk error\xff\r\nPress any key to restart"[:64]


def patched(offset, content):
    def prepare(image):
        with image.open("r+b") as file:
            file.seek(offset)
            file.write(content)

    return prepare


def variant(name, *entries, **changes):
    return replace(LAYOUTS[name], **({"tables": {0: entries}} if entries else {}), **changes)


SOUND = {
    **{
        name: LAYOUTS[name]
        for name in (
            "second-partition",
            "stale-boot-sector",
            "logical",
            "gpt",
            "gpt-efi",
            "hybrid-mbr",
        )
    },
    "last slot": variant(
        "second-partition", PartitionEntry(), PartitionEntry(), PartitionEntry(), SECOND
    ),
    "Linux's type": variant("second-partition", SECOND._replace(type=LINUX)),
    "only EFI": variant("second-partition", SECOND._replace(type=0xEF)),
    "after FAT12": variant(
        "second-partition", volumes=[VolumeLayout(MB, 2 * MB, 12, 4), VolumeLayout(*SECOND[1:])]
    ),
    "empty extended": variant("second-partition", PartitionEntry(EXTENDED, MB, MB), SECOND),
    "others overlap": variant(
        "second-partition",
        SECOND,
        PartitionEntry(LINUX, MB, 2 * MB),
        PartitionEntry(LINUX, 2 * MB, MB),
    ),
    "entry for sector 0": variant("fat16-bare", PartitionEntry(FAT16, 0, 4 * MB - 2)),
    "text for a table": variant("fat16-bare", prepare=patched(446, BOOT_TEXT)),
}
IN_DOUBT = {
    **{
        name: LAYOUTS[name]
        for name in (
            "overlapping",
            "past-partition",
            "past-card",
            "logical-loop",
            "gpt-bad-crc",
            "hybrid-conflict",
        )
    },
    "bad GPT header": variant("gpt", prepare=patched(SECTOR + 60, b"?")),
    "GPT without MBR": variant("gpt", tables={}),
    "GPT past the card": variant("gpt", prepare=lambda image: os.truncate(image, 11 * MB * SECTOR)),
    "stale and no volume": variant("stale-boot-sector", PartitionEntry(LINUX, MB, MB)),
    "stale and bad flag": variant("stale-boot-sector", prepare=patched(462, b"\x01")),
    "stale and type 0": variant("stale-boot-sector", SECOND._replace(type=0)),
    "one sector shared": variant("second-partition", PartitionEntry(LINUX, MB, 7 * MB + 1), SECOND),
    "wraps around": variant("second-partition", PartitionEntry(LINUX, MB, 2**32 - 1), SECOND),
    "bare past the card": variant("fat16-bare", sectors=4 * MB - 1),
}


@pytest.mark.tagrig_virtual("card=fat16-bare")
@pytest.mark.parametrize("name", SOUND)
def test_only_the_volume_that_a_pc_shows_is_written_to(tagrig, tmp_path, name):
    card = write_card(tmp_path / "card.img", SOUND[name])
    add_file(card, "OTHER.TXT", b"keep me" * 300)
    others = other_files(card)
    tagrig.virtual.insert_card(card)
    assert tagrig.check(NEW).codes == page_file(card)
    volume = SOUND[name].volumes[-1]
    assert all(0 < at - volume.first < volume.sectors for at in tagrig.virtual.written_sectors())
    assert other_files(card) == others
    assert_sound(card)


@pytest.mark.tagrig_virtual("card=fat16-bare")
@pytest.mark.parametrize("name", IN_DOUBT)
def test_a_layout_in_doubt_is_never_written_to(tagrig, tmp_path, name):
    tagrig.virtual.insert_card(write_card(tmp_path / "card.img", IN_DOUBT[name]))
    result = tagrig.run(NEW)
    assert (result.verdict, result.status) == ("error", "bad_partitions")
    assert "format" not in result.message
    assert tagrig.virtual.written_sectors() == []


BAD_BOOT_SECTORS = {
    "sector size": ("fat16-bare", 11, b"\0\4"),
    "no cluster size": ("fat16-bare", 13, b"\0"),
    "odd cluster size": ("fat16", 13, b"\5"),
    "nothing reserved": ("fat16-bare", 14, b"\0\0"),
    "no table": ("fat16-bare", 16, b"\0"),
    "three tables": ("fat16-bare", 16, b"\3"),
    "no root": ("fat16-bare", 17, b"\0\0"),
    "no data": ("fat16-bare", 19, b"\x40\0"),
    "short table": ("fat16-bare", 22, b"\x1f\0"),
    "signature": ("fat16-bare", 510, b"\x55\0"),
    "short FAT32 table": ("fat32-bare", 36, b"\0\2\0\0"),
    "huge FAT32 table": ("fat32-bare", 39, b"\x80"),
    "third table is live": ("fat32-bare", 40, b"\x82"),
    "root in cluster 1": ("fat32-bare", 44, b"\1"),
}


def patch_boot_sector(image, offset, content):
    patched(volume_offset(image) + offset, content)(image)


@pytest.mark.parametrize("name", BAD_BOOT_SECTORS)
def test_a_bad_boot_sector_is_never_written_to(tagrig, tmp_path, name):
    layout, *patch = BAD_BOOT_SECTORS[name]
    patch_boot_sector(card := make_card(tmp_path / "card.img", layout), *patch)
    tagrig.virtual.set_quirks("card=fat16-bare")
    tagrig.virtual.insert_card(card)
    assert tagrig.run(NEW).status == "bad_filesystem"
    assert tagrig.virtual.written_sectors() == []


@pytest.mark.parametrize("byte", [b"\0", b"\xff"])
@pytest.mark.parametrize("offset", [0, 484])
def test_an_info_sector_with_a_wrong_signature_is_left_alone(plain_bench, tmp_path, offset, byte):
    patch_boot_sector(card := make_card(tmp_path / "card.img", "fat32-bare"), SECTOR + offset, byte)
    plain_bench.virtual.insert_card(card)
    assert download(plain_bench, f"{OK}\r\n{NEW.decode()}")[2] == NEW
    assert 1 not in plain_bench.virtual.written_sectors()


@pytest.mark.parametrize("live", [0, 1])
def test_only_the_live_table_is_written(second_bench, tmp_path, live):
    card = make_card(tmp_path / "card.img", "fat32-bare")
    patch_boot_sector(card, 40, bytes([0x80 | live]))
    with card.open("rb") as image:
        reserved, table = struct.unpack("<14xH20xI", image.read(40))
    with second_bench() as bench:
        bench.virtual.insert_card(card)
        assert download(bench, f"{OK}\r\n{NEW.decode()}")[2] == NEW
        written = bench.virtual.written_sectors()
    assert {(at - reserved) // table for at in written} & {0, 1} == {live}


@pytest.mark.tagrig_virtual("card=fat16")
def test_a_file_that_a_pc_wrote_is_replaced(tagrig):
    add_file(tagrig.virtual.card, "Page.tag", OLD * 9)
    tagrig.check(NEW)
    assert page_file(tagrig.virtual.card) == NEW
    assert_sound(tagrig.virtual.card)


def store(bench, page, **fields):
    """Without a check around it, so that the card is as the firmware left it."""
    return download(bench, f"{OK}\r\n{page.decode()}", **fields)


@pytest.mark.parametrize("layout", ["fat16-bare", "fat32-bare"])
@pytest.mark.parametrize("deleted", [1, 40])
def test_the_file_is_found_behind_deleted_entries(plain_bench, tmp_path, layout, deleted):
    card = make_card(tmp_path / "card.img", layout)
    mtool("mcopy", card, *empty_files(tmp_path, deleted), "::")
    add_file(card, "PAGE.TAG", OLD)
    mtool("mdel", card, "::*.DEL")
    plain_bench.virtual.insert_card(card)
    found = plain_bench.client.read_file()
    assert found, "PAGE.TAG was not found"
    assert (found.codes, store(plain_bench, NEW)[2], page_file(card)) == (OLD, NEW, NEW)
    assert_sound(card)


def empty_files(folder, count):
    files = [folder / f"{number}.DEL" for number in range(count)]
    for file in files:
        file.touch()
    return files


@pytest.mark.parametrize("layout", ["fat16-bare", "fat32-bare", "full"])
def test_free_clusters_before_the_start_are_found(plain_bench, tmp_path, layout):
    plain_bench.virtual.insert_card(card := make_card(tmp_path / "card.img", layout))
    clusters = int(plain_bench.client.ask("CARD")["CLUSTERS"])
    # A roomy card ends within the first page, and its last clusters are then in use.
    for page in (NEW[:2000] if layout == "full" else plain_page(70_000), OLD):
        reply, _, codes = store(plain_bench, page, START=clusters - 1)
        assert (reply.status, codes) == ("unverified", page)
        assert_sound(card)


@pytest.mark.parametrize("layout", ["blank", "fat32-bare"])
def test_a_card_without_crcs_is_written_to_only_while_it_holds_nothing_else(
    second_bench, tmp_path, layout
):
    card = write_card(tmp_path / "card.img", replace(LAYOUTS[layout], prepare=None))
    mtool("mlabel", card, "::LABEL")
    add_file(card, "Page.tag", OLD)
    mtool("mcopy", card, *empty_files(tmp_path, 20), "::")
    mtool("mmd", card, "::A folder")
    mtool("mdel", card, "::*.DEL")
    with second_bench(quirk=["card=blank", "no-crc-checking"]) as bench:
        bench.ready()
        bench.virtual.insert_card(card)
        assert store(bench, NEW)[0].status == "unsafe_card"
        assert (bench.client.read_file().codes, bench.virtual.written_sectors()) == (OLD, [])
        mtool("mrd", card, "::A folder")
        assert store(bench, NEW)[2] == NEW


@pytest.mark.tagrig_virtual("card=full-root-fat32")
def test_a_full_fat32_root_grows(tagrig):
    others = other_files(tagrig.virtual.card)
    tagrig.check(NEW)
    assert (page_file(tagrig.virtual.card), other_files(tagrig.virtual.card)) == (NEW, others)
    assert_sound(tagrig.virtual.card)


@pytest.mark.parametrize(
    "quirks",
    [
        "card=fat16 card-type=v1",
        "card=fat16 card-type=v2",
        "card=fat16 card-type=sdhc",
        "card=fat16 crc-required rubbish",
        "card=blank no-crc-checking",
        "card=fat16 busy=0.9",
    ],
)
def test_awkward_card(tagrig, quirks):
    tagrig.virtual.set_quirks(*quirks.split())
    tagrig.check(NEW, idle=0.5)
    assert page_file(tagrig.virtual.card) == NEW
    assert tagrig.virtual.injected() == {quirk.partition("=")[0] for quirk in quirks.split()[1:]}


@pytest.mark.parametrize(
    ("quirks", "megahertz", "is_slowed"),
    [
        ("read-error=2", 8, False),
        ("damaged-write=2", 8, False),
        ("card-clock", 4, True),
        ("card-clock=1", 1, True),
        ("card-clock no-crc-checking", 4, False),
    ],
)
def test_a_noisy_bus_is_tried_again_and_then_slower(tagrig, quirks, megahertz, is_slowed):
    tagrig.virtual.set_quirks("card=blank", *quirks.split())
    result = tagrig.check(NEW)
    assert (result.card_clock, bool(result.warnings)) == (megahertz * 1_000_000, is_slowed)
    assert result.card_checks_crc == ("no-crc-checking" not in quirks)
    assert tagrig.virtual.injected()
    assert page_file(tagrig.virtual.card) == NEW
    assert_sound(tagrig.virtual.card)


@pytest.mark.tagrig_virtual("card=fat16-bare", "card-clock=0.5")
def test_a_card_that_no_clock_helps_is_never_written_to(tagrig):
    assert tagrig.run(NEW).status == "card_error"
    assert tagrig.virtual.written_sectors() == []


@pytest.mark.parametrize(
    ("quirk", "status"),
    [
        ("card=exfat", "exfat"),
        ("card=gpt-exfat", "exfat"),
        ("card=unformatted", "bad_filesystem"),
        ("card=fat12", "bad_filesystem"),
        ("card=full-root", "root_full"),
        ("no-card", "no_card"),
        ("card=fat16-bare no-crc-checking", "unsafe_card"),
    ],
)
def test_refused_by_name_and_never_written_to(tagrig, quirk, status):
    tagrig.virtual.set_quirks(*quirk.split())
    result = tagrig.run(NEW)
    assert (result.verdict, result.status) == ("error", status)
    assert "format" not in result.message
    assert tagrig.virtual.written_sectors() == []
    # The user swaps the card, and does not reset the board.
    tagrig.virtual.set_quirks("card=fat16")
    tagrig.check(NEW)


@pytest.mark.tagrig_virtual("card=fat16")
def test_a_folder_named_page_tag_is_left_alone(tagrig):
    mtool("mmd", tagrig.virtual.card, "::PAGE.TAG")
    assert tagrig.run(NEW).status == "bad_filesystem"
    assert tagrig.virtual.written_sectors() == []


@pytest.mark.tagrig_virtual("card=full")
def test_a_full_card_keeps_the_old_file_and_its_space(tagrig):
    card = tagrig.virtual.card
    tagrig.check(plain_page(1024))
    result = tagrig.run(plain_page(3073))
    assert (result.verdict, result.status) == ("error", "card_full")
    assert page_file(card) == plain_page(1024)
    assert_sound(card)
    assert tagrig.check(plain_page(3072)).status == "ok"


@pytest.mark.tagrig_virtual("card=fragmented")
@pytest.mark.parametrize("faults", ["reset@90%/all", "ignore-range reset@90%", "change reset@90%"])
def test_a_download_that_fails_or_starts_over_leaks_no_space(tagrig, faults):
    tagrig.check(OLD)
    tagrig.check(plain_page(9000), faults=faults.split(), attempts=2)
    assert_sound(tagrig.virtual.card)


@pytest.mark.tagrig_virtual("card=fragmented")
def test_a_write_error_in_any_sector(tagrig):
    statuses = set()
    for number in itertools.count(1):
        tagrig.virtual.set_quirks("card=fragmented")
        tagrig.check(OLD)
        tagrig.virtual.set_quirks("card=fragmented", f"write-error={number}")
        status = tagrig.run(NEW).status
        if not tagrig.virtual.injected():
            break
        statuses.add(status)
        assert page_file(tagrig.virtual.card) == {"ok": NEW, "card_error": OLD}[status]
        assert_sound(tagrig.virtual.card)
    assert statuses == {"ok", "card_error"}


@pytest.mark.tagrig_virtual("card=fat16-bare")
@pytest.mark.parametrize("quirk", ["write-protected", "pull-card=3", "busy=10"])
def test_a_failing_card_keeps_the_old_file(tagrig, quirk):
    tagrig.check(OLD)
    tagrig.virtual.set_quirks("card=fat16-bare", quirk)
    result = tagrig.run(NEW)
    assert (result.verdict, result.status) == ("error", "card_error")
    assert page_file(tagrig.virtual.card) == OLD
    assert_sound(tagrig.virtual.card)
    tagrig.virtual.set_quirks("card=fat16-bare")
    tagrig.virtual.insert_card(tagrig.virtual.card)
    assert tagrig.check(NEW).status == "ok"


def test_the_same_page_goes_to_other_clusters(tagrig):
    results = [tagrig.check(NEW) for _ in range(4)]
    assert len({result.stamp for result in results}) == 4
    assert len({result.first_cluster for result in results}) > 2
