"""From the control runs to a `Reference`. There is no I/O here."""

from collections.abc import Sequence
from dataclasses import replace

from rig.board.protocol.statuses import GOOD
from rig.check.claims import Claims
from rig.check.leaks import leak_watch
from rig.check.learning.flaws import flaws_of
from rig.check.reference import ControlRuns, Options, Reference
from rig.drivers.rounds import Rhythm, Round, is_whole, malformed, rhythm_of, split
from rig.drivers.run import Run
from rig.outputs import OUTPUTS
from rig.outputs.base import Controls, Delivery, Output
from rig.outputs.card import CardOutput
from rig.outputs.requests import Uploads
from rig.outputs.text import TextOutput

# A sketch that repeats more slowly than this is not watched until its next round without need.
_SHORT_PERIOD, _SPARE_TIME = 20.0, 1.0


def by_expectation(file_name: str, options: Options) -> Reference:
    """For firmware that reports its result and whose right output is known beforehand."""
    output = CardOutput(file_name, options.context)
    output.expect(options.expectation)
    return Reference(options, (output,))


def learn(runs: ControlRuns, options: Options) -> Reference:
    clean = runs.clean
    rhythm = rhythm_of(clean)
    if options.rounds == 1:
        rhythm = replace(rhythm, gaps=None)
    if not _has_run_its_course(clean) or _dies_of_a_leak(clean, rhythm):
        return Reference(options, runs=runs, rhythm=rhythm)
    whole = [round for round in split(clean, rhythm) if round.exchanges]
    # What follows the last round of a sketch that then stopped is a failure, not a habit.
    whole = whole[:-1] if rhythm.gaps and clean.stop != "next-round" else whole
    linger = _linger(whole, rhythm, options.patience)
    controls = _rounds_of(runs, rhythm, whole, linger)
    found = [
        each for kind in OUTPUTS for each in kind.find(controls, options.context, options.outputs)
    ]
    named = {name.upper().replace(":/", ":") for name in options.outputs}
    outputs = [each for each in found if not named or each.name.upper() in named]
    _give_expectation(outputs, controls, options)
    for output in found:
        output.learn_page(controls)
    for output in found:
        output.learn_from_others(controls, [each for each in outputs if each is not output])
    sound: list[Round] = []
    # The times come first, for until they are known they seem to follow the page.
    for is_later in (True, False):
        sound += _sound_deliveries(found, controls, is_later)
        for output in found:
            output.learn_deliveries(controls, sound)
    outputs = _those_that_count(outputs, bool(named))
    good = (*controls.clean, *sound)
    reference = Reference(
        options,
        tuple(outputs),
        runs,
        rhythm,
        others=tuple(each for each in found if each not in outputs),
        good=good,
        linger=linger,
        closes_connection=_closes_connection(whole[0], clean),
    )
    if not clean.report:
        is_taken = any(_is_taken_for_a_page(each, controls) for each in outputs)
        claims = Claims(found, controls, good, options.texts, is_taken, reference.is_upload)
        reference = replace(reference, claims=claims)
    if runs.padded:
        padded, delivery = split(runs.padded, rhythm)[0], Delivery(runs.padded.case)
        is_same = all(each.compare(padded, delivery).match == "expected" for each in outputs)
        reference = replace(reference, ignores_padding=is_same)
    return replace(reference, flaw=next(flaws_of(reference, controls), None))


def _has_run_its_course(clean: Run) -> bool:
    report = clean.report
    if report and not (report.reply and report.reply.status in GOOD):
        return False
    has_mistake = malformed(clean.exchanges) or any(
        event.kind == "mistake" for event in clean.events
    )
    is_alive = not clean.error and clean.stop not in ("crash", "flood")
    return is_alive and not has_mistake and any(each.attempt for each in clean.exchanges)


def _dies_of_a_leak(clean: Run, rhythm: Rhythm) -> bool:
    has_stopped = rhythm.gaps and clean.stop != "next-round"
    return bool(has_stopped) and any(leak.is_fatal for leak in leak_watch(clean, rhythm).leaks())


def _linger(rounds: Sequence[Round], rhythm: Rhythm, patience: float) -> float:
    """How long after the page a round still shows something new."""
    if rhythm.gaps and rhythm.period <= _SHORT_PERIOD:
        return rhythm.period + _SPARE_TIME
    base = rounds[0]
    horizon = base.last_act + min(patience, rhythm.period / 2 or patience)
    seen: set[object] = set()
    latest = base.last_act
    for event in (each for each in base.events if each.time <= horizon):
        text = bytes(byte for byte in event.data if not 0x30 <= byte <= 0x39)
        is_news = event.kind == "file" or (event.kind == "pin" and rhythm.gaps)
        novelty = event if is_news else (event.kind, event.name, event.value, text)
        if novelty not in seen and event.kind in ("serial", "file", "pin", "display", "close"):
            seen.add(novelty)
            latest = max(latest, event.time)
    return latest - base.last_act + _SPARE_TIME


def _rounds_of(
    runs: ControlRuns, rhythm: Rhythm, clean: Sequence[Round], linger: float
) -> Controls:
    def rounds(group: Sequence[Run | None]) -> list[Round]:
        return [round for run in group if run and not run.error for round in split(run, rhythm)]

    def firsts(group: Sequence[Run | None]) -> tuple[Round, ...]:
        return tuple(each for run in group for each in rounds([run])[:1])

    def is_bad(round: Round) -> bool:
        return any(not each.sent or each.status == 404 for each in round.exchanges)

    # Other runs end once the work is done, so the round that they are held against does too.
    base = clean[0].until(clean[0].last_act + linger - _SPARE_TIME / 2)
    retries = [each for each in rounds(runs.closed) if each.number > 1 and each.exchanges]
    failed = (each for each in rounds(runs.closed) if is_bad(each))
    return Controls(
        runs.clean.case,
        clean=(base, *(each for each in clean if each is not base)),
        other_pages=firsts(runs.other_pages),
        later=(*firsts(runs.later), *(each for each in retries if not is_bad(each))),
        reframed=firsts(runs.reframed),
        paused=next(iter(firsts([runs.paused])), None),
        refused=tuple(each for each in rounds(runs.refused) if not each.exchanges),
        # A request that was repeated within its round has not failed for good.
        closed=tuple(each for each in failed if not each.is_delivered),
        error=tuple(
            each for each in rounds([runs.error]) if is_bad(each) and not each.is_delivered
        ),
    )


def _give_expectation(outputs: Sequence[Output], controls: Controls, options: Options) -> None:
    """It is for the largest file, or else the serial line; `clean` is for all."""
    texts = [each for each in outputs if isinstance(each, TextOutput) and not each.acts_at_once]
    if options.has_expectation:
        for output in texts[:1] if options.expectation else texts:
            output.expect(options.expectation)


def _sound_deliveries(outputs: Sequence[Output], controls: Controls, is_later: bool) -> list[Round]:
    """The control runs with another delivery in which the firmware did as well as ever."""

    def said(rounds: Sequence[Round]) -> set[object]:
        return {
            e.key for round in rounds for each in outputs for e in each.messages(round) if e.is_own
        }

    base = controls.clean[0]
    failed = (*controls.refused, *controls.closed)
    complaints = said(failed) - said(controls.clean)
    failing = {e.shape for round in failed for each in outputs for e in each.messages(round)}
    own = [e for each in outputs for e in each.messages(base) if e.is_own and e.time > base.start]
    endings = [e.shape for e in sorted(own, key=lambda e: e.time) if e.shape not in failing][-1:]
    has_proof = any(each.follows_page for each in outputs)
    needs_all = all(map(is_whole, base.replies.values()))

    def is_sound(round: Round) -> bool:
        shapes = {line.shape for each in outputs for line in each.messages(round)}
        has_taken = all(map(is_whole, round.replies.values())) if needs_all else round.is_delivered
        return (
            (has_taken or not base.is_delivered)
            and shapes.issuperset(endings)
            and ((has_proof and (is_later or bool(endings))) or not said([round]) & complaints)
            and all(each.shows_page(round, is_later) for each in outputs)
        )

    rounds = controls.later if is_later else filter(None, (*controls.reframed, controls.paused))
    return list(filter(is_sound, rounds))


def _those_that_count(outputs: list[Output], are_named: bool) -> list[Output]:
    """None at all if nothing shows the page and nothing is uploaded."""
    uploads = [each for each in outputs if isinstance(each, Uploads)]
    shown = [each for each in outputs if each not in uploads]
    if not any(each.follows_page for each in shown) and not any(each.has_body for each in uploads):
        for output in shown:
            if isinstance(output, TextOutput):
                output.count_lengths()
    has_download = any(each.follows_page for each in shown)
    uploads = [each for each in uploads if each.has_body or are_named or not has_download]
    if not uploads and not any(each.follows_page for each in shown):
        return []
    return [*shown, *uploads]


def _is_taken_for_a_page(output: Output, controls: Controls) -> bool:
    """Whether the error's body went the way of the page, and the status was not shown with it."""
    if output.passes_on:
        return False
    delivery = Delivery(controls.case)
    return any(output.compare(each, delivery).match == "other" for each in controls.error)


def _closes_connection(base: Round, clean: Run) -> bool:
    """Not if it is only the next connect() that does so."""
    if clean.sees_inside:
        return bool(base.closes)
    return all(each.has_left for each in base.exchanges)
