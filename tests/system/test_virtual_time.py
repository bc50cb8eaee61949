"""Waiting is skipped without changing what a sketch does, and a sketch's end is seen at once."""

import pytest

from benchmarks.waiting import SKETCHES, WAYS, run
from rig.build.sketch import build_sketch
from rig.errors import UsageError
from rig.virtual import PinChange, VirtualBoard
from rig.virtual.quirks import Quirks

pytestmark = pytest.mark.timeout(300)


@pytest.fixture(scope="module")
def waiter():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ARDUINO_DIRECTORIES_USER", str(SKETCHES / "known"))
        elf = build_sketch(SKETCHES / "Waiter").elf
    with VirtualBoard(firmware=elf) as board:
        yield board


@pytest.fixture(scope="module")
def ender():
    with VirtualBoard(firmware=build_sketch(SKETCHES / "Ender").elf) as board:
        yield board


def events_of(board, typed, seconds, pins=(), quirks=()):
    board.set_quirks(*quirks)
    events, now = [], 0
    with board.power_on(("127.0.0.1", 1), typed, pins) as stepper:
        while now < seconds:
            step = stepper(seconds, {})
            events, now = events + [e for e in step.events if e.kind != "file"], step.now
    return events


def times_of(events, kind):
    return [event.time for event in events if event.kind == kind]


def printed(events):
    return b"".join(event.data for event in events if event.kind == "serial")


@pytest.mark.parametrize("way", WAYS)
def test_skipping_changes_no_event_and_moves_none_by_more_than_milliseconds(waiter, way):
    runs = []
    for quirks in ([], ["no-skipping"]):
        waiter.set_quirks(*quirks)
        runs.append(run(waiter, [(0, f"{way}1200\n".encode())], 3.2))
    assert len(times_of(runs[1], "connect")) >= 2
    for kind in ("serial", "dns", "connect", "close", "pin", "reset", "halt"):
        assert times_of(runs[0], kind) == pytest.approx(times_of(runs[1], kind), abs=0.006)
    skipped, whole = ([int(line) for line in printed(events).split()] for events in runs)
    assert skipped == pytest.approx(whole, abs=6)


@pytest.mark.parametrize("way", sorted(WAYS.keys() - {"f"}))
def test_hardly_any_of_a_long_wait_is_run(waiter, way):
    waiter.set_quirks()
    run(waiter, [(0, f"{way}600000\n".encode())], 60)
    assert waiter.channel.call("cycles_run") < 0.003 * 60 * 16e6


@pytest.mark.parametrize("way", "dmcnat")
def test_the_clock_is_right_after_ten_minutes_in_one_wait(waiter, way):
    waiter.set_quirks()
    events = run(waiter, [(0, f"{way}600000\n".encode())], 610)
    [line] = (event for event in events if event.kind == "serial")
    assert int(line.data) == pytest.approx(1000 * line.time, abs=3)
    assert 600 <= line.time < 606


@pytest.mark.parametrize("way", [b"n", b"N"])
def test_a_window_of_milliseconds_in_a_long_wait_is_not_missed(ender, way):
    _, late = times_of(events_of(ender, [(0, way)], 60), "serial")
    assert late == pytest.approx(50.13, abs=0.01)


@pytest.mark.parametrize(
    ("way", "by"), [(b"e", 0.1), (b"f", 0.1), (b"d", 0.1), (b"w", 0.1), (b"r", 0.1), (b"D", 121)]
)
def test_a_sketch_that_will_do_nothing_more_halts_after_its_output(ender, way, by):
    events = events_of(ender, [(0, way)], 150)
    assert [event.kind for event in events] == ["serial", "halt"]
    assert events[-1].time < by


@pytest.mark.parametrize(
    ("way", "typed", "pins"),
    [
        (b"r", [(7, b"x")], []),
        (b"p", [], [PinChange(7, "2", 5)]),
        (b"m", [], []),
        (b"i", [], []),
    ],
)
def test_a_sketch_does_not_halt_before_something_that_is_still_to_come(ender, way, typed, pins):
    events = events_of(ender, [(0, way), *typed], 8, pins)
    _, late = times_of(events, "serial")
    assert all(time >= late for time in times_of(events, "halt"))


@pytest.mark.parametrize(("way", "cause"), [(b"W", b"watchdog"), (b"0", b"restart")])
def test_the_run_goes_on_after_a_reset(ender, way, cause):
    events = events_of(ender, [(0, way), (2, b"e")], 3)
    [reset] = (event for event in events if event.kind == "reset")
    assert reset.data == cause
    assert printed(event for event in events if event.time > 2) == b"a word that takes a while\r\n"
    assert all(time > 2 for time in times_of(events, "halt"))


@pytest.mark.parametrize(
    ("counter", "column", "bits"), [("millis16", 0, 16), ("millis32", 0, 32), ("micros32", 1, 32)]
)
def test_a_counter_passes_its_boundary_at_the_time_given(ender, counter, column, bits):
    events = events_of(ender, [(0, b"c")], 5.5, quirks=[f"clock-wrap={counter}@3.5"])
    rows = [line.split() for line in printed(events).splitlines()[1:]]
    per_second = 1000 ** (column + 1)
    expected = [(second - 3.5) * per_second % (1 << bits) for second in range(1, 6)]
    seen = [int(row[column]) % (1 << bits) for row in rows]
    assert seen == pytest.approx(expected, abs=per_second / 50)
    assert ender.injected() == {"clock-wrap"}


@pytest.mark.parametrize("value", ["millis", "millis32@0", "millis32@nan", "micros16@5", "@5"])
def test_a_bad_clock_wrap_is_refused(value):
    with pytest.raises(UsageError, match="clock-wrap"):
        Quirks([f"clock-wrap={value}"])
