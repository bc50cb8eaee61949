"""Findings for CI: JUnit XML, Markdown and GitHub's annotations. A sketch's text stays text."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from click import unstyle

from rig.findings import text
from rig.findings.kinds import problem_of
from rig.findings.model import Review
from rig.pages import printable

JUNIT_START, MARKDOWN_START = "<testsuites", "## tagrig"


def junit(review: Review, command: str) -> str:
    """A test for each row. One that the baseline knows is skipped, as pytest's xfail is."""
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name=f"tagrig {command}")
    for row in review.rows:
        result, finding = row.result, review.finding_of(row)
        case = ElementTree.SubElement(suite, "testcase", classname=f"tagrig.{command}")
        case.set("name", printable(row.plan))
        if finding and finding.place:
            case.attrib |= {"file": finding.place.path, "line": str(finding.place.number)}
        if finding and finding.is_known:
            ElementTree.SubElement(case, "skipped", message=text.one_line(finding))
        elif row.outcome == "skipped":
            ElementTree.SubElement(case, "skipped", message=printable(" ".join(result.warnings)))
        elif not result.passed:
            lines = result.explanation.splitlines() or [row.outcome]
            lines += map(unstyle, text.advice(finding) if finding else [])
            tag = "error" if result.verdict == "error" else "failure"
            facts = {"type": problem_of(result), "message": printable(lines[0])}
            ElementTree.SubElement(case, tag, facts).text = "\n".join(map(printable, lines))
    tags = Counter(element.tag for element in suite.iter())
    totals = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    suite.attrib |= {name: str(tags[tag]) for name, tag in totals.items()}
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode") + "\n"


def markdown(review: Review, command: str) -> str:
    """Whatever comes from the sketch, the page or the baseline is inside a code block."""
    parts = [f"{MARKDOWN_START} {command}: {text.counts(review)}"]
    for finding in review.findings:
        title, _, details = unstyle(text.describe(finding)).partition("\n")
        parts += [f"### {title}", _fenced(details)]
    for rows in review.undecided:
        title, _, details = unstyle(text.describe_undecided(rows)).partition("\n")
        parts += [f"### {title}", _fenced(details)]
    if review.fixed:
        parts += ["### Fixed since the baseline", _fenced("\n".join(map(str, review.fixed)))]
    return "\n\n".join(parts) + "\n"


def is_github() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def annotations(review: Review) -> Iterator[str]:
    for finding in review.findings:
        facts = {"title": finding.title}
        workspace = Path(os.environ.get("GITHUB_WORKSPACE", ".")).resolve()
        if (place := finding.place) and (file := place.file.resolve()).is_relative_to(workspace):
            facts |= {
                "file": printable(str(file.relative_to(workspace))),
                "line": f"{place.number}",
            }
        level = "notice" if finding.is_known else "error"
        yield _command(level, facts, unstyle(text.describe(finding)).partition("\n")[2])
    for rows in review.undecided:
        title, _, details = unstyle(text.describe_undecided(rows)).partition("\n")
        yield _command("error", {"title": title}, details)
    for known in review.fixed:
        yield _command("notice", {"title": "Fixed since the baseline"}, str(known))


def inert(output: str) -> str:
    """GitHub's runner obeys a line of a log that starts with `::`, or has `##[` anywhere."""
    if not is_github():
        return output
    return re.sub(r"(?m)^(\s*:)(?=:)|(##)(?=\[)", r"\1\2\\", output)


def _command(level: str, facts: dict[str, str], message: str) -> str:
    listed = ",".join(f"{key}={_escaped(value, ':,')}" for key, value in facts.items())
    return f"::{level} {listed}::{_escaped(message)}"


def _escaped(value: str, more: str = "") -> str:
    return re.sub(f"[%\r\n{more}]", lambda found: f"%{ord(found[0]):02X}", value)


def _fenced(code: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", code)), default=0))
    return f"{fence}text\n{code}\n{fence}"
