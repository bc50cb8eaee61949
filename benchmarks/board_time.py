"""What a stall costs, and whether a busy host changes a result: python -m benchmarks.board_time"""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Iterator

from rig.bench import Bench
from rig.case import Case
from rig.pages import load_page
from rig.paths import bundled
from rig.server import Policy, parse_fault
from rig.settings import load_settings

PAGE = load_page(bundled("fixtures/pages/blog.html"))
STALL = Case(PAGE, faults=(parse_fault("stall@2048:60s"),), policy=Policy(idle=90))
RANDOM_FAULTS = ("jitter:20ms/all", "segment:1-300/all", "reset@40%")
SEEDED = Case(PAGE, rate=20_000, faults=tuple(map(parse_fault, RANDOM_FAULTS)), seed=7)
RUNS = 20


@contextlib.contextmanager
def busy_cores() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for _ in range(os.cpu_count() or 1):
            process = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: pass"]))
            stack.callback(process.kill)
        yield


def main() -> None:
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
