"""Whole nights on the virtual board."""

import errno
import html
import itertools
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest

from rig.console import Console
from rig.errors import UsageError
from rig.nightly import checks, children, run_night
from rig.nightly.children import run_child
from rig.nightly.folders import create_run, prune
from rig.nightly.junit import read_junit
from rig.report.record import Night, load_night, save_night
from rig.result import Result
from rig.search.explore import explored_cases
from rig.settings import load_settings
from tests.mutants.variants import broken_project
from tests.samples import ROOT

SUITE = "def test_page(tagrig, tagrig_case):\n    tagrig.check(tagrig_case)\n"
ONE_TEST = ["tests/board", "--tagrig-rate=max"]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TAGRIG_PORT", raising=False)
    Path("tests/board").mkdir(parents=True)
    Path("tests/board/test_pages.py").write_text(SUITE)
    Path("pytest.ini").write_text("")
    Path("rule.html").write_text("<h1>Rule</h1>\n<p>above<hr>below" + " the line" * 40)


@pytest.fixture
def earlier_run():
    """An old run, which must still be whole afterwards."""
    Path("nightly").mkdir()
    old = Night(datetime(2020, 1, 1, tzinfo=UTC), 1, 60, finished=True)
    run = create_run(Path("nightly"), old.started)
    save_night(old, run)
    yield run
    assert load_night(run) == old


def night(*stages, keep=400, budget=600, arguments=ONE_TEST, accept=False, **given):
    skip = {"survey", "sweep", "latency", "soak", "explore", "fuzz"}.difference(stages)
    settings = load_settings({"pages": ["rule.html"], "rate": ["20k"], "seed": 1} | given)
    return run_night(settings, Path("nightly"), budget, keep, arguments, Console(), skip, accept)


def runs():
    return sorted(Path("nightly").glob("2*"))


def report(section=None):
    page = Path("nightly/report.html").read_text()
    found = re.search(f'<section id="{section}">(.*?)</section>', page, re.DOTALL)
    return page if section is None else found[1] if found else ""


def replayed(line):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.run(["sh", "-c", line], env=os.environ | {"PATH": path}).returncode


def wait_until(condition):
    while not condition():
        time.sleep(0.05)


@pytest.mark.timeout(600)
def test_three_nights_show_a_break_and_its_fix(tmp_path, monkeypatch):
    broken_project("wrong-code", Path("broken"))

    # Exploration would use up the budget, and a budget small enough to wait for is a race.
    monkeypatch.setattr(
        checks, "explored_cases", lambda *given: itertools.islice(explored_cases(*given), 1)
    )

    assert night("sweep", "explore") == 0
    assert "<h1>Passed</h1>" in report()
    (first,) = runs()
    record = json.loads((first / "results.json").read_text())
    assert (record["version"], record["seed"], record["explored"]) == (1, 1, 1)
    assert record["bench"]["board"] == "uno" and record["bench"]["build_id"]
    assert [outcome["stage"] for outcome in record["outcomes"]] == ["suite", "sweep", "sweep"]
    for outcome in record["outcomes"]:
        saved = {path.name for path in (first / outcome["check"]).iterdir()}
        assert saved == {"result.json", "timeline.json", "serial.log", "PAGE.TAG"}
    assert 20 < load_night(first).percent_covered < 90

    with monkeypatch.context() as patch:
        # The virtual board keeps its firmware in the cache, and other tests want the good one.
        patch.setenv("TAGRIG_CACHE", str(tmp_path / "cache"))
        assert night("sweep", project="broken") == 1
    for text in ("test_page[", "rule.html:2:", "{TAG_HR}", "--project broken", "<img"):
        assert text in report("new")
    assert [case.verdict for case in read_junit(runs()[-1] / "junit.xml")][:2] == ["failed"] * 2

    assert night("sweep", keep=2) == 0
    assert "test_page[" in report("fixed") and "{TAG_HR}" in report("fixed")
    assert not report("new") and not report("flaky")
    assert "firmware failures" in report("nights")
    assert len(runs()) == 2 and not first.exists()


@pytest.mark.timeout(600)
@pytest.mark.long
def test_a_slower_sketch_fails_each_night_until_that_is_accepted(capsys):
    shutil.rmtree("tests")
    shutil.copytree(ROOT / "tests/sketches/known", ".", dirs_exist_ok=True)
    sketch = {"sketch": "Prices", "arguments": [], "rate": ["max"], "keep": 1}
    assert night("sweep", **sketch) == 0
    source = Path("Prices/Prices.ino")
    source.write_text(source.read_text().replace("client.read(", "(delay(1), client).read("))
    for _ in range(2):
        assert night("sweep", **sketch) == 1
        assert "speed[rule.html]" in capsys.readouterr().err.splitlines()[-2]
    assert replayed(load_night(runs()[-1]).regressions[0].replay) == 1
    assert night("sweep", accept=True, **sketch) == 0


@pytest.mark.timeout(600)
@pytest.mark.long
def test_a_sketch_needs_no_suite(monkeypatch):
    shutil.rmtree("tests")
    # Only to save time.
    monkeypatch.setattr(
        children,
        "run_child",
        lambda command, *rest: run_child(
            [*command[:5], "--jobs=1", "--shrink-budget=1", *command[5:]], *rest
        ),
    )
    sketch = {"sketch": ROOT / "examples/Logger", "patience": 12, "arguments": []}
    assert night("survey", "latency", "fuzz", **sketch) == 1
    found = load_night(run := runs()[-1])
    assert not found.having("error")
    assert {row.plan: row.outcome for row in found.survey}["stall@50%:300ms"] == "wrong"
    assert "stall@50%:300ms" in report("survey") and "cut short" in report("new")
    assert "Logger.ino" in report("coverage")
    assert "Speed against latency" in report("charts")
    (failure,) = (each for each in found.outcomes if each.stage == "fuzz")
    assert list(run.glob("fuzz/*.case")) and not list(Path().glob("*.case"))
    assert replayed(failure.replay) == 1

    Path("nightly/corpus/notes.txt").write_text("mine")
    assert prune(create_run(Path("nightly"), datetime.now(UTC)), keep=1) == []
    assert not run.exists() and Path("nightly/corpus/notes.txt").exists()


def test_the_replay_of_a_page_with_a_latin_1_name_runs():
    name = os.fsdecode(b"caf\xe9")
    Path(f"{name}.html").write_text("<p>new")
    Path(f"{name}.codes").write_text("tagrig codes 1\n{TAG_CR}old\n")
    assert night(pages=[f"{name}.html"]) == 1
    (line,) = re.findall(r'class="replay">.*?<code>(.*?)</code>', report("new"))
    assert replayed(html.unescape(line)) == 1


def test_a_missing_board_is_a_bench_error_and_costs_no_run(earlier_run, tmp_path):
    assert night(keep=1, port=str(tmp_path / "unplugged")) == 3
    assert "unplugged" in report("errors")
    assert [case.verdict for case in read_junit(runs()[-1] / "junit.xml")] == ["error"]


def test_a_full_disk_costs_no_run(earlier_run, monkeypatch, capsys):
    def full(*_):
        monkeypatch.setattr(os, "fsync", full)
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Result, "save", full)
    assert night("sweep", keep=1) == 3
    assert "No space left" in capsys.readouterr().err
    assert not load_night(runs()[-1]).finished


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL], ids=lambda stop: stop.name)
def test_a_killed_night_stops_its_suite_and_costs_no_run(earlier_run, stop):
    Path("tests/board/test_pages.py").write_text(
        "import pathlib, time\n"
        "def test_slow():\n"
        "    try:\n"
        "        pathlib.Path('begun').touch()\n"
        "        time.sleep(150)\n"
        "    except KeyboardInterrupt:\n"
        "        pathlib.Path('stopped').touch()\n"
        "        raise\n"
    )
    command = [Path(sys.executable).with_name("tagrig"), "nightly", "--keep", "1"]
    with subprocess.Popen(command) as process:
        try:
            wait_until(lambda: Path("begun").exists() or process.poll() is not None)
        finally:
            process.send_signal(stop)
    assert process.returncode == (3 if stop == signal.SIGTERM else -stop)
    wait_until(Path("stopped").exists)
    killed = load_night(runs()[-1])
    assert killed.bench and killed.seed and not killed.finished
    if stop == signal.SIGTERM:
        assert "<h1>Did not finish</h1>" in report()


@pytest.mark.parametrize(
    "bad", [{"keep": 0}, {"budget": 0}, {"budget": float("nan")}, {"pages": ["absent.html"]}]
)
def test_bad_input_writes_nothing(bad):
    with pytest.raises(UsageError):
        night(**bad)
    assert not Path("nightly").exists()


@pytest.mark.long
@pytest.mark.timeout(600)
def test_a_soak_that_fails_is_drawn_and_its_case_replays(monkeypatch):
    monkeypatch.setenv("ARDUINO_DIRECTORIES_USER", str(ROOT / "tests/sketches/known"))
    Path("value.txt").write_text("{1234}\n")
    Path("tests/board/test_pages.py").unlink()
    sketch = {"sketch": ROOT / "tests/sketches/Veteran", "send": "L@0.1s", "pages": ["value.txt"]}
    assert night("soak", **sketch) == 1
    [outcome] = load_night(runs()[0]).having("failed")
    assert outcome.stage == "soak"
    assert report("soak").count("<img") == 2
    assert replayed(outcome.replay) == 1
