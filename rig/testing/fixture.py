"""What a test gets as `tagrig`."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest
from click import unstyle

from rig.artifacts import saving_artifacts
from rig.bench import Bench
from rig.case import Case, is_case_file, load_case, open_page, policy_of
from rig.errors import BenchError, FirmwareError, UsageError
from rig.findings import review, text
from rig.pages import SavedPage
from rig.result import Result
from rig.search.survey import Row, row_names, run_row, run_survey
from rig.server import parse_fault, parse_rate
from rig.settings import Settings
from rig.testing.dut import Dut, started
from rig.virtual import VirtualBoard

Page = Case | SavedPage | bytes | str | os.PathLike[str]
_ERRORS = {kind.exit_status: kind for kind in (FirmwareError, UsageError, BenchError)}


class Rig:
    """`rows` are the survey's rows and the cases that this pytest run has judged so far."""

    def __init__(
        self, bench: Bench, faults: Iterable[str], artifacts: Path | None, rows: list[Row]
    ) -> None:
        self._bench, self._artifacts, self._rows = bench, artifacts, rows
        self._faults = tuple(map(parse_fault, faults))
        self._checks, self._is_started = 0, False

    @property
    def virtual(self) -> VirtualBoard:
        """The virtual board's controls, for tests marked `tagrig_virtual`."""
        if not self._bench.virtual:
            raise UsageError("this test needs the virtual board: mark it tagrig_virtual")
        return self._bench.virtual

    def restart(self) -> None:
        """Reset the board, and give it its addresses again."""
        self._refuse_while_started()
        self._bench.restart()

    def check(
        self,
        page: Page,
        *,
        rate: str | float | None = None,
        faults: Iterable[str] | str = (),
        seed: int | None = None,
        idle: float | None = None,
        attempts: int | None = None,
        network: str | None = None,
    ) -> Result:
        """Download a page (a file, or its bytes) and fail the test unless the outcome is right."""
        result = self.run(
            page, rate=rate, faults=faults, seed=seed, idle=idle, attempts=attempts, network=network
        )
        is_changed = self._faults or faults or any((rate, seed, idle, attempts, network))
        if isinstance(page, Case) and self._bench.settings.baseline and not is_changed:
            self._judge(Row(page.id, page.id, result))
        elif not result.passed:
            raise _ERRORS[result.exit_status](result.explanation)
        return result

    def run(
        self,
        page: Page,
        *,
        rate: str | float | None = None,
        faults: Iterable[str] | str = (),
        seed: int | None = None,
        idle: float | None = None,
        attempts: int | None = None,
        network: str | None = None,
    ) -> Result:
        """As `check`, but the verdict is left to the test."""
        self._refuse_while_started()
        case = self._asked(
            page, rate=rate, faults=faults, seed=seed, idle=idle, attempts=attempts, network=network
        )
        return self._keep(self._bench.run(case))

    @contextlib.contextmanager
    def start(self, page: Page | None = None, **plan: Any) -> Iterator[Dut]:
        """Start the firmware afresh, for the test to steer. `plan` is as for `Dut.serve`."""
        self._refuse_while_started()
        self._is_started = True
        try:
            with started(self._bench, self._asked, page, plan) as dut:
                yield dut
        finally:
            self._is_started = False

    def _refuse_while_started(self) -> None:
        if self._is_started:
            raise UsageError("the board is in use: leave the `with tagrig.start()` block first")

    def _asked(
        self,
        page: Page,
        *,
        rate: str | float | None = None,
        faults: Iterable[str] | str = (),
        seed: int | None = None,
        idle: float | None = None,
        attempts: int | None = None,
        network: str | None = None,
    ) -> Case:
        case = page if isinstance(page, Case) else self._case(page)
        added = map(parse_fault, [faults] if isinstance(faults, str) else faults)
        policy = case.policy
        asked = replace(
            case,
            rate=case.rate if rate is None else parse_rate(str(rate)),
            faults=(*case.faults, *self._faults, *added),
            seed=case.seed if seed is None else seed,
            policy=replace(policy, idle=idle or policy.idle, attempts=attempts or policy.attempts),
        ).on_network(network)
        return case if asked == case else replace(asked, saved_as=None)

    def survey(self, page: SavedPage | bytes | str | os.PathLike[str] | None = None) -> list[Row]:
        """Run the survey, and fail the test on a finding that the baseline does not know."""
        self._refuse_while_started()
        rows = list(run_survey(self._bench, None if page is None else self._case(page).page))
        for row in rows:
            self._keep(row.result)
        reviewed = review(self._bench, rows, is_survey=True)
        if reviewed.exit_status:
            raise _ERRORS[reviewed.exit_status](unstyle(text.report(reviewed)))
        for line in text.fixed_lines(reviewed):
            self._bench.console.announce(unstyle(line))
        return rows

    def check_row(
        self, name: str, page: SavedPage | bytes | str | os.PathLike[str] | None = None
    ) -> Row:
        """Run one row of the survey. The test is skipped if the row does not apply."""
        if name not in row_names(Settings()):
            raise UsageError(f"no row of the survey is named {name!r}")
        self._refuse_while_started()
        row = run_row(self._bench, name, None if page is None else self._case(page).page)
        if row is None:
            pytest.skip(f"{name} does not apply to this firmware, page or board")
        self._keep(row.result)
        self._judge(row)
        if row.outcome == "skipped":
            pytest.skip(" ".join(row.result.warnings) or f"{name} could not be judged")
        return row

    def _judge(self, row: Row) -> None:
        """Fail the test, or xfail it if the baseline knows the failure."""
        # The rows that have passed help to find the line.
        passed = [each for each in self._rows if each.result.passed]
        self._rows.append(row)
        reviewed = review(self._bench, [row], others=passed)
        [row], finding = reviewed.rows, next(iter(reviewed.findings), None)
        if finding and finding.is_known:
            pytest.xfail(text.one_line(finding))
        if not row.result.passed:
            lines = [row.result.explanation, *(text.advice(finding) if finding else ())]
            raise _ERRORS[row.result.exit_status](unstyle("\n".join(lines)))

    def _keep(self, result: Result) -> Result:
        self._bench.console.say_once(result.warnings)
        for retry in result.retries:
            self._bench.console.say(retry)
        self._checks += 1
        if self._artifacts:
            with saving_artifacts(self._bench.console):
                result.save(self._artifacts / str(self._checks))
        return result

    def _case(self, page: SavedPage | bytes | str | os.PathLike[str]) -> Case:
        if isinstance(page, str) and "<" in page:
            raise UsageError("a str names a page's file; give a page's own text as bytes")
        settings = self._bench.settings
        if isinstance(page, str | os.PathLike) and is_case_file(Path(page)):
            return load_case(Path(page))
        if not isinstance(page, SavedPage):
            page = open_page(page if isinstance(page, bytes) else Path(page), settings)
        case = Case(page, seed=settings.seed, policy=policy_of(settings), rounds=settings.rounds)
        return case.on_network(settings.network)
