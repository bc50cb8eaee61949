"""What can go wrong between rounds: a sketch stops, races, resets in a loop, or sends twice."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from rig.check.reference import Reference
from rig.check.rounds import Judged
from rig.drivers.rounds import Round
from rig.drivers.run import Run
from rig.errors import FirmwareError
from rig.outputs.requests import is_accepted, reading_in

# So many in a row are no accident.
_IN_A_ROW = 3
OF_THE_CLOCK_OR_INPUTS = frozenset(("clock-wrap", "analog"))
_FAR_TOO_FAST, _SHORTEST_PERIOD = 0.25, 0.5


def reset_loop(run: Run) -> FirmwareError | None:
    """A sketch that says why it restarts, in words that it has not at each start, means to."""
    resets = [event for event in run.events if event.kind == "reset"]
    requests = [each.requested_at for each in run.exchanges]
    for first, last in zip(resets, resets[_IN_A_ROW - 1 :], strict=False):
        if any(first.time < time < last.time for time in requests):
            continue
        between = (e for e in run.events if first.time < e.time < last.time)
        if run.exchanges and any(event.kind == "refused" for event in between):
            continue
        cause = "the watchdog resets it" if first.data == b"watchdog" else "it restarts"
        seconds = (last.time - first.time) / (_IN_A_ROW - 1)
        return FirmwareError(
            f"{cause} every {seconds:.3g} s, before it has come as far as a request"
        ).named("crash", "reset-loop")
    return None


def failures_between(
    judged: Sequence[Judged], attempts: Sequence[Round], run: Run, reference: Reference
) -> Iterator[FirmwareError]:
    yield from _resending(attempts, reference)
    if reference.rhythm.gaps:
        yield from _racing(judged, run, reference.rhythm.gaps[0])
        yield from _no_recovery(judged, attempts, run, reference)


def _no_recovery(
    judged: Sequence[Judged], attempts: Sequence[Round], run: Run, reference: Reference
) -> Iterator[FirmwareError]:
    wanted = reference.waiting_for(run.case).rounds
    made = [round for round in attempts if round.exchanges]
    if not made and run.hardware.met & run.hardware.faults - OF_THE_CLOCK_OR_INPUTS:
        # Many a sound sketch says that it has no network or no card, and then waits for a person.
        return
    if len(made) < wanted:
        failed = next((each for each in judged if not each.is_right and each.round.exchanges), None)
        after = f"after round {len(made)}" if made else "after its first try"
        verb = (
            "stops for good" if run.stop == "halt" else f"makes no request for {run.waited:.0f} s"
        )
        text = f"{after} it {verb}, although the server is there again"
        if not (is_after_trouble := bool(failed) or _is_disturbed(run)):
            text = f"{after} it {verb}; if it is meant to stop, give --rounds {len(made)}"
        if (last := judged[-1].said).line and last.readings[0] == "failure":
            text += f'. It last said "{last.line.text.decode(errors="replace")[:60]}"'
        yield FirmwareError(text).named("hang", "no-recovery" if is_after_trouble else "stops")
    elif run.case.rounds and not judged[-1].is_right and _is_undisturbed(judged[-1].round, run):
        yield FirmwareError(
            f"it does not recover: round {judged[-1].round.number} fails too, although the server "
            "is well again"
        ).named("gave-up", "no-recovery")


def _is_undisturbed(round: Round, run: Run) -> bool:
    attempts = [each.attempt for each in round.exchanges]
    is_hit = any(f.is_on(n) and f.name != "error-page" for f in run.case.faults for n in attempts)
    return bool(attempts) and not is_hit and _is_disturbed(run)


def _is_disturbed(run: Run) -> bool:
    return bool(run.case.faults or run.hardware.faults - OF_THE_CLOCK_OR_INPUTS)


def is_upset_by_its_start(run: Run, attempts: Sequence[Round], reference: Reference) -> bool:
    """The clock that is to wrap starts high, which may disturb a sound sketch from power-on."""
    if not (gaps := reference.rhythm.gaps) or not any(
        "clock-wrap" in q for q in run.hardware.quirks
    ):
        return False
    early = [b.start - a.start for a, b in pairwise(attempts[1:4])]
    return len(early) < 2 or not all(gaps[0] / 2 <= gap <= 2 * gaps[1] for gap in early)


def _racing(judged: Sequence[Judged], run: Run, usual: float) -> Iterator[FirmwareError]:
    """After a failure a sketch may rightly catch up, so only rounds without any are held to it."""
    if usual < _SHORTEST_PERIOD or _is_disturbed(run) or not all(e.is_right for e in judged):
        return
    gaps = [(b.round.start - a.round.start, b.round) for a, b in pairwise(judged)]
    for is_fast, group in groupby(gaps, lambda gap: gap[0] < _FAR_TOO_FAST * usual):
        if is_fast and len(fast := list(group)) >= _IN_A_ROW:
            yield FirmwareError(
                f"from round {fast[0][1].number} on, at {fast[0][1].start:.0f} s, its rounds come "
                f"every {fast[-1][0]:.2g} s instead of every {usual:.3g} s"
            ).named("wrong", "too-fast")


def _resending(attempts: Sequence[Round], reference: Reference) -> Iterator[FirmwareError]:
    """A reading that the server has accepted is sent again, sooner or more often than ever."""
    if not reference.is_upload:
        return

    def readings(round: Round) -> tuple[bytes, ...] | None:
        replies = round.replies.values()
        is_in_time = all(is_accepted(each) and each.looks_complete for each in replies)
        return tuple(map(reading_in, replies)) if replies and is_in_time else None

    assert reference.runs
    gaps = reference.rhythm.gaps
    clean = [
        readings(round)
        for round in reference.good
        if round.exchanges[0] in reference.runs.clean.exchanges
    ]
    is_new_each_time = len(set(clean)) >= _IN_A_ROW
    for reading, group in groupby(attempts, readings):
        same = list(group)
        if reading and len(same) >= (_IN_A_ROW if gaps else len({*clean}) + 2):
            is_hasty = not gaps or same[-1].start - same[0].start < gaps[0] / 2 * (len(same) - 1)
            if is_hasty or is_new_each_time:
                status = next(iter(same[0].replies.values())).status
                yield FirmwareError(
                    f"it sent the same reading {len(same)} times, although the server accepted "
                    f"it each time with HTTP {status}"
                ).named("wrong", "resent")
