"""Power cuts and resets at the sector writes of a download.

No check runs here, since a check repairs the card after firmware that has damaged it.
"""

import pytest

from rig.errors import FirmwareError
from rig.virtual.card.images import make_card
from tests.board.plain_server import download
from tests.cards import add_file, all_files, assert_harmless_damage, copy_image
from tests.responses import OK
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
def test_the_file_is_whole_after_every_interruption(plain_bench, tmp_path, quirk, layout, size):
    bench, board, new = plain_bench, plain_bench.virtual, plain_page(size, "new")

    def store(page, start):
        response = f"{OK}Content-Length: {len(page)}\r\n\r\n{page.decode()}"
        assert download(bench, response, START=start)[2] == page

    def store_on_a_copy(*quirks):
        board.set_quirks(*quirks)
        board.insert_card(copy_image(original, tmp_path / "card.img"))
        # The number of writes depends on where a file starts.
        store(new, 1000)

    def whole_files():
        assert_harmless_damage(board.card)
        files = all_files(board.card)
        assert files in (before, before | {"PAGE.TAG": new})
        return files

    board.set_quirks()
    board.insert_card(original := make_card(tmp_path / "original.img", layout))
    bench.restart()
    if layout in LAYOUTS:
        add_file(original, "OTHER.TXT", b"keep me" * 200)
        store(OLD, 3000)
    before = all_files(original)

    store_on_a_copy()
    writes = board.written_sectors()
    assert writes
    for done in distinct_moments(writes):
        with pytest.raises(FirmwareError, match="reset by itself"):
            store_on_a_copy(f"{quirk}={done + 1}")
        assert board.written_sectors() == writes[:done]
        files = whole_files()
        # After a reset the card is still inside its write, which the board must end without harm.
        bench.restart()
        stored = bench.client.read_file()
        assert (stored and stored.codes) == files.get("PAGE.TAG")
        assert whole_files() == files
        # What the interruption left must not trip the next download.
        store(OLD, 1000)
        assert_harmless_damage(board.card)
        assert all_files(board.card) == before | {"PAGE.TAG": OLD}
