"""What a result says of time and memory. All of it is the board's own, and none the host's."""

import pytest

from benchmarks.stack import deepest_chain, depth
from rig.build.firmware import build
from rig.build.project import open_project
from tests.samples import PAGES, numbered_page

WORST_PATH = ["redirect:2", "chunked/all", "reset@50%", "change"]


def test_the_achieved_rate_follows_the_offered_one(tagrig):
    result = tagrig.check(numbered_page(6000), rate="5k")
    assert result.throughput == pytest.approx(5000, rel=0.2)
    assert result.board_time >= result.transfer_time > 1


@pytest.mark.tagrig_virtual
def test_the_stack_stays_within_its_computed_bound(tagrig, pytestconfig):
    result = tagrig.check(PAGES / "manual.html", faults=WORST_PATH)
    if result.bench["board"] != "uno" or pytestconfig.getoption("tagrig_project"):
        pytest.skip("the bound is that of the bundled firmware on an Uno")
    assert tagrig.virtual.peak_stack <= depth(deepest_chain(build(open_project()).elf))


@pytest.mark.tagrig_virtual
def test_the_reported_stack_is_the_real_one(tagrig):
    tagrig.restart()
    reported = tagrig.check(PAGES / "manual.html", faults=WORST_PATH).peak_stack
    assert reported == pytest.approx(tagrig.virtual.peak_stack, abs=24)


@pytest.mark.tagrig_virtual
def test_a_minute_of_stall_is_a_minute_of_board_time(tagrig):
    result = tagrig.check(numbered_page(3000), faults="stall@2048:60s", idle=90)
    assert result.board_time == pytest.approx(60, abs=0.2)


@pytest.mark.tagrig_virtual
def test_one_seed_takes_one_board_time(tagrig):
    faults = ["jitter:20ms/all", "segment:1-300/all", "reset@40%"]
    runs = [tagrig.check(numbered_page(9000), rate="20k", faults=faults, seed=7) for _ in range(5)]
    assert [run.board_time for run in runs[1:]] == pytest.approx(
        [runs[1].board_time] * 4, rel=0.005
    )
