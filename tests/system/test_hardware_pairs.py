"""A short selection of the board suite on the pairs that it does not take by default."""

import pytest
import serial

from rig.build.models import MODELS
from rig.virtual import VirtualBoard
from tests.samples import ROOT
from tests.system.standin import User

SELECTION = [
    "test_pages.py::test_page[manual.html-max]",
    "test_pages.py::test_body_size",
    "test_faults.py::test_survived[reset@50%]",
    "test_faults.py::test_survived[refuse:1s]",
    "test_faults.py::test_survived[chunked:300 segment:7]",
    "test_faults.py::test_named_error_keeps_the_old_file[hang@50%/all]",
    "test_ethernet.py::test_a_marginal_chip",
    "test_figures.py::test_the_reported_stack_is_the_real_one",
]


@pytest.mark.timeout(300)
@pytest.mark.parametrize(
    ("board", "shield"),
    [
        ("mega", "w5500"),
        *(
            pytest.param(*pair, marks=pytest.mark.long)
            for pair in [("uno", "w5500"), ("mega", "w5100"), ("uno", "w5100s")]
        ),
    ],
)
def test_pair(board, shield):
    tests = [f"tests/board/{test}" for test in SELECTION]
    pair = [f"--tagrig-board={board}", f"--tagrig-shield={shield}"]
    User(ROOT).pytest(*tests, *pair).expect(0, f"board ({board}, {shield})", "18 passed")


@pytest.mark.timeout(300)
@pytest.mark.parametrize("model", [pytest.param("nano", marks=pytest.mark.long), "nano-old"])
def test_a_nano_is_flashed_through_its_bootloader(tmp_path, model):
    user = User(tmp_path)
    user.write("page.html", "<b>x</b>")
    with VirtualBoard(model) as board:
        user.tagrig("check", "page.html", "--board", model, "--port", board.port).expect(0)


@pytest.mark.parametrize(
    ("baud", "is_heard"), [(MODELS["nano"].upload_speed, True), (57600, False)]
)
def test_the_line_follows_the_speed_of_the_host(baud, is_heard):
    get_sync, in_sync = b"0 ", b"\x14\x10"
    with VirtualBoard("nano") as board, serial.Serial(board.port, baud, timeout=2) as port:
        port.write(get_sync)
        assert (port.read(2) == in_sync) == is_heard
