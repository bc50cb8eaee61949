"""The user's own code in an image: the line of a branch, and of a chain of calls."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from rig.findings.kinds import Part
from rig.findings.model import Evidence, SourceLine
from rig.pages import printable
from rig.symbols.debug_info import DebugInfo
from rig.symbols.dwarf import Line
from rig.symbols.places import Transfer

# As core/blocks.c of the virtual board numbers them.
_EDGES_PER_WORD, _WAYS = 4, 2
# Of the first digit in "HTTP/1.1 200", and of a byte that is surely in a header.
_STATUS_OFFSET, _HEADER_OFFSET = 9, 48
_LONGEST_LINE = 200
_STATUS_TEST = re.compile(r'[=!<>]= *[2-5]00\b|[<>] *[2-5]00\b|[" ]200( OK)?"')
_OTHER_TEST = re.compile(r"(?i)millis|len|size|count|analog|print|\b(for|while)\b")


class Site(NamedTuple):
    file: Path
    number: int
    function: str

    def named(self, evidence: Evidence) -> SourceLine:
        return SourceLine(*self, evidence, _text(self.file, self.number))


class Program:
    def __init__(self, info: DebugInfo) -> None:
        self._info = info
        self._branches: dict[int, Site | None] = {}

    def branch(self, edge: int) -> Site | None:
        """None for a library's branch, unless the compiler has put it into the user's function."""
        if edge not in self._branches:
            word, way = divmod(edge, _EDGES_PER_WORD)
            sites = self._sites(2 * word) if way < _WAYS else []
            self._branches[edge] = sites[-1] if sites else None
        return self._branches[edge]

    def is_own_branch(self, edge: int) -> bool:
        return self._info.origin(self._info.lines.get(edge // _EDGES_PER_WORD * 2)) == "own"

    def path(self, transfer: Transfer) -> list[Site]:
        """The outermost first."""
        return [site for address, _ in transfer.chain for site in self._sites(address)]

    def is_helper(self, function: str) -> bool:
        """Whether it is called from several lines."""
        return len(self._callers[function]) > 1

    def site_of(self, part: Part, transfers: Sequence[Transfer]) -> Site | None:
        """Where a run handled that part of its download."""
        direction = {"request": "send", "name": "udp-send"}.get(part, "read")
        moved = [each for each in transfers if each.kind == direction]
        # The table is in the order of first use, and a name is looked up after DHCP.
        stops = [each for each in moved if each.stops]
        last = max(stops[::-1], key=lambda each: part != "name" and each.last, default=None)
        if not last:
            return None
        path = self.path(last)
        if part in ("status", "headers"):
            offset = _STATUS_OFFSET if part == "status" else _HEADER_OFFSET
            there = (each for each in moved if each.first <= offset <= each.last)
            path = self.path(next(there, last))
        paths = [self.path(each) for each in moved]
        calls = {(caller, site.function) for each in paths for caller, site in pairwise(each)}
        callers = Counter(function for _, function in calls)
        # A function that reads for several lines cannot know what its bytes mean.
        while len(path) > 1 and callers[path[-1].function] > 1:
            path.pop()
        return path[-1] if path else None

    def status_test(self) -> Site | None:
        """The first line that compares with a status, if only one function has any."""
        info = self._info
        addresses = {line: at for at, line in info.lines.items() if info.origin(line) == "own"}
        texts = {line: _text(*line).partition("//")[0] for line in sorted(addresses)}
        tests = [
            self._sites(addresses[line])[-1]
            for line, text in texts.items()
            if _STATUS_TEST.search(text) and not _OTHER_TEST.search(text)
        ]
        return tests[0] if len({site.function for site in tests}) == 1 else None

    def _sites(self, address: int) -> list[Site]:
        frames = self._info.frames_at(address)
        return [
            Site(*frame.line, frame.function)
            for frame in frames
            if frame.line and self._info.origin(frame.line) == "own"
        ]

    @cached_property
    def _callers(self) -> dict[str, set[Line]]:
        info, callers = self._info, defaultdict(set)
        for scope in set(info.scopes.values()):
            if scope.call:
                callers[info.name_of(scope)].add(scope.call)
        for address, target in self._calls():
            if info.symbol_at(target) != info.symbol_at(address):
                callers[info.frames_at(target)[0].function].add(info.lines[address])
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


def _text(file: Path, number: int) -> str:
    try:
        line = file.read_bytes().splitlines()[number - 1].decode("utf-8-sig", "replace")
    except (OSError, IndexError):
        return ""
    return printable(line.replace("\t", " ").strip()[:_LONGEST_LINE])
