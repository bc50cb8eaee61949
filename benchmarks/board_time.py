"""What waiting costs, and whether a busy host changes a result: python -m benchmarks.board_time"""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from rig.bench import Bench
from rig.build.sketch import build_sketch
from rig.case import Case
from rig.pages import load_page
from rig.paths import bundled
from rig.server import Policy, parse_fault
from rig.settings import load_settings
from rig.virtual import VirtualBoard

PAGE = load_page(bundled("fixtures/pages/blog.html"))
STALL = Case(PAGE, faults=(parse_fault("stall@2048:60s"),), policy=Policy(idle=90))
RANDOM_FAULTS = ("jitter:20ms/all", "segment:1-300/all", "reset@40%")
SEEDED = Case(PAGE, rate=20_000, faults=tuple(map(parse_fault, RANDOM_FAULTS)), seed=7)
RUNS = 20
WAIT = 40
WAITING_LOOPS = {"delay()": "delay(1000);", "polling millis()": "if (millis() > 99000) PORTB = 1;"}


@contextlib.contextmanager
def busy_cores() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for _ in range(os.cpu_count() or 1):
            process = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: pass"]))
            stack.callback(process.kill)
        yield


def time_waiting(loop: str) -> float:
    """The host's seconds for a sketch that only waits."""
    with tempfile.TemporaryDirectory() as folder:
        sketch = Path(folder, "Waiting.ino")
        sketch.write_text(f"void setup() {{}}\nvoid loop() {{ {loop} }}\n")
        firmware = build_sketch(sketch).elf
        with VirtualBoard(firmware=firmware) as board, board.power_on(("127.0.0.1", 0)) as step:
            start = time.perf_counter()
            while step(WAIT, {}).now < WAIT:
                pass
            return time.perf_counter() - start


def main() -> None:
    for name, loop in WAITING_LOOPS.items():
        print(f"{WAIT} s of a sketch in {name}: {time_waiting(loop):.1f} s")
    with Bench(load_settings({"port": "virtual"})) as bench:
        bench.ready()
        start = time.perf_counter()
        stalled = bench.run(STALL)
        print(f"a 60 s stall: {stalled.verdict} in {time.perf_counter() - start:.1f} s")
        with busy_cores():
            results = [bench.run(SEEDED) for _ in range(RUNS)]
    times = [result.board_time or 0 for result in results]
    print(
        f"one seed with every core busy: {sum(result.passed for result in results)} of {RUNS} "
        f"passed, in {min(times):.3f} to {max(times):.3f} s of board time "
        f"({max(times) / min(times) - 1:.2%} apart)"
    )


if __name__ == "__main__":
    main()
