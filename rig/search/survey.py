"""A fixed list of bad downloads, and how the firmware fares in each."""

import contextlib
import os
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import chain
from typing import Any

from rig.bench import Bench
from rig.board.base import BoardTime, HardwareFaults
from rig.build.images import flash_contents
from rig.case import Case, policy_of
from rig.errors import RigError, UsageError
from rig.pages import SavedPage
from rig.result import Result
from rig.search.survey_cases import Subject
from rig.search.survey_plans import PLANS, SurveyPlan
from rig.server.sample_page import sample_named, sample_page
from rig.settings import Settings

VERSION = 1
_MOST_BOARDS = 4
_OF_THE_PAGE, _OTHER_SAMPLES = ("no-output", "unclear-ending"), ("sample:300", "sample:id")


@dataclass(frozen=True)
class Row:
    plan: str
    # What the plan does, in a few words.
    meaning: str
    result: Result

    @property
    def outcome(self) -> str:
        return self.result.outcome or "error"

    @property
    def sentence(self) -> str:
        """Empty unless the row is bad."""
        lines = self.result.message.splitlines()
        text = " ".join(lines[:2]) if lines and lines[0].endswith(":") else "".join(lines[:1])
        return f"With {self.meaning}, {text.rstrip('.')}." if text else ""

    def to_json(self) -> dict[str, Any]:
        result = self.result
        return {
            "plan": self.plan,
            "outcome": self.outcome,
            "replay": result.replay,
            "passed": result.passed,
            "meaning": self.meaning,
            "message": self.sentence,
            "result": result.to_json(),
        }


def run_survey(bench: Bench, page: SavedPage | None = None) -> Generator[Row, None, None]:
    """The rows in order. Spare processors each get a virtual board of their own.

    If the download without faults does not pass, the others could say nothing more.
    """
    subject = subject_of(bench, page)
    first = _run_plan(bench, PLANS[0], [subject.clean])
    if not first.result.passed or _is_chosen(PLANS[0], bench.settings):
        yield first
    if first.result.passed:
        plans = (plan for plan in PLANS[1:] if _is_chosen(plan, bench.settings))
        work = [(plan, cases) for plan in plans if (cases := plan.cases_for(subject))]
        with contextlib.closing(_run_together(bench, work)) as rows:
            yield from rows


def row_names(settings: Settings) -> list[str]:
    """Of the rows that --only and --skip leave. Which apply shows only with the firmware."""
    return [plan.name for plan in PLANS if _is_chosen(plan, settings)]


def run_row(bench: Bench, name: str, page: SavedPage | None = None) -> Row | None:
    """None if the row does not apply to this firmware, page or board."""
    [plan] = (each for each in PLANS if each.name == name)
    subject = subject_of(bench, page)
    cases = (
        [subject.clean]
        if subject.reference.is_broken or subject.reference.flaw
        else plan.cases_for(subject)
    )
    return _run_plan(bench, plan, cases) if cases else None


def _is_chosen(plan: SurveyPlan, settings: Settings) -> bool:
    def is_in(patterns: Sequence[str], name: str) -> bool:
        return any(each == name or fnmatchcase(name, each) for each in patterns)

    for pattern in (*settings.only, *settings.skip):
        if not any(is_in([pattern], each.name) for each in PLANS):
            raise UsageError(f"no row of the survey is named {pattern!r}; a * stands for any text")
    return (not settings.only or is_in(settings.only, plan.name)) and not is_in(
        settings.skip, plan.name
    )


def subject_of(bench: Bench, page: SavedPage | None) -> Subject:
    """Without a page, a sketch gets HTML; one that makes nothing of that, or uploads, gets less."""
    settings = bench.settings
    bench.note_branches()

    def read(served: SavedPage) -> Subject:
        clean = Case(served, seed=settings.seed, policy=policy_of(settings))
        reference = bench.reference(clean, is_thorough=True)
        return Subject(
            clean.on_network(settings.network),
            reference,
            isinstance(bench.board, HardwareFaults),
            flash_contents(bench.firmware.image) if bench.firmware else b"",
            bool(reference.runs and reference.runs.clean.reads_analog_inputs),
        )

    subject = read(page or sample_page())
    reference = subject.reference
    flaw = reference.flaw
    is_unfit = flaw.problem in _OF_THE_PAGE if flaw else reference.is_upload
    if page is None and is_unfit:
        for name in _OTHER_SAMPLES[reference.is_upload :]:
            other = read(sample_named(name) or sample_page())
            if not (other.reference.flaw or other.reference.is_broken):
                why = (
                    "it uploads"
                    if other.reference.is_upload
                    else "it makes nothing of a longer one"
                )
                bench.console.announce(
                    f"the page is {name}, as {why}; give your own to change that"
                )
                return other
    return subject


def _run_plan(bench: Bench, plan: SurveyPlan, cases: Sequence[Case]) -> Row:
    results = []
    for case in cases:
        result = bench.run(case)
        if plan.is_hopeless and result.problem == "must-succeed":
            result = replace(
                result, verdict="passed", problem=None, message="", replay="", story=()
            )
        results.append(result)
        if result.verdict in ("failed", "error"):
            break
    order = ("error", "failed", "unclear")
    bad = (each for verdict in order for each in results if each.verdict == verdict)
    gave_up = (each for each in results if each.outcome == "gave-up")
    return Row(plan.name, plan.meaning, next(chain(bad, gave_up, results)))


def _run_together(
    bench: Bench, work: Sequence[tuple[SurveyPlan, list[Case]]]
) -> Generator[Row, None, None]:
    rows: list[Future[Row]] = [Future() for _ in work]
    waiting = deque(zip(work, rows, strict=True))
    helpers: list[Bench] = []

    def run_next(
        on: Bench, take: Callable[[], tuple[tuple[SurveyPlan, list[Case]], Future[Row]]]
    ) -> bool:
        try:
            (plan, cases), row = take()
        except IndexError:
            return False
        try:
            row.set_result(_run_plan(on, plan, cases))
        except Exception as error:
            row.set_exception(error)
        return True

    def help_out() -> None:
        # A board that does not start leaves its share to the others.
        with contextlib.suppress(RigError), bench.second_bench() as other:
            helpers.append(other)
            other.note_branches()
            # The long rows come last, and should not be left to one board at the end.
            while run_next(other, waiting.pop):
                pass

    with ThreadPoolExecutor() as threads:
        try:
            for _ in range(min(_spare_boards(bench), len(work) - 1)):
                threads.submit(help_out)
            for row in rows:
                while not row.done() and run_next(bench, waiting.popleft):
                    pass
                yield row.result()
        finally:
            waiting.clear()
            if not all(row.done() for row in rows):
                # Nobody wants the rows that are under way, which may take minutes.
                for simulator in filter(None, (each.virtual for each in helpers)):
                    simulator.channel.process.kill()


def _spare_boards(bench: Bench) -> int:
    """A sketch starts afresh in each check, so it cannot tell on which board that is."""
    settings, is_plain = bench.settings, bench.reading and bench.reading.claims
    if not (isinstance(bench.board, BoardTime) and is_plain) or settings.trace or settings.gdb:
        return 0
    return min(len(os.sched_getaffinity(0)), _MOST_BOARDS) - 1
