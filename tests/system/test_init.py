"""`tagrig init --sketch`, what it writes, and the projects that version 0.1.0 made."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from click.testing import CliRunner

from rig.commands import starter
from rig.errors import UsageError
from tests.samples import ROOT
from tests.system.standin import TAGRIG, User, run

KNOWN = ROOT / "tests/sketches/known"
URL = "https://example.org/tagrig.git"
EMPTY = "void setup() {}\nvoid loop() {}\n"
RELEASED = "0db63b6"


@pytest.fixture
def repository(tmp_path, monkeypatch):
    monkeypatch.setenv("ARDUINO_DIRECTORIES_USER", str(tmp_path / "sketchbook"))
    user = User(tmp_path / "my repo")
    user.write(".git/HEAD", "")
    user.write("Mine/Mine.ino", EMPTY)
    monkeypatch.chdir(user.folder)
    return user


def init(*words):
    return CliRunner().invoke(starter.init, map(str, words), catch_exceptions=False).output


def files_of(user):
    return {path: path.read_bytes() for path in user.folder.rglob("*") if path.is_file()}


def steps_of(workflow):
    [job] = yaml.safe_load(workflow.read_text())["jobs"].values()
    return {step["name"]: step for step in job["steps"] if "run" in step}


def complaints(tool, *arguments):
    if not shutil.which(tool):
        pytest.skip(f"{tool} is not installed")
    return run([tool, *arguments], ROOT).expect(0).output


@pytest.fixture
def awkward(repository):
    """With every optional step, and names that need quotes."""
    library = repository.folder.parent / "sketchbook/libraries/Net"
    User(library).write("library.properties", "name=My Net\nversion=1.2.3")
    User(library).write("Net.h", "")
    repository.write('it\'s #1: "ü"/a.ino', f"#include <Net.h>\n{EMPTY}")
    repository.write("-a $page.txt", "1")
    init("--sketch", 'it\'s #1: "ü"', "--page=-a $page.txt", "--install-from", URL, "--board=uno")
    return repository.folder


def test_names_stay_names_and_libraries_are_pinned(awkward):
    settings = tomllib.loads((awkward / "tagrig.toml").read_text())
    assert (settings["sketch"], settings["board"]) == ('it\'s #1: "ü"', "uno")
    compile((awkward / "tests/test_tagrig.py").read_text(), "test", "exec")
    steps = steps_of(awkward / ".github/workflows/tagrig.yml")
    assert steps["Install tagrig"]["env"] == {"RIG_SOURCE": f"git+{URL}"}
    assert shlex.split(steps["Install the sketch's libraries"]["run"])[-1] == "My Net@1.2.3"
    assert "./-a $page.txt" in shlex.split(steps["Try bad downloads"]["run"])


def test_actionlint_accepts_the_workflows(awkward):
    workflows = [*awkward.glob(".github/workflows/*"), *ROOT.glob(".github/workflows/*")]
    assert not complaints("actionlint", *workflows)


def test_systemd_accepts_the_units(awkward):
    # An unknown key is only a warning; the machine's own units may draw others.
    units = sorted(awkward.glob("deploy/*"))
    assert [unit.suffix for unit in units] == [".service", ".timer"]
    assert "tagrig-nightly" not in complaints("systemd-analyze", "verify", *units)


def test_only_the_schedule_or_a_person_starts_a_night(awkward):
    for file in (*awkward.glob(".github/*/*nightly.yml"), ROOT / ".github/workflows/nightly.yml"):
        # YAML reads `on` as true.
        assert list(yaml.safe_load(file.read_text())[True]) == ["schedule", "workflow_dispatch"]


def test_the_workflow_installs_what_the_setup_script_does():
    packages = re.search(r"packages=\((.*?)\)", (ROOT / "scripts/setup").read_text(), re.S)[1]
    assert starter.SYSTEM_PACKAGES.split() == packages.split()


def test_nothing_is_overwritten(repository):
    repository.write("pyproject.toml", '[tool.tagrig]\nsketch = "./Mine/"')
    repository.write("tests/test_tagrig.py", "mine")
    ignore = repository.write(".gitignore", "")
    ignore.write_bytes(b"# gr\xfc\xdfe\r\n/nightly/\r\n*.o")
    before = files_of(repository)
    init("--sketch=Mine", "--install-from", URL)
    after = files_of(repository)
    assert after[ignore] == before.pop(ignore) + (
        b"\r\n/tagrig-results/\r\n__pycache__/\r\n.pytest_cache/\r\n"
    )
    assert before.items() <= after.items()
    assert not (repository.folder / "tagrig.toml").exists()
    again = init("--sketch=Mine", "--install-from", "https://example.org/other.git")
    assert files_of(repository) == after
    assert "git+https://example.org/other.git" in again


@pytest.mark.parametrize(
    "words",
    [
        ["--sketch=Nowhere"],
        ["--sketch=Mine", "--library"],
        ["--sketch=Mine", "--page=nothing.txt"],
        ["--sketch=Mine", "elsewhere"],
        ["--sketch=Mine", "--output=nonsense"],
        ["--sketch=Mine", "--install-from=tagrig"],
        ["--sketch=Mine", "--install-from=Mine"],
        ["--sketch=Mine", "--install-from=https://token@example.org/tagrig.git"],
        ["--sketch=${{ secrets.A }}"],
        ["--sketch=Lacking"],
        ["--sketch=other/Mine", "other"],
        ["new", "--board=mega"],
        [],
    ],
    ids=" ".join,
)
def test_bad_input_writes_nothing(repository, words):
    repository.write("${{ secrets.A }}/a.ino", EMPTY)
    repository.write("Lacking/Lacking.ino", "#include <Nowhere.h>")
    repository.write("other/Mine/Mine.ino", EMPTY)
    repository.write("other/tagrig.toml", "# The bundled firmware would be tested.")
    before = files_of(repository)
    with pytest.raises(UsageError):
        init(*([f"--install-from={URL}"] if words[:1] != ["new"] and words else []), *words)
    assert files_of(repository) == before


@pytest.mark.parametrize(
    ("origin", "source"),
    [
        ({"url": URL, "vcs_info": {"vcs": "git", "commit_id": "abc"}}, f"git+{URL}@abc"),
        ({"url": "https://example.org/tagrig-1.whl"}, "https://example.org/tagrig-1.whl"),
        ({"url": ROOT.as_uri(), "dir_info": {}}, str(ROOT)),
        ({}, None),
    ],
)
def test_tagrig_is_installed_from_where_pip_got_it(repository, monkeypatch, origin, source):
    repository.write("site/tagrig-9.dist-info/METADATA", "Name: tagrig")
    repository.write("site/tagrig-9.dist-info/direct_url.json", json.dumps(origin))
    monkeypatch.syspath_prepend(repository.folder / "site")
    if source is None:
        with pytest.raises(UsageError, match="--install-from"):
            init("--sketch=Mine")
        return
    init("--sketch=Mine")
    for workflow in repository.folder.glob(".github/workflows/*"):
        assert steps_of(workflow)["Install tagrig"]["env"] == {"RIG_SOURCE": source}


@pytest.mark.long
@pytest.mark.timeout(900)
def test_the_workflows_commands_find_a_bug_and_then_know_it(tmp_path):
    """The runner's steps in a fresh clone, but for apt's. pip needs its index."""
    mine, clone, runner = User(tmp_path / "mine"), tmp_path / "clone", tmp_path / "runner"
    shutil.copytree(ROOT / "examples", mine.folder / "firmware")
    run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", mine.folder], ROOT)
    [wheel] = mine.folder.glob("*.whl")
    mine.tagrig("init", ".", "--sketch=firmware/Logger", "--install-from", wheel).expect(0)
    mine.folder.rename(clone)
    runner.mkdir()
    files = {f"GITHUB_{name}": runner / name for name in ("PATH", "STEP_SUMMARY")}
    variables = {"RUNNER_TEMP": runner, "GITHUB_ACTIONS": "true", "PYTHONPATH": "", **files}
    steps = steps_of(clone / ".github/workflows/tagrig.yml")

    def step(name, script=None):
        added = files["GITHUB_PATH"].read_text().split() if files["GITHUB_PATH"].exists() else []
        path = ":".join([*added, str(Path(sys.executable).resolve().parent), os.defpath])
        own = steps[name].get("env", {})
        return run(
            ["sh", "-ec", script or steps[name]["run"]], clone, PATH=path, **variables, **own
        )

    assert list(steps)[1:] == ["Install tagrig", "Try bad downloads", "Run the other tests"]
    step("Install tagrig").expect(0)
    step("Try bad downloads").expect(1, "::error")
    assert ElementTree.parse(clone / "tagrig-results/survey.xml").findall(".//failure")
    assert files["GITHUB_STEP_SUMMARY"].read_text()
    step("Try bad downloads", "tagrig survey --update-baseline")
    step("Try bad downloads").expect(0)
    step("Run the other tests").expect(0, "1 passed")
    step("Run the other tests", "pytest -k rate_2k").expect(0, "1 xfailed")


@pytest.mark.long
@pytest.mark.timeout(900)
@pytest.mark.parametrize("options", [[], ["--library"]], ids=["firmware", "library"])
def test_a_project_of_the_released_version_passes_unchanged(tmp_path, options):
    parts = ["rig", "arduino", "library", "fixtures"]
    archive = subprocess.run(["git", "archive", RELEASED, *parts], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("needs the repository's history")
    (old := tmp_path / "old").mkdir()
    subprocess.run(["tar", "x"], input=archive.stdout, cwd=old, check=True)
    # Python looks in the working folder first.
    run([*TAGRIG, "init", *options, tmp_path / "mine"], old).expect(0)
    User(tmp_path / "mine").pytest(ARDUINO_DIRECTORIES_USER=KNOWN).expect(0, " passed")
