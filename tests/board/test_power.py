"""Power cuts and resets at the sector writes of a download."""

from dataclasses import replace

import pytest

from rig.board.requests import Placement
from rig.check.protocol_judge import ProtocolJudge
from tests.cards import add_file, all_files, assert_harmless_damage, copy_image
from tests.samples import plain_page

pytestmark = pytest.mark.tagrig_virtual
OLD = plain_page(1100, "old")
LAYOUTS = ["fat16", "fat16-bare", "fat32", "fat32-bare", "64k-clusters", "fragmented"]
MATRIX = [
    *((layout, size) for layout in LAYOUTS for size in (0, 512, 5000, 70_000)),
    # There is no old file, and the directory must grow.
    ("full-root-fat32", 700),
]


def distinct_moments(writes):
    """Every index but those deep inside a run of adjacent data sectors, which are all alike."""
    return [
        index
        for index, sector in enumerate(writes)
        if writes[max(index - 2, 0) : index + 3] != list(range(sector - 2, sector + 3))
    ]


@pytest.mark.parametrize(
    ("layout", "size"),
    [("fat16-bare", 700), *(pytest.param(*case, marks=pytest.mark.long) for case in MATRIX)],
)
@pytest.mark.parametrize("quirk", ["power-cut", "reset-in-write"])
@pytest.mark.timeout(1800)
def test_the_file_is_whole_after_every_interruption(
    tagrig, monkeypatch, tmp_path, quirk, layout, size
):
    board, new = tagrig.virtual, plain_page(size, "new")
    board.set_quirks(f"card={layout}")
    if layout in LAYOUTS:
        add_file(board.card, "OTHER.TXT", b"keep me" * 200)
        tagrig.check(OLD)
    original, before = board.card, all_files(board.card)
    after = before | {"PAGE.TAG": new}
    # The number of writes depends on where a file starts, which otherwise differs each time.
    monkeypatch.setattr(
        ProtocolJudge, "_placement", lambda *_: replace(Placement.fresh(), start=1000)
    )

    def download(*quirks):
        board.set_quirks(f"card={layout}", *quirks)
        board.insert_card(copy_image(original, tmp_path / "card.img"))
        return tagrig.run(new)

    assert download().passed
    writes = board.written_sectors()
    assert writes
    for done in distinct_moments(writes):
        assert "reset by itself" in download(f"{quirk}={done + 1}").message
        assert board.written_sectors() == writes[:done]
        # A download that fails at once makes the board meet the card as it was left.
        stored = tagrig.check(b"", faults="status:404").codes
        files = all_files(board.card)
        assert files in (before, after)
        assert stored == files.get("PAGE.TAG")
        assert_harmless_damage(board.card)
        # What the interruption left must not trip the next download.
        tagrig.check(OLD)
        assert all_files(board.card) == before | {"PAGE.TAG": OLD}
