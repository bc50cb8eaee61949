"""Bugs that take many rounds, in the survey and in a soak. Typed letters choose `Veteran`'s."""

import contextlib
import gc
import json
import shlex
import tracemalloc
from dataclasses import replace

import pytest

from rig.bench import Bench
from rig.build.sketch import build_sketch
from rig.case import load_case, open_page
from rig.console import QuietConsole
from rig.errors import UsageError
from rig.search.soak import plan_soak, run_soak, shrink_soak
from rig.search.soak_schedule import schedule_for
from rig.search.survey import run_row, subject_of
from rig.settings import load_settings
from tests.samples import ROOT
from tests.system.standin import User, tagrig_virtual

VETERAN = ROOT / "tests/sketches/Veteran"
PAGE = b"{1234}\n"
FAILURES = ("hang@50%", "close@50% at first", "refuse at first", "status:503 in a row")
OUTAGES = ("hang in a row", "server outage", "cable outage", "dns outage", "no dhcp at first")
CLOCKS = ("many rounds", "millis wraps", "micros wraps", "lease ends")
long = pytest.mark.long
pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def image():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ARDUINO_DIRECTORIES_USER", str(VETERAN.parent / "known"))
        return build_sketch(VETERAN).elf


@pytest.fixture
def veteran(image, tmp_path):
    with contextlib.ExitStack() as benches:

        def start(letters, **options):
            given = {"sketch": image, "port": "virtual", "send": f"{letters}@0.1s"}
            bench = Bench(load_settings(given | options, tmp_path), QuietConsole())
            return benches.enter_context(bench)

        yield start


def row(bench, name):
    return run_row(bench, name, open_page(PAGE, bench.settings)).result


def subject(bench):
    return subject_of(bench, open_page(PAGE, bench.settings))


def soaked(bench, seconds, has_faults=True):
    soak = plan_soak(bench, subject(bench), seconds, has_faults)
    run_soak(bench, soak, lambda now: now >= seconds)
    return soak


def json_of(ran):
    """It follows the messages."""
    return json.loads(ran.output[ran.output.index("\n{") :])


def marked_line(letter):
    lines = (VETERAN / "Veteran.ino").read_text().splitlines()
    return f"Veteran.ino:{next(n for n, line in enumerate(lines, 1) if f'[{letter}]' in line)}"


@pytest.mark.parametrize(
    ("letters", "rows"),
    [
        # It restarts after two failures, and when DHCP fails, and says so.
        ("r", ("server outage", "no dhcp at first")),
        pytest.param("r", (*FAILURES, *OUTAGES), marks=long),
        pytest.param("a", (*FAILURES, *OUTAGES, *CLOCKS), marks=long),
        # A watchdog rescues it; it doubles its wait; it catches up; it waits for a person.
        pytest.param("w", (*FAILURES, *OUTAGES), marks=long),
        pytest.param("x", (*FAILURES, *OUTAGES), marks=long),
        pytest.param("c", (*OUTAGES, *CLOCKS), marks=long),
        pytest.param("h", ("no dhcp at first",), marks=long),
        # Its memory grows for twenty rounds.
        pytest.param("b", ("many rounds", "status:503 in a row", "lease ends"), marks=long),
        # It first asks after five minutes, or after an hour.
        pytest.param("l300", ("clean", "close@50%", "server outage"), marks=long),
        pytest.param("l3600", ("clean", "close@50%", "millis wraps"), marks=long),
    ],
)
def test_a_sound_sketch_is_neither_blamed_nor_warned_of(veteran, letters, rows):
    bench = veteran(letters)
    results = {name: row(bench, name) for name in rows}
    assert {name: each.message for name, each in results.items() if not each.passed} == {}
    assert [warning for each in results.values() for warning in each.warnings] == []


@pytest.mark.parametrize(
    ("letter", "name", "problem"),
    [
        ("H", "clean", "heap-leak"),
        pytest.param("L", "many rounds", "heap-leak", marks=long),
        pytest.param("G", "many rounds", "heap-leak", marks=long),
        pytest.param("E", "status:503 in a row", "heap-leak", marks=long),
        pytest.param("K", "hang in a row", "socket-leak", marks=long),
    ],
)
def test_a_leak_is_blamed_with_its_line(veteran, letter, name, problem):
    result = row(veteran(letter), name)
    assert (result.verdict, result.problem) == ("failed", problem)
    assert marked_line(letter) in result.message


@long
@pytest.mark.parametrize(
    ("letter", "name", "problem"),
    [
        ("N", "close@50%", "no-recovery"),
        ("F", "status:503 in a row", "no-recovery"),
        ("T", "server outage", "no-recovery"),
        ("W", "no dhcp at first", "reset-loop"),
        ("M", "millis wraps", "too-fast"),
        ("U", "micros wraps", "stops"),
        ("I", "many rounds", "too-fast"),
        ("C", "many rounds", "gave-up"),
    ],
)
def test_a_bug_between_rounds_is_found(veteran, letter, name, problem):
    result = row(veteran(letter), name)
    assert (result.verdict, result.problem) == ("failed", problem)


@long
@pytest.mark.parametrize(
    ("letter", "name", "words"), [("D", "lease ends", "lease"), ("S", "many rounds", "heap")]
)
def test_what_may_fail_later_is_a_warning(veteran, letter, name, words):
    result = row(veteran(letter), name)
    assert result.passed
    assert words in "".join(result.warnings)


def test_a_soak_judges_each_round_as_a_check_of_its_case_does(veteran):
    soak = soaked(bench := veteran("r"), 400)
    assert (soak.verdict, soak.warnings) == ("passed", [])
    assert soak.faults and soak.outages and soak.seconds >= 400
    assert soak.rounds.keys() == {"right", "gave-up"}
    assert soak.trend[-1].time > 390
    whole = bench.run(replace(soak.schedule, rounds=soak.rounds["right"]).case())
    assert whole.passed
    assert whole.prints.count(b"No value.") == soak.rounds["gave-up"]


def test_a_schedule_follows_its_seed_and_does_not_grow_without_end(veteran):
    first = subject(veteran("r"))
    other = replace(first, clean=replace(first.clean, seed=1))
    day, again, seeded = (schedule_for(each, 86_400, True).case() for each in (first, first, other))
    assert day == again
    assert day.faults != seeded.faults
    assert len(schedule_for(first, 40 * 86_400, True).troubles) <= 1000
    assert not schedule_for(first, 86_400, False).troubles


def test_a_failure_is_shrunk_and_replays(veteran, tmp_path):
    soak = soaked(bench := veteran("N", patience=5), 400)
    shrink_soak(bench, soak, 600, tmp_path)
    case = load_case(soak.result.case.saved_as)
    assert case.rounds <= 3
    assert len({*case.quirks, *(fault.attempts for fault in case.faults)}) == 1
    assert bench.run(case).problem == soak.result.problem == "no-recovery"


@long
@pytest.mark.parametrize(
    ("letters", "seconds", "problem", "most_rounds"),
    [
        ("L", 3600, "heap-leak", 8),
        ("C", 3600, "no-recovery", 256),
        ("T", 3600, "no-recovery", 40),
        ("D60", 4 * 3600, "lease-not-renewed", 5),
        ("U60", 2 * 3600, "no-recovery", 73),
    ],
)
def test_a_soak_finds_what_takes_long(veteran, tmp_path, letters, seconds, problem, most_rounds):
    soak = soaked(bench := veteran(letters), seconds)
    assert soak.verdict == "failed"
    shrink_soak(bench, soak, 600, tmp_path)
    case = load_case(soak.result.case.saved_as)
    assert case.rounds <= most_rounds
    assert bench.run(case).problem in (problem, "stops", "gave-up")


@long
@pytest.mark.parametrize("letters", ["a", "w", "x", "c", "rb", "l600"])
def test_a_soak_does_not_blame_a_sound_sketch(veteran, letters):
    soak = soaked(veteran(letters), 6 * 3600 if "600" in letters else 1500)
    assert (soak.result and soak.result.explanation, soak.warnings) == (None, [])


@long
def test_a_soak_keeps_nothing_of_its_rounds(veteran):
    soak, held = plan_soak(bench := veteran("a1"), subject(bench), 900), {}

    def is_enough(now):
        # Once in each part, at its start.
        if soak.seconds not in held:
            gc.collect()
            held[soak.seconds] = tracemalloc.get_traced_memory()[0]
        return now >= 900

    tracemalloc.start()
    try:
        run_soak(bench, soak, is_enough)
    finally:
        tracemalloc.stop()
    sizes = list(held.values())
    assert soak.verdict == "passed"
    # One round is several kilobytes, and the trend is still filling.
    assert min(sizes[-5:]) - min(sizes[3:8]) < 150_000


def test_a_soak_refuses_what_it_cannot_do(veteran):
    bench = veteran("r")
    with pytest.raises(UsageError) as refusal:
        plan_soak(bench, subject(bench), 59 * 86_400)
    assert refusal.value.problem == "too-long"
    once = subject(bench)
    once = replace(once, reference=replace(once.reference, rhythm=replace(once.rhythm, gaps=None)))
    with pytest.raises(UsageError) as refusal:
        plan_soak(bench, once, 60)
    assert refusal.value.problem == "does-not-repeat"


@long
def test_the_command_prints_json_whose_replay_fails(image, tmp_path):
    user = User(tmp_path)
    user.write("value.txt", PAGE.decode())
    ran = user.tagrig("soak", "value.txt", f"--sketch={image}", "--send=L@0.1s", "--json")
    printed = json_of(ran.expect(1))
    assert (printed["verdict"], printed["result"]["problem"]) == ("failed", "heap-leak")
    assert printed["trend"][-1]["heap_used"] > printed["trend"][0]["heap_used"]
    user.tagrig(*shlex.split(printed["result"]["replay"])[1:]).expect(1, marked_line("L"))


@long
def test_a_soak_on_a_connected_board_goes_by_what_it_prints(tmp_path):
    user = User(tmp_path)
    user.write("value.txt", PAGE.decode())
    with tagrig_virtual(blank=True) as board:
        options = [f"--sketch={VETERAN}", f"--port={board.port}", "--for=80s", "--json"]
        ran = user.tagrig(
            "soak", "value.txt", *options, ARDUINO_DIRECTORIES_USER=VETERAN.parent / "known"
        )
    printed = json_of(ran.expect(0))
    assert printed["seconds"] >= 80 and printed["faults"] and printed["rounds"]["right"] > 5
    assert printed["trend"] == []
