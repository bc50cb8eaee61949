"""Shrinking a failure on a bench: which smaller cases count as the same failure."""

import itertools
from dataclasses import replace

from rig.bench import Bench
from rig.case import Case
from rig.codes import expected_codes
from rig.result import Result
from rig.search.shrink import shrink


def reduce_failure(bench: Bench, case: Case, failure: Result) -> Case | None:
    """The smallest case found that fails as this one did; None if it does not fail again."""
    own = case.own_codes() if bench.settings.expects_codes else None
    has_own_codes = own is not None and own != expected_codes(case.page.text)
    # The user's codes say nothing of a smaller page. A download without faults can, if it is right.
    trusts_clean_run = has_own_codes and _clean(bench, case).passed
    tries = itertools.count(1)

    def with_codes(candidate: Case) -> Case | None:
        if not has_own_codes:
            return candidate
        codes = own if candidate.page.body == case.page.body else None
        if codes is None and trusts_clean_run:
            clean = _clean(bench, candidate)
            codes = clean.codes if clean.status == "ok" else None
        page = replace(candidate.page, codes=codes)
        return None if codes is None else replace(candidate, page=page)

    with bench.console.progress("shrinking", None, " tries") as progress:

        def fails_alike(candidate: Case) -> bool:
            progress(next(tries))
            judged = with_codes(candidate)
            return judged is not None and _kind(bench.run(judged, False)) == _kind(failure)

        smallest = shrink(case, fails_alike)
    return smallest and with_codes(smallest)


def _clean(bench: Bench, case: Case) -> Result:
    return bench.run(Case(case.page), with_replay=False)


def _kind(result: Result) -> tuple[object, ...]:
    return result.verdict, result.outcome, result.status, result.mismatch is None
