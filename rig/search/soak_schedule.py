"""What goes wrong in a soak and when; and the least of that which still makes it fail."""

import math
import random
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from rig.bench import Bench
from rig.case import Case
from rig.case.model import MOST_ROUNDS
from rig.drivers.parts import CALM_ROUNDS
from rig.result import Result
from rig.search.survey_cases import Subject
from rig.server import Fault, parse_fault

# None of them passes for another page, whose right output would need a run of its own.
_FAULTS = (
    *("close@{share}%", "close@{share}%", "close@head", "reset@{share}%", "hang@{share}%", "hang"),
    *("status:503", "status:500 error-page", "stall@{share}%:300ms", "stall@{share}%:6s"),
    *("delay:2s", "segment:20-60"),
)
_IN_A_ROW = (1, 1, 1, 1, 1, 2, 3, 6)
_SHARE_OF_OUTAGES, _SHORTEST_OUTAGE, _LONGEST_OUTAGE = 0.25, 10.0, 600.0
# Rounds from one trouble to the next, on average; in a long soak more, so that they stay few.
_USUAL_GAP, _MOST_TROUBLES = 20, 1000
_HOUR, _DAY, _SHORTEST_LEASE, _ROUNDS_A_LEASE = 3600, 86_400, 120, 6
# The same bug shows as one or the other, by what came before it.
_SAME_PROBLEM = {"stops": "no-recovery", "gave-up": "no-recovery", "false-success": "wrong-output"}


class Trouble(NamedTuple):
    """A fault in `length` rounds in a row, or an outage of `length` seconds."""

    round: int
    # Faults as they are written, `refuse`, or the part of the network that is away.
    what: str
    length: int = 1
    is_outage: bool = False
    # Which of the round's requests it hits.
    request: int = 1


@dataclass(frozen=True)
class Schedule:
    subject: Subject
    troubles: tuple[Trouble, ...] = ()
    # Whether the address stops working when its lease ends, and the seconds if they are chosen.
    is_strict: bool = False
    lease: int | None = None
    rounds: int | None = None

    @property
    def outage_starts(self) -> list[float]:
        return [self._start(each) for each in self.troubles if each.is_outage]

    def case(self) -> Case:
        windows = ",".join(
            f"{each.what}@{self._start(each):.3f}s+{each.length}s"
            for each in self.troubles
            if self._is_quirk(each)
        )
        quirks = [f"outage={windows}"] * bool(windows) + ["strict-lease"] * self.is_strict
        quirks += [f"lease={self.lease}"] * bool(self.lease)
        faults = (f for each in self.troubles if not self._is_quirk(each) for f in self._of(each))
        clean = self.subject.clean
        return Case(
            clean.page,
            faults=tuple(faults),
            seed=clean.seed,
            quirks=tuple(quirks),
            rounds=self.rounds,
        )

    def span(self, trouble: Trouble) -> int:
        """In rounds."""
        period = self.subject.rhythm.period if trouble.is_outage else 1
        return math.ceil(trouble.length / period)

    def packed(self, troubles: Sequence[Trouble]) -> "Schedule":
        """These alone, as soon after the first round, and after each other, as makes sense."""
        moved, number = [], 2
        for trouble in troubles:
            moved.append(trouble._replace(round=number))
            number += self.span(trouble) + 1
        return replace(self, troubles=tuple(moved))

    def without(self, troubles: Sequence[Trouble]) -> "Schedule":
        """It lasts as long: the rounds that they have cost now reach the server."""
        left_out = set(troubles)
        kept = tuple(each for each in self.troubles if each not in left_out)
        gained = sum(self.span(each) for each in troubles if each.is_outage)
        return replace(self, troubles=kept, rounds=min((self.rounds or 1) + gained, MOST_ROUNDS))

    def before(self, attempt: int, seconds: float) -> list[Trouble]:
        return [
            each
            for each in self.troubles
            if (self._start(each) < seconds if self._is_quirk(each) else self._at(each) <= attempt)
        ]

    def _is_quirk(self, trouble: Trouble) -> bool:
        return trouble.is_outage and trouble.what != "refuse"

    def _start(self, trouble: Trouble) -> float:
        rhythm = self.subject.rhythm
        return rhythm.first_at + (trouble.round - 1.5) * rhythm.period

    def _at(self, trouble: Trouble) -> int:
        return self.subject.rhythm.attempt(trouble.round, trouble.request)

    def _of(self, trouble: Trouble) -> Iterator[Fault]:
        first = self._at(trouble)
        if trouble.is_outage:
            yield parse_fault(f"refuse:{trouble.length}s/{first}")
            return
        last = first + (trouble.length - 1) * self.subject.rhythm.requests
        attempts = f"{first}-{last}" if last > first else str(first)
        yield from (parse_fault(f"{text}/{attempts}") for text in trouble.what.split())


def schedule_for(
    subject: Subject, seconds: float, has_faults: bool, has_own_lease: bool = False
) -> Schedule:
    rhythm, generator = subject.rhythm, random.Random(f"soak {subject.clean.seed}")
    lease = max(min(seconds / 3, _DAY), _HOUR, _ROUNDS_A_LEASE * rhythm.period)
    schedule = Schedule(
        subject,
        is_strict=subject.has_quirks,
        lease=round(lease) if subject.has_quirks and not has_own_lease else None,
    )
    rounds = int((seconds - rhythm.first_at) / rhythm.period)
    gap = max(min(_USUAL_GAP, rounds // 8), rounds // _MOST_TROUBLES, 1)
    troubles, number = [], 1 + generator.randint(1, gap)
    while has_faults and number < rounds - CALM_ROUNDS:
        trouble = _random_trouble(generator, subject, number)
        if number + schedule.span(trouble) > rounds - CALM_ROUNDS:
            trouble = Trouble(number, "status:503")
        troubles.append(trouble)
        number += schedule.span(trouble) + CALM_ROUNDS + generator.randint(gap // 4 + 1, 2 * gap)
    return replace(schedule, troubles=tuple(troubles))


def _random_trouble(generator: random.Random, subject: Subject, number: int) -> Trouble:
    rhythm = subject.rhythm
    if generator.random() > _SHARE_OF_OUTAGES:
        text = generator.choice(_FAULTS).format(share=generator.randrange(100))
        request = generator.randint(1, rhythm.requests)
        return Trouble(number, text, generator.choice(_IN_A_ROW), request=request)
    parts = ["refuse", *["server", "cable", "dhcp"] * subject.has_quirks]
    parts += ["dns"] * (subject.has_quirks and subject.looks_up_a_name)
    longest = max(min(_LONGEST_OUTAGE, 20 * rhythm.period), _SHORTEST_OUTAGE)
    length = max(generator.uniform(_SHORTEST_OUTAGE, longest), 1.5 * rhythm.period)
    return Trouble(number, generator.choice(parts), math.ceil(length), is_outage=True)


class _OutOfTime(Exception):
    pass


class SoakShrinker:
    """`best` is the least so far that fails alike, and `result` is how; also if it is interrupted.

    Until a try has failed, they are the soak up to its failure.
    """

    def __init__(self, bench: Bench, schedule: Schedule, failure: Result) -> None:
        assert failure.run
        self._bench, self._kind, run = bench, _kind(failure), failure.run
        attempts = [each.attempt for each in run.exchanges if each.attempt] or [0]
        met = schedule.before(attempts[-1] + 1, run.end)
        start = run.exchanges[0].requested_at if run.exchanges else 0
        survived = set(schedule.before(attempts[0] - 1, start))
        self._recent = [each for each in met if each not in survived]
        self._tail = (run.case.rounds or 1) - run.earlier.served_rounds
        by_the_clock = math.ceil(run.end / schedule.subject.rhythm.period) + CALM_ROUNDS
        self._rounds_by_the_clock = min(max(by_the_clock, run.case.rounds or 1), MOST_ROUNDS)
        self.best = replace(schedule, troubles=tuple(met), rounds=run.case.rounds)
        self.result = failure
        self.has_failed_again = self.is_finished = False

    def run(self, budget: float, progress: Callable[[int], None]) -> None:
        self._deadline, self._progress = time.monotonic() + budget, progress
        self._tried: set[Case] = set()
        try:
            if any(map(self._fails, self._first_guesses())):
                while any([self._fewer_rounds(), self._fewer_troubles(), self._plainer()]):
                    pass
            self.is_finished = True
        except _OutOfTime:
            pass

    def _first_guesses(self) -> Iterator[Schedule]:
        """The cheapest first, since the whole soak may take as long again."""
        whole = self.best
        if self.result.problem == "lease-not-renewed" and whole.lease:
            period = whole.subject.rhythm.period
            lease = max(_SHORTEST_LEASE, math.ceil(2.5 * period))
            yield replace(whole, troubles=(), lease=lease, rounds=math.ceil(lease / period) + 3)
        for troubles in (*([each] for each in self._recent), self._recent, whole.troubles):
            packed = whole.packed(troubles)
            last = max((each.round + whole.span(each) for each in packed.troubles), default=0)
            yield replace(packed, rounds=min(last + self._tail, whole.rounds or 1))
        yield replace(whole, troubles=(), rounds=self._rounds_by_the_clock)
        yield whole

    def _fewer_rounds(self) -> bool:
        low, most, told = 1, self.best.rounds or 1, self.result.round or 1
        # Most failures need just the round that they name, or the one that should follow it.
        likely = [told, told + 1, told - 1, most - 1]
        while low < (high := self.best.rounds or 1):
            likely = [each for each in likely if low <= each < high]
            # A short try is a cheap one.
            middle = likely[0] if likely else min((low + high) // 2, 4 * low)
            if not self._fails(replace(self.best, rounds=middle)):
                low = middle + 1
        return high < most

    def _fewer_troubles(self) -> bool:
        before = size = len(self.best.troubles)
        while size:
            for start in reversed(range(0, len(self.best.troubles), size)):
                self._fails(self.best.without(self.best.troubles[start : start + size]))
            size //= 2
        return len(self.best.troubles) < before

    def _plainer(self) -> bool:
        best = self.best
        candidates = [best.packed(best.troubles), replace(best, is_strict=False, lease=None)]
        for index, trouble in enumerate(best.troubles):
            least = math.ceil(1.5 * best.subject.rhythm.period) if trouble.is_outage else 1
            shorter = (least, trouble.length // 2, trouble.length - (not trouble.is_outage))
            for length in (each for each in shorter if least <= each < trouble.length):
                troubles = [*best.troubles]
                troubles[index] = trouble._replace(length=length)
                candidates.append(replace(best, troubles=tuple(troubles)))
        return any(self._fails(each) for each in candidates if each != best)

    def _fails(self, schedule: Schedule) -> bool:
        if (case := schedule.case()) in self._tried:
            return False
        subject, left = schedule.subject, self._deadline - time.monotonic()
        if not subject.has_quirks and (case.rounds or 1) * subject.rhythm.period > left:
            # On the wall clock it would take too long.
            return False
        if left <= 0 and (self.has_failed_again or not subject.has_quirks):
            raise _OutOfTime
        self._tried.add(case)
        self._progress(len(self._tried))
        if _kind(result := self._bench.run(case, with_replay=False)) != self._kind:
            return False
        self.best, self.result, self.has_failed_again = schedule, result, True
        return True


def _kind(result: Result) -> tuple[str, str | None]:
    return result.verdict, _SAME_PROBLEM.get(result.problem or "", result.problem)
