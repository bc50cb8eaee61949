"""From how often each instruction ran to lcov.info, which a run's boards all add to."""

import contextlib
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from rig.errors import UsageError
from rig.symbols.debug_info import DebugInfo, debug_info
from rig.symbols.dwarf import CodeLine, Scope
from rig.symbols.lcov import FileCoverage, read_lcov, write_lcov

FILE_NAME = "lcov.info"
# Names the folder of the run under way, for other benches and for worker processes.
_RUN_VARIABLE = "TAGRIG_COVERAGE_UNDER_WAY"


class Counts(NamedTuple):
    """By word address, how often each instruction of the image ran, and how often it branched."""

    elf: Path
    runs: list[int]
    taken: list[int]


@contextlib.contextmanager
def covering(folder: Path, say: Callable[[str], None]) -> Iterator[None]:
    """One run: it starts the file afresh, and ends with a summary. Inside one, it does nothing."""
    path = folder.absolute() / FILE_NAME
    if (outer := os.environ.get(_RUN_VARIABLE, "")) == str(path):
        yield
        return
    try:
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text("")
    except OSError as error:
        raise UsageError(f"--coverage cannot write {path}: {error.strerror}") from error
    os.environ[_RUN_VARIABLE] = str(path)
    try:
        yield
    finally:
        os.environ[_RUN_VARIABLE] = outer
        if path.exists() and (files := read_lcov(path)):
            say(f"the lines that ran, as in {path}:\n{summary(files)}")


def add_coverage(folder: Path, counts: Iterable[Counts], project: Path) -> None:
    path = folder / FILE_NAME
    infos = [(debug_info(each.elf, project), each) for each in counts]
    with FileLock(folder / ".lcov.lock"):
        files = defaultdict(FileCoverage, read_lcov(path) if path.exists() else {})
        for info, each in infos:
            _add_lines(files, info, each.runs)
            _add_branches(files, info, each)
        write_lcov(path, files)


def summary(files: Mapping[Path, FileCoverage]) -> str:
    common = os.path.commonpath([path.absolute().parent for path in files])
    rows = [
        (file.lines_run, len(file.lines), os.path.relpath(path, common))
        for path, file in sorted(files.items())
    ]
    rows.append((sum(row[0] for row in rows), sum(row[1] for row in rows), "all"))
    return "\n".join(f"{run / of:7.1%} {run:>5} of {of:<5} {name}" for run, of, name in rows)


def _add_lines(files: Mapping[Path, FileCoverage], info: DebugInfo, runs: list[int]) -> None:
    """Each copy of a line or function counts as often as its first instruction that ran."""
    lines: dict[tuple[CodeLine, Scope | None], int] = {}
    functions: dict[Scope, tuple[CodeLine, int]] = {}
    for address in sorted(info.lines):
        count = runs[address // 2] if address // 2 < len(runs) else 0
        line: CodeLine | None = info.lines[address]
        scope = info.scopes.get(address)
        # The line that calls an inlined function has no code but that function's.
        while line:
            if info.origin(line) != "system":
                lines[line, scope] = lines.get((line, scope)) or count
                if scope:
                    start, so_far = functions.get(scope, (line, 0))
                    functions[scope] = start, so_far or count
            line, scope = (scope.call, scope.caller) if scope else (None, None)
    for (line, _), count in lines.items():
        files[line.file].lines[line.number] += count
    for scope, (line, count) in functions.items():
        # lcov ends a name at a comma.
        file, name = files[line.file], info.name_of(scope).replace(",", ";")
        file.function_lines.setdefault(name, line.number)
        file.functions[name] += count


def _add_branches(files: Mapping[Path, FileCoverage], info: DebugInfo, counts: Counts) -> None:
    places: Counter[CodeLine] = Counter()
    for address in _branch_addresses(info):
        line, word = info.lines[address], address // 2
        if info.origin(line) != "system" and word < len(counts.runs):
            branches, taken = files[line.file].branches, counts.taken[word]
            branches[line.number, places[line], 0] += counts.runs[word] - taken
            branches[line.number, places[line], 1] += taken
            places[line] += 1


def _branch_addresses(info: DebugInfo) -> Iterator[int]:
    """Of the conditional branches and skips, as core/blocks.c of the virtual board knows them."""
    operand = None
    for address in sorted(info.lines):
        opcode = int.from_bytes(info.code[address : address + 2], "little")
        if address == operand:
            continue
        if opcode & 0xFC0F == 0x9000 or opcode & 0xFE0C == 0x940C:
            operand = address + 2
        elif opcode >> 10 in (0x04, 0x3C, 0x3D, 0x3F) or opcode & 0xFD00 == 0x9900:
            yield address
