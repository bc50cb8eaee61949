"""The manual's links resolve, and its reference tables agree with the code's own."""

import importlib
import re
from dataclasses import fields
from fnmatch import fnmatchcase

import click
import pytest

from rig import options
from rig.cli import main
from rig.commands.starter import SYSTEM_PACKAGES
from rig.result import Result
from rig.search.survey_plans import PLANS
from rig.server import parse_fault
from rig.server.faults.table import KINDS
from rig.server.networks import NETWORKS
from rig.virtual.card.images import LAYOUTS
from rig.virtual.quirks import QUIRKS
from tests.samples import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
SOURCES = ("rig", "arduino", "library", "fixtures", "examples", "benchmarks", "tests", "scripts")


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def is_there(folder, link, page=None):
    name, _, anchor = link.partition("#")
    target = folder / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


def rows(page, heading):
    """The cells of the tables' rows, from this heading to the next."""
    text = (ROOT / "docs" / page).read_text()
    section = re.search(rf"^#+ {heading}\n(.*?)(?=^#|\Z)", text, re.MULTILINE | re.DOTALL)[1]
    body = re.sub(r"^\|.*\n\| ---.*\n", "", section, flags=re.MULTILINE)
    return [line[2:-2].split(" | ") for line in body.splitlines() if line.startswith("| ")]


def quoted(*cells):
    return re.findall("`(.*?)`", " ".join(cells))


def keys(page, heading):
    return [key for first, *_ in rows(page, heading) for key in quoted(first)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    links = re.findall(r"\]\((?!http)(.*?)\)", page.read_text())
    assert [link for link in links if not is_there(page.parent, link, page)] == []


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text().partition("## Manual")[2]
    assert [page for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []


def test_the_pages_that_the_code_names_exist():
    files = (path for folder in SOURCES for path in (ROOT / folder).rglob("*") if path.is_file())
    named = {
        (link.decode(), path.name)
        for path in files
        if not {"__pycache__", ".pio"} & set(path.parts)
        for link in re.findall(rb"(?<![\w/])docs/[\w-]+\.md(?:#[\w-]+)?", path.read_bytes())
    }
    assert len(named) > 20
    assert [each for each in named if not is_there(ROOT, each[0])] == []


def test_the_readme_names_the_system_packages():
    readme = " ".join((ROOT / "README.md").read_text().replace("\\\n", "").split())
    assert f"apt-get install {SYSTEM_PACKAGES} python3 -m venv" in readme


def test_commands():
    commands = main.list_commands(click.Context(main))
    assert sorted(keys("commands.md", "Commands and options")) == sorted(commands)


def test_options():
    cells = " ".join(first for first, _ in rows("commands.md", "Options"))
    shown = {name: bool(plus) for name, plus in re.findall(r"`(.*?)`( \+)?", cells)}
    assert shown == {option.name: option.many for option in options.ALL}


def test_the_options_in_the_text_exist():
    context = click.Context(main)
    commands = [main.get_command(context, name) for name in main.list_commands(context)]
    known = {name for command in commands for each in command.params for name in each.opts}
    known |= {f"--tagrig-{option.name}" for option in options.ALL} | {"--tagrig-update", "--help"}
    of_other_tools = {"--timeout", "--tx", "--wsl", "--now", "--location", "--ports", "--action"}
    text = "".join(page.read_text() for page in PAGES)
    assert set(re.findall(r"(?<=[ `])--[a-z-]*[a-z](?![\w-])", text)) - known == of_other_tools


def test_faults():
    shown = {
        (parse_fault(example).name, first.endswith("*"))
        for first, _ in rows("faults.md", "Faults")
        for example in quoted(first)
    }
    assert shown == {(name, kind.is_lasting) for name, kind in KINDS.items()}


def test_networks():
    shown = {
        quoted(name)[0]: (int(rate.replace(",", "")) * 125, quoted(faults)[0])
        for name, rate, faults in rows("faults.md", "Networks")
    }
    assert shown == {
        name: (rate, " ".join(map(str, faults))) for name, (rate, faults) in NETWORKS.items()
    }


def test_quirks_and_their_defaults():
    forms = (re.match(r"([\w-]+)(?:\[=(.*)\])?", key) for key in keys("virtual-board.md", "Quirks"))
    assert {form[1]: form[2] for form in forms} == {
        name: quirk.default or None for name, quirk in QUIRKS.items()
    } | {"pull-cable": f"{QUIRKS['pull-cable'].default}@1000"}


def test_card_layouts():
    assert sorted(keys("virtual-board.md", "Card layouts")) == sorted(LAYOUTS)


def test_survey_rows():
    shown = quoted(*(names for _, names in rows("search.md", "The survey")))
    names = [plan.name for plan in PLANS]
    assert [name for name in names if not any(fnmatchcase(name, each) for each in shown)] == []
    assert [each for each in shown if not any(fnmatchcase(name, each) for name in names)] == []


def test_result_fields():
    shown, stored = set(keys("pytest.md", "Results")), {field.name for field in fields(Result)}
    assert stored <= shown
    assert [name for name in shown - stored if not hasattr(Result, name)] == []


def test_python_names():
    for module, names in rows("pytest.md", "Python names"):
        assert set(quoted(names)) <= set(dir(importlib.import_module(quoted(module)[0])))
