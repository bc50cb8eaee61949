"""Several boards and machines through pytest-xdist: one board to a worker."""

import sys
from xml.etree import ElementTree

import pytest

from tests.system.standin import MinimalBoard, User, started, tagrig_virtual

# xdist hands every worker two tests to begin with.
TESTS = """
import pytest

@pytest.mark.parametrize("number", range(4))
def test_it(tagrig, number):
    tagrig.check(b"hello")

@pytest.mark.tagrig_virtual
def test_virtual(tagrig):
    assert tagrig.virtual.now > 0
"""
# execnet's own server, on a port that it tells.
SOCKET_WORKER = """
from execnet import gateway_base
from execnet.script import socketserver
import contextlib, io
execmodel = gateway_base.get_execmodel("thread")
listener = socketserver.bind_and_listen(("127.0.0.1", 0), execmodel)
print(listener.getsockname()[1], flush=True)
socketserver.execmodel = execmodel
socketserver.startserver(listener)
"""


@pytest.fixture
def user(tmp_path):
    user = User(tmp_path / "here")
    user.write("test_it.py", TESTS)
    return user


def ports_used(user):
    properties = ElementTree.parse(user.folder / "junit.xml").iter("property")
    return {item.get("value") for item in properties if item.get("name") == "tagrig_port"}


def test_two_virtual_boards(user):
    user.pytest("-n2", "--junitxml=junit.xml").expect(0, "5 passed")
    assert len(ports_used(user)) == 2


def test_two_named_boards(user):
    with tagrig_virtual() as left, tagrig_virtual() as right:
        user.write("tagrig.toml", f'boards = {{a.port = "{left.port}", b.port = "{right.port}"}}')
        outcome = user.pytest("-n2", "--junitxml=junit.xml")
    outcome.expect(0, "using a on", "using b on", "1 deselected for needing", "4 passed")
    assert ports_used(user) == {left.port, right.port}


def test_a_worker_on_another_machine_uses_that_machines_board(user, tmp_path):
    far = User(tmp_path / "there")
    far.write("test_it.py", TESTS)
    with (
        MinimalBoard() as near_board,
        tagrig_virtual(blank=True) as far_board,
        started([sys.executable, "-c", SOCKET_WORKER], far.folder) as worker,
    ):
        near = f'port = "{near_board.port}"\nno-flash = true\nhost-ip = "127.0.0.1"'
        user.write("tagrig.toml", near)
        far.write("tagrig.toml", f'port = "{far_board.port}"')
        remote = f"socket=127.0.0.1:{int(worker.stdout.readline())}//chdir={far.folder}"
        outcome = user.pytest("-d", "--tx=popen", f"--tx={remote}", "--junitxml=junit.xml")
    outcome.expect(0, "[gw1] the board gave no greeting: flashing", "4 passed")
    assert ports_used(user) == {near_board.port, far_board.port}


@pytest.mark.parametrize(
    ("settings", "options", "status", "message"),
    [
        ("", ["-n2", "--tagrig-port=auto"], 4, "-n 2 needs 2 boards"),
        ("", ["-n2", "--tagrig-http-port=8123"], 4, "its own http-port"),
        ("prot = 1", ["-n1"], 2, "unknown key 'prot'"),
    ],
)
def test_bad_input(user, settings, options, status, message):
    user.write("tagrig.toml", settings)
    user.pytest(*options).expect(status, message)
