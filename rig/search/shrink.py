"""Reducing a failing case: fewer and plainer faults, then fewer nodes, until nothing can go."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from rig.case import Case
from rig.codes import markup_spans
from rig.server import Fault

Span = tuple[int, int]
_CUTTING = ("split", "segment", "burst", "jitter")
_CHUNKING = ("chunked", "extensions", "trailers")
# Up to these sizes it is quick to cut a page at every byte, and to try each cut alone.
_CUT_EVERYWHERE, _TRY_EACH_CUT = 3000, 200


def shrink(case: Case, fails: Callable[[Case], bool]) -> Case | None:
    """The smallest case found for which `fails`; None if the case does not fail again."""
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
    for spans in (_nodes, _words):
        while (smaller := _fewer_parts(_plainer(case, fails), spans, fails)) != case:
            case = smaller
    return next(filter(fails, _single_cuts(case)), case)


def _plainer(case: Case, fails: Callable[[Case], bool]) -> Case:
    while simpler := next(filter(fails, _simpler_plans(case)), None):
        case = simpler
    return case


def _simpler_plans(case: Case) -> Iterator[Case]:
    for index, fault in enumerate(case.faults):
        before, after = case.faults[:index], case.faults[index + 1 :]
        yield replace(case, faults=before + after)
        if fault.attempts:
            yield replace(case, faults=(*before, replace(fault, attempts=None), *after))
    for index in range(len(case.quirks)):
        yield replace(case, quirks=case.quirks[:index] + case.quirks[index + 1 :])
    if case.rate:
        yield replace(case, rate=None)
    # Where packets end changes as nodes go. These cut wherever the page then has a weak spot.
    cut = Fault("segment", None, "1") if len(case.page.body) <= _CUT_EVERYWHERE else Fault("split")
    if cut not in case.faults and (case.rate or any(f.name in _CUTTING for f in case.faults)):
        yield _with_cut(case, cut)
    # Chunks cut the page too, and may matter for nothing else.
    unchunked = tuple(fault for fault in case.faults if fault.name not in _CHUNKING)
    if unchunked != case.faults:
        yield _with_cut(replace(case, faults=unchunked), cut)


def _with_cut(case: Case, cut: Fault) -> Case:
    others = (fault for fault in case.faults if fault.name not in _CUTTING)
    return replace(case, rate=None, faults=(*others, cut))


def _single_cuts(case: Case) -> Iterator[Case]:
    if len(case.page.body) <= _TRY_EACH_CUT and any(f.name in _CUTTING for f in case.faults):
        for offset in range(1, len(case.page.body)):
            yield _with_cut(case, Fault("split", str(offset)))


def _nodes(body: bytes) -> Sequence[Span]:
    return markup_spans(body)[0]


def _words(body: bytes) -> Sequence[Span]:
    """Tags whole, and text word by word."""
    edges = {0, len(body)}
    for start, end in _nodes(body):
        words = () if body[start] == ord("<") else re.finditer(rb"\s+", body[start:end])
        edges |= {start, *(start + word.start() for word in words)}
    return list(pairwise(sorted(edges)))


def _fewer_parts(
    case: Case, spans_of: Callable[[bytes], Sequence[Span]], fails: Callable[[Case], bool]
) -> Case:
    """Try to remove halves, then quarters, and so on; from the end, so that spans stay true."""
    count = len(spans_of(case.page.body))
    while count > 1:
        count, spans = (count + 1) // 2, spans_of(case.page.body)
        for first in reversed(range(0, len(spans), count)):
            smaller = _without(case, spans[first][0], spans[first : first + count][-1][1])
            if fails(smaller):
                case = smaller
    return case


def _without(case: Case, start: int, end: int) -> Case:
    def moved(fault: Fault) -> Fault:
        if not (fault.where and fault.where.isdigit()) or (offset := int(fault.where)) <= start:
            return fault
        return replace(fault, where=str(max(start, offset - (end - start))))

    page = case.page.with_body(case.page.body[:start] + case.page.body[end:])
    return replace(case, page=page, faults=tuple(map(moved, case.faults)))
