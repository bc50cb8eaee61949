"""A run and its verdict as the `Result` that users get, with a short story of a failure."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

from rig.check.reference import Reference
from rig.check.story import story_of
from rig.check.verdict import Verdict
from rig.drivers.rounds import Round, start_of
from rig.drivers.run import Run
from rig.outputs.base import Output
from rig.outputs.requests import Uploads
from rig.result import Result


def result_of(
    run: Run, verdict: Verdict, reference: Reference | None, final_state: Sequence[str]
) -> Result:
    case, report = run.case, run.report
    reply = report and report.reply
    output = next(_main_outputs(reference), None)
    round = verdict.judged.round if verdict.judged else None
    if report:
        content = report.after.codes if report.after else None
        figures, name = asdict(reply) if reply else {}, report.contract.file_name
    else:
        content = output.content(round) if output and round else None
        figures, name = _measured(run, verdict), ""
    if output and output.name.startswith("card:"):
        name = output.label
    result = Result(
        verdict=verdict.kind,
        outcome=verdict.outcome,
        problem=verdict.problem,
        round=round.number if round and not report else None,
        message=verdict.message,
        page=case.page.name,
        page_bytes=len(case.served.body),
        rate=case.rate,
        faults=tuple(map(str, case.faults)),
        quirks=case.quirks,
        seed=case.seed,
        replay="",
        bench={},
        stamp=report.placement.stamp if report else 0,
        start=report.placement.start if report else 0,
        **figures,
        mismatch=asdict(verdict.mismatch) if verdict.mismatch else None,
        codes=content,
        output_name=name or None,
        timeline=run.timeline,
        story=story_of(run, round, final_state) if verdict.kind != "passed" else (),
        prints=run.prints,
        run=run,
    )
    return replace(result, warnings=(*run.warnings, *verdict.warnings, *result.warnings))


def _main_outputs(reference: Reference | None) -> Iterator[Output]:
    outputs = reference.outputs if reference else ()
    yield from (each for each in outputs if each.follows_page)
    yield from (each for each in outputs if isinstance(each, Uploads))


def _measured(run: Run, verdict: Verdict) -> dict[str, Any]:
    """What the rig itself has seen of a sketch's download."""
    judged = verdict.judged
    if not (judged and judged.round.exchanges):
        status = "gave_up" if verdict.outcome == "gave-up" else None
        return {"status": status, "attempts": max((e.attempt for e in run.exchanges), default=0)}
    round, last = judged.round, judged.round.exchanges[-1]
    first = next(each for each in run.exchanges if start_of(each) >= round.began)
    end = _end_of_work(round, judged.said.line.time if judged.said.line else None)
    figures = {
        "status": "ok" if judged.is_right or judged.said.readings[0] == "success" else "gave_up",
        "http_status": last.status,
        "attempts": last.attempt - first.attempt + 1,
        "board_time": max(end - first.requested_at, 0),
    }
    if judged.is_right and verdict.kind == "passed":
        started = first.writes[0].time if first.writes else first.requested_at
        size = sum(len(each.page) for each in round.replies.values())
        figures |= {"body_bytes": size, "transfer_time": max(end - started, 0)}
    return figures


def _end_of_work(round: Round, last_word: float | None) -> float:
    if last_word is not None:
        return last_word
    stored = (event.time for event in round.events if event.kind in ("file", "close"))
    return max((round.last_act, *(time for time in stored if time < round.last_act + 1)))
