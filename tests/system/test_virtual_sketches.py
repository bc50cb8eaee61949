"""A sketch from power-on, and the events that it causes. Probe/ does what each letter asks."""

import socket
import subprocess
import threading
from concurrent.futures import Future
from pathlib import Path

import pytest
from dnslib import DNSRecord

from rig.build.sketch import build_sketch
from rig.errors import UsageError
from rig.server import make_plan, parse_fault
from rig.server.lock_step import Step
from rig.server.running import Server
from rig.virtual import PinChange, VirtualBoard, check_pin
from rig.virtual.card.images import mtool

PROBE = Path(__file__).with_name("Probe")
pytestmark = pytest.mark.timeout(180)


@pytest.fixture(scope="module")
def elf():
    return build_sketch(PROBE, model="uno").elf


@pytest.fixture(scope="module")
def board(elf):
    with VirtualBoard(firmware=elf) as board:
        yield board


def run(board, typed, seconds=0.3, pins=()):
    """The events, with a server that refuses."""
    typed = [(0, typed)] if isinstance(typed, bytes) else typed
    events, now = [], 0
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with board.power_on(closed.getsockname(), typed, pins) as stepper:
            while now < seconds:
                step = stepper(seconds, {})
                events, now = events + step.events, step.now
    return events


def download(board, body, *faults):
    stepper, halted, steps = Future(), threading.Event(), [Step(0.0)]

    def step(until, connections):
        if halted.is_set() or not stepper.done():
            return Step(steps[-1].now)
        steps.append(stepper.result()(until, connections))
        if any(event.kind == "halt" for event in steps[-1].events):
            halted.set()
        return steps[-1]

    plan = make_plan(body, faults=map(parse_fault, faults))
    with (
        Server() as server,
        server.play(plan, step, any_path=True) as serving,
        board.power_on(serving.address, [(0, b"d.")]) as ready,
    ):
        stepper.set_result(ready)
        assert halted.wait(60)
    return [event for step in steps for event in step.events]


def data_of(events, kind):
    return [event.data for event in events if event.kind == kind]


def printed(events):
    return b"".join(data_of(events, "serial"))


def test_two_sockets_reach_the_server_at_any_address_and_do_so_repeatably(board):
    body = b"".join(b"line %d\n" % number for number in range(400))
    events = download(board, body, "segment:1-300/all", "stall@100:2s")
    peers = [b"203.0.113.9:80", b"203.0.113.10:8080"]
    assert data_of(events, "connect") == data_of(events, "close") == peers
    assert printed(events).count(body) == 2
    assert data_of(events, "read")
    assert events == sorted(events, key=lambda event: event.time)
    assert events == download(board, body, "segment:1-300/all", "stall@100:2s")


def test_a_refusal_is_an_event(board):
    assert len(data_of(run(board, b"d"), "refused")) == 2


def test_any_dns_server_knows_any_name(board):
    events = run(board, b"n")
    sender, reply = printed(events)[:6], DNSRecord.parse(printed(events)[8:])
    assert data_of(events, "dns") == [b"any.example"]
    assert (sender, str(reply.a.rdata)) == (bytes([8, 8, 8, 8, 0, 53]), "198.51.100.1")
    assert not data_of(events, "read")
    assert [status.state for status in board.socket_states()] == ["UDP"]


def test_skipped_waiting_keeps_the_time(board):
    first, second, _halt = run(board, b"w", seconds=8.1)
    assert int(first.data) == pytest.approx(3000, abs=1)
    assert int(second.data) == pytest.approx(8000, abs=1)
    assert (first.time, second.time) == pytest.approx((3, 8), abs=0.01)


def test_a_skipped_wait_for_spi_takes_the_same_cycles(board):
    cycles = [int(line) for line in printed(run(board, b"s")).split()]
    assert cycles[::2] == cycles[1::2]
    assert cycles[::2] == pytest.approx([8 * divider for divider in (4, 16, 64, 128)], abs=16)


@pytest.mark.parametrize(("model", "last_analog"), [("uno", "A5"), ("mega", "A15")])
def test_pins_follow_their_changes(model, last_analog):
    pins = [PinChange(0.1, "2", 0), PinChange(0.1, last_analog, 2.5), PinChange(0.2, "2", None)]
    typed = [(time, b"p") for time in (0.05, 0.15, 0.25)]
    with VirtualBoard(model, firmware=build_sketch(PROBE, model=model).elf) as board:
        assert printed(run(board, typed, pins=pins)) == b"1 0 0\r\n0 511 1\r\n1 511 1\r\n"


@pytest.mark.parametrize(("pin", "volts"), [("A6", 0), ("20", 0), ("-1", 0), ("2", 5.1)])
def test_a_pin_that_the_board_lacks_or_would_burn_is_refused(pin, volts):
    with pytest.raises(UsageError, match=pin):
        check_pin("uno", pin, volts)


def test_the_server_must_be_on_loopback(board):
    with pytest.raises(UsageError, match="loopback"), board.power_on(("192.0.2.1", 80)):
        pass


def test_the_eeprom_starts_blank_each_time(board):
    assert printed(run(board, b"ee")) == printed(run(board, b"ee")) == b"255\r\n7\r\n"


@pytest.mark.parametrize(
    ("letter", "kind", "cause"),
    [
        (b"S", "crash", b"static data"),
        (b"H", "crash", b"heap"),
        (b"J", "crash", b"wild jump"),
        (b"W", "crash", b"wild write"),
        (b"0", "reset", b"restart"),
        (b"D", "reset", b"watchdog"),
        (b"x", "halt", b"loop"),
    ],
)
def test_how_a_sketch_ends(board, letter, kind, cause):
    first, *_ = (event for event in run(board, letter) if event.kind != "serial")
    assert (first.kind, cause in first.data) == (kind, True)


def test_a_wild_read_is_no_crash_and_a_halt_waits_for_the_output(board):
    events = run(board, b"R.")
    assert [event.kind for event in events] == ["serial", "halt"]
    assert printed(events).endswith(b"the end\r\n")
    assert any("past the end" in one.text for one in board.take_violations() if one.is_forgiven)


def test_the_stack_is_watched_in_a_hex_file(elf, tmp_path):
    subprocess.run(
        ["avr-objcopy", "-O", "ihex", "-R", ".eeprom", elf, tmp_path / "p.hex"], check=True
    )
    with VirtualBoard(firmware=tmp_path / "p.hex") as board:
        assert not data_of(run(board, b"p"), "crash")
        assert b"static data" in data_of(run(board, b"S"), "crash")[0]


def test_a_floating_card_select_is_forgiven_until_the_card_is_wanted(board):
    run(board, b"n")
    [floating] = board.take_violations()
    run(board, b"c")
    [unheard] = set(board.take_violations()) - {floating}
    assert (floating.is_forgiven, unheard.is_forgiven) == (True, False)
    assert "pin 4" in floating.text
    assert "pin 4" in unheard.text


def test_a_fresh_card_holds_only_the_files_given(board, tmp_path):
    (tmp_path / "URL.TXT").write_bytes(b"here")
    board.fresh_card([tmp_path / "URL.TXT"])
    assert mtool("mtype", board.card, "::URL.TXT") == b"here"
    files = [event for event in run(board, b"") if event.kind == "file"]
    assert files == [(0, "file", b"here", "URL.TXT", 0)]
    board.fresh_card()
    assert b"URL" not in mtool("mdir", board.card, "::")
    with pytest.raises(UsageError, match="NONE"):
        board.fresh_card([tmp_path / "NONE"])


def test_branches_tell_runs_apart_and_recording_them_changes_nothing(elf):
    with VirtualBoard(firmware=elf) as board:
        unrecorded = run(board, b"p")
        assert not board.take_branches()
        board.record_branches()
        assert run(board, b"p") == unrecorded
        once = board.channel.call("take_recent_edges")
        assert not board.take_branches()
        run(board, b"pppp")
        often = board.channel.call("take_recent_edges")
        assert any(once.get(edge) == 1 and 4 <= hits < 8 for edge, hits in often.items())
        run(board, b"p")
        assert board.take_branches() == once.keys()
        run(board, b"e")
        assert board.take_branches() - often.keys()
