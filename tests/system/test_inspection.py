"""What a failure shows, and --coverage, --profile, --trace and --gdb, as a user meets them."""

import re
import shlex
import shutil
import socket
import subprocess
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import Queue

import pytest
from vcd.reader import TokenKind, tokenize

from rig.bench import Bench
from rig.board.protocol import SILENCE
from rig.build.sketch import build_sketch
from rig.case import Case
from rig.console import Console
from rig.errors import UsageError
from rig.server import parse_fault
from rig.server.sample_page import sample_page
from rig.settings import load_settings
from rig.symbols.lcov import read_lcov
from tests.samples import ROOT
from tests.system.standin import MinimalBoard, User

FETCHER = ROOT / "tests/sketches/Fetcher/Fetcher.ino"
PAGE = sample_page(600)
pytestmark = pytest.mark.timeout(300)


class Listener(Console):
    def __init__(self):
        self.said = Queue()
        self.say = self.said.put

    @property
    def text(self):
        return "\n".join(self.said.queue)


@pytest.fixture(scope="module")
def elf():
    return build_sketch(FETCHER.parent).elf


@pytest.fixture
def check(elf, tmp_path):
    """One check on a bench of its own. Letters choose Fetcher's bugs; None the bundled firmware."""

    def check(letters, *faults, **options):
        sketch = {"sketch": elf, "send": f"{letters}@0.7s", "patience": 3} if letters else {}
        settings = load_settings({"port": "virtual", **sketch, **options}, tmp_path)
        with Bench(settings, check.console) as bench:
            return bench.run(Case(PAGE, faults=tuple(map(parse_fault, faults))))

    check.console = Listener()
    return check


def line_of(text):
    [number] = [n for n, line in enumerate(FETCHER.read_text().splitlines(), 1) if text in line]
    return number


def in_order(text, *parts):
    return re.search(".*".join(map(re.escape, parts)), text, re.S)


def test_the_story_of_a_loop_that_polls_and_sleeps(check):
    story = "\n".join(check("cT", "hang@300").story)
    waiting = f"in nextByte at Fetcher.ino:{line_of('!client.available(); delay(1)')}"
    told = ["Fetcher is up", "GET /data HTTP/1.1", "HTTP 200", "at byte 300 of 600"]
    assert in_order(story, *told, "ESTABLISHED with 0 bytes", waiting, "delay", "copy", "setup")


def test_a_crash_names_its_place(check):
    result = check("cR", "close@300")
    assert result.outcome == "crash"
    assert re.search(rf"recurse +Fetcher.ino:{line_of('int recurse(')}\b", "\n".join(result.story))


def test_a_first_download_that_is_refused_has_its_story_and_trace(check, tmp_path):
    result = check("B", trace=tmp_path / "first.vcd")
    assert in_order("\n".join(result.story), "GET /a b c", "refused that request")
    assert not result.passed
    assert b"Fetcher is up" in on_serial_line(read_waves(tmp_path / "first.vcd")["TX"])


def test_a_sketch_that_makes_no_request_says_where_it_waits(check):
    assert f"Fetcher.ino:{line_of('digitalRead(2)')}" in check("b").message


def test_coverage_tells_what_ran_and_a_new_run_starts_afresh(check, tmp_path):
    def run(*faults):
        assert check("c", *faults, coverage=tmp_path).passed
        return read_lcov(tmp_path / "lcov.info")[FETCHER]

    chunked, plain = run("chunked:100"), run()
    size, putting = line_of("strtol(line"), line_of("checksum * 31")
    assert (chunked.lines[size], plain.lines[size]) == (600 // 100 + 1, 0)
    assert plain.lines[putting] == chunked.lines[putting] >= 600
    assert (plain.functions["recurse"], plain.functions["copyChunks"]) == (0, 0)
    ways = [n for (line, _, _), n in plain.branches.items() if line == line_of("has(UPPER_CASE)")]
    assert sorted(ways) == [0, plain.lines[putting]]
    assert re.search(rf"{plain.lines_run} of {len(plain.lines)} .*Fetcher.ino", check.console.text)
    genhtml = ["genhtml", "-q", "--branch-coverage", "lcov.info", "-o", "pages"]
    subprocess.run(genhtml, cwd=tmp_path, check=True)


def test_coverage_is_summed_over_workers_and_said_once(tmp_path):
    user = User(tmp_path)
    user.write("test_it.py", "def test_it(tagrig):\n    tagrig.check(b'hello')\n")
    outcome = user.pytest("-n2", "--dist=each", "--tagrig-coverage=out").expect(0, "2 passed")
    assert outcome.output.count("main.cpp") == 1
    files = read_lcov(tmp_path / "out/lcov.info")
    [starts] = [file.functions["uart::begin"] for p, file in files.items() if p.name == "uart.cpp"]
    user.pytest("--tagrig-coverage=out").expect(0, "1 passed", "main.cpp")
    files = read_lcov(tmp_path / "out/lcov.info")
    [alone] = [file.functions["uart::begin"] for p, file in files.items() if p.name == "uart.cpp"]
    assert starts > alone > 0


def read_waves(path):
    names, waves, now = {}, defaultdict(list), 0
    with path.open("rb") as file:
        for token in tokenize(file):
            if token.kind is TokenKind.VAR:
                names[token.data.id_code] = token.data.reference
            elif token.kind is TokenKind.CHANGE_TIME:
                now = token.data
            elif token.kind is TokenKind.CHANGE_SCALAR:
                waves[names[token.data.id_code]].append((now, int(token.data.value)))
    return waves


def levels_at(wave, times):
    changes, level = wave[::-1], None
    for time in times:
        while changes and changes[-1][0] <= time:
            level = changes.pop()[1]
        yield level


def on_serial_line(wave, ticks_per_bit=1e8 / 115200):
    starts = []
    for time, level in wave:
        if not level and (not starts or time > starts[-1] + 9 * ticks_per_bit):
            starts.append(time)
    times = (start + (bit + 1.5) * ticks_per_bit for start in starts for bit in range(8))
    bits = "".join(map(str, levels_at(wave, times)))
    return bytes(int(bits[at : at + 8][::-1], 2) for at in range(0, len(bits), 8))


def on_spi(waves, select, wire):
    edges = [time for time, level in waves["SCK"] if level]
    sampled = zip(levels_at(waves[select], edges), levels_at(waves[wire], edges), strict=True)
    bits = "".join(str(bit) for is_high, bit in sampled if not is_high)
    return bytes(int(bits[at : at + 8], 2) for at in range(0, len(bits), 8))


def test_the_trace_decodes_to_the_download_and_the_profile_adds_up(check, tmp_path):
    assert check("c", trace=tmp_path / "new/bus.vcd", profile=True).passed
    waves = read_waves(tmp_path / "new/bus.vcd")
    assert on_serial_line(waves["RX"]) == b"c\n"
    assert on_serial_line(waves["TX"]).endswith(b"finished\r\n")
    assert PAGE.body[:512] in on_spi(waves, "CARD_CS", "MOSI")
    assert b"GET /data" in on_spi(waves, "ETHERNET_CS", "MOSI")[3::4]
    table = check.console.text.partition("cycles; by function")
    total = int(table[0].split()[-1].replace(",", ""))
    rows = re.findall(r"([\d,]+) +[\d.]+%  (.*)", table[2])
    assert sum(int(cycles.replace(",", "")) for cycles, _ in rows) == total > 0.7 * 16e6
    assert {"delay", "TinyFile::write"} <= {name for _, name in rows}


def debug(check, arguments, *commands):
    """The check's result, and what gdb printed."""
    with ThreadPoolExecutor() as pool:
        result = pool.submit(check, *arguments, gdb=True)
        while "avr-gdb" not in (said := check.console.said.get(timeout=200)):
            pass
        words = shlex.split(said[said.index("avr-gdb") :])
        # Loopback has more addresses, and a server on every interface would hold the port on all.
        socket.create_server(("127.0.0.2", int(words[-1].rpartition(":")[2]))).close()
        words += ["-batch", "-nx", *(f"-ex={command}" for command in commands)]
        gdb = subprocess.run(words, capture_output=True, text=True, timeout=200)
        return result.result(), gdb.stdout + gdb.stderr


def test_gdb_breaks_steps_watches_and_writes_in_a_sketch(check):
    commands = [f"break Fetcher.ino:{line_of('checksum * 31')}", "continue", "backtrace", "delete"]
    commands += ["watch checksum", "continue", "delete", "next", "set var choices[0] = 0"]
    result, output = debug(check, ["c"], *commands, "continue")
    first = f"New value = {PAGE.body[0]}"
    assert in_order(output, "Breakpoint 1, put", "Old value = 0", first, "exited normally"), output
    assert result.outcome == "wrong"


def test_gdb_gets_a_clean_run_that_fails(check):
    result, output = debug(check, ["B"], "break nextByte", "continue")
    assert ("Breakpoint 1, nextByte" in output, result.passed) == (True, False)


def test_no_time_out_fires_at_a_breakpoint(check):
    commands = ["break Exchange::receive", "continue", f"shell sleep {SILENCE + 1}"]
    result, output = debug(check, [None], *commands)
    assert "Breakpoint 1, " in output
    assert (result.passed, result.attempts, result.retries) == (True, 1, ())
    assert "AGAIN" not in result.serial_log.replace("+AGAIN", "")


@pytest.mark.parametrize("option", ["coverage", "profile", "trace", "gdb"])
def test_what_cannot_be_looked_into_is_refused(check, elf, tmp_path, option):
    given = {option: {"coverage": tmp_path, "trace": tmp_path / "t.vcd"}.get(option, True)}
    with MinimalBoard() as board, pytest.raises(UsageError, match=f"--{option}.*virtual"):
        check(None, port=board.port, **given)
    if option != "trace":
        with pytest.raises(UsageError, match=rf"--{option}.*\.elf"):
            check("c", sketch=elf.with_suffix(".hex"), **given)


def test_bad_places_and_images_without_lines_are_refused(check, elf, tmp_path):
    page, stripped = tmp_path / "page.html", Path(shutil.copy(elf, tmp_path))
    page.write_text("mine")
    subprocess.run(["avr-strip", "--strip-debug", stripped], check=True)
    for options, message in [
        ({"trace": page}, r"\.vcd"),
        ({"trace": page / "t.vcd"}, "cannot write"),
        ({"coverage": page}, "cannot write"),
        ({"coverage": tmp_path, "sketch": stripped}, "-gdwarf-4"),
    ]:
        with pytest.raises(UsageError, match=message):
            check("c", **options)
    assert page.read_text() == "mine"
