"""Settings: the files, named boards, and what wins over what."""

import pytest

from rig.errors import UsageError
from rig.settings import load_settings

BOARDS = """
idle = 5
[boards.left]
port = "/dev/left"
board-ip = "127.0.9.2"
power-cycle = "switch left"
[boards.right]
port = "/dev/right"
board = "mega"
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.delenv("TAGRIG_PORT", raising=False)

    def load(text, file="tagrig.toml", **given):
        (tmp_path / file).write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_settings(given, tmp_path / "tests" / "deeper")

    return load


@pytest.mark.parametrize(
    ("file", "head"), [("tagrig.toml", ""), ("pyproject.toml", "[tool.tagrig]\n")]
)
@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_the_nearest_file_is_read(load, tmp_path, file, head, mark, newline):
    text = f'{mark}{head}rate = ["2k", 300, "max"]\npages = "p"\nno-flash = true\nhttp_port = 81\n'
    settings = load(text.replace("\n", newline), file)
    assert (settings.rate, settings.pages) == ((2000, 300, None), (tmp_path / "p",))
    assert (settings.no_flash, settings.http_port) == (True, 81)


@pytest.mark.parametrize("text", ["[tool.other]\nport = 1", "tool = 1"])
def test_a_pyproject_without_our_table_says_nothing(load, text):
    assert load(text, "pyproject.toml").is_virtual


def test_an_option_beats_the_environment_which_beats_the_file(load, monkeypatch):
    assert load('port = "file"', port=None).port == "file"
    monkeypatch.setenv("TAGRIG_PORT", "environment")
    assert load('port = "file"').port == "environment"
    assert load('port = "file"', port="option").port == "option"
    assert load(BOARDS, board="left").port == "/dev/left"


def test_a_named_board(load):
    left = load(BOARDS, board="left")
    assert (left.port, str(left.board_ip), left.idle) == ("/dev/left", "127.0.9.2/24", 5)
    assert left.bench_options == ("--board", "left")


@pytest.mark.parametrize(
    ("given", "names"),
    [({}, ["left", "right"]), ({"board": "mega"}, ["right"]), ({"port": "virtual"}, [])],
)
def test_the_boards_that_a_run_may_take(load, given, names):
    shelf = load(BOARDS.replace('"/dev/left"', '"/dev/left"\nboard = "uno"'), **given).shelf
    assert [board.name for board in shelf] == names


def test_another_port_does_not_get_the_default_boards_power_switch(load):
    assert load(f'board = "left"\n{BOARDS}').power_cycle == "switch left"
    assert load(f'board = "left"\n{BOARDS}', port="/dev/other").power_cycle is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("prot = 1", "unknown key 'prot'; did you mean 'port'"),
        ("colour = 1", "unknown key 'colour'; known keys: port"),
        ('[boards.a]\nport = "x"\nrate = 1', "board 'a': .*'rate'"),
        ('[tool.tagrig]\nport = "x"', r"\[tool.tagrig\] is for pyproject.toml"),
        ('[board.a]\nport = "x"', r"\[boards.a\]"),
        ("[boards.a]", "needs a 'port'"),
        ('[boards.uno]\nport = "x"', "a model's name"),
        ('[[boards]]\nport = "x"', "one table a board"),
        ('[boards.a]\nport = "x"\nshield = "enc28j60"', "board 'a': bad shield"),
        ('board-ip = "127.0.9.2"\nboards = {a.port = "x", b.port = "y"}', "would both be"),
        ("no-flash = true\nno_flash = true", "set twice"),
        ("port = auto", "line 1"),
        ('idle = 5\nport =\xa0"auto"', r"line 2.*port =\\xa0"),
        ('port = "auto', "end of document"),
        ('power-cycle = "switch\xa0left"', "type plain spaces"),
        ('port = ""', "bad port"),
        ("port = true", "bad port"),
        ('port = ["a", "b"]', "bad port"),
        ('board = "duo"', "none of uno, mega"),
        ('output = "DATA.TXT"', "is none of card:NAME"),
        ('ignore = "took ("', "no regular expression"),
        ('pin = "2=down"', "not like 2=low"),
        ('pin = "A0=9V"', "above 5 V"),
        ('without = "retries"', "none of atomic"),
        ('patience = "long"', "bad patience"),
        ('board-ip = "127.0.9.255"', "not a host's address"),
        ('board-ip = "127.0.9"', "bad board-ip"),
        ('host-ip = "0.0.0.0"', "name one interface"),
        ("http-port = 70000", "from 0 to 65535"),
        ("idle = nan", "bad idle"),
        ("attempts = 1.5", "whole number"),
        ('rate = "fast"', "rate"),
        ('quirk = "gremlins"', "no quirk 'gremlins'"),
        ('power-cycle = "switch \'a"', "bad power-cycle"),
        ('power-cycle = "switch off && switch on"', "sh -c"),
        ("port = 'x'".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_mistake_is_named_with_its_file(load, text, message):
    with pytest.raises(UsageError, match=rf"tagrig\.toml.*{message}"):
        load(text)


@pytest.mark.parametrize(("text", "seconds"), [("500ms", 0.5), ("2s", 2), ("1.5", 1.5)])
def test_a_time_may_have_its_unit(load, text, seconds):
    assert load("", idle=text).idle == seconds


def test_the_firmware_that_is_given_replaces_the_files(load):
    settings = load('project = "."', sketch="Logger")
    assert (settings.project, settings.sketch.name) == (None, "Logger")
