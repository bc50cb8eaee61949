"""A board on a serial port, from flashing to giving it up. `tagrig virtual` stands in for it."""

import json
import os
import shutil
import signal
import sys

import pytest

from tests.system.standin import (
    ONE_TEST,
    PYTEST,
    TAGRIG,
    MinimalBoard,
    User,
    interrupted,
    run,
    tagrig_virtual,
)

THREE_TESTS = """
import pytest

@pytest.mark.parametrize("number", [1, 2, 3])
def test_it(tagrig, number):
    tagrig.check(b"<b>x</b>")
"""
# Days of board time, after a sign that the bench is at work.
ENDLESS_TEST = """
import pytest

@pytest.mark.parametrize("number", [1, 2])
def test_it(tagrig, number):
    open("busy", "w").close()
    tagrig.check(b"x" * 10**6, rate=10)
"""


@pytest.fixture
def user(tmp_path):
    (tmp_path / "page.html").write_text("hello")
    return User(tmp_path)


def failing_avrdude(user, failures):
    """A PATH on which avrdude fails so many times, and then does its work."""
    user.write(
        "bin/avrdude",
        f'#!/bin/sh\necho >> "$0.calls"\n'
        f'[ "$(wc -l < "$0.calls")" -gt {failures} ] && exec {shutil.which("avrdude")} "$@"\n'
        'echo "avrdude error: not in sync" >&2; exit 1\n',
    ).chmod(0o755)
    return f"{user.folder / 'bin'}{os.pathsep}{os.environ['PATH']}"


def test_a_blank_board_is_flashed_once_although_an_upload_fails(user):
    user.write("test_it.py", ONE_TEST)
    with tagrig_virtual("no-dhcp", blank=True) as board:
        link = user.folder / "pci-0000:00:14.0-usb-0:2:1.0-port0"
        link.symlink_to(board.port)
        user.write("tagrig.toml", f'port = "{link}"\nboard-ip = "127.0.0.9/8"')
        first = user.pytest(PATH=failing_avrdude(user, 1))
        second = user.tagrig("check", "page.html", "--rate=max")
    first.expect(0, "gave no greeting: flashing", "not in sync", "try 1 of 3", "1 passed")
    second.expect(0, "flashing skipped", "1 passed")


def test_an_upload_that_always_fails_is_no_test_failure(user):
    user.write("test_it.py", THREE_TESTS)
    with MinimalBoard() as board:
        outcome = user.pytest(f"--tagrig-port={board.port}", PATH=failing_avrdude(user, 99))
    outcome.expect(3, "Gave up after 3 tries", "= 1 error in")


@pytest.mark.parametrize(
    ("quirk", "has_switch", "status", "texts"),
    [
        ("freeze", False, 1, ["1 failed, 2 passed"]),
        ("lock-up", True, 1, ["cycling its power", "1 failed, 2 passed"]),
        ("lock-up", False, 3, ["given up after resetting it", "1 failed, 2 errors"]),
    ],
    ids=["reset", "power cycle", "given up"],
)
def test_a_hang_fails_one_test(user, quirk, has_switch, status, texts):
    user.write("test_it.py", THREE_TESTS)
    # The first connection is the trial download.
    with tagrig_virtual(f"{quirk}=2") as board:
        switch = [f"--tagrig-power-cycle=sh -c 'kill -USR1 {board.pid}'"] * has_switch
        outcome = user.pytest(f"--tagrig-port={board.port}", "-s", *switch)
    outcome.expect(status, "test_it[1] - the board hangs", *texts)
    assert outcome.output.count("unknown state: resetting it") == 1


def test_a_board_that_an_earlier_run_left_locked_up_gets_a_power_cycle(user):
    class LockedUp(MinimalBoard):
        @property
        def greeting(self):
            return "V=1" if (user.folder / "cycled").exists() else None

    with LockedUp() as board:
        outcome = user.check(board, "--power-cycle=touch cycled")
    outcome.expect(0, "gave no greeting: cycling its power", "1 passed")


@pytest.mark.parametrize(
    ("greeting", "options", "message"),
    [
        (None, [], "is silent: no greeting"),
        (None, ["--power-cycle=./no-such-switch"], "'./no-such-switch' failed"),
        ("V=2", [], "protocol version '2'"),
    ],
)
def test_a_board_that_cannot_be_used(user, greeting, options, message):
    with MinimalBoard() as board:
        board.greeting = greeting
        user.check(board, *options).expect(3, message)
    assert board.requests == []


def test_firmware_with_only_greeting_download_and_read(user):
    with MinimalBoard() as board:
        outcome = user.check(board, "--json", "--rate=20k")
    results = json.loads(outcome.expect(0).output)["results"]
    assert [(r["verdict"], r["status"], r["attempts"]) for r in results] == 2 * [
        ("passed", "ok", None)
    ]
    assert set(board.requests) == {"GET", "READ"}


def test_without_stamps_an_old_file_still_cannot_pass(user):
    class Lazy(MinimalBoard):
        def download(self, fields):
            old, status = self.file, super().download(fields)
            if self.file == b"hello":
                self.file = old
            return status

    with Lazy() as board:
        board.file = b"hello"
        user.check(board).expect(1, "the codes differ")


def test_a_real_board_needs_nothing_of_the_simulator_or_of_linux(user):
    linux_only = (
        "rig.virtual.core rig.virtual.devices.terminal rig.virtual.machine rig.virtual.process"
    )
    program = f"""
import os, select, sys
sys.modules.update(dict.fromkeys("{linux_only} spwd ossaudiodev".split()))
del select.epoll, os.pidfd_open, os.memfd_create, os.eventfd, os.sched_getaffinity, os.pipe2
import rig.commands.doctor, rig.testing.session
from rig.cli import main
main()
"""
    with MinimalBoard() as board:
        options = [f"--port={board.port}", "--no-flash", "--host-ip=127.0.0.1", "--rate=max"]
        # No PATH: neither a host compiler nor the card tools are at hand.
        command = [sys.executable, "-c", program, "check", "page.html", *options]
        run(command, user.folder, PATH="").expect(0, "1 passed")


@pytest.mark.parametrize(
    ("command", "status"),
    [([*TAGRIG, "check", "page.html"], 128 + signal.SIGINT), (PYTEST, pytest.ExitCode.INTERRUPTED)],
    ids=["command", "pytest"],
)
def test_ctrl_c_during_an_upload_leaves_no_process(user, command, status):
    user.write("test_it.py", ONE_TEST)
    busy = user.folder / "busy"
    user.write("bin/avrdude", f'#!/bin/sh\ntouch "{busy}"\nsleep 600\n').chmod(0o755)
    path = f"{user.folder / 'bin'}{os.pathsep}{os.environ['PATH']}"
    with MinimalBoard() as board:
        outcome, left = interrupted(command, busy, PATH=path, TAGRIG_PORT=board.port)
    outcome.expect(status)
    assert left == []


LONG_CHECK = [*TAGRIG, "check", "page.html", "z.html", "--artifacts=busy"]


@pytest.mark.parametrize(
    ("command", "number", "status"),
    [
        (LONG_CHECK, signal.SIGINT, 128 + signal.SIGINT),
        (LONG_CHECK, signal.SIGHUP, 128 + signal.SIGHUP),
        (PYTEST, signal.SIGINT, pytest.ExitCode.INTERRUPTED),
        (PYTEST, signal.SIGHUP, pytest.ExitCode.INTERRUPTED),
        ([*PYTEST, "-n2"], signal.SIGINT, pytest.ExitCode.INTERRUPTED),
    ],
    ids=["command", "command hung up", "pytest", "pytest hung up", "xdist"],
)
def test_a_signal_during_a_download_leaves_no_process_and_no_card(user, command, number, status):
    user.write("test_it.py", ENDLESS_TEST)
    user.write("z.html", "x" * 10**6)
    user.write("tagrig.toml", "rate = 10")
    (scratch := user.folder / "scratch").mkdir()
    outcome, left = interrupted(command, user.folder / "busy", None, number, TMPDIR=scratch)
    assert "Event loop is closed" not in outcome.expect(status).output
    assert left == []
    assert list(scratch.glob("tagrig-*/*")) == []
