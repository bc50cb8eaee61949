"""Leaks and overruns are traced to their line, and sound uses of memory are left alone."""

import math

import pytest

from benchmarks.waiting import SKETCHES, run
from rig.build.sketch import build_sketch
from rig.check.leaks import LeakWatch
from rig.symbols.debug_info import debug_info
from rig.symbols.overruns import find_overrun
from rig.symbols.resources import Resources
from rig.virtual import VirtualBoard

pytestmark = pytest.mark.timeout(300)


def built(name):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ARDUINO_DIRECTORIES_USER", str(SKETCHES / "known"))
        elf = build_sketch(SKETCHES / name).elf
    with VirtualBoard(firmware=elf) as board:
        yield board, debug_info(elf, SKETCHES / name)


@pytest.fixture(scope="module")
def hoarder():
    yield from built("Hoarder")


@pytest.fixture(scope="module")
def overrunner():
    yield from built("Overrunner")


def is_marked(line, way):
    return f"[{way}]" in line.file.read_text().splitlines()[line.number - 1]


def watch_of(board, way, seconds):
    watch, last = LeakWatch(), 0
    for event in run(board, [(0, way.encode())], seconds):
        if event.kind == "resources":
            watch.add(event.time, Resources.from_bytes(event.data))
            last = event.time
        elif event.kind == "crash":
            last = -math.inf
            break
    if last < seconds - 5:
        watch.note_death()
    return watch


@pytest.mark.parametrize(
    ("way", "seconds", "id", "rate"),
    [
        ("l", 7, "heap-leak", 26),
        ("e", 16, "heap-leak", 4),
        ("g", 65, "heap-leak", 26),
        ("n", 42, "heap-leak", 44),
        ("r", 55, "stack-leak", 34),
        ("k", 8, "socket-leak", 1),
    ],
)
def test_a_leak_is_found_with_its_rate_and_its_line(hoarder, way, seconds, id, rate):
    board, info = hoarder
    [leak] = watch_of(board, way, seconds).leaks(info)
    assert (leak.id, leak.is_certain) == (id, True)
    assert leak.rate == pytest.approx(rate, rel=0.1)
    assert is_marked(leak.line, way)


def test_the_round_that_is_foretold_is_the_one_in_which_memory_runs_out(hoarder):
    board, _ = hoarder
    [leak] = watch_of(board, "l", 7).leaks()
    events = run(board, [(0, b"l")], 1.1 * leak.fatal_round + 5)
    samples = [Resources.from_bytes(event.data) for event in events if event.kind == "resources"]
    lasted = sum(not sample.failed_allocations for sample in samples)
    assert lasted + 1 == pytest.approx(leak.fatal_round, rel=0.1)


@pytest.mark.parametrize(("way", "seconds"), [("F", 8), ("O", 8), ("C", 35), ("R", 90), ("B", 90)])
def test_memory_that_is_freed_or_levels_off_is_no_leak(hoarder, way, seconds):
    watch = watch_of(hoarder[0], way, seconds)
    assert watch.trend()[-1].heap_used
    assert not watch.leaks()
    assert not watch.needs_more_rounds


def test_a_cache_that_is_still_filling_asks_for_more_rounds(hoarder):
    watch = watch_of(hoarder[0], "C", 12)
    assert watch.needs_more_rounds
    assert [leak.is_certain for leak in watch.leaks()] == [False]


def test_the_trend_of_a_long_run_is_bounded_and_spans_it():
    watch = LeakWatch()
    for second in range(5000):
        watch.add(second, Resources(heap_used=second % 7))
    assert 256 <= len(watch.trend()) <= 512
    assert watch.trend()[-1].time > 4950


def overrun_of(overrunner, way, length):
    board, info = overrunner
    run(board, [(0, way.encode().ljust(length, b".") + b"\n")], 0.1)
    return find_overrun(info, board.writes())


@pytest.mark.parametrize(
    ("way", "length", "array"),
    [
        ("g", 17, "global"),
        ("c", 16, "global"),
        ("t", 16, "global"),
        ("w", 18, "readings"),
        ("l", 16, "local"),
        ("m", 16, "inlined"),
        ("r", 16, ""),
    ],
)
def test_one_element_too_many_is_an_overrun_at_its_line(overrunner, way, length, array):
    overrun = overrun_of(overrunner, way, length)
    assert overrun.array == array
    assert is_marked(overrun.frame.line, way)
    assert overrun_of(overrunner, way, length - 1) is None
