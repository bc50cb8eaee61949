"""Which branch of the user's code sets failing runs apart from passing ones.

The score is Ochiai's: high for a branch that many failing runs take, and few passing ones.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from rig.findings.program import CodeSite, Program
from rig.symbols.places import Transfer

# With fewer passing runs, too many branches would stand out by chance.
_FEWEST_PASSES = 8
# The share of a group's runs that must take a branch, and the most of the right runs that may.
_MOST_OF_A_GROUP, _FEW_OF_THE_RIGHT = 0.8, 0.35
# A branch that nearly every run takes which gives up only reports the failure.
_NEARLY_ALL = 0.8
_LEAST_PRECISION = 0.4
# Scores this near the best count as equal. A reason to give up is met in some right runs too.
_TIE = {False: 0.97, True: 0.8}


class Trace(NamedTuple):
    """What ran in one run."""

    # How often each edge was taken, in the order of their first times.
    branches: Mapping[int, int]
    transfers: Sequence[Transfer]
    has_given_up: bool
    # Less for each of many rows that differ only in a number.
    weight: float = 1.0


class Suspect(NamedTuple):
    site: CodeSite
    # The indices of the groups that it explains.
    groups: list[int]
    score: float
    edge: int
    # Runs that are right take it too, so it may only be a sign of the fault.
    is_harmless: bool


def prime_suspect(
    program: Program, groups: Sequence[Sequence[Trace]], passing: Sequence[Trace]
) -> Suspect | None:
    """The branch that best explains some of the groups, each as a whole."""
    if sum(run.weight for run in passing) < _FEWEST_PASSES:
        return None
    suspects = list(_suspects(program, groups, passing))
    if not suspects:
        return None
    best = max(suspects, key=lambda each: each.score)
    runs = [run for index in best.groups for run in groups[index]]
    least = _TIE[runs[0].has_given_up] * best.score
    tied = [each for each in suspects if each.groups == best.groups and each.score >= least]
    # A function that reads the reply in failing runs alone is where their kind of reply is handled.
    only_here = _readers(program, runs) - _readers(program, passing)
    order = {edge: place for place, edge in enumerate(runs[0].branches)}

    def rank(suspect: Suspect) -> tuple[bool, bool, bool, float]:
        function = suspect.site.function
        # A helper reports what happened. Taking that for a success is its caller's doing.
        is_messenger = program.is_helper(function) and not runs[0].has_given_up
        is_library = not program.is_own_branch(suspect.edge)
        # A cause comes before its consequences.
        return (
            function not in only_here,
            is_messenger,
            is_library,
            order.get(suspect.edge, math.inf),
        )

    return min(tied, key=rank)


def _suspects(
    program: Program, groups: Sequence[Sequence[Trace]], passing: Sequence[Trace]
) -> Iterator[Suspect]:
    right = [run for run in passing if not run.has_given_up]
    given_up = [run for run in passing if run.has_given_up]
    for edge in sorted({edge for group in groups for run in group for edge in run.branches}):
        if not (site := program.branch(edge)) or _share(edge, right) > _FEW_OF_THE_RIGHT:
            continue
        is_report = _share(edge, given_up) > _NEARLY_ALL
        explained = [
            index
            for index, group in enumerate(groups)
            if _share(edge, group) >= _MOST_OF_A_GROUP and not (is_report and group[0].has_given_up)
        ]
        runs = [run for index in explained for run in groups[index]]
        # Where giving up is the bug, runs that rightly gave up go the same way.
        others = right if any(run.has_given_up for run in runs) else passing
        failed, passed = _weight(edge, runs), _weight(edge, others)
        if failed and failed >= _LEAST_PRECISION * (failed + passed):
            score = failed / math.sqrt(failed + passed)
            yield Suspect(site, explained, score, edge, _share(edge, right) > 0)


def _weight(edge: int, runs: Sequence[Trace]) -> float:
    return sum(run.weight for run in runs if edge in run.branches)


def _share(edge: int, runs: Sequence[Trace]) -> float:
    return _weight(edge, runs) / sum(run.weight for run in runs) if runs else 0


def _readers(program: Program, runs: Sequence[Trace]) -> set[str]:
    reads = {each.chain: each for run in runs for each in run.transfers if each.kind == "read"}
    return {site.function for each in reads.values() for site in program.path(each.chain)}
