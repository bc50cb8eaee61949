"""The throttle on the wall clock, as a client on a loopback socket sees it.

    python -m benchmarks.throttle

Error is that of the rate over 5 s. Drift is how much later against the schedule bytes come in the
last second than in the first. Step is the largest write planned, and burst the largest single
read. A host that holds the client back inflates the burst, so a rate that misses is tried again.
The exit status is 1 if a target is missed.
"""

import platform
import socket
import sys
import time
from itertools import pairwise
from statistics import median
from typing import NamedTuple
from urllib.parse import urlsplit

from rig.server import format_rate, make_plan
from rig.server.responses import respond
from rig.server.running import Server
from rig.server.steps import steps_of

RATES = (10, 99, 300, 2_000, 20_000, 150_000, 1_000_000)
SECONDS, TRIES = 5, 3
ERROR_LIMIT, DRIFT_LIMIT, STEP_TIME = 0.02, 0.01, 0.02


class Figures(NamedTuple):
    rate: int
    error: float
    drift: float
    step: int
    burst: int

    @property
    def is_on_target(self) -> bool:
        return (
            abs(self.error) <= ERROR_LIMIT
            and abs(self.drift) <= DRIFT_LIMIT
            and max(self.step, self.burst) <= max(1, self.rate * STEP_TIME)
        )

    def __str__(self) -> str:
        return (
            f"{format_rate(self.rate):>6}{self.error:+9.2%}{self.drift * 1000:+7.1f} ms"
            f"{self.step:7} B{self.burst:7} B{self.burst / self.rate * 1000:7.1f} ms"
        )


def arrivals(url: str) -> list[tuple[float, int]]:
    """For each read of the body: the seconds since the headers, and the bytes so far."""
    parts = urlsplit(url)
    with socket.create_connection((parts.hostname, parts.port or 80), SECONDS) as client:
        client.sendall(f"GET {parts.path} HTTP/1.1\r\nHost: {parts.netloc}\r\n\r\n".encode())
        with client.makefile("rb") as stream:
            while stream.readline().strip():
                pass
            start, total, reads = time.perf_counter(), 0, []
            while data := stream.read1(1 << 20):
                total += len(data)
                reads.append((time.perf_counter() - start, total))
    return reads


def measure(rate: int) -> Figures:
    plan = make_plan(bytes(rate * SECONDS), rate=rate)
    with Server() as server, server.play(plan) as showing:
        reads = arrivals(showing.url)
    lateness = [seconds - total / rate for seconds, total in reads]
    second = len(reads) // SECONDS
    totals = [0, *(total for _, total in reads)]
    steps = steps_of(respond(plan.behaviour(1)[0]), plan.rate)
    return Figures(
        rate,
        error=totals[-1] / reads[-1][0] / rate - 1,
        drift=median(lateness[-second:]) - median(lateness[:second]),
        step=max(len(step.data) for step in steps if step.event == "write"),
        burst=max(after - before for before, after in pairwise(totals)),
    )


def is_met(rate: int) -> bool:
    for _ in range(TRIES):
        figures = measure(rate)
        print(figures, "" if figures.is_on_target else "  missed", sep="", flush=True)
        if figures.is_on_target:
            return True
    return False


def main() -> int:
    print(f"Python {platform.python_version()} on {platform.machine()}")
    print(f"{'rate':>6}{'error':>9}{'drift':>10}{'step':>9}{'largest burst':>19}")
    if missed := [format_rate(rate) for rate in RATES if not is_met(rate)]:
        print(f"Missed in {TRIES} tries: {', '.join(missed)}", file=sys.stderr)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
