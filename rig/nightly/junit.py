"""Reading pytest's JUnit XML, and adding the rest of the night to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from rig.atomic import write_atomically
from rig.nightly.suite_plugin import NODE_ID
from rig.report.record import Night, NightVerdict, Outcome

# The first that a test has decides its verdict.
_TAGS: dict[NightVerdict, str] = {"error": "error", "failed": "failure", "skipped": "skipped"}
_WRITTEN_TAGS: dict[NightVerdict, str] = _TAGS | {"unclear": "error", "known": "skipped"}


@dataclass(frozen=True)
class JUnitCase:
    id: str
    verdict: NightVerdict
    # What was raised, and the same with its traceback.
    brief: str
    message: str
    properties: dict[str, str]


def read_junit(path: Path) -> list[JUnitCase]:
    """A test that fails, and then meets an error in its teardown, is there twice."""
    cases = []
    for case in ElementTree.parse(path).iter("testcase"):
        # pytest leaves the test that it was interrupted in without a name.
        if not case.get("name"):
            continue
        properties = {each.get("name", ""): each.get("value", "") for each in case.iter("property")}
        name = "::".join(filter(None, (case.get("classname"), case.get("name"))))
        cases.append(JUnitCase(properties.get(NODE_ID, name), *_verdict(case), properties))
    return cases


def extend_junit(path: Path, night: Night, outcomes: Sequence[Outcome]) -> None:
    """Add what pytest did not see, so that the file alone gives the night's verdict."""
    try:
        root = ElementTree.parse(path).getroot()
    except (FileNotFoundError, ElementTree.ParseError):
        root = ElementTree.Element("testsuites")
    tags = [_WRITTEN_TAGS.get(outcome.verdict) for outcome in outcomes]
    suite = ElementTree.SubElement(root, "testsuite", name="nightly", tests=str(len(outcomes)))
    suite.set("failures", str(tags.count("failure")))
    suite.set("errors", str(tags.count("error")))
    suite.set("skipped", str(tags.count("skipped")))
    properties = ElementTree.SubElement(suite, "properties")
    facts = {"commit": night.commit, "seed": night.seed, "explored": night.explored}
    for name, value in facts.items():
        ElementTree.SubElement(properties, "property", name=f"tagrig_{name}", value=str(value))
    for outcome, tag in zip(outcomes, tags, strict=True):
        case = ElementTree.SubElement(suite, "testcase", classname=f"nightly.{outcome.stage}")
        case.set("name", _legal(outcome.id))
        if tag:
            parts = outcome.regression, str(outcome.mismatch or ""), outcome.message, outcome.replay
            text = _legal("\n".join(filter(None, parts)))
            headline = text.partition("\n")[0]
            ElementTree.SubElement(case, tag, message=headline).text = text
    write_atomically(path, ElementTree.tostring(root, encoding="unicode") + "\n")


def _verdict(case: ElementTree.Element) -> tuple[NightVerdict, str, str]:
    for verdict, tag in _TAGS.items():
        if (found := case.find(tag)) is not None:
            brief = found.get("message", "")
            return verdict, brief, brief if verdict == "skipped" else found.text or brief
    return "passed", "", ""


def _legal(text: str) -> str:
    """XML cannot hold control characters, even escaped."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
