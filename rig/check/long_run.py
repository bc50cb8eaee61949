"""What can go wrong between rounds: a sketch stops, races, resets in a loop, or sends twice."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from rig.check.leaks import Leak, leak_watch
from rig.check.reference import Reference
from rig.check.rounds import Judged
from rig.drivers.rounds import Round, requests_among, split, target_of
from rig.drivers.run import Run
from rig.errors import FirmwareError
from rig.outputs.differences import quoted
from rig.outputs.requests import is_accepted, reading_in
from rig.server import Exchange
from rig.virtual.quirks import Quirks

# So many in a row are no accident.
_IN_A_ROW = 3
OF_THE_CLOCK_OR_INPUTS = frozenset(("clock-wrap", "analog"))
_FAR_TOO_FAST, _SHORTEST_PERIOD = 0.25, 0.5
# After a failure a sketch may make up the rounds that it has missed, and so many more.
_EXTRA_ROUNDS = 20
# In a shorter run, a buffer that is still filling looks like a leak.
_ROUNDS_FOR_A_WARNING = 12
_WORD = re.compile(rb"[A-Za-z\x80-\xff]{2,}")


def leaks_to_tell(
    leaks: Sequence[Leak], run: Run, reference: Reference, has_failed: bool
) -> list[Leak]:
    """A sketch that comes to an end may keep what it likes, as long as it gets there."""
    if not reference.rhythm.gaps:
        return [leak for leak in leaks if leak.is_fatal and has_failed]
    if not leaks or leaks[0].is_certain or run.earlier.rounds:
        return list(leaks)
    if (run.case.rounds or 0) < _ROUNDS_FOR_A_WARNING:
        return []
    # Growth that needs no fault is better judged by the longer run without any.
    return [] if _is_disturbed(run) and grows_by_itself(reference) else list(leaks)


def grows_by_itself(reference: Reference) -> bool:
    """Whether only more rounds than the clean run has can tell if its memory levels off."""
    runs = reference.runs
    return runs is not None and leak_watch(runs.clean, reference.rhythm).needs_more_rounds


def reset_loop(run: Run, reference: Reference) -> FirmwareError | None:
    """Resets that end with the outage are recovery, if the sketch had got going or says why."""
    resets = [event for event in run.events if event.kind == "reset"]
    requests = [each.requested_at for each in run.exchanges]
    for first, last in zip(resets, resets[_IN_A_ROW - 1 :], strict=False):
        if any(first.time < time < last.time for time in requests):
            continue
        between = [e for e in run.events if first.time < e.time < last.time]
        if run.exchanges and any(event.kind == "refused" for event in between):
            continue
        if requests and requests[-1] > last.time and _is_disturbed(run):
            said = b"".join(event.data for event in between if event.kind == "serial")
            usual = reference.runs.clean.prints if reference.runs else b""
            if requests[0] < first.time or any(word not in usual for word in _WORD.findall(said)):
                continue
        cause = "the watchdog resets it" if first.data == b"watchdog" else "it restarts"
        seconds = (last.time - first.time) / (_IN_A_ROW - 1)
        return FirmwareError(
            f"{cause} every {seconds:.3g} s, before it has come as far as a request"
        ).named("crash", "reset-loop")
    return None


def failures_between(
    judged: Sequence[Judged], attempts: Sequence[Round], run: Run, reference: Reference
) -> Iterator[tuple[FirmwareError, Judged]]:
    """Each with the round that shows it."""
    yield from ((error, judged[-1]) for error in _resending(attempts, reference))
    if reference.rhythm.gaps:
        yield from _racing(judged, run, reference.rhythm.gaps[0])
        yield from ((error, judged[-1]) for error in _stopping(judged, attempts, run, reference))
        yield from _failing_on(judged, run)


def _stopping(
    judged: Sequence[Judged], attempts: Sequence[Round], run: Run, reference: Reference
) -> Iterator[FirmwareError]:
    made = run.earlier.served_rounds + sum(bool(round.exchanges) for round in attempts)
    if not made and run.hardware.met & run.hardware.faults - OF_THE_CLOCK_OR_INPUTS:
        # Many a sound sketch says that it has no network or no card, and then waits for a person.
        # One that is silent, or goes on as if it had started and fails for ever, does not mean to.
        calm_from, line = Quirks(run.hardware.quirks).last_outage_end, judged[-1].said.line
        tries = [e for e in run.events if e.kind == "refused" and e.time > calm_from]
        has_said_why = line and reference.claims and not reference.claims.comes_when_refused(line)
        if not calm_from or (has_said_why and len(tries) < _IN_A_ROW):
            return
    if made < reference.waiting_for(run.case).rounds and run.stop != "circles":
        failed = next((each for each in judged if not each.is_right and each.round.exchanges), None)
        after = f"after round {made}" if made else "after its first try"
        verb = (
            "stops for good" if run.stop == "halt" else f"makes no request for {run.waited:.0f} s"
        )
        text = f"{after} it {verb}, although the server is there again"
        if not (is_after_trouble := bool(failed) or _is_disturbed(run)):
            text = f"{after} it {verb}"
            if not run.hardware.met & OF_THE_CLOCK_OR_INPUTS:
                text += f"; if it is meant to stop, give --rounds {made}"
        if (last := judged[-1].said).line and last.readings[0] == "failure":
            text += f'. It last said "{last.line.text.decode(errors="replace")[:60]}"'
        yield FirmwareError(text).named("hang", "no-recovery" if is_after_trouble else "stops")


def _failing_on(judged: Sequence[Judged], run: Run) -> Iterator[tuple[FirmwareError, Judged]]:
    """The round after a fault may still suffer from it. The one after that, or the last, not."""
    if not (run.case.rounds and _is_disturbed(run)):
        return
    outages = Quirks(run.hardware.quirks).get("outage")
    has_faulty_hardware = run.hardware.faults - OF_THE_CLOCK_OR_INPUTS - {"outage"}
    for before, each in zip([None, *judged], judged, strict=False):
        if each.is_right or not _is_spared(each.round, run):
            continue
        is_long_after = (
            before is not None
            and _is_spared(before.round, run)
            and not has_faulty_hardware
            and not (outages and outages.last_end(before.round.began, each.round.end))
        )
        if is_long_after or each is judged[-1]:
            text = (
                f"it does not recover: round {each.round.number} fails too, although the server "
                "is well again"
            )
            yield FirmwareError(text).named("gave-up", "no-recovery"), each


def _is_spared(round: Round, run: Run) -> bool:
    attempts = [each.attempt for each in round.exchanges]
    faults = [fault for fault in run.case.faults if fault.name != "error-page"]
    # A refusal before the next attempt may meet a later request of this round.
    is_hit = any(
        fault.is_on(n) or (fault.name == "refuse" and fault.is_on(n + 1))
        for fault in faults
        for n in attempts
    )
    return bool(attempts) and not is_hit


def _is_disturbed(run: Run) -> bool:
    return bool(run.case.faults or run.hardware.faults - OF_THE_CLOCK_OR_INPUTS)


def unlearned_request(run: Run, reference: Reference) -> str | None:
    """A later round asks for something that no control run did, so nothing judges its use."""
    if run.case.faults or run.hardware.quirks or not (run.case.rounds and reference.runs):
        return None
    known = {_kind_of(each) for control in reference.runs for each in control.exchanges}
    for round in split(run, reference.rhythm)[1:]:
        for each in requests_among(round.exchanges):
            target, keys = _kind_of(each)
            is_known = any(target == other and keys >= least for other, least in known)
            if each.parsed and each.parsed.method == "GET" and not is_known:
                return (
                    f"in round {round.number} it asks for {quoted(each.request.split()[1], 200)}, "
                    "unlike in the rounds from which it was read. If it uses that reply, no row "
                    "has judged how: test it with tagrig.start(). If only the rounds before "
                    f"matter, give --rounds {round.number - 1}"
                )
    return None


def _kind_of(exchange: Exchange) -> tuple[str, frozenset[str]]:
    """Its target, and the names in its query without their numbers."""
    query = exchange.parsed.query if exchange.parsed else ""
    return target_of(exchange), frozenset(re.findall(r"([^&=\d]+)\d*=", query))


def is_upset_by_its_start(run: Run, attempts: Sequence[Round], reference: Reference) -> bool:
    """The clock that is to wrap starts high, which may disturb a sound sketch from power-on."""
    is_wrapping = any("clock-wrap" in quirk for quirk in run.hardware.quirks)
    if not (gaps := reference.rhythm.gaps) or not is_wrapping or run.earlier.rounds:
        return False
    early = [b.start - a.start for a, b in pairwise(attempts[1:4])]
    return len(early) < 2 or not all(gaps[0] / 2 <= gap <= 2 * gaps[1] for gap in early)


def _racing(
    judged: Sequence[Judged], run: Run, usual: float
) -> Iterator[tuple[FirmwareError, Judged]]:
    right = [each for each in judged if each.is_right]
    if usual < _SHORTEST_PERIOD or not right:
        return
    least = _IN_A_ROW
    if _is_disturbed(run) or len(right) < len(judged):
        since = judged[0].round.began if run.earlier.rounds else 0
        if len(right) <= (right[-1].round.start - since) / usual + _EXTRA_ROUNDS:
            return
        least = _EXTRA_ROUNDS
    gaps = [(b.round.start - a.round.start, b) for a, b in pairwise(right)]
    for is_fast, group in groupby(gaps, lambda gap: gap[0] < _FAR_TOO_FAST * usual):
        if is_fast and len(fast := list(group)) >= least:
            first = fast[0][1]
            text = (
                f"from round {first.round.number} on, at {first.round.start:.0f} s, its rounds "
                f"come every {fast[-1][0]:.2g} s instead of every {usual:.3g} s"
            )
            yield FirmwareError(text).named("wrong", "too-fast"), first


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
