import base64
import json
import os
import re
import shutil
import subprocess
from datetime import UTC, datetime
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from rig.codes import Mismatch
from rig.console import Console
from rig.errors import BenchError, UsageError
from rig.report import history, write_report
from rig.report.record import (
    NAME_FORMAT,
    BenchFacts,
    CoveredFile,
    Fuzzing,
    LatencyPoint,
    Night,
    Outcome,
    ResourcePoint,
    RoundCount,
    Soaking,
    SurveyRow,
    SweepPoint,
    load_night,
    load_runs,
    save_night,
)
from tests.samples import ROOT

VERDICTS = {"p": "passed", "f": "failed", "e": "error", "s": "skipped"}
MARKUP = "</pre><script>document.title='ran'</script><img src=x>\"'&amp;$\\frac{$\x00\udc80"
TIMELINE = [
    {"time": 0.0, "attempt": 1, "event": "request", "offset": 0, "acked": 0},
    {"time": 0.5, "attempt": 1, "event": "stall", "offset": 90, "acked": 60},
    {"time": 6.5, "attempt": 2, "event": "done", "offset": 200, "acked": None},
]


def add_night(folder, outcomes, timeline=TIMELINE, **changes):
    """The next night in `folder`, with a build of its own."""
    day = len(list(folder.glob("20*"))) + 1
    started = datetime(2025, 3, day, 2, tzinfo=UTC)
    run = folder / started.strftime(NAME_FORMAT)
    (run / "check").mkdir(parents=True)
    (run / "check/timeline.json").write_text(json.dumps(timeline))
    facts = {"bench": BenchFacts(board="uno", build_id=f"build{day}"), "finished": True}
    save_night(Night(started, 7, 60, outcomes=outcomes, **facts | changes), run)
    return run


def nights_of_one_test(folder, letters, **changes):
    for letter in letters:
        outcomes = [] if letter == "-" else [Outcome("test", "suite", VERDICTS[letter])]
        add_night(folder, outcomes, **changes)
    return load_runs(folder)[0]


def report(folder):
    write_report(folder, folder / "report.html", Console())
    return (folder / "report.html").read_text()


def section(html, name):
    found = re.search(f'<section id="{name}">(.*?)</section>', html, re.DOTALL)
    return found[1] if found else ""


def chart_texts(html):
    images = re.findall(r"base64,([^\"]+)", html)
    return [" ".join(ElementTree.fromstring(base64.b64decode(svg)).itertext()) for svg in images]


def elements(html):
    found = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(html)
    return found


def as_far_as(old, new):
    """`new` without the keys that were added since."""
    if isinstance(old, dict):
        return {key: as_far_as(value, new[key]) for key, value in old.items()}
    return list(map(as_far_as, old, new)) if isinstance(old, list) else new


def night_full_of_markup(folder):
    diff = Mismatch(MARKUP, 1, 1, MARKUP, 0, 0, MARKUP, f"x{MARKUP}", 1, 2, MARKUP)
    add_night(
        folder,
        [
            Outcome(MARKUP, "suite", verdict, MARKUP, MARKUP, diff, "check")
            for verdict in ("failed", "error")
        ],
        timeline=[TIMELINE[0] | {"event": "$\\frac{$<\x00"}],
        bench=BenchFacts(name=MARKUP, build_id=MARKUP, flash=1),
        sweep=[SweepPoint(MARKUP, 1000, 900, False)],
        survey=[SurveyRow(MARKUP, MARKUP, False)],
        coverage=[CoveredFile(MARKUP, 1, 2)],
        commit=MARKUP,
        notes=[MARKUP],
    )


@pytest.mark.parametrize(
    ("letters", "kind"),
    [
        ("f", "new"),
        ("pf", "new"),
        ("fpf", "new"),
        ("ef", "new"),
        ("ff", "lasting"),
        ("fes-f", "lasting"),
        ("fp", "fixed"),
        ("fep", "fixed"),
        ("fpp", None),
        ("ep", None),
        ("fe", None),
        ("fs", None),
        ("f-", None),
    ],
)
def test_a_test_is_compared_with_its_last_verdict(tmp_path, letters, kind):
    last = history.trace_changes(nights_of_one_test(tmp_path, letters))[-1]
    kinds = [each for each in ("new", "lasting", "fixed") if getattr(last, each)]
    assert kinds == ([kind] if kind else [])


def test_a_pass_on_another_bench_is_no_fix(tmp_path):
    nights_of_one_test(tmp_path, "f")
    runs = nights_of_one_test(tmp_path, "p", bench=BenchFacts(board="uno", virtual=True))
    assert not history.trace_changes(runs)[-1].fixed
    assert history.same_bench(runs) == runs[1:]


def test_a_failed_build_is_fixed_by_a_night_that_runs(tmp_path):
    nights_of_one_test(tmp_path, "p")
    add_night(tmp_path, [Outcome("starting the bench", "night", "failed")], bench=None)
    nights_of_one_test(tmp_path, "p")
    assert "starting the bench" in section(report(tmp_path), "fixed")


@pytest.mark.parametrize(
    ("letters", "same_build", "flaky"),
    [
        ("pfp", False, False),
        ("pfpf", False, True),
        ("pf", True, True),
        ("fef", True, False),
        ("fpepep", False, False),
    ],
)
def test_flaky(tmp_path, letters, same_build, flaky):
    changes = {"bench": BenchFacts(build_id="same")} if same_build else {}
    nights_of_one_test(tmp_path, letters, **changes)
    assert bool(section(report(tmp_path), "flaky")) == flaky


def test_the_verdict_comes_first_with_bench_errors_apart(tmp_path):
    outcomes = [Outcome("wrong", "suite", "failed"), Outcome("cable", "suite", "error", "no link")]
    add_night(tmp_path, outcomes)
    html = report(tmp_path)
    assert re.search(r"<body>\s*<header[^>]*>\s*<h1>1 bench error, 1 firmware failure<", html)
    assert "no link" in section(html, "errors") and "wrong" not in section(html, "errors")
    assert "wrong" in section(html, "new") and "cable" not in section(html, "new")


def test_an_unfinished_night_does_not_pass(tmp_path):
    nights_of_one_test(tmp_path, "p", finished=False)
    assert "<h1>Did not finish</h1>" in report(tmp_path)


def test_a_failure_has_its_source_diff_replay_and_plot(tmp_path):
    diff = Mismatch(
        "a.html", 3, 4, "go <b>on", 3, 2, "go{TAG_BOLD1}", "go{TAG_BOLD2}", 3, 3, "a code"
    )
    add_night(tmp_path, [Outcome("t", "suite", "failed", "", "tagrig check a.html", diff, "check")])
    failure = section(report(tmp_path), "new")
    for text in (
        "a.html:3:4",
        "go <mark>&lt;</mark>b&gt;on",
        "go<del>{TAG_BOLD2}</del>",
        "tagrig check a.html",
    ):
        assert text in failure
    (plot,) = chart_texts(failure)
    assert "stall" in plot and "request" not in plot


@pytest.mark.parametrize("stage", ["explore", "fuzz"])
def test_a_random_failure_outlives_its_night(tmp_path, stage):
    add_night(tmp_path, [Outcome(f"{stage}[seed5]", stage, "failed", replay="--seed 5")])
    add_night(tmp_path, [])
    assert "--seed 5" in section(report(tmp_path), "explored")


def test_speed_and_size_are_charted_with_their_change(tmp_path):
    sweep = [SweepPoint("big.html", 5e3, 5e3, True), SweepPoint("big.html", None, 9e4, True)]
    for flash in (20_000, 20_124):
        bench = BenchFacts(flash=flash, static_ram=900)
        add_night(tmp_path, [], bench=bench, sweep=sweep, top_rate=9e4, peak_stack=300)
    charts = section(report(tmp_path), "charts")
    assert len(chart_texts(charts)) == 4
    assert "20,124 bytes (+124)" in charts


def test_coverage_is_charted_with_its_change_and_listed_by_file(tmp_path):
    add_night(tmp_path, [])
    for lines_run in (150, 161):
        files = [CoveredFile("http.h", lines_run, 180), CoveredFile("main.cpp", 20, 20)]
        add_night(tmp_path, [], coverage=files, fuzzing=Fuzzing(900, 1000 + lines_run, 30))
    coverage = section(report(tmp_path), "coverage")
    assert len(chart_texts(coverage)) == 2
    for text in ("90.5%", "(+5.5)", "http.h", "89.4%", "1,161 branches (+11)"):
        assert text in coverage


def test_each_window_has_its_line_over_latency(tmp_path):
    points = [LatencyPoint(w, t, 0.9 * w / t, True) for w in (2048, 8192) for t in (0.1, 1)]
    add_night(tmp_path, [], latency=[*points, LatencyPoint(None, 1, None, False)])
    (chart,) = chart_texts(section(report(tmp_path), "charts"))
    assert "2,048" in chart and "8,192" in chart and "100 ms" in chart


def test_a_night_of_the_first_release_opens_whole(tmp_path):
    run = tmp_path / "2025-01-01T020000Z"
    run.mkdir()
    shutil.copy(ROOT / "tests/data/first-night.json", run / "results.json")
    stored = json.loads((run / "results.json").read_text())
    html = report(tmp_path)
    assert "{TAG_HR}" in section(html, "new") and not section(html, "damaged")
    save_night(load_night(run), tmp_path)
    saved = json.loads((tmp_path / "results.json").read_text())
    assert stored == as_far_as(stored, saved)


def test_regressions_stand_at_the_top_for_as_long_as_they_last(tmp_path):
    slow = Outcome("speed[a]", "sweep", "failed", regression="from 50 to 7")
    for _ in range(2):
        add_night(tmp_path, [Outcome("other", "suite", "failed"), slow])
        html = report(tmp_path)
        assert "<h1>1 regression, 1 firmware failure<" in html
        assert re.search('<section id="(.*?)"', html)[1] == "regressions"
        assert html.count("from 50 to 7") == 1


@pytest.mark.parametrize(
    ("verdicts", "status"),
    [("unclear passed", 2), ("unclear failed", 1), ("unclear failed error", 3), ("known", 0)],
)
def test_the_worst_verdict_gives_the_status(tmp_path, verdicts, status):
    run = add_night(tmp_path, [Outcome(each, "survey", each) for each in verdicts.split()])
    assert load_night(run).exit_status == status
    assert section(report(tmp_path), verdicts.split()[0])


def test_rows_that_fail_for_one_reason_are_shown_once(tmp_path):
    add_night(
        tmp_path, [Outcome(row, "survey", "failed", finding=row[0]) for row in ("a1", "b", "a2")]
    )
    new = section(report(tmp_path), "new")
    assert (new.count("<details"), "a2" in new) == (2, True)


def test_a_skipped_row_of_an_old_night_counts_as_skipped(tmp_path):
    rows = [SurveyRow("gzip", "skipped", True)]
    add_night(tmp_path, [Outcome("survey[gzip]", "survey", "passed")], survey=rows)
    assert "<strong>1</strong>skipped" in report(tmp_path)


@pytest.mark.parametrize("is_own", [(True, False), (None, None)])
def test_the_coverage_is_that_of_the_users_code(tmp_path, is_own):
    files = [CoveredFile("A.ino", 9, 10, is_own[0]), CoveredFile("SD.cpp", 100, 990, is_own[1])]
    add_night(tmp_path, [], coverage=files)
    assert "90.0% of the lines" in section(report(tmp_path), "coverage")


def test_a_failed_check_is_no_drop_in_speed(tmp_path):
    add_night(tmp_path, [], top_rate=9e4)
    add_night(tmp_path, [Outcome("sweep[a-max]", "sweep", "failed")], top_rate=5e3)
    assert "not measured on the last night" in section(report(tmp_path), "charts")


def test_text_stays_text_and_nothing_is_fetched(tmp_path):
    night_full_of_markup(tmp_path)
    html = report(tmp_path)
    assert chart_texts(html)
    for tag, attributes in elements(html):
        assert tag not in ("script", "link")
        assert attributes.get("src", "data:").startswith("data:")
        assert attributes.get("href", "#").startswith("#")


@pytest.mark.parametrize("points", [0, 1, 40])
def test_a_soak_is_drawn_as_far_as_its_board_can_be_seen(tmp_path, points):
    trend = [ResourcePoint(n + 1, 60.0 * n, 26 * n, 1300 - 26 * n, 190, 1) for n in range(points)]
    rounds = [RoundCount("right", 1400), RoundCount(MARKUP, 40)]
    soak = Soaking(86_400.0, rounds, 31, 9, 0, trend, [MARKUP])
    run = add_night(tmp_path, [Outcome("soak[seed 7]", "soak", "passed")], soak=soak)
    assert load_night(run).soak == soak
    drawn = section(report(tmp_path), "soak")
    assert drawn.count("<img") == 2 * bool(points)
    assert "1,440 rounds" in drawn
    assert "<script>" not in drawn


def test_chromium_shows_every_chart_and_keeps_text_as_text(tmp_path):
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")
    night_full_of_markup(tmp_path)
    report(tmp_path)
    command = [
        "chromium",
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--dump-dom",
    ]
    command += ["--no-sandbox"] * (os.geteuid() == 0)
    command += [f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "report.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=90).stdout
    assert "<title>tagrig: 1 bench error, 1 firmware failure</title>" in dom
    assert "&lt;script&gt;" in section(dom, "new")
    assert "script" not in dict(elements(dom))
    assert len(chart_texts(dom)) == 5


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (None, "cannot read results.json"),
        (b'{"version": 1, "sta', "not JSON"),
        (b"\xff\xfe\x00", "not JSON"),
        (b"[]", "version None"),
        (b'{"version": 1}', "is missing"),
        ({"version": 2}, "version 2"),
        ({"started": "2025-03-01"}, "expected a time"),
        ({"top_rate": float("nan")}, "expected a number"),
        ({"bench": {"flash": "big"}}, "expected a number"),
        ({"outcomes": [None]}, "expected a dict"),
        ({"outcomes": [{"id": "t", "stage": "suite", "verdict": "fine"}]}, "expected passed or"),
        (
            {"outcomes": [{"id": "t", "stage": "suite", "verdict": "failed", "check": "../x"}]},
            "outside the run folder",
        ),
    ],
)
def test_a_damaged_run_is_named_and_skipped(tmp_path, capsys, damage, reason):
    add_night(tmp_path, [])
    results = add_night(tmp_path, []) / "results.json"
    if damage is None:
        results.unlink()
    elif isinstance(damage, bytes):
        results.write_bytes(damage)
    else:
        results.write_text(json.dumps(json.loads(results.read_text()) | damage))
    (tmp_path / "photos").mkdir()
    damaged = section(report(tmp_path), "damaged")
    assert results.parent.name in damaged and reason in damaged and "photos" not in damaged
    assert results.parent.name in capsys.readouterr().err


@pytest.mark.parametrize("timeline", [[], {"a": 1}, [{"time": "soon"}]])
def test_a_damaged_timeline_costs_only_its_plot(tmp_path, timeline):
    add_night(tmp_path, [Outcome("t", "suite", "failed", check="check")], timeline)
    assert "No plot" in section(report(tmp_path), "new")


def test_a_record_reads_back_equal(tmp_path):
    night_full_of_markup(tmp_path)
    ((run,), _) = load_runs(tmp_path)
    save_night(run.night, tmp_path)
    assert load_night(tmp_path) == run.night
    assert run.night.outcomes[0].mismatch.source_line == MARKUP


def test_bad_paths_are_usage_errors(tmp_path):
    with pytest.raises(UsageError, match="cannot read the nightly folder"):
        write_report(tmp_path / "absent", tmp_path / "report.html", Console())
    with pytest.raises(UsageError, match="no readable run"):
        report(tmp_path)
    run = add_night(tmp_path, [])
    for output in (run, run / "results.json", run / "results.json/report.html"):
        with pytest.raises(UsageError):
            write_report(tmp_path, output, Console())
    assert load_night(run)


def test_a_full_disk_leaves_the_old_report(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    add_night(tmp_path, [])
    before = report(tmp_path)
    add_night(tmp_path, [])
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(BenchError, match="No space left"):
        report(tmp_path)
    assert (tmp_path / "report.html").read_text() == before
    assert not list(tmp_path.glob(".*"))
