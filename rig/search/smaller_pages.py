"""Making a failing case's page smaller: by its size, and by its nodes and words."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

from rig.case import Case
from rig.codes import markup_spans
from rig.server import Fault

Fails = Callable[[Case], bool]
Span = tuple[int, int]
_SECTOR = 512
# Of a large page in this many parts, if none can go, the size itself is what matters.
_LARGE, _ENOUGH_PARTS = 2000, 16


def plain_and_short(case: Case, fails: Fails) -> Case | None:
    """A page of filler, as short as fails; None if the failure needs the page's content."""
    size = len(case.page.body)
    plain = replace(case, page=case.page.with_body(b"x" * size))
    if size < _SECTOR // 2 or not fails(plain):
        return None
    # A fault at a sector's edge comes and goes as the page grows, which would mislead a bisection.
    edges = (_without(plain, size % _SECTOR + n * _SECTOR, size) for n in range(3))
    plain = next(filter(fails, (each for each in edges if len(each.page.body) < size)), plain)
    return _shortest_start(plain, range(len(plain.page.body) + 1), fails)


def without_its_end(case: Case, fails: Fails) -> Case:
    body = case.page.body
    if len(body) < _LARGE:
        return case
    return _shortest_start(case, [0, *(end for _, end in words(body))], fails)


def _shortest_start(case: Case, ends: Sequence[int], fails: Fails) -> Case:
    low, high, shortest = 0, len(ends) - 1, case
    while low < high:
        middle = (low + high) // 2
        if fails(shorter := _without(case, ends[middle], len(case.page.body))):
            high, shortest = middle, shorter
        else:
            low = middle + 1
    return shortest


def nodes(body: bytes) -> Sequence[Span]:
    return markup_spans(body)[0]


def words(body: bytes) -> Sequence[Span]:
    """Tags whole, and text word by word."""
    edges = {0, len(body)}
    for start, end in nodes(body):
        blanks = () if body[start] == ord("<") else re.finditer(rb"\s+", body[start:end])
        edges |= {start, *(start + blank.start() for blank in blanks)}
    return list(pairwise(sorted(edges)))


def fewer_parts(case: Case, spans_of: Callable[[bytes], Sequence[Span]], fails: Fails) -> Case:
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
