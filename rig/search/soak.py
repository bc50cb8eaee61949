"""One long power-on with seeded faults and outages, in which every round is judged."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from rig.bench import Bench
from rig.case import Case
from rig.case.model import MOST_ROUNDS
from rig.check.leaks import LeakWatch, TrendPoint
from rig.check.replay import replay_command, save_anywhere
from rig.console import counted, duration
from rig.drivers.run import Run
from rig.errors import UsageError
from rig.result import Result, Verdict
from rig.search.soak_schedule import Schedule, SoakShrinker, schedule_for
from rig.search.survey_cases import Subject

# The longest goes past the wrap of millis().
USUAL_SOAK, LONGEST_SOAK = 86_400, 60 * 86_400
_MOST_WARNINGS = 20


@dataclass
class Soak:
    """What a soak has seen so far. It is filled in as it goes, so an interruption loses little."""

    subject: Subject
    schedule: Schedule
    seconds: float = 0.0
    rounds: Counter[str] = field(default_factory=Counter)
    faults: int = 0
    resets: int = 0
    trend: list[TrendPoint] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # The first part that failed; or else the first that was unclear.
    result: Result | None = None
    # How the soak itself put it, and what shrinking has made of that.
    first_message: str = ""
    shrinking: str = ""

    @property
    def verdict(self) -> Verdict:
        return self.result.verdict if self.result else "passed"

    @property
    def outages(self) -> int:
        return sum(start < self.seconds for start in self.schedule.outage_starts)

    @property
    def summary(self) -> str:
        outcomes = ", ".join(f"{count:,} {name}" for name, count in self.rounds.most_common())
        met = [counted(self.faults, "fault"), counted(self.outages, "outage")]
        met += [counted(self.resets, "reset")] * bool(self.resets)
        rounds = counted(self.rounds.total(), "round") + f" ({outcomes})" * bool(outcomes)
        return f"{rounds} in {duration(self.seconds)}, with {', '.join(met)}"


def plan_soak(bench: Bench, subject: Subject, seconds: float, has_faults: bool = True) -> Soak:
    """Where the clean run is no reference, the soak has its result at once."""
    reference, rhythm = subject.reference, subject.rhythm
    soak = Soak(subject, Schedule(subject))
    if reference.is_broken or reference.flaw:
        return replace(soak, result=bench.run(subject.clean))
    if not subject.is_sketch:
        raise UsageError(
            "a soak needs a sketch that repeats its requests by itself, and this firmware makes "
            "one download when it is told to; for many of those, use `tagrig check --explore N`"
        ).about("does-not-repeat")
    if not rhythm.gaps:
        waited = reference.runs.clean.end if reference.runs else 0
        why = (
            "`rounds = 1` says that this one does not"
            if reference.options.rounds == 1
            else "this one stops for good"
            if reference.runs and reference.runs.clean.stop == "halt"
            else f"this one made no second round in {waited:.0f} s"
            + " (--patience waits longer)" * (not subject.has_quirks)
        )
        raise UsageError(
            f"a soak needs a sketch that repeats its requests, and {why}; `tagrig survey` tests "
            "a sketch that runs once"
        ).about("does-not-repeat")
    if seconds > (longest := longest_soak(subject)):
        raise UsageError(
            f"a soak lasts at most 60 days and about {MOST_ROUNDS:,} rounds; with a round every "
            f"{rhythm.gaps[0]:.3g} s, give --for {longest // 60:.0f}m or less"
        ).about("too-long")
    has_own_lease = any(quirk.startswith("lease") for quirk in bench.settings.quirk)
    return replace(soak, schedule=schedule_for(subject, seconds, has_faults, has_own_lease))


def longest_soak(subject: Subject) -> float:
    gaps = subject.rhythm.gaps
    return min(LONGEST_SOAK, 0.9 * MOST_ROUNDS * gaps[0]) if gaps else LONGEST_SOAK


def run_soak(bench: Bench, soak: Soak, is_enough: Callable[[float], bool]) -> None:
    """`is_enough` is asked at each round, with the board's time. A failure ends the soak too."""
    if soak.result:
        return
    reference, leaks = soak.subject.reference, LeakWatch(soak.subject.rhythm)

    def take(part: Run) -> bool:
        verdict, result = bench.judged(part, reference, leaks.follow(part))
        soak.seconds, soak.trend = max(part.end, soak.seconds), leaks.trend()
        soak.rounds.update(verdict.outcomes)
        soak.faults += sum(_is_hit(each.attempt, part.case) for each in part.exchanges)
        soak.resets += sum(event.kind == "reset" for event in part.events)
        # Growth may level off, so only the last part's word on it counts.
        lasting = (each for each in result.warnings if each not in verdict.warnings)
        kept[:] = list(dict.fromkeys([*kept, *lasting]))[:_MOST_WARNINGS]
        soak.warnings = [*kept, *verdict.warnings]
        is_over = result.verdict in ("failed", "error")
        if is_over or (result.verdict == "unclear" and not soak.result):
            soak.result, soak.first_message = result, result.message
        return is_over

    kept: list[str] = []
    bench.run_in_parts(soak.schedule.case(), reference, is_enough, take)


def shrink_soak(bench: Bench, soak: Soak, budget: float, folder: Path) -> None:
    """Replace a soak's failure by the smallest that is like it, saved as a case in `folder`."""
    failure = soak.result
    if not (failure and failure.run and failure.verdict != "error") or failure.replay:
        return
    shrinker = SoakShrinker(bench, soak.schedule, failure)
    try:
        with bench.console.progress("shrinking", None, " tries") as progress:
            shrinker.run(budget, progress)
    finally:
        case, settings = shrinker.best.case(), bench.settings
        saved = replace(case, saved_as=save_anywhere(bench.console, case, folder))
        replay = replay_command(
            saved, settings.bench_options, settings.quirk, settings.keys_in_file
        )
        soak.result = replace(shrinker.result, replay=replay, case=saved)
        troubles = len(shrinker.best.troubles)
        size = f"{counted(case.rounds or 1, 'round')} and {counted(troubles, 'fault')}"
        if not shrinker.has_failed_again:
            soak.shrinking = f"no try failed again in time, so the case is the soak's {size}"
        elif shrinker.is_finished:
            soak.shrinking = f"shrunk to {size}"
        else:
            soak.shrinking = f"in the time that it had, it was shrunk to {size}"


def _is_hit(attempt: int, case: Case) -> bool:
    return any(fault.is_on(attempt) for fault in case.faults)
