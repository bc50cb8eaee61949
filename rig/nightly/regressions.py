"""What is usual on a bench, so that a night can tell what has become worse.

Each night stores what it was compared with. So nothing is forgotten when old nights are deleted.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import median

from rig.report.record import Night, SweepPoint, Usual, UsualSpeed

# The nights that give the spread, and those whose median is the usual speed.
_REMEMBERED, _SETTLED = 60, 5
# The first nights stored nothing of this, and a drop long ago is no news.
_OLD_NIGHTS = 14
_LEAST_DROP, _LEAST_DROP_ON_HARDWARE, _MOST_DROP = 0.05, 0.1, 0.5
_DEVIATIONS = 6


def usual_after(nights: Sequence[Night]) -> Usual:
    """From the earlier nights of one bench, oldest first."""
    stored = [index for index, night in enumerate(nights) if night.usual]
    since = nights[stored[-1] :] if stored else nights[-_OLD_NIGHTS:]
    usual = (since[0].usual if since else None) or Usual()
    for night in since:
        usual = _learn(usual, night)
    return usual


def following_baseline(usual: Usual, right: Collection[str], speed: float) -> Usual:
    """What the user has given up in the baseline since the last night is no longer usual."""
    if not right:
        return usual
    dropped = {f"survey[{row}]" for row in usual.baseline_right if row not in right}
    is_lowered = 0 < speed < usual.baseline_speed * (1 - _LEAST_DROP)
    kept = [each for each in usual.right if each not in dropped]
    return Usual(kept, [] if is_lowered else usual.speeds, sorted(right), speed)


def fastest_points(night: Night) -> list[SweepPoint]:
    """Of each page, the one at the highest offered rate."""
    rising = sorted(night.sweep, key=lambda point: point.offered or float("inf"))
    return list({point.page: point for point in rising}.values())


def usual_speed(usual: Usual, point: SweepPoint) -> UsualSpeed | None:
    """A page of another size is another page. The first nights did not store the size."""
    same = (
        each
        for each in usual.speeds
        if (each.page, each.offered) == (point.page, point.offered)
        and each.page_bytes in (None, point.page_bytes)
    )
    return next(same, None)


def expected_speed(speed: UsualSpeed) -> float:
    return max(speed.best, median(speed.nights[-_SETTLED:]))


def allowed_drop(speed: UsualSpeed, night: Night) -> float:
    """As a share. Tonight's own spread does not count, since an erratic speed may be the bug."""
    # From night to night, so that a gain in speed is not taken for noise.
    steps = [abs(after / before - 1) for before, after in pairwise(speed.nights)]
    between = _DEVIATIONS * median(steps) if len(steps) > 2 else 0
    within = 2 * median(speed.spreads or [0])
    least = _LEAST_DROP if night.bench and night.bench.virtual else _LEAST_DROP_ON_HARDWARE
    return min(max(least, between, within), _MOST_DROP)


def is_slower(achieved: float, speed: UsualSpeed, night: Night) -> bool:
    return achieved < expected_speed(speed) * (1 - allowed_drop(speed, night))


def _learn(usual: Usual, night: Night) -> Usual:
    """Only what is as good or better."""
    right = {f"survey[{row.plan}]" for row in night.survey if row.outcome == "right"}
    right |= {outcome.id for outcome in night.outcomes if outcome.is_right}
    speeds = {(each.page, each.offered): each for each in usual.speeds}
    for point in fastest_points(night):
        old = usual_speed(usual, point)
        if point.passed and point.achieved and not (old and is_slower(point.achieved, old, night)):
            speeds[point.page, point.offered] = _with_night(old, point, point.achieved)
    return replace(usual, right=sorted(right.union(usual.right)), speeds=list(speeds.values()))


def _with_night(old: UsualSpeed | None, point: SweepPoint, achieved: float) -> UsualSpeed:
    nights = [*(old.nights if old else ()), achieved][-_REMEMBERED:]
    old = old or UsualSpeed(point.page, point.offered, nights)
    spreads = old.spreads + ([] if point.spread is None else [point.spread])
    # It never falls, or a small loss each night would never show.
    best = max(old.best, median(nights[-_SETTLED:]) if len(nights) >= _SETTLED else 0)
    return replace(
        old, page_bytes=point.page_bytes, nights=nights, spreads=spreads[-_REMEMBERED:], best=best
    )
