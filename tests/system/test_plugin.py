"""The plugin in a user's own project."""

import json
import re
from xml.etree import ElementTree

import pytest

from tests.system.standin import ONE_TEST, MinimalBoard, User


@pytest.fixture
def user(tmp_path):
    return User(tmp_path)


@pytest.fixture
def board():
    with MinimalBoard() as board:
        yield board


def test_a_run_that_does_not_use_the_plugin_is_the_same_without_it(user):
    user.write("tagrig.toml", "not even TOML")
    user.write(
        "test_other.py",
        """
import logging, sys

def test_other(request):
    with open("modules", "w") as file:
        print(*sys.modules, file=file)
    assert not (request.fixturenames, logging.root.level, request.node.user_properties)
""",
    )
    outputs, modules = [], []
    for options in (["-p", "no:tagrig"], []):
        output = user.pytest("-q", *options, TAGRIG_PORT="nowhere").expect(1, "1 failed").output
        outputs.append(re.sub(r"0x\w+|in [\d.]+s.*", "", output))
        modules.append(set((user.folder / "modules").read_text().split()))
    assert outputs[0] == outputs[1]
    assert modules[1] - modules[0] == {"rig", "rig.plugin", "rig.options", "rig.errors"}


def test_a_port_after_a_space_does_not_hide_the_configuration(user, board):
    user.write("pytest.ini", "[pytest]\npython_files = check_*.py\n")
    user.write("check_it.py", ONE_TEST)
    spaced = [word for option in board.options for word in option.split("=")]
    user.pytest(*spaced).expect(0, f"rootdir: {user.folder}", "1 passed")


def test_pages_become_tests_and_update_writes_their_codes(user, board):
    user.write("my pages/new.html", "hello")
    options = [*board.options, "--tagrig-pages", "my pages", "--tagrig-rate=20k", "-v"]
    user.pytest(*options, "--tagrig-update").expect(0, "wrote ", "[new.html-20k] PASSED")
    user.write("my pages/new.html", "changed")
    user.pytest(*options).expect(1, "expected: hello", "actual:   changed", "replay: tagrig check")
    user.pytest(*options, "--tagrig-update").expect(0, "in place of other", "-hello", "+changed")


def test_verdicts_reach_the_terminal_junit_and_the_artifacts(user):
    class LosesItsCard(MinimalBoard):
        def download(self, fields):
            status = super().download(fields)
            return "no_card" if self.file == b"pull it" else status

    user.write(
        "test_it.py",
        """
import pytest

@pytest.mark.parametrize("page", ["hello", "<b>x</b>", "pull it"])
def test_it(tagrig, page):
    tagrig.check(page.encode())

@pytest.mark.tagrig_virtual
def test_virtual(tagrig):
    pass
""",
    )
    with LosesItsCard() as board:
        outcome = user.pytest(*board.options, "--tagrig-artifacts=out", "--junitxml=junit.xml")
    outcome.expect(3, "1 deselected for needing the virtual board", "1 failed, 1 passed", "1 error")
    found = []
    for case in ElementTree.parse(user.folder / "junit.xml").iter("testcase"):
        told = {item.get("name"): item.get("value") for item in case.iter("property")}
        assert told["tagrig_port"] == board.port
        folder = user.folder / "out" / told["tagrig_artifacts"] / "1"
        assert ",GET," in (folder / "serial.log").read_text()
        verdict = json.loads((folder / "result.json").read_text())["verdict"]
        found.append((verdict, [part.tag for part in case if part.tag != "properties"]))
    assert found == [("passed", []), ("failed", ["failure"]), ("error", ["error"])]


def test_markers_and_time_limits_on_the_virtual_board(user):
    user.write(
        "test_it.py",
        """
import signal
import pytest

@pytest.mark.tagrig_fault("reset@50%")
def test_fault(tagrig):
    assert tagrig.check(b"hello" * 99).attempts == 2

@pytest.mark.tagrig_virtual("no-card")
def test_quirk(tagrig):
    assert tagrig.run(b"hello").status == "no_card"

def test_both_are_gone_and_the_limit_is_the_benchs(tagrig):
    assert tagrig.check(b"hello").attempts == 1
    assert signal.getitimer(signal.ITIMER_REAL)[0] > 1000

@pytest.mark.timeout(500)
def test_a_limit_of_its_own_holds(tagrig):
    tagrig.check(b"hello")
    assert 0 < signal.getitimer(signal.ITIMER_REAL)[0] <= 500
""",
    )
    outcome = user.pytest("--strict-markers", "--timeout=1000")
    outcome.expect(0, "using the virtual board", "4 passed")


def test_a_bench_without_a_network_stops_the_run_once(user, board):
    user.write("test_it.py", ONE_TEST + ONE_TEST.replace("test_one", "test_two"))
    board.download = lambda fields: "unreachable"
    user.pytest(*board.options).expect(3, "a first tiny download failed", "firewall", "= 1 error")


@pytest.mark.parametrize(
    ("settings", "options", "status", "message"),
    [
        ("", ["--tagrig-rate=fast"], 4, "'fast'"),
        ("", ["--tagrig-pages=missing"], 4, "missing"),
        ("", ["--tagrig-port=/dev/no-such-port"], 3, "there is no serial port"),
        ("", ["--tagrig-env=due"], 2, "has no environment 'due'"),
        ("prot = 1", [], 4, "unknown key 'prot'"),
    ],
)
def test_bad_input_gets_one_message(user, settings, options, status, message):
    user.write("tagrig.toml", settings)
    for name in ("test_a.py", "test_b.py"):
        user.write(name, "def test_page(tagrig, tagrig_case):\n    tagrig.check(tagrig_case)\n")
    output = user.pytest("-rN", *options).expect(status).output
    assert len([line for line in output.splitlines() if message in line]) == 1, output
