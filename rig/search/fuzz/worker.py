"""A process with a virtual board, which runs the cases that it is sent."""

import contextlib
import multiprocessing
import signal
import sys
from multiprocessing.connection import Connection
from typing import NamedTuple

from rig import causes
from rig.bench import Bench
from rig.case import Case
from rig.console import QuietConsole
from rig.errors import BenchError, RigError
from rig.result import Result
from rig.settings import Settings


class Trial(NamedTuple):
    """How a case went."""

    branches: frozenset[int]
    outcome: str | None
    failure: Result | None


class Worker:
    """It answers each case with a `Trial`, or with the error that kept its bench from running."""

    def __init__(self) -> None:
        self.connection, far_end = multiprocessing.Pipe()
        self._process = multiprocessing.get_context("spawn").Process(target=_work, args=[far_end])
        with far_end:
            self._process.start()

    def send(self, settings: Settings, case: Case) -> None:
        self.connection.send((settings, case))

    def receive(self) -> Trial | RigError:
        try:
            answer: Trial | RigError = self.connection.recv()
        except (EOFError, OSError) as error:
            raise BenchError("a fuzzing process has stopped") from error
        return answer

    def close(self) -> None:
        self._process.terminate()
        self.connection.close()
        self._process.join()


def _work(connection: Connection) -> None:
    # Ctrl-C is for the owner. An exception, unlike the default, stops the virtual board too.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with contextlib.suppress(EOFError, ConnectionError), causes.skipped():
        job = connection.recv()
        while True:
            try:
                job = _run_until_other_hardware(connection, *job)
            except RigError as error:
                connection.send(error)
                job = connection.recv()


def _run_until_other_hardware(
    connection: Connection, settings: Settings, case: Case
) -> tuple[Settings, Case]:
    with Bench(settings, QuietConsole()) as bench, bench.reading_the_image():
        assert bench.virtual
        bench.ready(case)
        bench.virtual.record_branches()
        while True:
            result = bench.run(case)
            failure = None if result.passed else result
            connection.send(Trial(bench.virtual.take_branches(), result.outcome, failure))
            wanted, case = connection.recv()
            if wanted != settings:
                return wanted, case
