"""`soak`: one long power-on, for the bugs that take hours to show."""

import json
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from rig import options
from rig.bench import Bench
from rig.case import open_page
from rig.check.leaks import TrendPoint
from rig.commands.parameters import Time, as_json, shared
from rig.commands.reporting import for_output
from rig.commands.shrinking import shrink_budget
from rig.console import counted, duration
from rig.errors import EXIT_STATUSES
from rig.findings import review, text
from rig.search.soak import USUAL_SOAK, Soak, plan_soak, run_soak, shrink_soak
from rig.search.survey import Row, subject_of
from rig.settings import load_settings

VERSION = 1
# Without a terminal, so that a log shows how it goes.
_LOG_INTERVAL = 30.0
_TRENDS = {
    "heap_used": "heap in use",
    "largest_free_block": "largest free block",
    "stack_peak": "deepest stack",
    "sockets": "open sockets",
}
_COLUMNS = 5


@click.command()
@click.argument("page", required=False, type=Path)
@click.option(
    "--for", "seconds", type=Time(), default=USUAL_SOAK, help="On the board's clock (24h)."
)
@click.option("--no-faults", is_flag=True, help="Keep the server and the network sound.")
@shrink_budget
@click.option("--save-in", metavar="DIR", type=Path, default=".", help="For a failing case.")
@as_json
@shared(*(each for each in options.JUDGING if each.name != "rounds"), options.SEED, *options.BENCH)
def soak(
    page: Path | None,
    seconds: float,
    no_faults: bool,
    shrink_budget: float,
    save_in: Path,
    as_json: bool,
    **given: Any,
) -> None:
    """Run a sketch for hours or days, with faults and outages, and judge every round.

    Give a PAGE if the sketch needs one that it understands. A failure is shrunk, and saved.
    """
    settings = load_settings(given)
    served = open_page(page, settings) if page else None
    with Bench(settings) as bench:
        soaked = plan_soak(bench, subject_of(bench, served), seconds, not no_faults)
        try:
            _run(bench, soaked, seconds)
            if soaked.first_message:
                first = soaked.first_message.splitlines()[0]
                bench.console.say(f"after {duration(soaked.seconds)}: {first}")
            shrink_soak(bench, soaked, shrink_budget, save_in)
        except BaseException:
            # On a connected board this may be the work of days.
            _show(soaked, [], as_json, is_finished=False)
            raise
        advice = list(_advice(bench, soaked))
        bench.console.say_once(soaked.warnings)
    _show(soaked, advice, as_json)
    raise SystemExit(EXIT_STATUSES[soaked.verdict])


def _run(bench: Bench, soaked: Soak, seconds: float) -> None:
    last_line = time.monotonic()
    with bench.console.progress("soaking", round(seconds / 60), " min") as move_to:

        def is_enough(now: float) -> bool:
            nonlocal last_line
            move_to(round(min(now, seconds) / 60))
            if time.monotonic() - last_line > _LOG_INTERVAL:
                judged = counted(soaked.rounds.total(), "round")
                bench.console.say(f"{duration(now)} of {duration(seconds)}, {judged} judged")
                last_line = time.monotonic()
            return now >= seconds

        run_soak(bench, soaked, is_enough)


def _advice(bench: Bench, soaked: Soak) -> Iterator[str]:
    if soaked.result and soaked.verdict == "failed":
        for finding in review(bench, [Row("soak", "a soak", soaked.result)]).findings:
            yield from text.advice(finding)


def _show(soaked: Soak, advice: Sequence[str], as_json: bool, is_finished: bool = True) -> None:
    result = soaked.result
    saved = result and result.case and result.case.saved_as
    if as_json:
        content = {
            "version": VERSION,
            "verdict": soaked.verdict if is_finished or result else "interrupted",
            "seed": soaked.subject.clean.seed,
            "seconds": round(soaked.seconds, 3),
            "rounds": dict(soaked.rounds),
            "faults": soaked.faults,
            "outages": soaked.outages,
            "resets": soaked.resets,
            "trend": [point._asdict() for point in soaked.trend],
            "warnings": soaked.warnings,
            "result": result and result.to_json(),
            "case": saved and str(saved),
        }
        click.echo(json.dumps(content, indent=1))
        return
    lines = [result.explanation, *advice] if result else []
    lines += [f"{soaked.shrinking}; saved as {saved}"] * bool(saved)
    lines += [*[""] * bool(lines), *_trend_table(soaked.trend)]
    verdict = soaked.verdict if is_finished or result else "interrupted"
    lines.append(click.style(f"{verdict}: {soaked.summary}", bold=True))
    click.echo(for_output("\n".join(lines)), color=True)


def _trend_table(trend: Sequence[TrendPoint]) -> Iterator[str]:
    if not trend:
        return
    places = (round(step * (len(trend) - 1) / (_COLUMNS - 1)) for step in range(_COLUMNS))
    points = [trend[place] for place in dict.fromkeys(places)]
    rows = {"at": [*(duration(point.time) for point in points), "least", "most"]}
    for key, label in _TRENDS.items():
        values = [getattr(point, key) for point in trend]
        shown = (*(getattr(point, key) for point in points), min(values), max(values))
        rows[label] = list(map(str, shown))
    for label, cells in rows.items():
        yield f"{label:<18}" + "".join(f"{cell:>12}" for cell in cells)
