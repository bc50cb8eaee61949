"""The tracefile of lcov, which genhtml, editors and coverage services read."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class FileCoverage:
    """How often each thing ran. What has code and never ran counts 0."""

    lines: Counter[int] = field(default_factory=Counter)
    functions: Counter[str] = field(default_factory=Counter)
    function_lines: dict[str, int] = field(default_factory=dict)
    # By line, by the branch's place among that line's, and by its way: 0 is not taken.
    branches: Counter[tuple[int, int, int]] = field(default_factory=Counter)

    @property
    def lines_run(self) -> int:
        return len(+self.lines)

    @property
    def missed(self) -> list[int]:
        return sorted(number for number, count in self.lines.items() if not count)


def read_lcov(path: Path) -> dict[Path, FileCoverage]:
    """A file that `write_lcov` wrote."""
    files: dict[Path, FileCoverage] = {}
    file = FileCoverage()
    for record in path.read_text("utf-8", "surrogateescape").split("\n"):
        key, _, value = record.partition(":")
        first, _, rest = value.partition(",")
        match key:
            case "SF":
                file = files.setdefault(Path(value), FileCoverage())
            case "FN":
                file.function_lines[rest] = int(first)
            case "FNDA":
                file.functions[rest] += int(first)
            case "DA":
                file.lines[int(first)] += int(rest)
            case "BRDA":
                line, place, way, count = map(int, value.replace("-", "0").split(","))
                file.branches[line, place, way] += count
    return files


def write_lcov(path: Path, files: Mapping[Path, FileCoverage]) -> None:
    records = (record for item in sorted(files.items()) for record in _records(*item))
    path.write_text("".join(f"{record}\n" for record in records), "utf-8", "surrogateescape")


def _records(path: Path, file: FileCoverage) -> Iterator[str]:
    yield from ("TN:", f"SF:{path}")
    yield from (f"FN:{line},{name}" for name, line in file.function_lines.items())
    yield from (f"FNDA:{count},{name}" for name, count in file.functions.items())
    yield from (f"FNF:{len(file.functions)}", f"FNH:{len(+file.functions)}")
    # lcov 2 refuses a line that ran although none of its branches was reached.
    skipped = set(+file.lines) - {line for line, _, _ in +file.branches}
    branches = {key: count for key, count in file.branches.items() if key[0] not in skipped}
    for (line, place, way), count in sorted(branches.items()):
        was_reached = count or file.branches[line, place, 1 - way]
        yield f"BRDA:{line},{place},{way},{count if was_reached else '-'}"
    yield from (f"BRF:{len(branches)}", f"BRH:{len(+file.branches)}")
    yield from (f"DA:{line},{count}" for line, count in sorted(file.lines.items()))
    yield from (f"LF:{len(file.lines)}", f"LH:{file.lines_run}", "end_of_record")
