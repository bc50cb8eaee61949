"""A case with one thing fewer or plainer in how its page is delivered."""

from collections.abc import Iterator
from dataclasses import replace

from rig.case import Case
from rig.search.simpler_networks import simpler_networks
from rig.server import Fault, Policy

_CUTTING = ("split", "segment", "burst", "jitter")
_CHUNKING = ("chunked", "extensions", "trailers")
# Up to these sizes it is quick to cut a page at every byte, and to try each cut alone.
_CUT_EVERYWHERE, _TRY_EACH_CUT = 3000, 200


def simpler_plans(case: Case) -> Iterator[Case]:
    for index in range(len(case.before)):
        yield replace(case, before=case.before[:index] + case.before[index + 1 :])
    for index, fault in enumerate(case.faults):
        before, after = case.faults[:index], case.faults[index + 1 :]
        yield replace(case, faults=before + after)
        if fault.attempts:
            yield replace(case, faults=(*before, replace(fault, attempts=None), *after))
    for index in range(len(case.quirks)):
        yield replace(case, quirks=case.quirks[:index] + case.quirks[index + 1 :])
    if case.rate:
        yield replace(case, rate=None)
    yield from simpler_networks(case)
    if case.seed:
        yield replace(case, seed=0)
    if case.policy != Policy():
        yield replace(case, policy=Policy())
    # Where packets end changes as nodes go. These cut wherever the page then has a weak spot.
    cut = Fault("segment", None, "1") if len(case.page.body) <= _CUT_EVERYWHERE else Fault("split")
    if cut not in case.faults and (case.rate or any(f.name in _CUTTING for f in case.faults)):
        yield _with_cut(case, cut)
    # Chunks cut the page too, and may matter for nothing else.
    unchunked = tuple(fault for fault in case.faults if fault.name not in _CHUNKING)
    if unchunked != case.faults:
        yield _with_cut(replace(case, faults=unchunked), cut)


def single_cuts(case: Case) -> Iterator[Case]:
    if len(case.page.body) <= _TRY_EACH_CUT and any(f.name in _CUTTING for f in case.faults):
        for offset in range(1, len(case.page.body)):
            yield _with_cut(case, Fault("split", str(offset)))


def _with_cut(case: Case, cut: Fault) -> Case:
    others = (fault for fault in case.faults if fault.name not in _CUTTING)
    return replace(case, rate=None, faults=(*others, cut))
