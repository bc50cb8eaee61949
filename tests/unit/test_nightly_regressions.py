"""Night after night, on a bench that answers as it is told."""

import contextlib
import math
import random
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from rig.case import Case
from rig.errors import BenchError
from rig.findings.baseline import load_baseline
from rig.nightly import checks, regressions
from rig.nightly.stages import STAGES
from rig.report.record import (
    LATER_STAGES,
    BenchFacts,
    Night,
    SurveyRow,
    SweepPoint,
    Usual,
    UsualSpeed,
)
from rig.search.survey import Row
from rig.server.sample_page import sample_page
from rig.settings import Settings
from tests.unit.test_sweep import result_of


def next_night(earlier, virtual=True):
    usual = regressions.usual_after(earlier)
    return Night(datetime.now(UTC), 1, 60, bench=BenchFacts(virtual=virtual), usual=usual)


def work_of(stage, night, folder, answer=None, size=20_000, deadline=math.inf, **given):
    settings = Settings(rate=(None,), **given)
    bench = SimpleNamespace(settings=settings, run=lambda case: result_of(case, answer))
    bench.is_stuck, bench.firmware, bench.virtual, bench.reading = False, None, None, None
    page = sample_page(size)
    pages = [page.with_body(page.body, "a.html")]
    opened = contextlib.nullcontext(bench)
    known = load_baseline(settings.baseline)
    return checks.StageWork(stage, night, folder, settings, pages, known, deadline, lambda: opened)


def slower_nights(speeds, virtual=True):
    """Their numbers. Only the night before is kept, as with `--keep 1`."""
    earlier, slower = [], []
    for number, speed in enumerate(speeds):
        night = next_night(earlier, virtual)
        night.sweep = [SweepPoint("a", None, speed, True)] if speed else []
        usual = night.usual.speeds
        slower += [number] * bool(speed and usual and regressions.is_slower(speed, *usual, night))
        earlier = [night]
    return slower


@pytest.fixture
def survey(monkeypatch, tmp_path):
    def run(earlier, *answers, **changes):
        results = (result_of(Case(sample_page()), answer) for answer in answers)
        rows = (Row(f"row{number}", "", result) for number, result in enumerate(results))
        monkeypatch.setattr(checks, "run_survey", lambda *_: rows)
        checks.run_survey_rows(work_of("survey", night := next_night(earlier), tmp_path, **changes))
        return night

    return run


def test_every_stage_has_its_name():
    assert tuple(stage.name for stage in STAGES) == LATER_STAGES


def test_a_drop_never_becomes_usual():
    assert slower_nights([50, *[7] * 30, None, 7, 50]) == [*range(1, 31), 32]


def test_small_losses_add_up():
    assert slower_nights([100] * 5 + [100 * 0.99**night for night in range(1, 10)])


def test_a_gain_becomes_usual():
    assert slower_nights([50] * 9 + [100] * 3 + [80]) == [12]


def test_a_noisy_bench_is_allowed_its_spread():
    generator = random.Random(1)
    noisy = [100, 100, 101, 96, *(generator.gauss(100, 4) for _ in range(60))]
    assert slower_nights([*noisy, 88, 45], virtual=False) == [65]
    assert slower_nights([100] * 64 + [88], virtual=False) == [64]


@pytest.mark.parametrize(("size", "found"), [(20_000, ["speed[a.html]"]), (30_000, [])])
def test_a_slower_sweep_of_the_same_page_is_a_regression(tmp_path, size, found):
    checks.run_sweep(work_of("sweep", first := next_night([]), tmp_path, 50e3))
    checks.run_sweep(work_of("sweep", second := next_night([first]), tmp_path, 7e3, size))
    assert [each.id for each in second.regressions] == found


def test_nights_of_the_first_release_give_what_is_usual():
    old = Night(datetime.now(UTC), 1, 60, survey=[SurveyRow("clean", "right", True)])
    old.sweep = [SweepPoint("a", None, 9e4, True), SweepPoint("a", 5e3, 5e3, True)]
    usual = regressions.usual_after([old])
    assert (usual.right, usual.speeds[0].nights) == (["survey[clean]"], [9e4])


def test_a_night_has_a_least_speed(tmp_path):
    checks.run_sweep(work_of("sweep", night := next_night([]), tmp_path, 7e3, min_speed=8e3))
    assert [each.id for each in night.having("failed")] == ["--min-speed"]


def test_a_row_that_was_right_may_not_give_up(survey):
    night = survey([], 1e3, "gave-up", 1e3)
    for _ in range(2):
        night = survey([night], "gave-up", "gave-up", "skipped", "gave-up")
        assert [each.verdict for each in night.outcomes] == [
            "failed",
            "passed",
            "skipped",
            "passed",
        ]
        assert [each.id for each in night.regressions] == ["survey[row0]"]


def test_the_baseline_excuses_what_it_knows_and_no_more(survey, tmp_path):
    (baseline := tmp_path / "baseline.toml").write_text(
        'version = 1\nright = ["row2", "row3"]\nspeed.connected.row3 = 5000\n'
        '[[finding]]\ntitle = "Old"\nrows-wrong = ["row0"]\n'
    )
    night = survey([], "wrong", "wrong", "gave-up", 1e3, baseline=baseline)
    assert [each.verdict for each in night.outcomes] == ["known", "failed", "failed", "failed"]
    assert [each.id for each in night.regressions] == ["survey[row3]", "survey[row2]"]
    assert survey([], "wrong", baseline=baseline).having("failed")


def test_a_change_of_the_baseline_accepts_only_what_it_gives_up():
    speeds = [UsualSpeed("a", None, [9e4])]
    usual = Usual(["survey[a]", "survey[b]", "survey[new]"], speeds, ["a", "b"], 50e3)
    assert regressions.following_baseline(usual, [], 0) == usual
    fewer = regressions.following_baseline(usual, ["a"], 50e3)
    assert (fewer.right, fewer.speeds) == (["survey[a]", "survey[new]"], speeds)
    slower = regressions.following_baseline(usual, ["a", "b"], 20e3)
    assert (slower.right, slower.speeds) == (usual.right, [])


def test_a_survey_that_is_cut_short_cannot_pass(survey):
    assert len(survey([], 1e3, deadline=0).survey) == 1
    with pytest.raises(BenchError, match="--budget"):
        survey([], 1e3, 1e3, deadline=0)


def test_nor_can_a_sweep_without_the_speed(tmp_path):
    with pytest.raises(BenchError, match="--budget"):
        checks.run_sweep(work_of("sweep", next_night([]), tmp_path, 7e3, deadline=0))
