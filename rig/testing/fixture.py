"""What a test gets as `tagrig`."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from click import unstyle

from rig.artifacts import saving_artifacts
from rig.bench import Bench
from rig.case import Case, is_case_file, load_case, open_page, policy_of
from rig.errors import BenchError, FirmwareError, UsageError
from rig.findings import review, text
from rig.pages import SavedPage
from rig.result import Result
from rig.search.survey import Row, run_survey
from rig.server import parse_fault, parse_rate
from rig.virtual import VirtualBoard

Page = Case | SavedPage | bytes | str | os.PathLike[str]
_ERRORS = {kind.exit_status: kind for kind in (FirmwareError, UsageError, BenchError)}


class Rig:
    def __init__(self, bench: Bench, faults: Iterable[str], artifacts: Path | None) -> None:
        self._bench, self._artifacts = bench, artifacts
        self._faults = tuple(map(parse_fault, faults))
        self._checks = 0

    @property
    def virtual(self) -> VirtualBoard:
        """The virtual board's controls, for tests marked `tagrig_virtual`."""
        if not self._bench.virtual:
            raise UsageError("this test needs the virtual board: mark it tagrig_virtual")
        return self._bench.virtual

    def restart(self) -> None:
        """Reset the board, and give it its addresses again."""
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
        if not result.passed:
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
        return self._keep(self._bench.run(case if asked == case else replace(asked, saved_as=None)))

    def survey(self, page: SavedPage | bytes | str | os.PathLike[str] | None = None) -> list[Row]:
        """Run the survey, and fail the test on a finding that the baseline does not know."""
        rows = list(run_survey(self._bench, None if page is None else self._case(page).page))
        for row in rows:
            self._keep(row.result)
        reviewed = review(self._bench, rows, is_survey=True)
        if reviewed.exit_status:
            raise _ERRORS[reviewed.exit_status](unstyle(text.report(reviewed)))
        for line in text.fixed_lines(reviewed):
            self._bench.console.announce(unstyle(line))
        return rows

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
        return Case(page, seed=settings.seed, policy=policy_of(settings)).on_network(
            settings.network
        )
