"""Saved cases, and the command that replays a case."""

import json
import os
import shlex
import shutil
import subprocess
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rig.case import Case, collect_cases, load_case, load_pages
from rig.check.replay import replay_command, save_anywhere, save_case
from rig.console import QuietConsole
from rig.errors import UsageError
from rig.pages import load_page, served_page
from rig.server import Policy, parse_fault
from rig.settings import Settings
from tests.samples import ROOT

VERSION_1 = ROOT / "tests/data/version-1.case"
MENU = Case(
    served_page(b"<b>Caf\xe9</b> &amp;\x81", "windows-1252", "menu.html"),
    rate=2000,
    faults=(parse_fault("split@14"), parse_fault("reset@3/1-2")),
    seed=7,
    policy=Policy(idle=1.5, attempts=3),
)


def unsaved(path):
    return replace(load_case(path), saved_as=None)


def test_version_1_opens_whole():
    assert unsaved(VERSION_1) == MENU


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_case_as_windows_saves_it(tmp_path, encoding):
    path = tmp_path / "a.case"
    path.write_text(VERSION_1.read_text(), encoding=encoding, newline="\r\n")
    assert unsaved(path) == MENU


@settings(derandomize=True, database=None, deadline=None)
@given(body=st.binary() | st.text().map(str.encode))
@pytest.mark.parametrize("charset", ["utf-8", "windows-1252"])
def test_any_bytes_survive_saving(tmp_path_factory, charset, body):
    case = replace(MENU, page=served_page(body, charset))
    assert unsaved(save_case(case, tmp_path_factory.getbasetemp() / "cases", "any")) == case


def test_only_a_case_that_needs_version_2_is_written_in_it(tmp_path):
    assert MENU.to_text() == VERSION_1.read_text()
    sequence = replace(MENU, before=(replace(MENU, seed=1), replace(MENU, rate=None)))
    path = save_case(sequence, tmp_path, "sequence")
    assert json.loads(path.read_text())["version"] == 2
    assert unsaved(path) == sequence


def test_a_sequence_is_short_and_flat():
    with pytest.raises(UsageError, match="at most 8"):
        replace(MENU, before=(MENU,) * 9)
    with pytest.raises(UsageError, match="'before' itself"):
        replace(MENU, before=(replace(MENU, before=(MENU,)),))


def test_saving_overwrites_no_other_case(tmp_path):
    paths = [save_case(replace(MENU, seed=seed), tmp_path, "menu") for seed in (1, 2)]
    assert [load_case(path).seed for path in paths] == [1, 2]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 4}, "it has version 4"),
        ({"quirks": ["gremlins"]}, "no quirk"),
        ({"content_type": "a\r\nb: c"}, "not printable ASCII"),
        ({"codes": ["x"]}, "must begin with"),
        ({"before": [1]}, "not a list of cases"),
        ({"before": [{}]}, "has no 'charset'"),
        ({"charset": "gbk"}, "neither utf-8 nor windows-1252"),
        ({"page": "\u65e5"}, "can't encode"),
        ({"page": None}, "'page' has the wrong type"),
        ({"faults": "split"}, "'faults' has the wrong type"),
        ({"faults": ["stal@1:1s"]}, "stal"),
        ({"rate": "fast"}, "fast"),
        ({"seed": 1.5}, "'seed' has the wrong type"),
        ({"idle": -1}, "bad idle -1"),
        ({"idle": float("nan")}, "bad idle nan"),
        ({"attempts": 0}, "bad attempts 0"),
    ],
)
def test_a_bad_value_is_named_with_its_file(tmp_path, change, cause):
    path = tmp_path / "edited.case"
    path.write_text(json.dumps(json.loads(VERSION_1.read_text()) | change))
    with pytest.raises(UsageError, match=f"edited.case is not a saved case: .*{cause}"):
        load_case(path)


@pytest.mark.parametrize("text", ["", "[]", "{}", "<p>a page", "[" * 100_000], ids=len)
def test_another_kind_of_file_is_refused(tmp_path, text):
    (tmp_path / "other.case").write_text(text)
    with pytest.raises(UsageError, match=r"other\.case is not a saved case"):
        load_case(tmp_path / "other.case")


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.case").open("wb") as file:
        file.truncate(10**9)
    with pytest.raises(UsageError, match="larger than 448 MB"):
        load_case(tmp_path / "huge.case")


def test_a_folder_gives_its_pages_at_each_rate_and_then_its_cases(tmp_path):
    shutil.copy(VERSION_1, tmp_path)
    folder = Settings(pages=(tmp_path,))
    assert [case.id for case in collect_cases(folder)] == ["version-1.case"]
    (tmp_path / "small.html").write_text("x" * 1999)
    (tmp_path / "wide.HTM").write_text("x" * 2000)
    assert [case.id for case in collect_cases(folder)] == [
        *["small.html-max", "small.html-20k", "small.html-300"],
        *["wide.HTM-max", "wide.HTM-20k", "version-1.case"],
    ]


def test_a_case_is_known_in_any_letter_case_and_macos_leftovers_are_not(tmp_path):
    shutil.copy(VERSION_1, tmp_path / "R.CASE")
    (tmp_path / "._r.case").write_bytes(b"\0\5\26\7\0\2\0\0Mac OS X")
    saved = load_case(VERSION_1)
    for source in (tmp_path, tmp_path / "R.CASE"):
        given = Settings(pages=(source,))
        assert [case.faults for case in collect_cases(given)] == [saved.faults]
        assert [page.body for page in load_pages(given)] == [saved.page.body]


def test_a_case_that_cannot_be_saved_beside_its_page_is_saved_here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Unlike a read-only folder, this stops root too.
    (tmp_path / "locked").touch()
    path = save_anywhere(QuietConsole(), MENU, tmp_path / "locked/pages")
    assert (path.resolve().parent, load_case(path).faults) == (tmp_path.resolve(), MENU.faults)


def test_a_replay_names_a_latin_1_file_in_ascii(tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9.html")
    path.write_text("x")
    line = replay_command(Case(load_page(path)), [])
    assert line.isascii()
    echo = 'tagrig() { printf %s "$2"; }; '
    assert subprocess.check_output(["sh", "-c", echo + line]) == os.fsencode(path)


@pytest.mark.parametrize("name", ["it's a $page.html", "-rate.html"])
def test_a_replay_keeps_a_name_one_word(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_text("x")
    command = replay_command(replace(MENU, page=load_page(tmp_path / name)), ["--board", "mega"])
    _, _, path, *options = shlex.split(command)
    assert (tmp_path / name).samefile(path)
    assert not path.startswith("-")
    assert " ".join(options) == (
        "--rate 2k --fault split@14 --fault reset@3/1-2 --seed 7 --idle 1.5 --attempts 3 "
        "--board mega"
    )


def test_a_page_in_memory_is_replayed_from_a_saved_case(tmp_path, monkeypatch):
    monkeypatch.setenv("TAGRIG_CACHE", str(tmp_path))
    _, _, path = shlex.split(replay_command(MENU, []))
    assert unsaved(tmp_path / path) == MENU


def test_a_replay_includes_what_came_before(tmp_path, monkeypatch):
    monkeypatch.setenv("TAGRIG_CACHE", str(tmp_path))
    (tmp_path / "page.html").write_text("x")
    for alone in (Case(load_page(tmp_path / "page.html")), load_case(VERSION_1)):
        _, _, path = shlex.split(replay_command(replace(alone, before=(MENU,)), []))
        saved = load_case(tmp_path / path)
        assert (saved.before, saved.page.body) == ((MENU,), alone.page.body)
        assert shlex.split(replay_command(saved, []))[2] == path
