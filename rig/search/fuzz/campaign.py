"""One run of the fuzzer: cases go to the workers until one fails or the time is up."""

import contextlib
import itertools
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from multiprocessing.connection import wait
from random import Random
from typing import NamedTuple

from rig.case import Case
from rig.check.devices import OtherChip
from rig.errors import BenchError, RigError, UsageError
from rig.result import Result
from rig.search.fuzz.cases import CaseMaker
from rig.search.fuzz.corpus import Corpus
from rig.search.fuzz.hardware import random_hardware
from rig.search.fuzz.worker import Worker
from rig.settings import Settings
from rig.virtual.network.chips import CHIPS

# Each board runs so many cases in a row, so each of them meets the state that others have left.
_CASES_ON_A_BOARD = 100
_DEFAULT_SHIELD = "w5100"


class Finding(NamedTuple):
    settings: Settings
    case: Case
    # An error if the firmware failed before it could be given the case.
    failure: Result | RigError


@dataclass
class _Post:
    """What a worker is busy with."""

    worker: Worker
    settings: Settings
    case: Case
    cases_left: int = _CASES_ON_A_BOARD


class Campaign:
    def __init__(
        self, settings: Settings, maker: CaseMaker, corpus: Corpus, say: Callable[[str], None]
    ) -> None:
        self._settings, self._maker, self._corpus, self._say = settings, maker, corpus, say
        self._boards = (Random(f"board {settings.seed} {n}") for n in itertools.count())
        self._shields = sorted(CHIPS)
        self.outcomes: Counter[str] = Counter()

    def run(
        self, budget: float, most_cases: int | None, jobs: int, progress: Callable[[], None]
    ) -> Finding | None:
        deadline = time.monotonic() + budget
        cases = itertools.islice(self._cases(deadline - budget / 2), most_cases)
        with contextlib.ExitStack() as workers:
            posts = {}
            for number, case in zip(range(jobs), cases, strict=False):
                worker = workers.enter_context(contextlib.closing(Worker()))
                settings = self._other_hardware() if number else self._settings
                posts[worker.connection] = _Post(worker, settings, case)
                worker.send(settings, case)
            while posts and (left := deadline - time.monotonic()) > 0:
                answered = wait(posts, min(left, 1))
                for post in [post for key, post in posts.items() if key in answered]:
                    if finding := self._take_answer(post):
                        return finding
                    if not self._send_next(post, cases):
                        del posts[post.worker.connection]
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

    def _send_next(self, post: _Post, cases: Iterator[Case]) -> bool:
        if (case := next(cases, None)) is None:
            return False
        if post.cases_left <= 0:
            post.settings, post.cases_left = self._other_hardware(), _CASES_ON_A_BOARD
        post.case = case
        post.worker.send(post.settings, case)
        return True

    def _take_answer(self, post: _Post) -> Finding | None:
        answer = post.worker.receive()
        if isinstance(answer, RigError):
            post.cases_left = 0
            return self._judge_start(post, answer)
        post.cases_left -= 1
        self.outcomes[answer.outcome or "error"] += 1
        if answer.failure:
            return Finding(post.settings, answer.failure.case or post.case, answer.failure)
        self._corpus.offer(post.case, answer.branches)
        return None

    def _judge_start(self, post: _Post, error: RigError) -> Finding | None:
        """Firmware need not know every shield and card, if it says so."""
        settings, shield = post.settings, post.settings.shield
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
            return Finding(settings, post.case, error)
        return None
