"""A finding, and the review of a whole run: the one record behind every output of findings."""

import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from rig.findings.kinds import KINDS, Part, describe_problem, problem_of, severity
from rig.pages import printable
from rig.result import exit_status
from rig.search.survey import Row

Evidence = Literal["seen", "overrun", "branch", "check", "narrow", "claim"] | Part
_EVIDENCE: dict[Evidence, str] = {
    "seen": "it happens here",
    "overrun": "this writes out of bounds",
    "branch": "the failing runs branch here",
    "check": "it tests the status here",
    "narrow": "it keeps a length in 16 bits here",
    "claim": "it claims success here",
    "status": "it reads the status here",
    "headers": "it reads the headers here",
    "end": "it stops reading here",
    "request": "it ends its request here",
    "name": "it looks the name up here",
    "open": "it opens the file here",
    "write": "it writes here, and does not look at the result",
    "clock": "it keeps or compares a time here in a way that a wrap breaks",
}


class SourceLine(NamedTuple):
    file: Path
    number: int
    function: str
    # Why this line is named.
    evidence: Evidence
    # Empty if the source is not at hand.
    text: str = ""

    @property
    def path(self) -> str:
        """As short as the current folder allows."""
        is_near = self.file.is_relative_to(Path.cwd())
        return printable(os.path.relpath(self.file) if is_near else str(self.file))

    def __str__(self) -> str:
        place = f"{self.path}:{self.number}, in {printable(self.function)}"
        return f"{place}: {_EVIDENCE[self.evidence]}"


@dataclass(frozen=True)
class Finding:
    """Rows that fail for one reason. The first is the simplest."""

    rows: tuple[Row, ...]
    # A key of `KINDS`.
    kind: str
    place: SourceLine | None = None
    is_known: bool = False

    @property
    def problem(self) -> str:
        return problem_of(self.rows[0].result)

    @property
    def title(self) -> str:
        title = describe_problem(self.problem).title
        return title if self.problem == "slower" else f"{title} {KINDS[self.kind].when}"

    @property
    def in_the_field(self) -> str:
        return "" if self.problem == "slower" else KINDS[self.kind].in_the_field

    @property
    def fix(self) -> str:
        return describe_problem(self.problem).fix or KINDS[self.kind].fix

    @property
    def message(self) -> str:
        """Of the simplest row: what happened, and the expected and actual output."""
        row = self.rows[0]
        lines = row.result.message.splitlines() or [row.outcome]
        lines[0] = f"With {row.meaning}, {lines[0]}"
        return "\n".join(map(printable, lines))

    @property
    def replay(self) -> str:
        return self.rows[0].result.replay

    @property
    def rank(self) -> tuple[bool, int, int]:
        return self.is_known, severity(self.problem), list(KINDS).index(self.kind)

    def to_json(self) -> dict[str, Any]:
        place = self.place
        return {
            "problem": self.problem,
            "kind": self.kind,
            "known": self.is_known,
            "title": self.title,
            "in_the_field": self.in_the_field,
            "message": self.message,
            "place": place
            and {
                "file": str(place.file),
                "line": place.number,
                "function": place.function,
                "text": place.text,
                "evidence": place.evidence,
            },
            "fix": self.fix,
            "replay": self.replay,
            "rows": [row.plan for row in self.rows],
        }


class Known(NamedTuple):
    """A finding as the baseline holds it: without a line number, since edits move lines."""

    title: str
    # Each row's problem, by the row's name.
    rows: dict[str, str]
    function: str = ""
    code: str = ""

    def __str__(self) -> str:
        return printable(self.title + (f", in {self.function}" if self.function else ""))


@dataclass(frozen=True)
class Review:
    # A row that is worse than in the baseline has become a failure here.
    rows: tuple[Row, ...]
    # The new ones first, and then the worst.
    findings: tuple[Finding, ...]
    fixed: tuple[Known, ...] = ()

    @property
    def new(self) -> list[Finding]:
        return [each for each in self.findings if not each.is_known]

    @property
    def undecided(self) -> list[list[Row]]:
        """The rows that are unclear or met an error of the bench, grouped by the reason."""
        groups: dict[tuple[str, str], list[Row]] = {}
        for row in self.rows:
            if row.result.verdict not in ("passed", "failed"):
                reason = row.result.problem or row.result.message.partition("\n")[0]
                groups.setdefault((row.result.verdict, reason), []).append(row)
        return list(groups.values())

    @property
    def outcomes(self) -> Counter[str]:
        """Of the rows that are in no finding."""
        return Counter(row.outcome for row in self.rows if row.result.verdict != "failed")

    def finding_of(self, row: Row) -> Finding | None:
        return next((f for f in self.findings if any(row is each for each in f.rows)), None)

    def is_known(self, row: Row) -> bool:
        finding = self.finding_of(row)
        return bool(finding and finding.is_known)

    def to_json(self) -> dict[str, Any]:
        findings = [each.to_json() for each in self.findings]
        return {"findings": findings, "fixed": [known._asdict() for known in self.fixed]}

    @property
    def exit_status(self) -> int:
        return exit_status(row.result for row in self.rows if not self.is_known(row))
