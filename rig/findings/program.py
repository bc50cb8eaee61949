"""The user's own code in an image: the line of a branch, of a chain of calls, of a failure."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from rig.check.leaks import leak_watch
from rig.drivers.rounds import Rhythm
from rig.drivers.run import Run
from rig.findings.kinds import Part, family_of
from rig.findings.model import Evidence, SourceLine
from rig.pages import printable
from rig.symbols.debug_info import DebugInfo
from rig.symbols.overruns import Overrun, find_overrun
from rig.symbols.places import Chain, Transfer

# As core/blocks.c of the virtual board numbers them.
_EDGES_PER_WORD, _WAYS = 4, 2
# Of the first digit in "HTTP/1.1 200", and of a byte that is surely in a header.
_STATUS_OFFSET, _HEADER_OFFSET = 9, 48
_LONGEST_LINE = 200
_SHORT = r"\b(?:(?:unsigned )?(?:int|short)|u?int16_t|word)\b"
_POLL = re.compile(r"(?<!Serial)(?:\.|->)(?:connected|available)\(")
# What a line says where what ran cannot tell, as a wrong comparison takes no branch of its own.
_SIGNS: dict[Evidence, str] = {
    "check": r"^(?!.*(?i:millis|len|size|count|analog|print|\bfor\b))"
    r'.*(?:(?:[=!<>]=|[<>]) *[2-5]00\b|[" ]200(?: OK)?")',
    "narrow": rf"(?i:length).*(?:\batoi\(|\({_SHORT}\))|{_SHORT} +\w*(?i:len)\w* *= *(?!0\b)\w",
    "open": r"\.open\(.*(?:FILE_WRITE|O_APPEND)",
    "write": r"(?:^|[;{)] |else )\w*(?i:file|log|out|\bf)\w*(?:\.|->)(?:write|print|println)\(",
    "clock": r"(?:millis|micros)\(\) *(?:[<>]|\+)|[<>]=? *(?:millis|micros)\(\) *[)&|;]"
    rf"|{_SHORT} +\w+ *= *millis\(",
}


class CodeSite(NamedTuple):
    file: Path
    number: int
    function: str

    def named(self, evidence: Evidence) -> SourceLine:
        return SourceLine(*self, evidence, _text(self.file, self.number))


class Program:
    """`sound` is a run that has passed: what it does too explains no failure."""

    def __init__(self, info: DebugInfo, rhythm: Rhythm, sound: Run | None) -> None:
        self._info, self._rhythm = info, rhythm
        self._harmless_overrun = sound and self._overrun(sound)
        self._branches: dict[int, CodeSite | None] = {}

    def branch(self, edge: int) -> CodeSite | None:
        """None for a library's branch, unless the compiler has put it into the user's function."""
        if edge not in self._branches:
            word, way = divmod(edge, _EDGES_PER_WORD)
            sites = self._sites(2 * word) if way < _WAYS else []
            self._branches[edge] = sites[-1] if sites else None
        return self._branches[edge]

    def is_own_branch(self, edge: int) -> bool:
        return self._info.origin(self._info.lines.get(edge // _EDGES_PER_WORD * 2)) == "own"

    def path(self, chain: Chain) -> list[CodeSite]:
        """The outermost first."""
        return [site for address, _ in chain for site in self._sites(address)]

    def is_helper(self, function: str) -> bool:
        """Whether it is called from several lines."""
        return len(self._callers[function]) > 1

    def is_near_reading(self, function: str, transfers: Sequence[Transfer]) -> bool:
        """Whether it reads, has another function read, or is called by one that reads."""
        paths = [self.path(each.chain) for each in transfers if each.kind == "read"]
        callers = {site.function for site in self._callers[function]}
        return any(
            path[-1].function in callers or any(site.function == function for site in path)
            for path in paths
            if path
        )

    def site_of(self, part: Part, transfers: Sequence[Transfer]) -> CodeSite | None:
        """Where a run handled that part of its download."""
        direction = {"request": "send", "name": "udp-send"}.get(part, "read")
        moved = [each for each in transfers if each.kind == direction]
        # The table is in the order of first use, and a name is looked up after DHCP.
        stops = [each for each in moved if each.stops]
        last = max(stops[::-1], key=lambda each: part != "name" and each.last, default=None)
        if not last:
            return None
        path = self.path(last.chain)
        if part in ("status", "headers"):
            offset = _STATUS_OFFSET if part == "status" else _HEADER_OFFSET
            there = (each for each in moved if each.first <= offset <= each.last)
            path = self.path(next(there, last).chain)
        starts: dict[str, dict[CodeSite, int]] = defaultdict(dict)
        for each in sorted(moved, key=lambda each: -each.first):
            for caller, site in pairwise(self.path(each.chain)):
                starts[site.function][caller] = each.first
        # A function that reads several parts of one reply cannot know what its bytes mean.
        while len(path) > 1 and len(set(starts[path[-1].function].values())) > 1:
            path.pop()
        return path[-1] if path else None

    def line_with(self, sign: Evidence) -> SourceLine | None:
        """The first line with code that has this sign, if only one function has any."""
        return self._only(_SIGNS[sign], sign)

    def line_that_prints(self, message: str) -> SourceLine | None:
        """By the longest stretch of the message that has no number."""
        words = max(re.split(r"[\d\\]+", message), key=len).strip()
        return self._only(f'"[^"]*{re.escape(words)}', "claim") if words else None

    def _only(self, pattern: str, evidence: Evidence) -> SourceLine | None:
        sites = [site for site, code in self._lines if re.search(pattern, code)]
        return sites[0].named(evidence) if len({site.function for site in sites}) == 1 else None

    def seen_in(self, run: Run, problem: str) -> SourceLine | None:
        """Where the simulator itself has seen a run fail."""
        if not (seen := run.whereabouts):
            return None
        overrun = self._overrun(run)
        if overrun and overrun.frame.line and overrun != self._harmless_overrun:
            return CodeSite(*overrun.frame.line, overrun.frame.function).named("overrun")
        chains: Sequence[Chain] = []
        if problem.endswith("-leak"):
            chains = [leak.chain for leak in leak_watch(run, self._rhythm).leaks()[:1]]
        elif seen.mishap and (run.stop != "halt" or family_of(problem) == "stuck"):
            # Many a sketch ends in an empty loop, whatever went wrong before.
            chains = [seen.chain]
        elif family_of(problem) == "stuck" and (problem != "no-recovery" or run.stop == "halt"):
            # One that goes on trying in vain spends its time far from its bug.
            chains = seen.samples
        sites = _never_left([path for chain in chains if (path := self.path(chain))])
        if problem == "hang" and run.is_recent(run.polled_at):
            sites += filter(None, map(self._nearest_poll, list(sites)))
        return sites[-1].named("seen") if sites else None

    def _nearest_poll(self, site: CodeSite) -> CodeSite | None:
        """A loop that waits for the server may spend its time in a delay(), or on other work."""
        polls = (
            each
            for each, code in self._lines
            if (each.file, each.function) == (site.file, site.function) and _POLL.search(code)
        )
        return min(polls, key=lambda each: abs(each.number - site.number), default=None)

    def _overrun(self, run: Run) -> Overrun | None:
        return find_overrun(self._info, run.whereabouts.writes) if run.whereabouts else None

    @cached_property
    def _lines(self) -> list[tuple[CodeSite, str]]:
        """Those that have code in the image, without comments."""
        info = self._info
        addresses = {line: at for at, line in info.lines.items() if info.origin(line) == "own"}
        addresses |= {
            scope.call: at
            for at, scope in info.scopes.items()
            if scope.call and info.origin(scope.call) == "own"
        }
        sites = {site for at in addresses.values() for site in self._sites(at)}
        return [(site, _text(site.file, site.number).partition("//")[0]) for site in sorted(sites)]

    def _sites(self, address: int) -> list[CodeSite]:
        frames = self._info.frames_at(address)
        return [
            CodeSite(*frame.line, frame.function)
            for frame in frames
            if frame.line and self._info.origin(frame.line) == "own"
        ]

    @cached_property
    def _callers(self) -> dict[str, set[CodeSite]]:
        info, callers = self._info, defaultdict(set)
        for scope in set(info.scopes.values()):
            if scope.call and scope.caller:
                callers[info.name_of(scope)].add(CodeSite(*scope.call, info.name_of(scope.caller)))
        for address, target in self._calls():
            if info.symbol_at(target) != info.symbol_at(address):
                callers[info.frames_at(target)[0].function].update(self._sites(address)[-1:])
        return callers

    def _calls(self) -> Iterator[tuple[int, int]]:
        """The calls and jumps in the user's code, each with its target."""
        info = self._info
        for address, line in info.lines.items():
            if info.origin(line) == "own":
                opcode, operand = (
                    int.from_bytes(info.code[at : at + 2], "little")
                    for at in (address, address + 2)
                )
                if opcode & 0xFE0C == 0x940C:
                    yield address, 2 * ((opcode & 1) << 16 | operand)
                elif opcode & 0xE000 == 0xC000:
                    yield address, address + 2 + 2 * ((opcode & 0x7FF) - (opcode & 0x800))


def _never_left(paths: list[list[CodeSite]]) -> list[CodeSite]:
    """The commonest line of each function that a stuck sketch never leaves, innermost last."""
    sites: list[CodeSite] = []
    while inside := [path[len(sites)] for path in paths if path[len(sites) :]]:
        if len(inside) < len(paths) or len({each.function for each in inside}) > 1:
            break
        sites.append(Counter(inside).most_common(1)[0][0])
    return sites


def _text(file: Path, number: int) -> str:
    try:
        line = file.read_bytes().splitlines()[number - 1].decode("utf-8-sig", "replace")
    except (OSError, IndexError):
        return ""
    return printable(line.replace("\t", " ").strip()[:_LONGEST_LINE])
