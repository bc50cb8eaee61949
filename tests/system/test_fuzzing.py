"""Bugs that no planned test shows: `tagrig fuzz`, the card's audit, and sequences."""

import json
import re
import shlex
import shutil
import signal
from pathlib import Path

import pytest
from click.testing import CliRunner

from rig.case import load_case
from rig.commands.fuzzing import fuzz as fuzz_command
from rig.search.fuzz import Campaign
from tests.mutants.variants import broken_project, edited_project
from tests.samples import ROOT, plain_page
from tests.system.standin import TAGRIG, User, interrupted

pytestmark = pytest.mark.timeout(400)


@pytest.fixture
def user(tmp_path):
    return User(tmp_path)


def fuzz(user, *options):
    outcome = user.tagrig("fuzz", "--corpus=corpus", "--budget=5m", "--json", *options)
    return outcome, json.loads(outcome.output[outcome.output.index("{\n") :])


def test_sound_firmware_passes_and_the_corpus_is_continued(user):
    outcome, first = fuzz(user, "--cases=12", "--jobs=2")
    outcome.expect(0)
    assert (first["cases"], first["failure"]) == (12, None)
    assert first["kept"] == len(list(user.folder.glob("corpus/*.case"))) > 3
    _, second = fuzz(user, f"--cases={first['kept']}", "--jobs=1", "--seed=5")
    assert second["branches"] > 0.9 * first["branches"]


def test_a_failure_is_shrunk_saved_and_replayed(user):
    project = broken_project("comment-end", user.folder / "broken")
    outcome, found = fuzz(user, "--project", project, "--jobs=1")
    outcome.expect(1)
    body = load_case(user.folder / found["failure"]["case"]).page.body
    assert b"<!--" in body
    assert len(body) < 300
    user.tagrig(*shlex.split(found["failure"]["replay"])[1:]).expect(1, "the codes differ")


@pytest.mark.long
def test_a_sketch_is_fuzzed(user):
    sketch = ["--sketch", ROOT / "examples/Logger", "--output=card:DATA.TXT"]
    outcome, found = fuzz(user, *sketch, "--jobs=1", "--shrink-budget=2s")
    outcome.expect(1)
    user.tagrig(*shlex.split(found["failure"]["replay"])[1:]).expect(1, "wrong")


@pytest.mark.long
def test_a_second_entry_of_the_same_name_is_the_firmwares_failure(user):
    old, new = "if (found) return entry.attributes", "if (found && 0) return entry.attributes"
    project = edited_project(user.folder / "mine", "src/storage/page_entry.cpp", old, new)
    user.write("page.html", "x")
    assert "format" not in user.tagrig("check", "page.html", "--project", project).expect(1).output


def test_rubbish_in_a_grown_directory_is_the_firmwares_failure(user):
    old, new = "cache::clear(place.sector + i)", "cache::load(place.sector + i)"
    project = edited_project(user.folder / "mine", "src/storage/page_entry.cpp", old, new)
    user.write("page.html", "x")
    outcome = user.tagrig(
        "check", "page.html", "--project", project, "--quirk=card=full-root-fat32"
    )
    outcome.expect(1, "director")


def test_a_replay_includes_the_download_that_left_the_bad_state(user):
    old, new = "  attempts = 0;\n", "  attempts = attempts > 1 ? 31 : 0;\n"
    project = edited_project(user.folder / "mine", "src/download/download.cpp", old, new)
    user.write("a.html", "<b>first</b>")
    user.write("b.html", "<b>second</b>")
    options = ["--project", project, "--rate=max", "--fault=close@5"]
    outcome = user.tagrig("check", "a.html", "b.html", *options)
    outcome.expect(1, "PASSED a.html", "FAILED b.html", "includes the download before it")
    replay = shlex.split(re.search("^replay: tagrig (.*)", outcome.output, re.MULTILINE)[1])
    user.tagrig(*replay).expect(1, "FAILED")


@pytest.mark.long
def test_shrinking_saves_its_best_case_when_time_is_up_and_on_ctrl_c(user):
    project = broken_project("size-16-bit", user.folder / "broken")
    page = user.write("page.html", plain_page(90_000).decode())
    command = ["check", page, "--project", project, "--rate=max", "--shrink"]
    user.tagrig(*command, "--shrink-budget=1s").expect(1, "in its 1 s it was shrunk to")
    [saved] = user.folder.glob("*.case")
    assert 65_536 <= len(load_case(saved).page.body) <= 90_000
    saved.unlink()

    outcome, left = interrupted([*TAGRIG, *command], user.folder / "none", b"shrinking")
    outcome.expect(128 + signal.SIGINT, "the smallest case so far is saved")
    assert (len(list(user.folder.glob("*.case"))), left) == (1, [])


def test_an_edit_in_mid_run_changes_nothing(tmp_path, monkeypatch):
    def run_after_an_edit(campaign, *given):
        Path("Prices/Prices.ino").write_text("void setup() { half_typed(")
        return run(campaign, *given)

    shutil.copytree(ROOT / "tests/sketches/known", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    run = Campaign.run
    monkeypatch.setattr(Campaign, "run", run_after_an_edit)
    words = "sample:300 --sketch Prices --port virtual --cases 1 --jobs 1 --corpus corpus --json"
    done = CliRunner().invoke(fuzz_command, words, catch_exceptions=False)
    assert json.loads(done.stdout)["cases"] == 1
    assert "half_typed" not in done.output
