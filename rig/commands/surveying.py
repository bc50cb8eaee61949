"""`survey`: which bad downloads break the firmware."""

import json
from pathlib import Path
from typing import Any

import click

from rig import options
from rig.artifacts import saving_artifacts
from rig.bench import Bench
from rig.case import folder_name, open_page
from rig.commands.parameters import as_json, shared
from rig.commands.reporting import Reports, for_output, report_options
from rig.findings import Review, review, text
from rig.search.survey import VERSION, Row, run_survey
from rig.settings import load_settings


@click.command()
@click.argument("page", required=False, type=Path)
@click.option(
    "--all", "shows_all", is_flag=True, help="Print every row, and known findings in full."
)
@as_json
@report_options
@shared(
    *options.ROWS,
    options.BASELINE,
    *options.JUDGING,
    options.SEED,
    options.NETWORK,
    *options.RETRIES,
    *options.INSPECTION,
    options.ARTIFACTS,
    *options.BENCH,
)
def survey(page: Path | None, shows_all: bool, as_json: bool, **given: Any) -> None:
    """Try bad downloads, and list the firmware's bugs, each with its line.

    Give a PAGE, which may be any file, if the firmware needs one that it understands.
    """
    reports = Reports.taken_from(given)
    settings = load_settings(given)
    reports.refuse_bad_input(settings)
    served = open_page(page, settings) if page else None
    rows: list[Row] = []
    with Bench(settings) as bench:
        try:
            with bench.console.progress("survey", None, " rows") as progress:
                for row in run_survey(bench, served):
                    bench.console.say_once(row.result.warnings)
                    rows.append(row)
                    progress(len(rows))
                    if settings.artifacts:
                        folder = settings.artifacts / f"{len(rows)}-{folder_name(row.plan)}"
                        with saving_artifacts(bench.console):
                            row.result.save(folder)
        except BaseException:
            # An interrupted survey of a connected board may have taken an hour.
            if rows:
                _show(review(bench, rows), shows_all, as_json)
                bench.console.say(f"the survey was cut short after row {len(rows)}")
            raise
        reviewed = reports.review(bench, rows, is_survey=True)
    _show(reviewed, shows_all, as_json)
    reports.write(reviewed, "survey")
    raise SystemExit(reviewed.exit_status)


def _show(reviewed: Review, shows_all: bool, as_json: bool) -> None:
    if as_json:
        rows = [row.to_json() for row in reviewed.rows]
        click.echo(json.dumps({"version": VERSION, "rows": rows, **reviewed.to_json()}, indent=1))
        return
    table = f"{text.table(reviewed.rows)}\n\n" if shows_all else ""
    click.echo(for_output(table + text.report(reviewed, shows_all)), color=True)
