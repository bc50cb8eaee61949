"""The commands as a user types them, on the virtual board."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest

from rig.codes import format_codes
from rig.server import make_plan, parse_fault
from rig.server.running import Server
from tests.samples import ROOT, numbered_page
from tests.system.standin import TAGRIG, User, environment, run

PAGE, CODES = "<h1>Hi</h1>\n<p>a &amp; b", b"\x0fHi\x10\x0ea & b"


@pytest.fixture
def user(tmp_path):
    user = User(tmp_path)
    user.write("a page.html", PAGE)
    return user


def results_of(user, *arguments):
    """Standard output alone, which holds nothing but results."""
    return subprocess.check_output([*TAGRIG, *arguments], cwd=user.folder, env=environment())


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("check absent.html", 2, "absent.html: No such file"),
        ("check --rate fast", 2, "bad rate 'fast'"),
        ("check --fault stal@1:2s", 2, "did you mean stall@"),
        ("check --board-ip 300.1.1.1", 2, "bad board-ip"),
        ("sweep --attempts 0", 2, "bad attempts"),
        ("lex .", 2, "is a folder"),
        ("fetch https://127.0.0.1/", 2, "https:// is not supported"),
        ("build --project .", 2, "no platformio.ini"),
        ("report", 2, "cannot read the nightly folder"),
        ("nightly --budget soon", 2, "--budget"),
        ("check --port unplugged", 3, "no serial port"),
        ("check --quirk no-card", 3, "no SD card answers"),
        ("check --quirk no-shield", 3, "no Ethernet chip answers"),
    ],
)
def test_bad_input_gets_one_message(user, arguments, status, message):
    output = user.tagrig(*arguments.split()).expect(status).output
    assert message in output.splitlines()[-1]


def test_expect(user):
    assert results_of(user, "expect", "a page.html", "--raw") == CODES
    assert results_of(user, "expect", "a page.html").decode() == format_codes(CODES)


def test_lex(user):
    nodes = json.loads(results_of(user, "lex", "a page.html", "--json"))
    assert nodes[-1] == {"kind": "text", "start": 15, "end": 24, "row": 1, "column": 3}
    assert "".join(PAGE[node["start"] : node["end"]] for node in nodes) == PAGE
    user.tagrig("lex", "a page.html").expect(0, "1:0       12-15         tag    <p>")


def test_build_ends_with_the_image(user):
    elf = Path(results_of(user, "build").decode().splitlines()[-1])
    assert elf.read_bytes().startswith(b"\x7fELF")


def test_a_failed_build_shows_the_compilers_error(user):
    user.tagrig("init", "mine").expect(0)
    user.write("mine/src/extra.cpp", "int broken = ;\n")
    user.tagrig("check", "--project", "mine").expect(1, "the build of", "extra.cpp:1:")


def test_check_as_json_with_artifacts(user):
    options = ["--rate", "2k", "--fault", "reset@5", "--artifacts", "kept", "--json"]
    (result,) = json.loads(results_of(user, "check", "a page.html", *options))["results"]
    assert (result["verdict"], result["rate"], result["attempts"]) == ("passed", 2000, 2)
    assert [file.read_bytes() for file in user.folder.glob("kept/*/PAGE.TAG")] == [CODES]


def test_a_planned_error_passes_and_says_why(user):
    done = user.tagrig("check", "a page.html", "--rate", "max", "--fault", "status:404")
    done.expect(0, "virtual board", "HTTP 404, as the plan allows", "1 passed")


def test_wrong_codes_fail_with_their_line(user):
    user.write("a page.codes", format_codes(CODES.replace(b"&", b"+")))
    done = user.tagrig("check", "a page.html", "--rate", "max")
    done.expect(1, "a page.html:2:6", "replay: tagrig check 'a page.html' --rate max", "1 failed")


def test_fetch_downloads_once_and_prints_the_card(user):
    with Server() as server, server.play(make_plan(PAGE.encode())) as showing:
        assert results_of(user, "fetch", showing.url, "--raw") == CODES
    assert [each["event"] for each in showing.timeline].count("request") == 1


def test_fetch_fails_on_404(user):
    plan = make_plan(b"", faults=[parse_fault("status:404/all")])
    with Server() as server, server.play(plan) as showing:
        user.tagrig("fetch", showing.url).expect(1, "the server answered HTTP 404")


def test_sweep_names_where_the_board_saturates(user):
    user.write("large.html", numbered_page(20_000).decode())
    rates = ["--rate", "1M", "--rate", "10k"]
    summary = json.loads(results_of(user, "sweep", "large.html", *rates, "--json"))
    assert (summary["saturates_at"], summary["fails_at"]) == (1e6, [])
    assert summary["results"][0]["throughput"] == pytest.approx(10_000, rel=0.05)
    user.tagrig("sweep", "large.html", *rates).expect(0, "achieved", "saturates at 1M")


def test_sweep_fails_where_a_sketch_gives_up(user, tmp_path):
    sketch = ["--sketch", ROOT / "tests/sketches/known/Impatient"]
    rates = ["--rate", "5k", "--rate", "max", "--csv", "speeds.csv"]
    user.tagrig("sweep", "sample:20000", *rates, *sketch).expect(1, "fails at: 5k.")
    rows = csv.DictReader((tmp_path / "speeds.csv").read_text().splitlines())
    assert [row["outcome"] for row in rows] == ["gave-up", "right"]


def test_windows_is_told_of_wsl_in_one_line(tmp_path):
    program = """
import sys, rig.cli
sys.modules.update(dict.fromkeys(["termios", "fcntl", "tty"]))
sys.platform = "win32"
rig.cli.main(["--help"])
"""
    outcome = run([sys.executable, "-c", program], tmp_path).expect(3, "WSL 2")
    assert len(outcome.output.splitlines()) == 1
