"""What a day of polling once a minute costs: python -m benchmarks.waiting [HOURS] [WAYS]

It uses the sketchbook in ARDUINO_DIRECTORIES_USER, or else the tests' stand-in libraries.
"""

import os
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from pathlib import Path

from rig.build.sketch import build_sketch
from rig.server import make_plan
from rig.server.lock_step import BoardEvent, ServerSide, Step, Stepper
from rig.server.running import Server
from rig.virtual import VirtualBoard

SKETCHES = Path(__file__).parents[1] / "tests" / "sketches"
WAYS = {
    "d": "delay()",
    "m": "millis()",
    "c": "millis(), maintain(), server.available(), client.available()",
    "n": "millis(), maintain(), delay(1)",
    "a": "millis(), analogRead(), the watchdog",
    "b": "millis(), a blinking LED",
    "s": "millis() / 1000",
    "o": "millis() % interval",
    "u": "micros()",
    "t": "counted turns of delay(10)",
    "e": "a sum of elapsed times",
    "f": "millis() in floating point",
}


def run(
    board: VirtualBoard, typed: Sequence[tuple[float, bytes]], seconds: float
) -> list[BoardEvent]:
    """The events from power-on, with a server that answers each request."""
    stepper: Future[Stepper] = Future()
    over, now = threading.Event(), 0.0
    events: list[BoardEvent] = []

    def step(until: float | None, connections: Mapping[int, ServerSide]) -> Step:
        nonlocal now
        if over.is_set() or not stepper.done():
            time.sleep(0.001)
            return Step(now)
        try:
            done = stepper.result()(seconds if until is None else min(until, seconds), connections)
        except BaseException:
            over.set()
            raise
        events.extend(done.events)
        if (now := done.now) >= seconds:
            over.set()
        return done

    with (
        Server() as server,
        server.play(make_plan(b"21.5\n"), step, any_path=True) as serving,
        board.power_on(serving.address, typed) as ready,
    ):
        stepper.set_result(ready)
        over.wait()
    return events


def cpu_seconds(board: VirtualBoard) -> float:
    """Of this process and the board's."""
    nanoseconds = Path(f"/proc/{board.channel.process.pid}/schedstat").read_text().split()[0]
    return time.process_time() + int(nanoseconds) / 1e9


def main(hours: str = "24", ways: str = "".join(WAYS)) -> None:
    os.environ.setdefault("ARDUINO_DIRECTORIES_USER", str(SKETCHES / "known"))
    seconds = float(hours) * 3600
    with VirtualBoard(firmware=build_sketch(SKETCHES / "Waiter").elf) as board:
        for way in ways:
            start = cpu_seconds(board)
            events = run(board, [(0, f"{way}60000\n".encode())], seconds)
            cost = cpu_seconds(board) - start
            rounds = sum(event.kind == "connect" for event in events)
            print(f"{cost:7.2f} CPU s {seconds / cost:7.0f}x {rounds:5} rounds  {WAYS[way]}")


if __name__ == "__main__":
    main(*sys.argv[1:])
