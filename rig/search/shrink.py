"""Shrinking a failing case: fewer and plainer faults, then a smaller page, until nothing can go."""

import contextlib
import itertools
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise

from rig import causes
from rig.bench import Bench
from rig.case import Case
from rig.codes import expected_codes, markup_spans
from rig.result import Result
from rig.search.simpler import simpler_plans, single_cuts
from rig.server import Fault

DEFAULT_BUDGET = 120.0
Fails = Callable[[Case], bool]
Span = tuple[int, int]
_SECTOR = 512
# Of a large page in this many parts, if none can go, the size itself is what matters.
_LARGE, _ENOUGH_PARTS = 2000, 16


class _BudgetSpent(Exception):
    pass


class Shrinker:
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
        with contextlib.suppress(_BudgetSpent), causes.skipped():
            # The user's codes say nothing of a smaller page. A download without faults can.
            self._trusts_clean_run = self._own_codes is not None and self._clean(self._case).passed
            # A fresh board for every try is slow, so it is for failures that turn out to need it.
            if not self._case.before:
                with contextlib.suppress(_BudgetSpent), bench.reading_the_image():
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
                    raise _BudgetSpent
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
    return result.verdict, result.outcome, result.problem, result.status, result.mismatch is None


def shrink(case: Case, fails: Fails) -> Case | None:
    """The smallest case found for which `fails`; None if the case does not fail again.

    Each case for which `fails` is True is smaller than the one before.
    """
    fails = lru_cache(maxsize=256)(fails)
    size = len(case.page.body)
    # Offsets can follow their byte when nodes are removed, and percentages cannot.
    faults = tuple(
        replace(fault, where=str(fault.offset(size))) if "%" in (fault.where or "") else fault
        for fault in case.faults
    )
    page = case.page.with_body(case.page.body)
    case = replace(case, page=page, faults=faults, saved_as=None)
    if not fails(case):
        return None
    case = _plainer(case, fails)
    # A recording's page has shrunk with its replies.
    if not case.recording:
        case = _smaller_page(case, fails)
    for index in range(len(case.before)):
        case = _shrink_earlier(case, index, fails)
    return case


def _smaller_page(case: Case, fails: Fails) -> Case:
    if plain := _plain_and_short(case, fails):
        case = _plainer(plain, fails)
    else:
        case = _without_its_end(case, fails)
        for spans in (_nodes, _words):
            while (smaller := _fewer_parts(_plainer(case, fails), spans, fails)) != case:
                case = smaller
    return next(filter(fails, single_cuts(case)), case)


def _plainer(case: Case, fails: Fails) -> Case:
    while simpler := next(filter(fails, simpler_plans(case)), None):
        case = simpler
    return case


def _shrink_earlier(case: Case, index: int, fails: Fails) -> Case:
    def with_earlier(earlier: Case) -> Case:
        return replace(case, before=(*case.before[:index], earlier, *case.before[index + 1 :]))

    smallest = shrink(case.before[index], lambda earlier: fails(with_earlier(earlier)))
    return with_earlier(smallest) if smallest else case


def _plain_and_short(case: Case, fails: Fails) -> Case | None:
    """A page of padding, as short as fails; None if the failure needs the page's content."""
    size = len(case.page.body)
    plain = replace(case, page=case.page.with_body(b"x" * size))
    if size < _SECTOR // 2 or not fails(plain):
        return None
    # A fault at a sector's edge comes and goes as the page grows, which would mislead a bisection.
    edges = (_without(plain, size % _SECTOR + n * _SECTOR, size) for n in range(3))
    plain = next(filter(fails, (each for each in edges if len(each.page.body) < size)), plain)
    return _shortest_start(plain, range(len(plain.page.body) + 1), fails)


def _without_its_end(case: Case, fails: Fails) -> Case:
    body = case.page.body
    if len(body) < _LARGE:
        return case
    return _shortest_start(case, [0, *(end for _, end in _words(body))], fails)


def _shortest_start(case: Case, ends: Sequence[int], fails: Fails) -> Case:
    low, high, shortest = 0, len(ends) - 1, case
    while low < high:
        middle = (low + high) // 2
        if fails(shorter := _without(case, ends[middle], len(case.page.body))):
            high, shortest = middle, shorter
        else:
            low = middle + 1
    return shortest


def _nodes(body: bytes) -> Sequence[Span]:
    return markup_spans(body)[0]


def _words(body: bytes) -> Sequence[Span]:
    """Tags whole, and text word by word."""
    edges = {0, len(body)}
    for start, end in _nodes(body):
        blanks = () if body[start] == ord("<") else re.finditer(rb"\s+", body[start:end])
        edges |= {start, *(start + blank.start() for blank in blanks)}
    return list(pairwise(sorted(edges)))


def _fewer_parts(case: Case, spans_of: Callable[[bytes], Sequence[Span]], fails: Fails) -> Case:
    """Try to remove halves, then quarters, and so on; from the end, so that spans stay true."""
    count = len(spans_of(case.page.body))
    while count > 1:
        count, spans, size = (count + 1) // 2, spans_of(case.page.body), len(case.page.body)
        for first in reversed(range(0, len(spans), count)):
            smaller = _without(case, spans[first][0], spans[first : first + count][-1][1])
            if fails(smaller):
                case = smaller
        if len(case.page.body) == size >= _LARGE and len(spans) > (_ENOUGH_PARTS - 1) * count:
            break
    return case


def _without(case: Case, start: int, end: int) -> Case:
    def moved(fault: Fault) -> Fault:
        if not (fault.where and fault.where.isdigit()) or (offset := int(fault.where)) <= start:
            return fault
        return replace(fault, where=str(max(start, offset - (end - start))))

    page = case.page.with_body(case.page.body[:start] + case.page.body[end:])
    return replace(case, page=page, faults=tuple(map(moved, case.faults)))
