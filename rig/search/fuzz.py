"""Coverage-guided search: cases go to workers with virtual boards until one fails."""

import contextlib
import itertools
import multiprocessing
import signal
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection, wait
from pathlib import Path
from random import Random
from typing import NamedTuple

from rig import causes
from rig.bench import Bench
from rig.build.firmware import Firmware
from rig.case import Case, is_case_file, load_case
from rig.check.replay import save_case
from rig.console import QuietConsole
from rig.drivers.setup import OtherChip
from rig.errors import BenchError, RigError, UsageError
from rig.pages import files_in
from rig.result import Result
from rig.search.explore import CaseMaker, random_hardware
from rig.settings import Settings
from rig.virtual.network.chips import CHIPS

# Each board runs so many cases in a row, so each of them meets the state that others have left.
_CASES_ON_A_BOARD = 100
_DEFAULT_SHIELD = "w5100"


class Corpus:
    """Branches are counted anew in each run, since the firmware may have changed."""

    def __init__(self, folder: Path) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(f"cannot keep the corpus in {folder}: {error.strerror}") from error
        self.folder = folder
        self.cases: list[Case] = []
        self.branches: set[int] = set()

    def stored(self, say: Callable[[str], None]) -> Iterator[Case]:
        """The newest first: they reach the rarest branches, and most of the others too."""
        files = filter(is_case_file, files_in(self.folder))
        for file in sorted(files, key=lambda file: -file.stat().st_mtime):
            try:
                yield load_case(file)
            except UsageError as error:
                say(f"passing over a file of the corpus: {error}")

    def offer(self, case: Case, branches: frozenset[int]) -> None:
        if not branches <= self.branches:
            self.branches |= branches
            self.cases.append(replace(case, saved_as=None, before=()))
            if not case.saved_as:
                save_case(case, self.folder, "fuzz")


class Tried(NamedTuple):
    """How a case went."""

    branches: frozenset[int]
    outcome: str | None
    failure: Result | None


class Worker:
    """It answers each case with a `Tried`, or with the error that kept its bench from running."""

    def __init__(self, firmware: Firmware | None) -> None:
        self.connection, far_end = multiprocessing.Pipe()
        self._process = multiprocessing.get_context("spawn").Process(
            target=_work, args=[far_end, firmware]
        )
        with far_end:
            self._process.start()

    def send(self, settings: Settings, case: Case) -> None:
        self.connection.send((settings, case))

    def receive(self) -> Tried | RigError:
        try:
            answer: Tried | RigError = self.connection.recv()
        except (EOFError, OSError) as error:
            raise BenchError("a fuzzing process has stopped") from error
        return answer

    def close(self) -> None:
        self._process.terminate()
        self.connection.close()
        self._process.join()


def _work(connection: Connection, firmware: Firmware | None) -> None:
    # Ctrl-C is for the owner. An exception, unlike the default, stops the virtual board too.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with contextlib.suppress(EOFError, ConnectionError), causes.skipped():
        job = connection.recv()
        while True:
            try:
                job = _run_until_other_hardware(connection, firmware, *job)
            except RigError as error:
                connection.send(error)
                job = connection.recv()


def _run_until_other_hardware(
    connection: Connection, firmware: Firmware | None, settings: Settings, case: Case
) -> tuple[Settings, Case]:
    with Bench(settings, QuietConsole(), firmware) as bench, bench.reading_the_image():
        assert bench.virtual
        bench.ready(case)
        bench.virtual.record_branches()
        while True:
            result = bench.run(case)
            failure = None if result.passed else result
            connection.send(Tried(bench.virtual.take_branches(), result.outcome, failure))
            wanted, case = connection.recv()
            if wanted != settings:
                return wanted, case


class FuzzFailure(NamedTuple):
    settings: Settings
    case: Case
    # An error if the firmware failed before it could be given the case.
    failure: Result | RigError

    @property
    def verdict(self) -> str:
        return self.failure.verdict if isinstance(self.failure, Result) else "failed"


@dataclass
class _Assignment:
    """What a worker is busy with."""

    worker: Worker
    settings: Settings
    case: Case
    cases_left: int = _CASES_ON_A_BOARD


class Campaign:
    """Every board gets the one `firmware`, so an edit in mid-run changes nothing."""

    def __init__(
        self,
        settings: Settings,
        maker: CaseMaker,
        corpus: Corpus,
        say: Callable[[str], None],
        firmware: Firmware | None = None,
    ) -> None:
        self._firmware = firmware
        self._settings, self._maker, self._corpus, self._say = settings, maker, corpus, say
        self._boards = (Random(f"board {settings.seed} {n}") for n in itertools.count())
        self._shields = sorted(CHIPS)
        self.outcomes: Counter[str] = Counter()
        # The first case that could be read in two ways. The search goes on for a clear failure.
        self.unclear: Result | None = None

    def run(
        self, budget: float, most_cases: int | None, jobs: int, progress: Callable[[], None]
    ) -> FuzzFailure | None:
        deadline = time.monotonic() + budget
        cases = itertools.islice(self._cases(deadline - budget / 2), most_cases)
        with contextlib.ExitStack() as workers:
            busy = {}
            for number, case in zip(range(jobs), cases, strict=False):
                worker = workers.enter_context(contextlib.closing(Worker(self._firmware)))
                settings = self._other_hardware() if number else self._settings
                busy[worker.connection] = _Assignment(worker, settings, case)
                worker.send(settings, case)
            while busy and (left := deadline - time.monotonic()) > 0:
                answered = wait(busy, min(left, 1))
                for job in [job for key, job in busy.items() if key in answered]:
                    if finding := self._take_answer(job):
                        return finding
                    if not self._send_next(job, cases):
                        del busy[job.worker.connection]
                progress()
        return None

    def _cases(self, stored_until: float) -> Iterator[Case]:
        for case in self._corpus.stored(self._say):
            if time.monotonic() > stored_until:
                break
            yield case
        for number in itertools.count():
            generator = Random(f"fuzz {self._settings.seed} {number}")
            yield self._maker.make(generator, self._corpus.cases)

    def _other_hardware(self) -> Settings:
        return random_hardware(next(self._boards), self._settings, self._shields)

    def _send_next(self, job: _Assignment, cases: Iterator[Case]) -> bool:
        if (case := next(cases, None)) is None:
            return False
        if job.cases_left <= 0:
            job.settings, job.cases_left = self._other_hardware(), _CASES_ON_A_BOARD
        job.case = case
        job.worker.send(job.settings, case)
        return True

    def _take_answer(self, job: _Assignment) -> FuzzFailure | None:
        answer = job.worker.receive()
        if isinstance(answer, RigError):
            job.cases_left = 0
            return self._judge_start(job, answer)
        job.cases_left -= 1
        self.outcomes[answer.outcome or "error"] += 1
        if answer.failure and answer.failure.verdict == "unclear":
            self.unclear = self.unclear or answer.failure
            return None
        if answer.failure:
            return FuzzFailure(job.settings, answer.failure.case or job.case, answer.failure)
        self._corpus.offer(job.case, answer.branches)
        return None

    def _judge_start(self, job: _Assignment, error: RigError) -> FuzzFailure | None:
        """Firmware need not know every shield and card, if it says so."""
        settings, shield = job.settings, job.settings.shield
        if settings == self._settings or isinstance(error, UsageError):
            raise error
        is_other_shield = shield and shield != (self._settings.shield or _DEFAULT_SHIELD)
        if is_other_shield and (error.board_status == "no_shield" or isinstance(error, OtherChip)):
            if shield in self._shields:
                self._say(f"passing over the {shield}: {str(error).splitlines()[0]}")
                self._shields.remove(shield)
        elif isinstance(error, BenchError):
            self._say(f"passing over the quirks {', '.join(settings.quirk)}: {error}")
        else:
            if is_other_shield:
                way_out = f"If it is not meant for a {shield}, name its chip with --shield."
                error.args = (f"{error}\n{way_out}",)
            return FuzzFailure(settings, job.case, error)
        return None
