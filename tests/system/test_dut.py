"""A test that steers the firmware itself, on the virtual board and behind a serial port."""

import contextlib
import re

import pytest

from rig.bench import Bench
from rig.console import QuietConsole
from rig.errors import UsageError
from rig.settings import Settings
from rig.testing.dut import NotInTime
from rig.testing.fixture import Rig
from tests.system.standin import tagrig_virtual
from tests.system.test_running_sketch import CONSOLE, sketchbook  # noqa: F401


@contextlib.contextmanager
def rig_for(**settings):
    with Bench(Settings(**settings), QuietConsole()) as bench:
        yield Rig(bench, (), None, [])


@pytest.fixture(scope="module")
def virtual():
    with rig_for(sketch=CONSOLE) as rig:
        yield rig


@pytest.fixture(scope="module")
def connected():
    with tagrig_virtual(blank=True) as board, rig_for(sketch=CONSOLE, port=board.port) as rig:
        yield rig


@pytest.fixture(params=["virtual", pytest.param("connected", marks=pytest.mark.long)])
def either(request):
    return request.getfixturevalue(request.param)


def test_each_request_gets_the_page_that_was_set_for_it(either):
    with either.start(b"price=12345\n") as dut:
        dut.write("g")
        assert dut.expect_request().headers["accept"] == "*/*"
        assert dut.expect(re.compile(r"price=(\d+)"))[1] == "12345"
        dut.expect(b"[end]")
        dut.serve(b"price=67890\n", faults="close@8")
        dut.write(b"g")
        dut.expect("price=67[end]")
        dut.serve(faults="refuse:1m")
        dut.write("g")
        dut.expect("no connection")
    assert len(dut.requests) == 2


def test_text_is_matched_once_and_a_miss_shows_what_came(either):
    with either.start() as dut:
        dut.expect("rea")
        started = dut.now
        with pytest.raises(NotInTime, match="dy"):
            dut.expect("ready", timeout=0.5)
        assert dut.now >= started + 0.5
    with pytest.raises(UsageError):
        dut.write("g")


def test_pins_and_board_time(virtual):
    with virtual.start() as dut:
        dut.expect("ready")
        dut.set_pin(2, False)
        dut.expect_pin(7, True, timeout=1)
        dut.set_pin(2, None)
        dut.wait(1.9)
        assert dut.read_pin(7)
        dut.wait(0.2)
        assert not dut.read_pin("D7")
        dut.set_pin("A0", 2.5)
        dut.write("al")
        assert int(dut.expect(re.compile(r"\d+"))[0]) in (511, 512)
        dut.expect_pin(5, 0.25)
        with pytest.raises(NotInTime):
            dut.expect_pin(6, False, timeout=0.3)


def test_board_time_stands_still_between_the_steps(virtual):
    def times():
        with virtual.start(b"x") as dut:
            dut.write("g")
            dut.expect_request()
            asked = dut.now
            dut.expect("[end]")
            return asked, dut.now

    assert len({times() for _ in range(3)}) == 1


@pytest.mark.parametrize(
    "mistake",
    [
        lambda rig, dut: dut.set_pin(99, True),
        lambda rig, dut: dut.set_pin(2, 5),
        lambda rig, dut: dut.set_pin(2, 9.0),
        lambda rig, dut: dut.wait(float("nan")),
        lambda rig, dut: dut.expect("x", timeout=-1),
        lambda rig, dut: rig.check(b"x"),
        lambda rig, dut: rig.start().__enter__(),
    ],
)
def test_a_mistake_is_refused_and_the_firmware_runs_on(virtual, mistake):
    with virtual.start() as dut:
        with pytest.raises(UsageError):
            mistake(virtual, dut)
        dut.expect("ready")


@pytest.mark.long
def test_a_connected_board_has_no_pins(connected):
    with connected.start() as dut, pytest.raises(UsageError, match="tagrig_virtual"):
        dut.read_pin(7)


def test_firmware_with_the_protocol_is_checked_again_afterwards():
    with rig_for() as rig:
        with rig.start() as dut:
            dut.expect("HELLO")
        assert rig.check(b"hello").codes == b"hello"
