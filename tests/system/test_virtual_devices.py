"""What a sketch meets around the processor. Gadget/ obeys the lines that are typed to it."""

import socket
from pathlib import Path

import pytest

from rig.build.sketch import build_sketch
from rig.virtual import PinChange, VirtualBoard

pytestmark = pytest.mark.timeout(180)
HERE = Path(__file__).parent
FIXED = "fixed 10.0.0.9 10.0.0.1 10.0.0.1 255.255.255.0"


@pytest.fixture(scope="module")
def elf():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ARDUINO_DIRECTORIES_USER", str(HERE.parent / "sketches" / "known"))
        return build_sketch(HERE / "Gadget", model="uno").elf


@pytest.fixture(scope="module")
def board(elf):
    with VirtualBoard(firmware=elf) as board:
        yield board


def run(board, *script, quirks=(), pins=(), seconds=60):
    """Types the lines and then halts; a number is the time for those that follow it."""
    typed, events, time, now = [], [], 0, 0
    for line in (*script, "halt"):
        if isinstance(line, str):
            typed.append((time, f"{line}\n".encode()))
            time += 0.01
        else:
            time = line
    board.set_quirks(*quirks)
    board.fresh_card()
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        board.power_on(server.getsockname(), typed, pins) as stepper,
    ):
        while now < seconds and not data_of(events, "halt"):
            step = stepper(seconds, {})
            events, now = events + step.events, step.now
    return events


def data_of(events, kind):
    return [event.data.decode() for event in events if event.kind == kind]


def printed(events):
    return [int(word) for word in "".join(data_of(events, "serial")).split()]


def levels(events):
    return [(event.name, event.value) for event in events if event.kind == "pin"]


def test_a_file_changes_when_it_is_closed_or_removed(board):
    events = run(board, "card 4", "save 3", "save 600", "remove")
    changes = [(each.name, each.value, len(each.data)) for each in events if each.kind == "file"]
    assert changes == [("LOG.TXT", *each) for each in [(0, 0), (0, 3), (3, 600), (-1, 0)]]
    assert not levels(events)


def test_outputs_show_their_levels_and_duties_from_the_time_they_began(board):
    script = "mode 2 2", "mode 19 1", "set 19 1", 0.5, "pwm 9 64", 0.6, "pwm 5 51", 0.7, "set 19 0"
    events = run(board, *script, 0.8, "pwm 9 255", 0.9, "mode 13 1", "mode 4 1", "set 4 1")
    changes = sorted((each for each in events if each.kind == "pin"), key=lambda each: each.time)
    assert levels(changes) == [("A5", 1), ("9", 0.251), ("5", 0.2), ("A5", 0), ("9", 1)]
    assert [each.time for each in changes] == pytest.approx([0.02, 0.5, 0.6, 0.7, 0.8], abs=0.005)


def test_a_pin_that_toggles_fast_has_a_duty(board):
    assert levels(run(board, "tone 8", 1.5)) == [("8", pytest.approx(0.5, abs=0.02)), ("8", 0)]


def test_pin_4_is_an_output_for_a_sketch_without_a_card(board):
    events = run(board, "mode 4 1", "dhcp", 1, "set 4 1")
    assert (printed(events), levels(events)) == ([1], [("4", 0), ("4", 1)])
    assert all(each.is_forgiven for each in board.take_violations())


def test_a_display_shows_settled_screens_and_hides_its_pins(board):
    script = "mode 5 1", "lcd", 0.3, "set 5 1", "row 0 Temp  ", "row 1 21.5", 0.5, "row 3 ok"
    events = run(board, *script)
    assert data_of(events, "display") == ["Temp\n21.5", "Temp\n21.5\n\nok"]
    assert levels(events) == [("5", 0), ("5", 1)]


@pytest.mark.parametrize(
    ("script", "screen"),
    [
        (["backpack 39 Hello"], "Hello"),
        (["backpack 63 Hello"], "Hello"),
        (["wide Hello"], "\n Hello"),
        (["lcd", "redraw Hello"], "Hello"),
    ],
)
def test_other_displays(board, script, screen):
    events = run(board, *script, seconds=1)
    assert (data_of(events, "display"), levels(events)) == ([screen], [])


def test_analog_inputs_follow_their_quirk_unless_they_are_held(board):
    assert printed(run(board, "analog", quirks=["analog=high"])) == [1023]
    assert board.analog_inputs_read() == ["A3"]
    assert printed(run(board, "analog", quirks=["analog=100"])) == [100]
    held = [PinChange(0, "A3", 2.5)]
    assert printed(run(board, "analog", quirks=["analog=high"], pins=held)) == [511]
    run(board)
    assert board.analog_inputs_read() == []


def test_varying_inputs_have_another_length_after_each_connection(board):
    script = [each for n in range(4) for each in (1 + n / 10, "analog", "connect 80 10.0.0.2")]
    readings = printed(run(board, FIXED, *script, quirks=["analog=varying@3"]))[::2]
    assert {len(str(reading)) for reading in readings} == {1, 2, 3, 4}
