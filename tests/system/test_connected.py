"""Users' own sketches, boards and ports, through the real port path to `tagrig virtual`."""

import json
import os
import shutil
import socket
import termios
from ipaddress import IPv4Interface
from unittest.mock import Mock

import pytest
import serial

from rig.board import network
from rig.build.sketch import VIRTUAL_AIM, build_sketch
from rig.case import Case
from rig.drivers import sketch as sketch_driver
from rig.drivers.setup import host_address
from rig.errors import BenchError
from rig.server.sample_page import sample_page
from rig.settings import Settings
from tests.samples import ROOT
from tests.system.relays import relayed
from tests.system.standin import TAGRIG, MinimalBoard, User, interrupted, tagrig_virtual
from tests.system.test_library import LINKED, bench_for

FETCHER = ROOT / "tests/sketches/Fetcher"
PRICES = ROOT / "tests/sketches/known/Prices"
CHECK = ("check", "page.html", "--rate=max")


@pytest.fixture
def user(tmp_path):
    (tmp_path / "page.html").write_text("hello")
    return User(tmp_path)


@pytest.fixture(scope="module")
def linked():
    return build_sketch(LINKED, macros=VIRTUAL_AIM).image


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def on_path(user, name, script):
    user.write(f"bin/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)
    return f"{user.folder / 'bin'}{os.pathsep}{os.environ['PATH']}"


@pytest.mark.long
@pytest.mark.timeout(900)
def test_an_unmodified_sketch_is_aimed_at_the_bench_and_heard_at_its_own_speed(user):
    source = (FETCHER / "Fetcher.ino").read_text().replace("115200", "38400")
    user.write("Slow/Slow.ino", source)
    options = ["--sketch=Slow", "--send=C@0.2s", "--expect=copy", "--fault=close@3"]
    with tagrig_virtual(blank=True) as board:
        outcome = user.tagrig(
            *CHECK, *options, f"--port={board.port}", ARDUINO_DIRECTORIES_USER=ROOT / "examples"
        )
    outcome.expect(1, "38400 baud", "close@3: wrong")


@pytest.mark.long
@pytest.mark.timeout(900)
def test_a_sketch_that_is_not_aimed_at_the_bench_is_told_what_to_change(user):
    user.write("main.hex", ":02000000FFCF30\n:00000001FF\n")
    with MinimalBoard() as board:
        options = [*CHECK, "--sketch=main.hex", f"--port={board.port}"]
        user.tagrig(*options).expect(2, "TAGRIG_HOST, TAGRIG_PORT", "--http-port")
        user.tagrig(*options, "--output=card:A.TXT").expect(2, "TagRig library")
        port = free_port()
        outcome = user.tagrig(*options, "--no-flash", f"--http-port={port}", "--patience=1s")
    outcome.expect(3, "no request came", f"must connect to 127.0.0.1, port {port}")


@pytest.mark.long
@pytest.mark.timeout(900)
@pytest.mark.parametrize("silent_runs", [1, 2])
def test_a_sketch_is_not_judged_by_a_run_that_never_reached_the_server(
    tmp_path, monkeypatch, silent_runs
):
    class Printer(MinimalBoard):
        greeting, silent_runs = None, 0

        def on_reset(self):
            self.silent_runs -= 1
            if self.silent_runs >= 0:
                os.write(self._master, b"failed\n")
                return
            self.download({"IP": "127.0.0.1", "PORT": port, "PATH": "/", "HOST": "a"})
            os.write(self._master, self.file + b"\ndone\n")

    monkeypatch.setattr(sketch_driver, "TIME_WAIT", 0)
    image, port = User(tmp_path).write("main.hex", ":02000000FFCF30\n:00000001FF\n"), free_port()
    options = {"no_flash": True, "http_port": port, "done": "done", "gave_up": "failed"}
    with (
        Printer() as board,
        bench_for(tmp_path, port=board.port, sketch=image, expect="copy", **options) as bench,
    ):
        bench.ready(case := Case(sample_page()))
        board.silent_runs = silent_runs
        result = bench.run(case)
    assert result.verdict == ("passed" if silent_runs == 1 else "error"), result.explanation


@pytest.mark.long
def test_a_project_is_flashed_by_its_own_settings_and_its_port_may_come_back_late(user):
    shutil.copytree(LINKED, user.folder / "src")
    link = user.folder / "ttyACM0"
    # As a board with native USB does, the port goes away when the upload has ended.
    uploader = user.write(
        "upload.sh",
        f'avrdude -p m328p -c arduino -D -P "$1" -U flash:w:"$2":i || exit\n'
        f"mv {link} {link}.away; (sleep 2; mv {link}.away {link}) >/dev/null 2>&1 &\n",
    )
    user.write(
        "platformio.ini",
        "[env:mine]\nplatform = atmelavr\nboard = uno\nframework = arduino\n"
        f"lib_extra_dirs = {ROOT}/examples/libraries\n"
        f"upload_command = sh {uploader} $UPLOAD_PORT $SOURCE\n",
    )
    with tagrig_virtual(blank=True) as board:
        link.symlink_to(board.port)
        options = [*CHECK, "--sketch=.", f"--port={link}"]
        user.tagrig(*options).expect(0, "57600 baud", "flashing build", "1 passed")
        user.tagrig(*options).expect(0, "flashing skipped", "1 passed")


@pytest.mark.parametrize(
    ("scheme", "firmware"), [("socket", "library"), ("socket", "bundled"), ("rfc2217", "library")]
)
def test_a_board_on_another_machine_needs_only_no_flash(user, linked, scheme, firmware):
    image, baud = (linked, 57600) if firmware == "library" else (None, 115200)
    with (
        tagrig_virtual(firmware=image) as board,
        relayed(board.port, scheme, resets=False, baud=baud) as url,
    ):
        # The second run finds a board that has greeted long ago, unless it can reset it.
        for _ in range(2 if scheme == "socket" else 1):
            outcome = user.tagrig(*CHECK, f"--port={url}", "--no-flash", f"--baud={baud}", PATH="")
            outcome.expect(0, "1 passed")


def test_what_a_remote_port_cannot_do_is_said(user):
    user.write("main.hex", ":02000000FFCF30\n:00000001FF\n")
    with MinimalBoard() as board, relayed(board.port) as url:
        board.greeting = None
        user.tagrig(*CHECK, f"--port={url}", "--sketch=main.hex").expect(2, "use rfc2217://")
        user.tagrig(*CHECK, f"--port={url}", "--no-flash").expect(3, "cannot reset the board")
    user.tagrig(*CHECK, f"--port={url}", "--no-flash").expect(3, "Connection refused")


def test_a_port_that_stays_dead_for_a_while_after_a_power_cycle(user):
    class LockedUp(MinimalBoard):
        @property
        def greeting(self):
            return "V=1" if (user.folder / "cycled").exists() else None

    with LockedUp() as board:
        (user.folder / "tty").symlink_to(board.port)
        # The device node is there, and is no terminal yet.
        user.write(
            "switch.sh",
            "touch cycled; mv tty sound; touch tty; (sleep 2; mv sound tty) >/dev/null 2>&1 &\n",
        )
        outcome = user.check(board, "--port=./tty", "--power-cycle=sh switch.sh")
    outcome.expect(0, "cycling its power", "1 passed")


def test_half_an_image_is_never_taken_for_the_build(user):
    busy = user.folder / "busy"
    path = on_path(user, "avrdude", f'touch "{busy}"; sleep 600')
    with tagrig_virtual() as board:
        options = [*CHECK, f"--port={board.port}"]
        # The board greets with the very build that is being uploaded.
        interrupted([*TAGRIG, "flash", options[-1]], busy, PATH=path)[0].expect(130)
        user.tagrig(*options, "--no-flash").expect(3, "half-written")
        user.tagrig(*options).expect(0, "broken off: flashing", "1 passed")


@pytest.mark.parametrize("moment", ["download", "reset"])
def test_a_board_that_is_unplugged_is_the_benchs_fault(tmp_path, monkeypatch, moment):
    class Unplugged(MinimalBoard):
        def download(self, fields):
            if self.file and moment == "download":
                self._unplugged.set()
            return super().download(fields)

    with Unplugged() as board, bench_for(tmp_path, port=board.port, no_flash=True) as bench:
        if moment == "download":
            result = bench.run(Case(sample_page()))
            assert (result.exit_status, "serial port" in result.message) == (3, True)
            return
        # Between opening the port and flushing it, where pyserial lets a termios.error through.
        monkeypatch.setattr(serial.Serial, "reset_input_buffer", Mock(side_effect=termios.error(5)))
        with pytest.raises(BenchError, match="serial port"):
            bench.restart()


@pytest.mark.long
def test_the_host_waits_for_a_direct_cables_link_before_it_picks_its_address(tmp_path, monkeypatch):
    def route(board_address):
        if not (address := routes.pop(0)):
            raise BenchError("no route")
        return address

    routes = [None, "127.9.9.9", "127.0.5.1"]
    monkeypatch.setattr(network, "facing_address", route)
    with MinimalBoard() as board, bench_for(tmp_path, port=board.port, no_flash=True) as bench:
        settings = Settings(board_ip=IPv4Interface("127.0.5.2/24"))
        assert host_address(settings, bench.board, "127.0.5.2") == "127.0.5.1"


@pytest.mark.long
@pytest.mark.timeout(1800)
@pytest.mark.parametrize(
    "options",
    [
        [f"--sketch={LINKED}"],
        [f"--sketch={FETCHER}", "--send=C@0.2s"],
        [f"--sketch={PRICES}", "--output=serial"],
    ],
    ids=["library", "unmodified", "prints-as-it-connects"],
)
def test_a_survey_gives_the_same_table_as_on_the_virtual_board(user, options):
    def table(port):
        arguments = ["survey", "--json", "--patience=12s", f"--port={port}", *options]
        output = user.tagrig(*arguments).output
        rows = json.loads(output[output.index("{\n") :])["rows"]
        return {row["plan"]: row["outcome"] for row in rows}

    with tagrig_virtual(blank=True) as board:
        connected = table(board.port)
    assert len(connected) > 20
    virtual = table("virtual")
    assert connected == {plan: virtual[plan] for plan in connected}


@pytest.mark.long
@pytest.mark.timeout(1800)
def test_twenty_runs_agree_for_a_sketch_that_prints_as_it_connects(tmp_path, monkeypatch):
    monkeypatch.setenv("ARDUINO_DIRECTORIES_USER", str(PRICES.parent))
    with (
        tagrig_virtual(blank=True) as board,
        bench_for(tmp_path, port=board.port, sketch=PRICES, output=("serial",)) as bench,
    ):
        results = [bench.run(Case(sample_page(1000))) for _ in range(20)]
    assert [result.outcome for result in results] == ["right"] * 20
    assert len({result.prints for result in results}) == 1
