"""What a sweep concludes from its results."""

from dataclasses import replace

from rig.result import Result
from rig.search.sweep import conclusion, summarise


def result(offered, achieved, size=20_000, **changes):
    passed = Result("passed", "", "a.html", size, offered, (), 0, "", {}, 0, 0)
    return replace(passed, body_bytes=size, transfer_time=size / achieved, **changes)


def test_the_board_saturates_where_it_falls_under_nine_tenths():
    results = [result(50e3, 50e3), result(100e3, 91e3), result(150e3, 1e5), result(None, 1e5)]
    assert conclusion(results) == (
        "The board saturates at 150k; the most it achieves is 100.0 kB/s.\nIt fails at no rate."
    )


def test_small_pages_and_faults_say_nothing_of_saturation():
    slow = [result(50e3, 5e3, size=500), result(50e3, 5e3, faults=("stall@1:3s",))]
    assert conclusion(slow).startswith("Saturation shows only on a page of 16,000 bytes or more")
    assert "keeps up with every rate" in conclusion([*slow, result(50e3, 50e3)])


def test_pages_count_by_their_time():
    summary = summarise([result(None, 20e3), result(None, 60e3)])
    assert round(summary["top_rate"]) == 30_000


def test_each_failing_rate_is_named_once():
    failed = [result(rate, 1e3, verdict="failed") for rate in (200e3, None, 200e3)]
    assert conclusion([result(5e3, 5e3), *failed]).endswith("It fails at: 200k, max.")
