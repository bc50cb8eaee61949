"""Which failing rows share a cause, and at which line.

Rows are first sorted by their problem and kind of fault. Such groups are one finding if the
simulator saw them fail at one place, if one branch sets them apart, or if they stop at one line.
"""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from rig.findings.kinds import (
    KINDS,
    Part,
    describe_problem,
    family_of,
    kinds_of,
    problem_of,
    severity,
)
from rig.findings.model import Evidence, Finding, SourceLine
from rig.findings.program import Program
from rig.findings.spectrum import Trace, prime_suspect
from rig.result import Result
from rig.search.survey import Row

# A sketch that cannot tell where a body ends meets all of these.
_OF_THE_END = {"pace", "length", "cut", "resume"}


class Observed(NamedTuple):
    """A row, with what the simulator saw of it."""

    row: Row
    trace: Trace | None = None
    place: SourceLine | None = None


@dataclass(eq=False)
class _Group:
    family: str
    kind: str
    # With the kind of each.
    members: list[tuple[str, Observed]] = field(default_factory=list)
    place: SourceLine | None = None

    @property
    def traces(self) -> list[Trace]:
        return [each.trace for _, each in sorted(self.members, key=_simplicity) if each.trace]


def group_rows(
    failing: Sequence[Observed],
    passing: Sequence[Observed],
    controls: Sequence[Trace] = (),
    program: Program | None = None,
) -> list[Finding]:
    failing, passing = _weighed(failing), _weighed(passing)
    groups = _with_blind_claims_joined(_by_kind(failing, passing), passing, program)
    for group in groups:
        places = Counter(each.place for _, each in group.members if each.place)
        group.place = group.place or max(
            places, key=lambda at: (at.evidence == "overrun", places[at]), default=None
        )
        if program and group.kind == "clock":
            # Where a sketch waits for a time that never comes is not where it computed it.
            group.place = program.line_with("clock") or group.place
    # What an overrun destroys differs from row to row.
    groups.sort(key=lambda group: (not _is_overrun(group), group.family != "crash"))
    groups = _merged(groups, lambda g: _is_overrun(g) and g.place)
    crashing = {group.kind for group in groups if group.family == "crash" or _is_overrun(group)}
    groups = _merged(groups, lambda g: g.kind in crashing and g.kind)
    groups = _merged(groups, lambda g: g.place and (g.family, g.place.file, g.place.function))
    if program:
        traces = [*(each.trace for each in passing if each.trace), *controls]
        groups = _by_branch(groups, traces, program)
        for group in groups:
            group.place = group.place or _missing_check(group, program)
        # Damaged data is sometimes noticed, and sometimes not.
        groups.sort(key=lambda group: group.family == "gave-up")
        groups = _merged(groups, lambda g: g.family in ("wrong", "gave-up") and g.kind)
    return [_finding(group) for group in _merged(groups, _same_line)]


def _weighed(rows: Sequence[Observed]) -> list[Observed]:
    """A row for each byte of a page must not outvote all others."""
    shapes = [re.sub(r"\d+", "", each.row.plan) for each in rows]
    counts = Counter(shapes)
    return [
        each._replace(trace=each.trace and each.trace._replace(weight=counts[shape] ** -0.5))
        for each, shape in zip(rows, shapes, strict=True)
    ]


def _by_kind(failing: Sequence[Observed], passing: Sequence[Observed]) -> list[_Group]:
    """A row with several faults goes with those that fail in the same way with only one of them."""
    keys = [(family_of(problem_of(e.row.result)), kinds_of(e.row.result)) for e in failing]
    passes_plainly = any(not kinds_of(each.row.result) for each in passing)
    plain = [e for e, (_, kinds) in zip(failing, keys, strict=True) if kinds == {"rounds"}]
    groups: dict[tuple[str, str], _Group] = {}
    for each, (family, kinds) in zip(failing, keys, strict=True):
        ordered = [kind for kind in KINDS if kind in kinds]
        if not passes_plainly and (family, frozenset()) in keys:
            kind = "always"
        else:
            alone = (kind for kind in ordered if (family, frozenset([kind])) in keys)
            kind = next(alone, ordered[-1] if ordered else "size")
        is_sooner_or_later = any(_fails_as(other.row.result, each.row.result) for other in plain)
        if is_sooner_or_later or (family.endswith("-leak") and kind == "clock"):
            # Those rows only happen to be long.
            kind = "rounds"
        groups.setdefault((family, kind), _Group(family, kind)).members.append((kind, each))
    return sorted(groups.values(), key=lambda group: list(KINDS).index(group.kind))


def _fails_as(plain: Result, faulty: Result) -> bool:
    """Whether a long run without faults fails in the same way, and after no more requests."""
    family = family_of(problem_of(plain))
    is_as_long = family.endswith("-leak") or len(faulty.requests) >= len(plain.requests)
    return family == family_of(problem_of(faulty)) and is_as_long


def _with_blind_claims_joined(
    groups: list[_Group], passing: Sequence[Observed], program: Program | None
) -> list[_Group]:
    """A sketch that claims success without looking has one bug, whichever fault it meets."""
    claiming = [
        group
        for group in groups
        if any(each.row.result.problem == "false-success" for _, each in group.members)
    ]
    unreached = next((group for group in claiming if group.kind == "connect"), None)
    results = [each.row.result for each in passing]
    only_sends = any(each.method != "GET" for result in results[:1] for each in result.requests)
    ever_objects = any(result.outcome == "gave-up" and result.requests for result in results)
    if len(claiming) < 2 or not (unreached or (only_sends and not ever_objects)):
        return groups
    # Whatever else a function returns is lost where the claim is made.
    claim = unreached and re.search(r'printed "(.+?)"', unreached.members[0][1].row.result.message)
    place = program.line_that_prints(claim[1]) if program and claim else None
    members = [("unchecked", each) for group in claiming for _, each in group.members]
    others = (group for group in groups if group not in claiming)
    return [_Group("wrong", "unchecked", members, place), *others]


def _by_branch(groups: list[_Group], passing: Sequence[Trace], program: Program) -> list[_Group]:
    explained: list[_Group] = []

    def is_open(group: _Group) -> bool:
        if group in explained:
            return False
        has_part = describe_problem(problem_of(group.members[0][1].row.result)).part
        return bool(group.traces) and not (
            group.place or has_part or group.kind in ("always", "unchecked")
        )

    while True:
        waiting = list(filter(is_open, groups))
        if not (suspect := prime_suspect(program, [each.traces for each in waiting], passing)):
            return groups
        first, *others = (waiting[index] for index in suspect.groups)
        explained.append(first)
        first.place = suspect.site.named("branch")
        if first.family == "wrong" and (read := _missing_check(first, program)):
            # A reply that a sketch does not look at still differs in ways that its loops follow.
            is_unread = not others and KINDS[first.kind].part != "end"
            function = suspect.site.function
            only_waits = suspect.is_harmless and program.is_helper(function)
            if is_unread or (only_waits and function != read.function):
                first.place = read
        if first.family == "gave-up" and first.kind == "pace":
            # Code that never meets the network can only have noticed the damage.
            transfers = first.traces[0].transfers
            if not program.is_near_reading(suspect.site.function, transfers):
                first.place = _missing_check(first, program)
        for other in others:
            first.members += other.members
        groups = [group for group in groups if group not in others]


def _is_overrun(group: _Group) -> bool:
    return group.place is not None and group.place.evidence == "overrun"


def _missing_check(group: _Group, program: Program) -> SourceLine | None:
    results = [each.row.result for _, each in group.members]
    part: Part | None = describe_problem(problem_of(results[0])).part
    if group.family in ("wrong", "gave-up", "resent") or KINDS[group.kind].part == "clock":
        part = KINDS[group.kind].part
    if part is None or part in ("open", "write", "clock"):
        return part and program.line_with(part)
    is_past_15_bits = group.kind == "size" and min(each.page_bytes for each in results) >= 1 << 15
    sign: Evidence | None = "check" if part == "status" else "narrow" if is_past_15_bits else None
    if sign and (line := program.line_with(sign)):
        return line
    if part == "status" and not any(program.site_of(part, t.transfers) for t in group.traces):
        # It never reads a reply.
        part = "request"
    sites = Counter(program.site_of(part, trace.transfers) for trace in group.traces)
    del sites[None]
    functions = Counter(site.function for site in sites.elements() if site)
    for site, _ in sites.most_common(1):
        if site and 2 * functions[site.function] > functions.total():
            return site.named(part)
    return None


def _same_line(group: _Group) -> Hashable:
    place = group.place
    if not place:
        return group.family not in ("wrong", "gave-up") and group.family
    is_shared = place.evidence != "end" or group.kind in _OF_THE_END
    return is_shared and (place.file, place.number, place.evidence)


def _merged(groups: Iterable[_Group], key_of: Callable[[_Group], Hashable]) -> list[_Group]:
    """Those with the same true key become one, with the first one's place."""
    merged: dict[Hashable, _Group] = {}
    for group in groups:
        first = merged.setdefault(key_of(group) or id(group), group)
        if first is not group:
            first.members += group.members
    return list(merged.values())


def _simplicity(member: tuple[str, Observed]) -> tuple[int, ...]:
    kind, result = member[0], member[1].row.result
    faults = len(result.faults) + 2 * len(result.quirks) + bool(result.rate)
    needs_no_fault = kind == "rounds" and not faults
    rank = severity(problem_of(result)), list(KINDS).index(kind)
    return not needs_no_fault, *rank, faults, result.page_bytes


def _finding(group: _Group) -> Finding:
    def order(member: tuple[str, Observed]) -> tuple[bool, tuple[int, ...]]:
        return family_of(problem_of(member[1].row.result)) != group.family, _simplicity(member)

    members = sorted(group.members, key=order)
    return Finding(tuple(each.row for _, each in members), members[0][0], group.place)
