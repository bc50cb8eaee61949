"""`tagrig doctor` stops at the first thing wrong, and says how to fix it."""

import json
import os
import socket

import pytest
from click.testing import CliRunner

from rig.board import connected as real
from rig.board import ports
from rig.build import project
from rig.build.firmware import build
from rig.commands import doctor
from rig.commands.bench import doctor as command
from rig.errors import BenchError
from rig.virtual import VirtualBoard
from tests.samples import ROOT
from tests.system.standin import MinimalBoard, Outcome, User, tagrig_virtual


@pytest.fixture
def examine(tmp_path, monkeypatch):
    """The command, on a machine whose processes are those in `tmp_path`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TAGRIG_PORT", raising=False)
    monkeypatch.setattr(doctor, "_PROCESSES", tmp_path)

    def examine(*options):
        done = CliRunner().invoke(command, options, catch_exceptions=False)
        return Outcome(done.exit_code, done.output)

    return examine


def stops_at(outcome, step, *advice):
    marks = [line.partition(":")[0].split() for line in outcome.output.splitlines()]
    passed = [["ok", earlier] for earlier in doctor.STEPS[: doctor.STEPS.index(step)]]
    assert [m for m in marks if m[:1] in (["ok"], ["WRONG"])] == [*passed, ["WRONG", step]]
    outcome.expect(3, *advice)


@pytest.mark.long
def test_a_sound_bench_and_where_it_differs_from_the_models(examine, tmp_path):
    quirks = ["rst-loses-data", "ring-start=7FF0", "busy=10ms", "slow-soft-reset=50ms"]
    with tagrig_virtual(*quirks, blank=True) as board:
        outcome = examine("--port", board.port, "--report=bench.json")
    outcome.expect(0, *(f"ok     {step}: " for step in doctor.STEPS), "127.0.0.2, by DHCP")
    text = (tmp_path / "bench.json").read_text()
    [bench] = json.loads(text)["benches"]
    figures = {name: (each["bench"], each["virtual"]) for name, each in bench["figures"].items()}
    assert figures["unread_after_rst"] == (0, figures["unread_before_rst"][1])
    assert figures["ring_intact_after_rst"] == (0, 1)
    assert figures["receive_ring_start"] == (0x7FF0, 0)
    assert figures["card_busy_mean_us"] == pytest.approx((10_000, 1000), rel=0.15)
    assert figures["soft_reset_us"] == pytest.approx((50_000, 0), abs=1000)
    for private in (board.port, "127.0", str(tmp_path), socket.gethostname()):
        assert private not in text


@pytest.mark.long
@pytest.mark.parametrize(
    "options", [[], ["--board=mega", "--shield=w5500", "--board-ip=127.0.0.2/8"]]
)
def test_the_virtual_figures_are_the_same_on_every_run(examine, tmp_path, options):
    examine("--port=virtual", "--report=bench.json", *options).expect(0)
    [bench] = json.loads((tmp_path / "bench.json").read_text())["benches"]
    assert all(each["bench"] == each["virtual"] for each in bench["figures"].values())
    assert bench["figures"]["reset_to_greeting_ms"]["virtual"] > 500


def test_a_report_that_cannot_be_made_is_refused_at_once(tmp_path):
    User(tmp_path).tagrig("doctor", "--report=r.json", "--no-flash").expect(2, "flashes a probe")
    User(tmp_path).tagrig("doctor", "--report=gone/r.json").expect(2, "no folder gone")


@pytest.mark.parametrize(
    ("quirk", "step", "advice"),
    [
        ("no-card", "card", "put one in the shield's slot"),
        ("no-shield", "shield", "seat the shield"),
        ("no-dhcp", "address", "give --board-ip"),
        ("no-arp", "download", "that a firewall lets it in"),
    ],
)
def test_a_fault_of_the_hardware(examine, quirk, step, advice):
    with VirtualBoard(firmware=build(project.open_project()).elf, quirks=[quirk]) as board:
        # Through the timeouts faster than the clock.
        board.pace("fast")
        stops_at(examine("--port", board.port, "--no-flash"), step, advice)


KNOWN = ROOT / "tests/sketches/known"


def test_the_settings_sketch_is_what_is_built(examine, tmp_path):
    User(tmp_path).write("tagrig.toml", 'sketch = "Typo"')
    User(tmp_path).write("Typo/Typo.ino", "void setup() { nonsense; }\nvoid loop() {}\n")
    examine().expect(1, "WRONG  toolchain", "Typo.ino:1")


@pytest.mark.long
@pytest.mark.timeout(900)
def test_a_sketch_makes_the_download_on_the_parts_that_it_uses(examine, monkeypatch):
    monkeypatch.setenv("ARDUINO_DIRECTORIES_USER", str(KNOWN))
    stops_at(examine(f"--sketch={KNOWN / 'Prices'}", "--quirk=no-card"), "card", "Prices for uno")
    examine(f"--sketch={KNOWN / 'PollValue'}", "--quirk=no-card").expect(0, "card: not tried")
    with tagrig_virtual(blank=True, board="mega") as board:
        outcome = examine(f"--sketch={KNOWN / 'Prices'}", f"--port={board.port}", "--board=mega")
    outcome.expect(0, "Prices for mega", *(f"ok     {step}: " for step in doctor.STEPS))


def test_fallbacks_and_an_unchecked_card_are_warned_of(examine):
    quirks = ["--quirk=no-crc-checking", "--quirk=card=blank", "--quirk=needs-gap"]
    examine("--port=virtual", *quirks).expect(0, "CMD59", "card at 4 MHz", "the chip polled")


def test_a_missing_toolchain(examine, monkeypatch):
    monkeypatch.setattr(project, "missing_debian_packages", lambda: ["gcc-avr"])
    stops_at(examine("--env=uno_debian"), "toolchain", "apt install gcc-avr")


@pytest.mark.parametrize(
    ("process", "advice"),
    [("brltty", "apt remove brltty"), ("ModemManager", "ID_MM_DEVICE_IGNORE"), ("sh", "cable")],
)
def test_a_missing_port(examine, tmp_path, process, advice):
    User(tmp_path).write("1/comm", f"{process}\n")
    stops_at(examine("--port=/dev/no-such-port", "--no-flash"), "port", advice)


def test_a_port_that_is_forbidden_or_taken(examine, monkeypatch):
    with MinimalBoard() as board:
        with ports.lock_port(board.port):
            stops_at(examine("--port", board.port, "--no-flash"), "port", "in use by another run")
        # The tests may run as root, whom no mode keeps out.
        access = os.access
        monkeypatch.setattr(
            os, "access", lambda path, how: path != board.port and access(path, how)
        )
        stops_at(examine("--port", board.port, "--no-flash"), "port", "usermod -aG")


def test_a_deaf_bootloader(examine, monkeypatch):
    def upload(firmware, port):
        raise BenchError("not in sync")

    monkeypatch.setattr(real, "upload", upload)
    monkeypatch.setattr(real, "UPLOAD_TRIES", 1)
    with MinimalBoard() as board:
        stops_at(examine("--port", board.port), "bootloader", "not in sync", "--board")


def test_silent_firmware(examine):
    with MinimalBoard() as board:
        board.greeting = None
        stops_at(examine("--port", board.port, "--no-flash"), "firmware", "115200 baud")


def test_every_named_board_is_examined(examine, tmp_path):
    User(tmp_path).write("tagrig.toml", 'boards = {a.port = "/dev/no-a", b.port = "/dev/no-b"}')
    examine("--no-flash").expect(3, "board a\n", "port /dev/no-a", "board b\n", "port /dev/no-b")
