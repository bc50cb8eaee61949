"""What the control runs say of a firmware: its round, its outputs, and its words for each end."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from rig.board.protocol.statuses import GOOD
from rig.case import Case
from rig.check.claims import Claims, GivenTexts, sounds_like_failure
from rig.check.leaks import leak_watch
from rig.drivers.base import Waiting
from rig.drivers.rounds import Rhythm, Round, bodies_of, is_whole, requests_among, rhythm_of, split
from rig.drivers.run import Run
from rig.outputs import OUTPUTS
from rig.outputs.base import Context, Controls, Delivery, Output
from rig.outputs.card import CardOutput
from rig.outputs.differences import quoted
from rig.outputs.expectations import Expectation
from rig.outputs.requests import Uploads
from rig.outputs.text import TextOutput

# One that retries gets this many attempts.
MOST_ATTEMPTS = 12
# A sketch that repeats more slowly than this is not watched until its next round without need.
_MANY_TRIES, _MOST_TRIES = 20, 300
_SHORT_PERIOD, _SPARE_TIME = 20.0, 1.0


@dataclass(frozen=True)
class Options:
    """What the user has said of the firmware."""

    context: Context
    outputs: Sequence[str] = ()
    # Whether --expect was given; `expectation` is None for `clean`.
    has_expectation: bool = False
    expectation: Expectation | None = None
    texts: GivenTexts = field(default_factory=GivenTexts)
    must_succeed: bool = False
    patience: float = 100.0
    rounds: int | None = None


@dataclass(frozen=True)
class ControlRuns:
    clean: Run
    other_pages: tuple[Run, ...] = ()
    later: tuple[Run, ...] = ()
    reframed: tuple[Run, ...] = ()
    paused: Run | None = None
    refused: tuple[Run, ...] = ()
    closed: tuple[Run, ...] = ()
    error: Run | None = None
    # The page with some padding; and the rig's own page, if nothing follows the user's.
    padded: Run | None = None
    sample: Run | None = None

    def __iter__(self) -> Iterator[Run]:
        for runs in vars(self).values():
            yield from filter(None, runs if isinstance(runs, tuple) else [runs])


class Flaw(NamedTuple):
    """Why the clean run cannot be the reference."""

    outcome: str
    problem: str
    message: str


@dataclass(frozen=True)
class Reference:
    options: Options
    # Those that are compared. With a given expectation, firmware that reports needs no runs.
    outputs: tuple[Output, ...] = ()
    runs: ControlRuns | None = None
    rhythm: Rhythm = field(default_factory=Rhythm)
    claims: Claims | None = None
    others: tuple[Output, ...] = ()
    good: tuple[Round, ...] = ()
    linger: float = 0.0
    closes_connection: bool = True
    ignores_padding: bool = False
    flaw: Flaw | None = None
    # Clean rounds for bodies other than the page.
    clean_rounds: Mapping[bytes, Round] = field(default_factory=dict)

    @property
    def is_broken(self) -> bool:
        """The clean run has failed in a way that needs no other run to tell."""
        return self.runs is not None and not self.good

    @property
    def follows_page(self) -> bool:
        return any(output.follows_page for output in self.outputs)

    @property
    def is_upload(self) -> bool:
        return any(isinstance(output, Uploads) for output in self.outputs)

    @property
    def is_exact(self) -> bool:
        """Whether it knows the right output for a page that the firmware has never seen."""
        telling = [each for each in self.outputs if each.follows_page or each.is_exact]
        return bool(telling) and all(each.is_exact for each in telling) and not self.flaw

    @property
    def only_copies(self) -> bool:
        all_outputs = (*self.outputs, *self.others)
        return self.follows_page and all(
            isinstance(each, TextOutput) and (each.is_exact or not each.follows_page)
            for each in all_outputs
        )

    @property
    def has_details(self) -> bool:
        """Whether it says more than its values and its ending, which framing may change."""
        texts = (each for each in self.outputs if isinstance(each, TextOutput))
        base = self.good[0] if self.good else None
        said = [e for each in texts if base for e in each.messages(base) if e.time > base.start]
        details = [line for line in said if not line.is_value]
        return (
            len(details) > 1
            or any(line.values for line in details)
            or len(said) > len(details) > 0
            or not all(e.is_verified for e in self.outputs if e.follows_page)
        )

    @property
    def longest_outage(self) -> float:
        """For a sketch that tries again without a pause, a longer one would only cost time."""
        refused = self.runs.refused[-1].events if self.runs and self.runs.refused else ()
        times = [event.time for event in refused if event.kind == "refused"]
        if len(times) < _MANY_TRIES:
            return math.inf
        return max((times[-1] - times[0]) / len(times) * _MOST_TRIES, 1.0)

    def has_taught(self, run: Run) -> bool:
        return any(round.exchanges[:1] == run.exchanges[:1] for round in self.good)

    def waiting_for(self, case: Case, is_control: bool = False) -> Waiting:
        rhythm = self.rhythm
        last = max((_last_attempt(fault.attempt_spans) for fault in case.faults), default=1)
        rounds, most = 1, max(MOST_ATTEMPTS, last + 1)
        if rhythm.gaps:
            reached = 1 + math.ceil(max(last - rhythm.first_requests, 0) / rhythm.requests)
            rounds = case.rounds or reached
            # One more shows whether it tries again at once.
            is_habit = all(fault.attempts == "all" for fault in case.faults)
            most = rounds + (not is_habit and not case.rounds)
        return Waiting(
            rounds,
            most,
            rhythm.opener,
            rhythm.first_at,
            rhythm.period,
            self.linger,
            self.closes_connection,
            *(self.claims.fixed_texts() if self.claims and not is_control else (b"", ())),
            awaits_retry=self.options.must_succeed and not is_control,
        )

    def bodies_to_run(self, run: Run) -> list[bytes]:
        """The bodies of this run whose right output only a clean run of their own can show."""
        case = run.case
        known = {case.served.body, *(page.body for _, page in case.routes), *self.clean_rounds}
        delivered = (body for each in run.exchanges for body in bodies_of(each))

        def needs(output: Output, body: bytes) -> bool:
            if isinstance(output, TextOutput) and output.is_exact and output.expectation:
                return output.expectation.needs_clean_run(case, body)
            return output.follows_page

        return [
            body
            for body in dict.fromkeys(delivered)
            if body not in known and any(needs(output, body) for output in self.outputs)
        ]

    def with_clean_runs(self, runs: Mapping[bytes, Run]) -> "Reference":
        rounds = {body: split(run, self.rhythm)[0] for body, run in runs.items()}
        return replace(self, clean_rounds={**self.clean_rounds, **rounds})

    def describe(self) -> list[str]:
        """How the firmware was read, with the option that overrides each part."""
        rhythm, lines = self.rhythm, []
        if self.claims and self.good:
            requests = (each.parsed for each in requests_among(self.good[0].exchanges))
            asked = ", ".join(f"{each.method} {each.path}" for each in requests if each)
            pace = f"every {rhythm.period:.3g} s" if rhythm.gaps else "once"
            lines.append(f"a round is {quoted(asked.encode(errors='replace'))}, {pace} (--rounds)")
        telling = (each for each in self.outputs if each.follows_page or isinstance(each, Uploads))
        if rules := "; ".join(f"{each.label} {each.describe()}" for each in telling):
            lines.append(f"{rules} (--output, --expect)")
        if self.claims:
            lines.append(self.claims.describe())
        ignored = [name for each in self.outputs for name in each.not_compared()]
        ignored += [each.label for each in self.others if self.good and _shows(each, self.good[0])]
        if ignored:
            more = f" and {len(ignored) - 4} more" * (len(ignored) > 4)
            lines.append(f"not compared: {', '.join(ignored[:4])}{more} (--ignore adds to this)")
        return lines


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
    sound = _sound_deliveries(found, controls)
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
    return replace(reference, flaw=next(_flaws(reference, controls), None))


def _has_run_its_course(clean: Run) -> bool:
    report = clean.report
    if report and not (report.reply and report.reply.status in GOOD):
        return False
    has_mistake = any(each.mistakes for each in clean.exchanges) or any(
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


def _sound_deliveries(outputs: Sequence[Output], controls: Controls) -> list[Round]:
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

    def is_sound(round: Round, is_later: bool) -> bool:
        shapes = {line.shape for each in outputs for line in each.messages(round)}
        has_taken = all(map(is_whole, round.replies.values())) if needs_all else round.is_delivered
        return (
            (has_taken or not base.is_delivered)
            and shapes.issuperset(endings)
            and ((has_proof and (is_later or bool(endings))) or not said([round]) & complaints)
            and all(each.shows_page(round, is_later) for each in outputs)
        )

    others = filter(None, (*controls.reframed, controls.paused))
    return [
        *(round for round in controls.later if is_sound(round, True)),
        *(round for round in others if is_sound(round, False)),
    ]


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


def _flaws(reference: Reference, controls: Controls) -> Iterator[Flaw]:
    claims, base, page = reference.claims, controls.clean[0], controls.case.page.name
    options, runs = reference.options, reference.runs
    last = claims.last_message(base) if claims else None
    said = f", saying {quoted(last.text)}" if last else ""
    if claims and options.texts.gave_up and claims.read(base, "expected").readings == ("failure",):
        yield Flaw("gave-up", "gave-up", f"it gave up on {page} without any fault{said}")
    if claims and last and _takes_only_other_pages(reference, claims, controls):
        yield Flaw("gave-up", "gave-up", f"it gave up on {page} without any fault{said}")
    if not reference.outputs:
        if runs and runs.clean.report:
            yield Flaw("wrong", "no-output", _NO_OUTPUT)
        yield Flaw("unclear", "no-output", _nothing_follows(reference, page, said))
    for output in reference.outputs:
        yield from (Flaw("unclear", *doubt) for doubt in output.doubts())
    if claims and options.texts.done and claims.read(base, "expected").readings != ("success",):
        text = (
            f"it never printed {quoted(options.texts.done)} (--done), although there was no fault"
        )
        yield Flaw("gave-up", "gave-up", text)
    is_proven = any(each.is_verified and each.follows_page for each in reference.outputs)
    is_suspect = claims and last and (not is_proven or claims.comes_when_refused(last))
    if last and is_suspect and not options.texts.done and sounds_like_failure(last):
        yield Flaw(
            "unclear",
            "unclear-ending",
            f"without any fault it ends with {quoted(last.text)}. If it has failed, give a page "
            "that it understands; if that is how it succeeds, name the text with --done",
        )


def _takes_only_other_pages(reference: Reference, claims: Claims, controls: Controls) -> bool:
    """It says what it does when there is no page, and with another page stores or shows more."""
    assert reference.runs
    base, sample = controls.clean[0], reference.runs.sample
    failing = (claims.keys(each) for each in (*controls.refused, *controls.closed))
    if any(each.is_verified for each in reference.outputs) or base.of("file"):
        return False
    if not any(claims.keys(base) <= keys for keys in failing):
        return False
    if sample and claims.keys(split(sample, reference.rhythm)[0]) - claims.keys(base):
        return True
    return any(each.of("file") for each in controls.other_pages)


_NO_OUTPUT = (
    "it claims success, but its output does not depend on the page. Does it replace and close its "
    "file, and read that same file? If it needs a page that it understands, give one"
)


def _nothing_follows(reference: Reference, page: str, said: str) -> str:
    base = reference.good[0]
    files = [
        each for each in reference.others if isinstance(each, CardOutput) and _shows(each, base)
    ]
    if reference.options.outputs and files:
        named = ", ".join(reference.options.outputs)
        return f"{named} shows nothing of {page}; try --output {files[0].name}"
    assert reference.runs
    has_written = any(event.kind == "card-write" for event in base.events) and not files
    hint = " It writes to the card, but a file shows only once it is closed." * has_written
    hint += " A connected board shows only what it prints." * (not reference.runs.clean.sees_inside)
    return (
        f"none of its outputs follows {page}{said}.{hint} If it needs a page that it understands, "
        "give one; if only its request matters, give --output request"
    )


def _shows(output: Output, round: Round) -> bool:
    return not isinstance(output, Uploads) and bool(output.content(round))


def _closes_connection(base: Round, clean: Run) -> bool:
    if clean.sees_inside:
        return bool(base.of("close"))
    return all(each.has_left for each in base.exchanges)


def _last_attempt(spans: Sequence[range]) -> int:
    """The last that is named. A span without an end names only its first."""
    return max(span[-1] if len(span) < 10_000 else span[0] for span in spans)
