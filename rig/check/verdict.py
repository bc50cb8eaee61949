"""A verdict, and how that of one round is put into words."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from rig.case import Case
from rig.check.reference import Reference
from rig.check.rounds import Judged, circumstances
from rig.codes import Mismatch
from rig.drivers.rounds import bodies_of, is_cut_unseen
from rig.drivers.run import Run
from rig.errors import FirmwareError, RigError
from rig.outputs.differences import quoted
from rig.outputs.lines import Missing


@dataclass(frozen=True)
class Verdict:
    kind: Literal["passed", "failed", "unclear", "error"]
    # right, gave-up, skipped, wrong, hang, crash or unclear; None after an error of the bench.
    outcome: str | None
    problem: str | None = None
    message: str = ""
    mismatch: Mismatch | None = None
    warnings: tuple[str, ...] = ()
    # The round that it rests on.
    judged: Judged | None = field(default=None, repr=False, compare=False)
    # Of each round of a sketch.
    outcomes: tuple[str, ...] = field(default=(), repr=False, compare=False)

    @classmethod
    def of_error(cls, error: RigError) -> "Verdict":
        problem = error.problem or error.board_status
        if isinstance(error, FirmwareError):
            return cls("failed", error.outcome, problem or error.outcome, str(error))
        if error.exit_status == 2:
            return cls("unclear", "unclear", problem or "unclear", str(error))
        return cls("error", None, problem or "bench", str(error))


def verdict_of_round(judged: Judged, run: Run, reference: Reference, must_get_it: bool) -> Verdict:
    readings = [
        _of_reading(judged, claim, outcome, run, reference, must_get_it)
        for claim, outcome in zip(judged.said.readings, judged.outcomes, strict=True)
    ]
    verdict = readings[0]
    if len({each.kind for each in readings}) > 1:
        verdict = _two_readings(judged, readings)
    elif (
        verdict.outcome == "right"
        and judged.missing
        and _is_as_in_the_controls(judged, run, reference)
    ):
        may_give_up = not (must_get_it or reference.options.must_succeed)
        is_excused = may_give_up and "success" not in judged.said.readings
        verdict = _of_missing_line(judged.missing, is_excused, run.case)
    elif (
        judged.has_restarted
        and not judged.is_right
        and (crash := _unmeant_reset(judged, must_get_it))
    ):
        verdict = Verdict.of_error(crash)
    message = in_round(judged, verdict.message) if verdict.message else ""
    return replace(verdict, message=message, judged=judged)


def in_round(judged: Judged, message: str) -> str:
    """The first round goes without saying."""
    number = judged.round.number
    return f"in round {number}, {message}" if number > 1 else message


def _of_reading(
    judged: Judged, claim: str, outcome: str, run: Run, reference: Reference, must_get_it: bool
) -> Verdict:
    line, round = judged.said.line, judged.round
    if outcome == "right":
        return Verdict("passed", outcome)
    if run.case.size and not _knows_output_at_any_size(judged, reference, outcome):
        text = "nothing says what a larger page should give, so only hangs and crashes count there"
        return Verdict("passed", "skipped", warnings=(text,))
    if outcome == "gave-up":
        said = f", saying {quoted(line.text)}" if line and claim == "failure" else ""
        if error := run.reported_error():
            said = f": {error}"
        elif not said and judged.comparison and round.exchanges:
            said = f" without a word: {judged.comparison.explain().text}"
        if must_get_it:
            return Verdict(
                "failed", outcome, "gave-up", f"it gave up on an ordinary download{said}"
            )
        if reference.options.must_succeed:
            text = f"it gave up, and --must-succeed is set{said.replace(' without a word', '')}"
            return Verdict("failed", outcome, "must-succeed", text)
        return Verdict("passed", outcome)
    has_retry_rules = run.report and run.report.contract.succeeds
    if not has_retry_rules and any(map(is_cut_unseen, round.replies.values())):
        return skipped_verdict(
            run.case, "the stock library takes a reset for the end of such a reply"
        )
    when = circumstances(round) if round.exchanges or not run.report else ""
    if judged.shown == "expected" or not judged.comparison or not (round.exchanges or run.report):
        difference, mismatch = "", None
    else:
        difference, mismatch = judged.comparison.explain()
    if mismatch and run.report and run.report.after:
        mismatch = replace(mismatch, actual_length=run.report.after.size)
        difference = str(mismatch)
    if run.report and run.report.contract.succeeds and not when:
        return Verdict("failed", outcome, "wrong-output", difference, mismatch)
    if line and line.is_value and claim == "success":
        # The difference shows that line.
        claim = "nothing"
    did = {
        "success": f"it printed {quoted(line.text)}" if line else "it claimed success",
        "failure": "it reported a failure",
        "nothing": "it went on as usual",
    }[claim]
    if mismatch:
        difference = f":\n{difference}"
    elif difference:
        difference = f", but {difference}"
    problem = "false-success" if when and claim != "failure" else "wrong-output"
    return Verdict("failed", outcome, problem, f"{did}{when}{difference}", mismatch)


def _of_missing_line(missing: Missing, may_have_given_up: bool, case: Case) -> Verdict:
    usual = quoted(missing.text)
    if missing.instead:
        text = f"has {quoted(missing.instead)} where every clean run has {usual}"
    else:
        text = f"lacks {usual}, which every clean run has"
        if may_have_given_up:
            # Whether the line matters or not, the run passes.
            return skipped_verdict(case, f"its output is right, but {text}")
    message = (
        f"its output is right, but {text}. If that line matters, this is a bug; if it may vary, "
        "give --ignore with its text"
    )
    return Verdict("unclear", "unclear", "missing-line", message)


def _two_readings(judged: Judged, readings: Sequence[Verdict]) -> Verdict:
    line, claims = judged.said.line, judged.said.readings
    assert line
    bad = next(each for each in readings if each.kind != "passed")
    fine = next(each for each in readings if each.kind == "passed")
    text = quoted(line.text)
    ending = "it has given up" if fine.outcome == "gave-up" else "all is well"
    if "success" in claims:
        problem = "unclear-claim"
        message = (
            f"it printed {text}{circumstances(judged.round)}, as it does after a good download. "
            f"If that claims success, it is wrong: give --done {text}. If it does not, {ending}: "
            f"give --ignore {text}"
        )
    else:
        problem = "unclear-complaint"
        message = (
            f"it printed {text}{circumstances(judged.round)}. If that reports a failure, {ending}: "
            f"give --gave-up {text}. If it does not, give --gave-up with the text that does, for "
            f"then {bad.message}"
        )
    return Verdict("unclear", "unclear", problem, message)


def _knows_output_at_any_size(judged: Judged, reference: Reference, outcome: str) -> bool:
    """A sketch that needs JSON may rightly do anything with the HTML that stands in for it."""
    if reference.is_exact or reference.ignores_padding:
        return True
    return outcome == "wrong" and bool(judged.output and judged.output.is_exact)


def skipped_verdict(case: Case, reason: str) -> Verdict:
    return Verdict("passed", "skipped", warnings=(f"{case.id} is not judged: {reason}",))


def _unmeant_reset(judged: Judged, is_undisturbed: bool) -> FirmwareError | None:
    """A watchdog that rescues a stuck sketch is recovery, and so is a restart after a complaint."""
    causes = [event.data.decode() for event in judged.round.of("reset")]
    if judged.said.line or (not is_undisturbed and set(causes) <= {"watchdog"}):
        return None
    cause = f" ({causes[0]})" if causes and causes[0] else ""
    return FirmwareError(f"the board reset by itself{cause}").named("crash", "reset")


def _is_as_in_the_controls(judged: Judged, run: Run, reference: Reference) -> bool:
    """Other bytes, or other hardware, may rightly change what a sketch says on the side."""
    assert reference.runs
    learned = reference.runs.clean.case
    pages = {learned.page.body, *(page.body for _, page in learned.routes)}
    bodies = {body for each in judged.round.replies.values() for body in bodies_of(each)}
    is_usual = not (run.hardware.faults or run.case.second_start or "analog" in run.hardware.met)
    return is_usual and judged.round.is_delivered and bodies <= pages
