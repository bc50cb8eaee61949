"""What changed from night to night: new failures, fixes and flaky tests."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from rig.report.record import NightVerdict, Outcome, SavedNight

RECENT_NIGHTS = 14
# A break and its fix are two changes; a third is a habit.
_FLAKY_CHANGES = 3


@dataclass(frozen=True)
class LastFailure:
    """A test's latest failure, and the night on which that run of failures began."""

    outcome: Outcome
    run: SavedNight
    since: SavedNight


@dataclass
class Changes:
    run: SavedNight
    new: list[LastFailure] = field(default_factory=list)
    lasting: list[LastFailure] = field(default_factory=list)
    fixed: list[LastFailure] = field(default_factory=list)


def same_bench(runs: Sequence[SavedNight]) -> list[SavedNight]:
    """The runs on the latest known bench, with those that never reached a board."""
    latest = next((run.night.bench for run in reversed(runs) if run.night.bench), None)
    label = latest and latest.label
    return [run for run in runs if not run.night.bench or run.night.bench.label == label]


def trace_changes(runs: Sequence[SavedNight]) -> list[Changes]:
    """Each night against each test's last verdict on its bench. Only a pass or a failure is one."""
    benches: dict[str | None, dict[str, LastFailure]] = {}
    traced, label = [], None
    for run in runs:
        changes = Changes(run)
        label = run.night.bench.label if run.night.bench else label
        failing = benches.setdefault(label, {})
        for outcome in run.night.outcomes:
            earlier = failing.get(outcome.id)
            if outcome.verdict == "failed":
                failing[outcome.id] = LastFailure(outcome, run, earlier.since if earlier else run)
                (changes.lasting if earlier else changes.new).append(failing[outcome.id])
            elif outcome.verdict == "known":
                failing.pop(outcome.id, None)
            elif outcome.verdict == "passed" and earlier:
                changes.fixed.append(failing.pop(outcome.id))
        if run.night.verdict != "error":
            # A step, such as the build, is recorded only when it fails.
            for test, failure in list(failing.items()):
                if failure.outcome.stage == "night" and failure.run is not run:
                    changes.fixed.append(failing.pop(test))
        traced.append(changes)
    return traced


def recent_verdicts(runs: Sequence[SavedNight]) -> dict[str, list[NightVerdict | None]]:
    """For each test that failed on one of these nights, its verdict on all of them."""
    nights = [{each.id: each.verdict for each in run.night.outcomes} for run in runs]
    failed = {test for night in nights for test, verdict in night.items() if verdict == "failed"}
    return {test: [night.get(test) for night in nights] for test in sorted(failed)}


def is_flaky(verdicts: Sequence[NightVerdict | None], runs: Sequence[SavedNight]) -> bool:
    """It keeps changing, or it both passed and failed with the same commit and build."""
    judged = [
        (verdict, (run.night.commit, run.night.bench and run.night.bench.build_id))
        for verdict, run in zip(verdicts, runs, strict=True)
        if verdict in ("passed", "failed")
    ]
    changes = sum(before != after for (before, _), (after, _) in pairwise(judged))
    passed = {version for verdict, version in judged if verdict == "passed" and any(version)}
    failed = {version for verdict, version in judged if verdict == "failed"}
    return changes >= _FLAKY_CHANGES or bool(passed & failed)
