"""A fixed list of bad downloads, and how the firmware fares in each."""

import contextlib
import os
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

from rig.bench import Bench
from rig.board.base import BoardTime, HardwareFaults
from rig.case import Case
from rig.causes import UNKNOWN
from rig.errors import RigError
from rig.pages import SavedPage
from rig.result import Result
from rig.search.survey_plans import PLANS, SurveyPlan

VERSION = 1
_MOST_BOARDS = 4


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

    @property
    def cause(self) -> str:
        """The message's line on the likely cause, if one is known."""
        lines = (line.strip() for line in self.result.message.splitlines())
        named = (line for line in lines if line.startswith("likely cause:"))
        return next((line for line in named if UNKNOWN not in line), "")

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
    """The rows in order. Spare processors each get a virtual board of their own."""
    plans = [plan for plan in PLANS if plan.fits(page, isinstance(bench.board, HardwareFaults))]
    cases = [plan.case(page, bench.settings) for plan in plans]
    first = bench.run(cases[0])
    yield _row(plans[0], first)
    if bench.is_stuck:
        return
    with contextlib.closing(_run_together(bench, cases[0], cases[1:])) as results:
        yield from map(_row, plans[1:], results)


def summary(rows: Sequence[Row]) -> str:
    outcomes = [row.outcome for row in rows]
    return ", ".join(f"{outcomes.count(each)} {each}" for each in dict.fromkeys(outcomes))


def findings(rows: Sequence[Row]) -> str:
    """A sentence, any cause and the replay for each bad row."""
    bad = (row for row in rows if not row.result.passed)
    parts = (
        (f"{row.plan}: {row.sentence}", row.cause, f"replay: {row.result.replay}") for row in bad
    )
    return "\n\n".join("\n".join(filter(None, lines)) for lines in parts)


def _row(plan: SurveyPlan, result: Result) -> Row:
    if plan.is_hopeless and result.outcome == "gave-up" and "--must-succeed" in result.message:
        result = replace(result, verdict="passed", message="", replay="", story=())
    return Row(plan.name, plan.meaning, result)


def _run_together(
    bench: Bench, first: Case, cases: Sequence[Case]
) -> Generator[Result, None, None]:
    results: list[Future[Result]] = [Future() for _ in cases]
    waiting = deque(zip(cases, results, strict=True))

    def run_next(on: Bench) -> bool:
        try:
            case, result = waiting.popleft()
        except IndexError:
            return False
        try:
            result.set_result(on.run(case))
        except Exception as error:
            result.set_exception(error)
        return True

    def help_out() -> None:
        # A board that does not start leaves its share to the others.
        with contextlib.suppress(RigError), bench.second_bench() as other:
            other.ready(first)
            while run_next(other):
                pass

    with ThreadPoolExecutor() as threads:
        try:
            for _ in range(_spare_boards(bench)):
                threads.submit(help_out)
            for result in results:
                while not result.done() and run_next(bench):
                    pass
                yield result.result()
        finally:
            waiting.clear()


def _spare_boards(bench: Bench) -> int:
    """A sketch starts afresh in each check, so it cannot tell on which board that is."""
    if not (isinstance(bench.board, BoardTime) and bench.settings.sketch):
        return 0
    return min(len(os.sched_getaffinity(0)), _MOST_BOARDS) - 1
