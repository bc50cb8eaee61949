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
from rig.search.survey import VERSION, Row, findings, run_survey, summary
from rig.search.survey_plans import PLANS
from rig.settings import load_settings


@click.command()
@click.argument("page", required=False, type=Path)
@as_json
@shared(
    *options.JUDGING,
    options.SEED,
    options.NETWORK,
    *options.RETRIES,
    *options.INSPECTION,
    options.ARTIFACTS,
    *options.BENCH,
)
def survey(page: Path | None, as_json: bool, **given: Any) -> None:
    """Try a fixed list of bad downloads, and show how the firmware fares in each.

    Give a PAGE, which may be any file, if the firmware needs one that it understands.
    """
    settings = load_settings(given)
    served = open_page(page, settings) if page else None
    width = max(len(plan.name) for plan in PLANS)
    rows: list[Row] = []
    with Bench(settings) as bench:
        try:
            for row in run_survey(bench, served):
                bench.console.say_once(row.result.warnings)
                if not as_json:
                    heading = "" if rows else f"{'plan':<{width}}  outcome\n"
                    bench.console.print(f"{heading}{row.plan:<{width}}  {row.outcome}")
                rows.append(row)
                if settings.artifacts:
                    with saving_artifacts(bench.console):
                        row.result.save(settings.artifacts / f"{len(rows)}-{folder_name(row.plan)}")
        finally:
            if as_json:
                listing = [row.to_json() for row in rows]
                click.echo(json.dumps({"version": VERSION, "rows": listing}, indent=1))
    if not as_json:
        click.echo("\n" + "\n\n".join(filter(None, (findings(rows), summary(rows)))))
    raise SystemExit(max(row.result.exit_status for row in rows))
