"""Shrinking a failure on a bench: which smaller cases count as the same failure, and how long."""

import contextlib
import itertools
import time
from dataclasses import replace

from rig import causes
from rig.bench import Bench
from rig.case import Case
from rig.codes import expected_codes
from rig.result import Result
from rig.search.shrink import shrink

DEFAULT_BUDGET = 120.0


class _OutOfTime(Exception):
    pass


class Reduction:
    """`best` is the smallest case so far that fails alike, also if `run` is interrupted."""

    def __init__(self, bench: Bench, case: Case, failure: Result) -> None:
        self._bench, self._case, self._kind = bench, case, _kind(failure)
        self.best: Case | None = None
        self.is_finished = False
        own = case.own_codes() if bench.settings.expects_codes else None
        self._own_codes = None if own == expected_codes(case.page.text) else own
        self._trusts_clean_run = False

    def run(self, budget: float = DEFAULT_BUDGET) -> None:
        deadline, bench = time.monotonic() + budget, self._bench
        with contextlib.suppress(_OutOfTime), causes.skipped():
            # The user's codes say nothing of a smaller page. A download without faults can.
            self._trusts_clean_run = self._own_codes is not None and self._clean(self._case).passed
            # A fresh board for every try is slow, so it is for failures that turn out to need it.
            if not self._case.before:
                with contextlib.suppress(_OutOfTime), bench.reading_the_image():
                    self._shrink(deadline, is_afresh=False)
                if self.best and self._fails(self.best, is_afresh=True):
                    return
            self.best, self.is_finished = None, False
            self._shrink(deadline, is_afresh=True)

    def _shrink(self, deadline: float, is_afresh: bool) -> None:
        tries = itertools.count(1)
        with self._bench.console.progress("shrinking", None, " tries") as progress:

            def fails_alike(candidate: Case) -> bool:
                if self.best and time.monotonic() > deadline:
                    raise _OutOfTime
                progress(next(tries))
                judged = self._with_codes(candidate)
                if not (judged and self._fails(judged, is_afresh)):
                    return False
                if not self.best or 2 * len(judged.page.body) < len(self.best.page.body):
                    self._bench.console.say(f"it fails with {len(judged.page.body)} bytes")
                self.best = judged
                return True

            smallest = shrink(self._case, fails_alike)
        self.best, self.is_finished = smallest and self._with_codes(smallest), True

    def _fails(self, case: Case, is_afresh: bool) -> bool:
        if is_afresh:
            self._bench.renew()
        return _kind(self._bench.run(case, with_replay=False)) == self._kind

    def _with_codes(self, candidate: Case) -> Case | None:
        if self._own_codes is None:
            return candidate
        codes = self._own_codes if candidate.page.body == self._case.page.body else None
        if codes is None and self._trusts_clean_run:
            clean = self._clean(candidate)
            codes = clean.codes if clean.status == "ok" else None
        page = replace(candidate.page, codes=codes)
        return None if codes is None else replace(candidate, page=page)

    def _clean(self, case: Case) -> Result:
        return self._bench.run(Case(case.page), with_replay=False)


def _kind(result: Result) -> tuple[object, ...]:
    return result.verdict, result.outcome, result.status, result.mismatch is None
