"""How `survey` and `check` end: the baseline, the files for CI, and the annotations."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import click

from rig.artifacts import writable_folder
from rig.atomic import write_atomically
from rig.bench import Bench
from rig.commands.parameters import Command
from rig.errors import UsageError
from rig.findings import Review, ci, review, text, update_baseline
from rig.findings.baseline import load_baseline
from rig.search.survey import Row
from rig.settings import Settings

_FILES = {
    "junit": ("Write JUnit XML, with a test for each row.", ci.JUNIT_START),
    "summary": ("Write the findings as Markdown.", ci.MARKDOWN_START),
    "html": ("Write the findings and their timelines as one page.", "<title>tagrig:"),
}
_SEARCHED_BYTES = 1000


def report_options(command: Command) -> Command:
    for name, (description, _) in reversed(_FILES.items()):
        command = click.option(f"--{name}", metavar="FILE", type=Path, help=description)(command)
    description = "Write this run's findings and speed to the baseline."
    return click.option("--update-baseline", is_flag=True, help=description)(command)


@dataclass(frozen=True)
class Reports:
    """The values of `report_options`."""

    junit: Path | None
    summary: Path | None
    html: Path | None
    update_baseline: bool

    @classmethod
    def taken_from(cls, given: dict[str, Any]) -> Self:
        return cls(**{field.name: given.pop(field.name) for field in fields(cls)})

    def refuse_bad_input(self, settings: Settings) -> None:
        """Before the run, so that none of it is lost."""
        load_baseline(settings.baseline)
        paths = [getattr(self, name) for name in _FILES if getattr(self, name)]
        if len({path.resolve() for path in paths}) < len(paths):
            raise UsageError("--junit, --summary and --html each need a file of their own")
        for name, (_, mark) in _FILES.items():
            if (path := getattr(self, name)) and not _is_step_summary(path):
                _refuse_other_file(name, path, mark)
        if self.update_baseline:
            if not settings.baseline:
                raise UsageError("--update-baseline needs --baseline FILE")
            writable_folder(settings.baseline.parent)

    def review(self, bench: Bench, rows: Sequence[Row], is_survey: bool = False) -> Review:
        path = bench.settings.baseline
        if self.update_baseline:
            update_baseline(bench, rows, is_survey)
        elif path and not path.exists():
            bench.console.say(f"there is no {path} yet; --update-baseline writes it")
        return review(bench, rows, is_survey)

    def write(self, reviewed: Review, command: str) -> None:
        # The runner reads both streams, and standard output may be JSON.
        for annotation in ci.annotations(reviewed) if ci.is_github() else ():
            click.echo(annotation, err=True)
        if self.junit:
            _write(self.junit, ci.junit(reviewed, command))
        if self.summary:
            _write(self.summary, ci.markdown(reviewed, command))
        if self.html:
            # matplotlib is slow to import.
            from rig.report.page import render_page

            values = {"review": reviewed, "command": command, "counts": text.counts(reviewed)}
            _write(self.html, render_page("findings.html", **values))


def for_output(styled: str) -> str:
    has_colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    return ci.inert(styled if has_colour else click.unstyle(styled))


def _refuse_other_file(option: str, path: Path, mark: str) -> None:
    """`--html page.html`, with the report's name forgotten, must not replace the page."""
    if path.is_dir():
        raise UsageError(f"{path} is a folder; give --{option} a file's name")
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(_SEARCHED_BYTES)
        if start and mark.encode() not in start:
            raise UsageError(f"--{option} would replace {path}, which is not such a report")
    if path.is_file() or not path.exists():
        writable_folder(path.parent)


def _is_step_summary(path: Path) -> bool:
    """All the commands of a step of GitHub Actions add to one summary."""
    return str(path) == os.environ.get("GITHUB_STEP_SUMMARY")


def _write(path: Path, content: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if _is_step_summary(path):
        with path.open("a", encoding="utf-8") as file:
            file.write(f"\n{content}")
    else:
        write_atomically(path, content)
