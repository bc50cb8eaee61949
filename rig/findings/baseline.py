"""The baseline file: the findings that a team knows of, the rows that were right, and the speed."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import tomli_w

from rig.atomic import write_atomically
from rig.errors import UsageError
from rig.findings.kinds import kinds_of, problem_of
from rig.findings.model import Finding, Known
from rig.pages import printable
from rig.search.survey import Row
from rig.server import format_rate

VERSION = 1
_HEADING = "# What tagrig already knows of this firmware. --update-baseline writes it.\n"
_LARGEST_FILE = 10_000_000
# The share of its speed that a board may lose. A real one shares its network and its host.
_MAY_LOSE = {True: 0.10, False: 0.25}
# Below this, a download's time is mostly that of its headers.
_SMALLEST_TIMED_PAGE = 2000


@dataclass(frozen=True)
class Baseline:
    findings: tuple[Known, ...] = ()
    right: frozenset[str] = frozenset()
    # Bytes a second, by `bench_name` and by row.
    speeds: Mapping[str, Mapping[str, int]] = field(default_factory=dict)

    def knows(self, row: str, problem: str) -> bool:
        return any(known.rows.get(printable(row)) == problem for known in self.findings)

    def has_moved(self, finding: Finding) -> bool:
        """Whether other code now fails in the rows of a known finding."""
        place, names = finding.place, {printable(row.plan) for row in finding.rows}
        earlier = [known for known in self.findings if names & known.rows.keys()]
        if not place or not all(known.function for known in earlier):
            return False
        function, code = printable(place.function), _code(place.text)
        return not any(each.function == function or code == each.code != "" for each in earlier)

    def regraded(self, row: Row) -> Row:
        """A row that passes fails after all, if it used to be right or faster."""
        result, name = row.result, printable(row.plan)
        speed = self.speeds.get(bench_name(result.bench), {}).get(name)
        if not result.passed:
            return row
        if result.outcome == "gave-up" and name in self.right:
            problem, message = "gave-up", "it gave up, and in the baseline it was right"
        elif speed and result.throughput and result.throughput < speed * (1 - _may_lose(row)):
            now, then = (format_rate(float(f"{each:.3g}")) for each in (result.throughput, speed))
            problem, message = "slower", f"it took {now} bytes a second; the baseline has {then}"
        else:
            return row
        failed = replace(result, verdict="failed", problem=problem, message=message)
        return replace(row, result=failed)

    def fixed(self, rows: Sequence[Row], is_whole: bool) -> tuple[Known, ...]:
        """Of a whole run, a row that is missing no longer exists."""
        passed = {printable(r.plan): r.result.passed for r in rows if r.outcome != "skipped"}
        return tuple(
            known
            for known in self.findings
            if known.rows.keys() & passed.keys()
            and all(passed.get(name, is_whole) for name in known.rows)
        )

    def updated(
        self, rows: Sequence[Row], findings: Sequence[Finding], is_whole: bool
    ) -> "Baseline":
        """What it holds of the rows that did not run stays."""
        judged = [r for r in rows if r.result.verdict == "failed" or r.result.passed]
        ran = {printable(row.plan) for row in judged if row.outcome != "skipped"}
        fixed = self.fixed(rows, is_whole)
        kept = (
            known._replace(rows={name: p for name, p in known.rows.items() if name not in ran})
            for known in self.findings
            if known not in fixed
        )
        merged: dict[tuple[str, str, str], Known] = {}
        for known in (*kept, *map(_known, findings)):
            key = known.title, known.function, known.code
            merged.setdefault(key, known._replace(rows={})).rows.update(known.rows)
        right = [row for row in judged if row.result.passed and row.outcome == "right"]
        return Baseline(
            tuple(known for _, known in sorted(merged.items()) if known.rows),
            (self.right - ran) | {printable(row.plan) for row in right},
            self._with_speed(right),
        )

    def _with_speed(self, right: Sequence[Row]) -> Mapping[str, Mapping[str, int]]:
        timed = [
            row
            for row in right
            if row.result.throughput
            and row.result.page_bytes >= _SMALLEST_TIMED_PAGE
            and not kinds_of(row.result)
        ]
        speeds = {bench: dict(by_row) for bench, by_row in self.speeds.items()}
        largest = max(timed, key=lambda row: row.result.page_bytes, default=None)
        for row in timed:
            by_row, name = speeds.setdefault(bench_name(row.result.bench), {}), printable(row.plan)
            if row is largest or name in by_row:
                # Three digits, so that an edit elsewhere seldom shows in the diff.
                by_row[name] = round(float(f"{row.result.throughput:.3g}"))
        return speeds

    def save(self, path: Path) -> None:
        content: dict[str, Any] = {"version": VERSION, "right": sorted(self.right)}
        content["speed"] = {name: dict(sorted(each.items())) for name, each in self.speeds.items()}
        parts = [_HEADING, tomli_w.dumps(content)]
        for known in self.findings:
            entry: dict[str, Any] = {"title": known.title}
            entry |= {key: text for key in ("function", "code") if (text := getattr(known, key))}
            for name, problem in sorted(known.rows.items(), key=lambda item: item[::-1]):
                entry.setdefault(f"rows-{problem}", []).append(name)
            parts.append(f"\n[[finding]]\n{tomli_w.dumps(entry)}")
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, "".join(parts))


def bench_name(description: Mapping[str, Any]) -> str:
    """Speeds compare only on one kind of bench."""
    kind = "virtual" if description.get("virtual") else description.get("name") or "connected"
    parts = kind, description.get("board"), description.get("shield")
    return printable(" ".join(filter(None, parts)))


def load_baseline(path: Path | None) -> Baseline:
    """A missing file knows nothing, so every finding is new."""
    if path is None or not path.exists():
        return Baseline()
    if not path.is_file() or path.stat().st_size > _LARGEST_FILE:
        raise UsageError(f"the baseline {path} is not a file of at most 10 MB")
    try:
        return _parse(tomllib.loads(path.read_text("utf-8-sig")))
    except OSError as error:
        raise UsageError(f"cannot read the baseline {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not a baseline: {printable(str(error))}") from error


def _parse(content: dict[str, Any]) -> Baseline:
    if content and content.pop("version", None) != VERSION:
        raise ValueError(f"it needs `version = {VERSION}`")
    right = _each(str, content.pop("right", []), "right")
    entries = _each(dict, content.pop("finding", []), "finding")
    speeds = content.pop("speed", {})
    if content:
        raise ValueError(f"unknown key `{next(iter(content))}`")
    for table in _each(dict, [speeds], "speed"):
        for by_row in _each(dict, list(table.values()), "speed"):
            _each(int, list(by_row.values()), "speed")
    return Baseline(tuple(map(_parse_finding, entries)), frozenset(right), speeds)


def _parse_finding(entry: dict[str, Any]) -> Known:
    texts = [entry.pop(key, "") for key in ("title", "function", "code")]
    title, function, code = _each(str, texts, "finding")
    if unknown := [key for key in entry if not key.startswith("rows-")]:
        raise ValueError(f"unknown key `{unknown[0]}` in a finding")
    rows = {
        name: key.removeprefix("rows-") for key in entry for name in _each(str, entry[key], key)
    }
    return Known(title, rows, function, code)


def _each(kind: type, values: object, key: str) -> list[Any]:
    if not isinstance(values, list) or not all(type(value) is kind for value in values):
        raise ValueError(f"`{key}` holds a value of the wrong type")
    return values


def _known(finding: Finding) -> Known:
    rows = {printable(row.plan): problem_of(row.result) for row in finding.rows}
    place = finding.place
    function, code = (printable(place.function), _code(place.text)) if place else ("", "")
    return Known(finding.title, rows, function, code)


def _code(text: str) -> str:
    """Without its indentation."""
    return " ".join(text.split())


def _may_lose(row: Row) -> float:
    return _MAY_LOSE[bool(row.result.bench.get("virtual"))]
