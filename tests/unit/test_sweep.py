"""What a sweep concludes, on a bench that answers as it is told."""

import csv
from dataclasses import replace
from types import SimpleNamespace

import pytest

from rig.case import Case
from rig.commands.sweeping import conclusion, latency_table, to_csv, to_json
from rig.pages import page_from_bytes
from rig.result import Result
from rig.search.sweep import judge_speed, latency_cases, measure, summarise_rates
from rig.server import Policy, parse_fault
from rig.server.sample_page import sample_page
from rig.settings import Settings


def result_of(case, answer):
    """`answer` is a speed, or an outcome."""
    size = len(case.page.body)
    passed = Result("passed", "", case.page.name, size, case.rate, (), 0, "", {}, 0, 0)
    if not isinstance(answer, str):
        return replace(passed, outcome="right", body_bytes=size, transfer_time=size / answer)
    verdict = {"wrong": "failed", "gave-up": "passed", "skipped": "passed"}.get(answer, answer)
    return replace(passed, verdict=verdict, outcome=answer)


def measured(rate, *answers, size=20_000, faults=(), repeats=1, **changes):
    case = Case(sample_page(size), rate, tuple(map(parse_fault, faults)))
    results = iter(answers)
    bench = SimpleNamespace(settings=Settings(), run=lambda case: result_of(case, next(results)))
    return measure(bench, replace(case, **changes), repeats)


def concluded(*measurements):
    return " ".join(conclusion(measurements, "rate", len(measurements)))


def test_the_board_saturates_where_it_falls_under_nine_tenths():
    sweep = [measured(50e3, 50e3), measured(1e5, 91e3), measured(150e3, 1e5), measured(None, 1e5)]
    assert summarise_rates(sweep) == (150e3, pytest.approx(1e5))


def test_small_pages_and_faults_say_nothing_of_saturation():
    slow = [measured(50e3, 5e3, size=500), measured(50e3, 5e3, faults=["stall@1:3s"])]
    assert summarise_rates(slow) == (None, None)
    assert "keeps up with every rate" in concluded(*slow, measured(50e3, 50e3))


def test_pages_count_by_their_time():
    assert round(summarise_rates([measured(None, 20e3), measured(None, 60e3)]).top_rate) == 30_000


def test_each_failing_rate_is_named_once():
    sweep = [measured(5e3, "unclear"), *(measured(rate, "wrong") for rate in (2e5, None, 2e5))]
    assert to_json(sweep, "rate")["fails_at"] == ["200k", "max"]


@pytest.mark.parametrize("answer", ["gave-up", "wrong", "unclear", "error", "skipped"])
@pytest.mark.parametrize("faults", [[], ["close@50%"]])
def test_a_rate_without_the_page_is_named_and_nothing_is_claimed(answer, faults):
    said = concluded(measured(5e3, answer, faults=faults), measured(20e3, 20e3))
    assert "5k" in said and "every rate" not in said and "no rate" not in said


@pytest.mark.parametrize(
    ("faults", "idle", "verdict"),
    [
        ([], 10, "failed"),
        (["latency:1s", "window:2048"], 10, "failed"),
        (["latency:1s"], 2, "passed"),
        (["close@50%"], 10, "passed"),
    ],
)
def test_giving_up_fails_unless_a_fault_gives_a_reason(faults, idle, verdict):
    result = measured(5e3, "gave-up", faults=faults, policy=Policy(idle=idle)).result
    assert (result.verdict, "--must-succeed" in result.replay) == (verdict, verdict == "failed")


def test_repeats_give_their_median_and_spread():
    each = measured(None, 40e3, 55e3, 50e3, repeats=3)
    assert (each.achieved, each.spread) == pytest.approx((50e3, 0.3))


def test_a_repeat_never_hides_a_failure():
    each = measured(None, 40e3, "wrong", 50e3, repeats=3)
    assert (each.result.verdict, each.achieved) == ("failed", None)


def test_a_speed_above_the_throttle_is_measured_again_or_left_out():
    assert measured(20e3, 31e3, 19e3).speeds == [pytest.approx(19e3)]
    busy = measured(20e3, 31e3, 25e3, 22e3)
    assert to_json([busy], "rate")["points"][0]["state"] == "unmeasured"
    assert (busy.achieved, judge_speed([busy], 10e3)[0]) == (None, "error")
    assert "too busy" in concluded(busy)


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [(51e3, "passed"), (49e3, "failed"), ("gave-up", "failed"), ("skipped", "unclear")],
)
def test_the_least_speed(answer, verdict):
    assert judge_speed([measured(5e3, 5e3), measured(None, answer)], 50e3)[0] == verdict


def test_a_pages_name_stays_text_in_the_csv():
    each = measured(5e3, 5e3, page=page_from_bytes(b"x" * 9000, '=1+1,"a"'))
    (row,) = csv.DictReader(to_csv([each]).splitlines())
    assert (row["page"], float(row["achieved"])) == ('\'=1+1,"a"', 5e3)


def test_a_sweep_over_latency_names_each_window_once():
    def run(case):
        window = case.plan().behaviour(1, window=4096)[0].window
        answer = "gave-up" if case == cases[-1] else window / case.faults[0].value
        return replace(result_of(case, answer), timeline=[{"window": window}])

    cases = latency_cases([sample_page()], Settings())
    bench = SimpleNamespace(settings=Settings(), run=run)
    sweep = [measure(bench, case) for case in reversed(cases)]
    rows = [row.split() for row in latency_table(sweep)]
    assert rows[0] == ["round", "trip", "window", "2048", "window", "4096"]
    assert rows[4] == ["100", "ms", "20.5", "kB/s", "41.0", "kB/s"]
    assert rows[-1] == ["1000", "ms", "2.0", "kB/s", "failed"]
    assert to_json(sweep, "latency")["fails_at"] == ["1000 ms"]
