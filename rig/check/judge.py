"""One pure function from a run to its verdict, for every kind of firmware and board."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from rig.case import Case
from rig.check.leaks import Leak, leak_watch
from rig.check.long_run import (
    OF_THE_CLOCK_OR_INPUTS,
    failures_between,
    is_upset_by_its_start,
    leaks_to_tell,
    reset_loop,
    unlearned_request,
)
from rig.check.promises import Promises
from rig.check.reference import Reference
from rig.check.request_rules import unsafe_resumes
from rig.check.rounds import Judged, judge_rounds
from rig.check.verdict import Verdict, in_round, skipped_verdict, verdict_of_round
from rig.drivers.hardware import blamed
from rig.drivers.rounds import malformed, split
from rig.drivers.run import Run
from rig.errors import FirmwareError
from rig.outputs.base import Delivery
from rig.outputs.differences import quoted
from rig.server import Exchange, Fault

# Below this rate, or with pauses that add up to more, a download is no longer an everyday one.
_ORDINARY_RATE, _ORDINARY_WAIT = 20_000, 1.0
# Quirks that test nothing unless the firmware meets them.
_EVENTS = frozenset(("pull-cable", "outage", "data-write-error", "clock-wrap"))


def judge(run: Run, reference: Reference, leaks: Sequence[Leak] | None = None) -> Verdict:
    """`leaks` take the place of the run's own: they may have their lines, or a longer history."""
    verdict = _without_leaks(run, reference)
    if leaks is None:
        leaks = leak_watch(run, reference.rhythm).leaks()
    has_failed = verdict.kind == "failed"
    leaks = leaks_to_tell(leaks, run, reference, has_failed) if verdict.kind != "error" else []
    # What has run out explains any failure. A leak that is only on its way explains none.
    if leaks and leaks[0].is_certain and (leaks[0].is_fatal or not has_failed):
        leak, *leaks = leaks
        note = f"\n  note: {verdict.message}" if has_failed else ""
        verdict = replace(
            verdict,
            kind="failed",
            outcome=verdict.outcome if verdict.outcome in ("hang", "crash") else "wrong",
            problem=leak.id,
            message=f"{leak}{note}",
            mismatch=None,
        )
    return replace(verdict, warnings=(*verdict.warnings, *map(str, leaks)))


def _without_leaks(run: Run, reference: Reference) -> Verdict:
    fatal = run.error or next(_fatal(run, reference), None)
    error = blamed(fatal, run.hardware)
    if not error:
        return _judge_output(run, reference)
    verdict = Verdict.of_error(error)
    # Damage and wrong output may have one cause, which only the output shows.
    if not fatal and (output := _judge_output(run, reference)).outcome == "wrong":
        return replace(verdict, message=f"{verdict.message}\n  note: {output.message}")
    return verdict


def _judge_output(run: Run, reference: Reference) -> Verdict:
    if reference.flaw:
        outcome, problem, message = reference.flaw
        return Verdict("unclear" if outcome == "unclear" else "failed", outcome, problem, message)
    if reference.is_broken and not run.report:
        text = "it stops without any fault, after a round or a few"
        return Verdict("failed", "hang", "stops", text)
    verdict = _judge_report(run, reference) if run.report else _judge_sketch(run, reference)
    if not (run.report and run.report.contract.retries):
        verdict = replace(verdict, warnings=(*verdict.warnings, *unsafe_resumes(run.exchanges)))
    if verdict.kind == "passed" and verdict.outcome == "right":
        if doubt := unlearned_request(run, reference):
            return Verdict("unclear", "unclear", "unlearned-request", doubt)
        return _unless_it_proves_nothing(verdict, run, reference)
    return verdict


def is_ordinary(run: Run, reference: Reference) -> bool:
    """Whether healthy servers and networks do this every day, so that giving up is a failure."""
    case = run.case
    if case.is_altered or case.recording or run.hardware.faults - OF_THE_CLOCK_OR_INPUTS:
        return False
    if case.second_start and not run.exchanges:
        # It may rightly see that it has the page already.
        return False
    for fault in _applied_faults(run):
        if not fault.is_ordinary or (fault.name == "status" and not reference.is_upload):
            return False
    plan = case.plan()
    for reply in (each.response for each in run.exchanges[:1] if each.response):
        waits = sum(step.wait for step in plan.steps(reply) if step.event != "done")
        if waits > _ORDINARY_WAIT + len(reply.body) / _ORDINARY_RATE:
            return False
    return True


def _fatal(run: Run, reference: Reference) -> Iterator[FirmwareError]:
    """What is a failure whatever the firmware has said or stored."""
    for event in run.events:
        text = event.data.decode(errors="replace") if event.kind in ("mistake", "crash") else ""
        if event.kind == "mistake":
            yield FirmwareError(re.sub("^The ", "the ", text)).named("wrong", event.name)
        elif event.kind == "crash":
            yield FirmwareError(f"it crashed after {event.time:.2f} s: {text}").named("crash")
    # A reset or a pulled cable may have cut a sound request short.
    was_disturbed = run.hardware.met & (run.hardware.faults - OF_THE_CLOCK_OR_INPUTS)
    if not (run.report or was_disturbed):
        for exchange in malformed(run.exchanges):
            for mistake in exchange.mistakes:
                text = f"in its request {_request_line(exchange)}, {mistake.sentence}"
                yield FirmwareError(text).named("wrong", mistake.id)
    if loop := reset_loop(run, reference):
        yield loop
    case = run.case
    is_lasting = case.is_altered or case.rate or any(f.attempts == "all" for f in case.faults)
    if run.stop == "circles" and not is_lasting:
        yield FirmwareError(
            f"it makes the request {_request_line(run.exchanges[-1])} again and "
            "again, and never comes to its next round"
        ).named("hang", "no-recovery")
    if run.stop == "flood":
        writes = any(event.kind == "card-write" for event in run.events[-20:])
        yield FirmwareError(
            f"its output has no end: {run.waited:.0f} s after the server's last act it is still "
            + ("writing to the card" if writes else "printing")
        ).named("hang", "endless-output")


def _request_line(exchange: Exchange) -> str:
    return quoted(exchange.request.partition(b"\r")[0])


def _judge_report(run: Run, reference: Reference) -> Verdict:
    promises = Promises(run)
    for error in promises.broken_by_the_ending():
        return Verdict.of_error(error)
    if reference.is_broken:
        text = f"it gave up on {run.case.page.name} without any fault"
        return Verdict("failed", "gave-up", "gave-up", text)
    delivery = Delivery(run.case, reference.clean_rounds, promises.bodies)
    [judged] = judge_rounds(split(run, reference.rhythm), run, reference, delivery)
    may_give_up = bool(promises.errors) and bool(run.report and run.report.contract.succeeds)
    verdict = verdict_of_round(
        judged, run, reference, not may_give_up and is_ordinary(run, reference)
    )
    if verdict.outcome == "wrong":
        notes = "".join(f"\n  note: {note}" for note in promises.notes_on_wrong_output())
        return replace(verdict, message=verdict.message + notes)

    def matches(body: bytes) -> bool:
        only = replace(delivery, allowed=[body])
        return all(e.compare(judged.round, only).match == "expected" for e in reference.outputs)

    matching = list(filter(matches, promises.bodies)) if judged.is_right else []
    return next(map(Verdict.of_error, promises.broken_otherwise(matching)), verdict)


def _judge_sketch(run: Run, reference: Reference) -> Verdict:
    attempts = split(run, reference.rhythm)
    if is_upset_by_its_start(run, attempts, reference):
        return skipped_verdict(
            run.case, "its rounds need a clock that starts at 0, so no wrap was tried"
        )
    judged = list(
        judge_rounds(attempts, run, reference, Delivery(run.case, reference.clean_rounds))
    )
    must_get_it = is_ordinary(run, reference)
    verdicts = [verdict_of_round(each, run, reference, must_get_it) for each in judged]
    if stuck := _stuck(judged[-1], run, reference):
        verdicts[-1] = replace(Verdict.of_error(stuck), judged=judged[-1])
    between = (
        replace(Verdict.of_error(error), judged=round)
        for error, round in failures_between(judged, attempts, run, reference)
    )
    failed = [each for each in verdicts if each.kind == "failed"]
    # Sending again and again, or never again, says more than that it gave up.
    worse = (each for each in failed if each.outcome != "gave-up")
    unclear = (each for each in verdicts if each.kind == "unclear")
    not_right = (each for each in verdicts if each.outcome != "right")
    hit = (each for each in verdicts if each.judged and _was_hit(each.judged, run.case))
    verdict = next(chain(worse, between, failed, unclear, not_right, hit, verdicts))
    return replace(verdict, outcomes=tuple(each.outcome or "" for each in verdicts))


def _unless_it_proves_nothing(verdict: Verdict, run: Run, reference: Reference) -> Verdict:
    case = run.case
    names = {quirk.partition("=")[0] for quirk in case.quirks}
    has_missed = names and names <= _EVENTS - run.hardware.met and run.hardware.is_known
    if (has_missed and not case.faults) or (case.faults and not _applied_faults(run)):
        return replace(verdict, outcome="skipped")
    is_compressed = any(fault.name == "gzip" for fault in _applied_faults(run))
    if is_compressed and not reference.is_exact:
        return replace(verdict, outcome="skipped")
    is_clean = not (case.faults or case.rate or case.rounds or case.is_altered or case.recording)
    is_verified = any(each.is_verified for each in reference.outputs)
    if is_clean and not is_verified and not run.hardware.met:
        excuse = "its output follows the page, but can only be compared with itself; see --expect"
        return replace(skipped_verdict(case, excuse), judged=verdict.judged)
    return verdict


def _stuck(last: Judged, run: Run, reference: Reference) -> FirmwareError | None:
    """It has neither said how it fared nor let go of the server."""
    assert reference.claims
    if run.stop != "patience" or not run.holds_connection or last.said.readings[0] != "nothing":
        return None
    if not (reference.closes_connection or reference.claims.knows_success or reference.rhythm.gaps):
        return None
    if _has_moved_on(run) or _awaits_its_user(run, reference):
        return None
    text = (
        f"it never ends: {run.waited:.0f} s after the server's last act it still holds the "
        "connection, and has not said how it fared"
    )
    return FirmwareError(in_round(last, text)).named("hang")


def _has_moved_on(run: Run) -> bool:
    """It has long stopped looking at the connection, and goes on with its other work."""
    shown = (e.time for e in reversed(run.events) if e.kind in ("serial", "display", "file", "pin"))
    return run.polled_at is not None and next(shown, 0) > run.polled_at + run.waited / 2


def _awaits_its_user(run: Run, reference: Reference) -> bool:
    """It asks when an input tells it to, and is reading that input again."""
    return run.is_recent(run.input_read_at) and reference.options.has_pin_inputs


def _was_hit(judged: Judged, case: Case) -> bool:
    return any(f.is_on(each.attempt) for f in case.faults for each in judged.round.exchanges)


def _applied_faults(run: Run) -> list[Fault]:
    skipped = {fault for exchange in run.exchanges for fault in exchange.skipped}
    size = len(run.case.served.body)
    in_reach = (f for f in run.case.faults if f.is_in_headers or f.offset(size) <= size)
    return [fault for fault in in_reach if fault not in skipped]
