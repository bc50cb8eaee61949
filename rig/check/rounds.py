"""The outcome of each round, by one table: what the outputs show against what was said."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from rig.check.claims import Claim, Said
from rig.check.reference import Reference
from rig.drivers.rounds import Round, has_page, is_whole
from rig.drivers.run import Run
from rig.outputs.base import Comparison, Delivery, Match, Output
from rig.outputs.lines import Missing
from rig.outputs.requests import Uploads

RoundOutcome = Literal["right", "gave-up", "wrong"]
# A bad value on a pin or a display has acted already, whatever the firmware says afterwards.
Shown = Match | Literal["other, on a pin or a display"]

TABLE: dict[Shown, dict[Claim, RoundOutcome]] = {
    "expected": {"success": "right", "failure": "gave-up", "nothing": "right"},
    "untouched": {"success": "wrong", "failure": "gave-up", "nothing": "gave-up"},
    "other": {"success": "wrong", "failure": "gave-up", "nothing": "wrong"},
    "other, on a pin or a display": {"success": "wrong", "failure": "wrong", "nothing": "wrong"},
}
# A request that keeps the usual pace so closely is the next round, and no retry.
_ON_TIME = 0.95
_CARD_FAULTS = frozenset(("card", "no-card", "write-error", "write-protected", "pull-card"))


@dataclass(frozen=True)
class Judged:
    round: Round
    shown: Shown
    said: Said
    # The output that decided it.
    output: Output | None
    comparison: Comparison | None
    missing: Missing | None = None
    is_provisional: bool = False
    has_restarted: bool = False

    @property
    def outcomes(self) -> list[RoundOutcome]:
        """One for each reading of what was said, the likelier first."""
        return [self._outcome(claim) for claim in self.said.readings]

    @property
    def is_right(self) -> bool:
        return "right" in self.outcomes

    def _outcome(self, claim: Claim) -> RoundOutcome:
        # To pass a reply on is right whatever it is, but to call it a success is not.
        is_passed_on = self.output and self.output.passes_on and self.output.is_exact
        has_all = all(map(is_whole, self.round.replies.values()))
        if claim == "success" and is_passed_on and not has_all:
            return "wrong"
        return TABLE[self.shown][claim]


def judge_round(round: Round, run: Run, reference: Reference, delivery: Delivery) -> Judged:
    compared = [(each, each.compare(round, delivery)) for each in reference.outputs]
    if "analog" in run.hardware.met:
        # What it shows may rightly follow its inputs.
        compared = [pair for pair in compared if isinstance(pair[0], Uploads)] or compared
    strong = [(each, found) for each, found in compared if not found.is_weak]
    if any(each.shows_values and found.match == "expected" for each, found in strong):
        compared = strong
    output, comparison = max(compared, key=_badness, default=(None, None))
    match = comparison.match if comparison else "untouched"
    if not round.exchanges and not run.report:
        match = "untouched"
    has_restarted = bool(round.of("reset")) or (
        not run.sees_inside and bool(reference.claims and reference.claims.shows_restart(round))
    )
    said = _said(round, run, reference, match, has_restarted)
    acts = match == "other" and output is not None and output.acts_at_once
    return Judged(
        round,
        "other, on a pin or a display" if acts else match,
        said,
        output,
        comparison,
        next((each.missing for _, each in compared if each.missing), None),
        all(each.is_provisional for _, each in compared if each.match == "other"),
        has_restarted,
    )


def judge_rounds(
    rounds: Sequence[Round], run: Run, reference: Reference, delivery: Delivery
) -> Iterator[Judged]:
    """An attempt that a retry makes good is judged as a part of that retry."""
    failed: Judged | None = None
    for round, following in zip(rounds, [*rounds[1:], None], strict=True):
        whole = round.as_retry_of(failed.round, failed.shown == "other") if failed else round
        judged = judge_round(whole, run, reference, delivery)
        failed = judged if following and _is_retried(judged, following, reference) else None
        if not failed:
            yield judged


def circumstances(round: Round) -> str:
    """A clause to follow a claim of success, or nothing."""
    if not round.replies:
        return " without any reply"
    for reply in round.replies.values():
        if not has_page(reply):
            return f" after HTTP {reply.status}" if reply.status else " after no HTTP reply"
        if not reply.sent:
            return " after no reply"
        if not reply.looks_complete and reply.ending not in ("gone", None):
            return f" after a reply that broke off at byte {reply.first + len(reply.body)}"
    return ""


def _badness(pair: tuple[Output, Comparison]) -> tuple[int, bool, bool]:
    output, comparison = pair
    rank = ("expected", "untouched", "other").index(comparison.match)
    if rank:
        return rank, output.acts_at_once, not comparison.is_provisional
    # Where all is as expected, an upload's acceptance outranks an echo of the answer.
    tells = isinstance(output, Uploads) or (output.follows_page and not output.passes_on)
    return rank, False, tells


def _said(round: Round, run: Run, reference: Reference, match: Match, has_restarted: bool) -> Said:
    if run.report:
        return Said(("failure" if run.reported_error() else "success",))
    assert reference.claims
    is_card_sound = not run.hardware.met & run.hardware.faults & _CARD_FAULTS
    said = reference.claims.read(round, match, is_card_sound)
    if said.readings == ("nothing",) and match != "expected":
        signals = (each.signals_failure(round) for each in (*reference.outputs, *reference.others))
        if has_restarted or any(signals):
            return Said(("failure",))
    return said


def _is_retried(judged: Judged, following: Round, reference: Reference) -> bool:
    claims, gaps, round = reference.claims, reference.rhythm.gaps, judged.round
    if judged.said.readings[0] == "success" or (judged.is_right and round.is_delivered):
        return False
    if "wrong" in judged.outcomes and not judged.is_provisional:
        return False
    if not gaps or (judged.outcomes[0] == "wrong" and claims and claims.knows_success):
        return True
    if _ON_TIME * gaps[0] < following.start - round.start < gaps[1] / _ON_TIME:
        return False
    # Where the client ended it, that may have been no sooner than at its next request.
    ends = (each.ended_at or 0 for each in round.exchanges if each.ending in ("close", "reset"))
    reads = (event.time for event in round.of("read"))
    failed_at = max(
        (
            round.start,
            *ends,
            *reads,
            *round.closes,
            judged.said.line.time if judged.said.line else 0,
        )
    )
    return bool(following.exchanges) and following.start - failed_at < gaps[0] / 2
