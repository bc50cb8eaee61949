"""Reducing a failing case: fewer and plainer faults, then a smaller page, until nothing can go."""

from dataclasses import replace
from functools import lru_cache

from rig.case import Case
from rig.search.simpler_plans import simpler_plans, single_cuts
from rig.search.smaller_pages import (
    Fails,
    fewer_parts,
    nodes,
    plain_and_short,
    without_its_end,
    words,
)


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
    if plain := plain_and_short(case, fails):
        case = _plainer(plain, fails)
    else:
        case = without_its_end(case, fails)
        for spans in (nodes, words):
            while (smaller := fewer_parts(_plainer(case, fails), spans, fails)) != case:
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
