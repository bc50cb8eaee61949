"""What the control runs say of a firmware: its round, its outputs, and its words for each end."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from rig.case import Case
from rig.check.claims import Claims, GivenTexts
from rig.drivers.base import Waiting
from rig.drivers.rounds import Rhythm, Round, bodies_of, requests_among, split
from rig.drivers.run import Run
from rig.outputs.base import Context, Output
from rig.outputs.differences import quoted
from rig.outputs.expectations import Expectation
from rig.outputs.requests import Uploads
from rig.outputs.text import TextOutput

# One that retries gets this many attempts.
MOST_ATTEMPTS = 12
_MANY_TRIES, _MOST_TRIES = 20, 300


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
    has_pin_inputs: bool = False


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
        fixed_texts = self.claims.fixed_texts() if self.claims and not is_control else (b"", ())
        return Waiting(
            rounds,
            most,
            rhythm.opener,
            rhythm.first_at,
            rhythm.period,
            self.linger,
            self.closes_connection,
            *fixed_texts,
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
            pace = f"every {float(f'{rhythm.period:.3g}'):g} s" if rhythm.gaps else "once"
            lines.append(f"a round is {quoted(asked.encode(errors='replace'))}, {pace} (--rounds)")
        telling = (each for each in self.outputs if each.follows_page or isinstance(each, Uploads))
        if rules := "; ".join(f"{each.label} {each.describe()}" for each in telling):
            lines.append(f"{rules} (--output, --expect)")
        if self.claims:
            lines.append(self.claims.describe())
        ignored = [name for each in self.outputs for name in each.not_compared()]
        ignored += [
            each.label for each in self.others if self.good and shows_anything(each, self.good[0])
        ]
        if ignored:
            more = f" and {len(ignored) - 4} more" if len(ignored) > 4 else ""
            lines.append(f"not compared: {', '.join(ignored[:4])}{more} (--ignore adds to this)")
        return lines


def shows_anything(output: Output, round: Round) -> bool:
    return not isinstance(output, Uploads) and bool(output.content(round))


def _last_attempt(spans: Sequence[range]) -> int:
    """The last that is named. A span without an end names only its first."""
    return max(span[-1] if len(span) < 10_000 else span[0] for span in spans)
