"""`check`: many cases on one bench."""

import itertools
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from rig import options
from rig.artifacts import saving_artifacts
from rig.bench import Bench
from rig.board.protocol.statuses import GOOD
from rig.case import Case, collect_cases, folder_name, load_pages
from rig.commands.parameters import as_json, shared
from rig.commands.reporting import Reports, for_output, report_options
from rig.commands.shrinking import shrink_and_save, shrink_budget
from rig.findings import Review, review, text
from rig.pages import printable
from rig.paths import cache_folder, is_bundled_copy
from rig.result import VERSION, Result
from rig.search.explore import explored_cases
from rig.search.survey import Row
from rig.settings import load_settings

_pages = click.argument("pages", metavar="[PAGE or DIR]...", nargs=-1)
_settings = shared(
    *options.JUDGING,
    options.RATE,
    *options.FAULTS,
    *options.ALTERATIONS,
    options.NETWORK,
    *options.RETRIES,
    *options.INSPECTION,
    options.ARTIFACTS,
    options.BASELINE,
    *options.BENCH,
)


@click.command()
@_pages
@click.option("--explore", metavar="N", type=click.IntRange(1), help="Try N seeded random plans.")
@click.option("--shrink", is_flag=True, help="Stop at a failure, reduce it, and save it as a case.")
@shrink_budget
@as_json
@report_options
@_settings
def check(
    explore: int | None, shrink: bool, shrink_budget: float, as_json: bool, **given: Any
) -> None:
    """Download pages on the board and compare its output with what is expected.

    Without pages, the bundled ones. Without --rate: max, 20k, and 300 for pages under 2 KB.
    """
    reports = Reports.taken_from(given)
    settings = load_settings(given)
    reports.refuse_bad_input(settings)
    listed = [] if explore else collect_cases(settings)
    explored = explored_cases(load_pages(settings), settings) if explore else iter(())
    cases = itertools.chain(listed, itertools.islice(explored, explore))
    rows: list[Row] = []
    saved: dict[str, str] = {}
    with Bench(settings) as bench, bench.reading_the_image() if explore else nullcontext():
        if settings.sketch:
            bench.note_branches()
        try:
            for case, result in _run_all(bench, cases, explore or len(listed)):
                rows.append(Row(case.id, case.id, result))
                if not as_json:
                    line = _line(case, result, bool(settings.sketch))
                    bench.console.print(for_output(line + _failure(result)))
                if shrink and result.verdict == "failed" and not bench.is_stuck:
                    if shrunk := _shrink(bench, case, result, shrink_budget):
                        saved = {"shrunk": str(shrunk[0])}
                        (bench.console.say if as_json else bench.console.print)(shrunk[1])
                    break
        except BaseException:
            if as_json:
                click.echo(_json(review(bench, rows), saved))
            raise
        reviewed = reports.review(bench, rows)
    output = _json(reviewed, saved) if as_json else for_output(_ending(reviewed, rows))
    click.echo(output, color=True)
    reports.write(reviewed, "check")
    raise SystemExit(reviewed.exit_status)


def _json(reviewed: Review, saved: dict[str, str]) -> str:
    results = [row.result.to_json() for row in reviewed.rows]
    content = {"version": VERSION, "results": results, **reviewed.to_json(), **saved}
    return json.dumps(content, indent=1)


def _ending(reviewed: Review, shown: list[Row]) -> str:
    """Each failure has been shown as it came, so this adds only what the whole run tells."""
    lines: list[str] = []
    for finding in reviewed.findings:
        if finding.is_known:
            lines.append(text.one_line(finding))
        elif finding.rows[0] not in shown:
            # It passed, but is worse than in the baseline.
            lines.append(text.describe(finding))
        elif finding.place:
            lines += text.advice(finding)
    rows = reviewed.rows
    verdicts = Counter("known" if reviewed.is_known(row) else row.result.verdict for row in rows)
    counts = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items())
    return "\n".join([*lines, *text.fixed_lines(reviewed), counts])


def _run_all(bench: Bench, cases: Iterable[Case], total: int) -> Iterator[tuple[Case, Result]]:
    with bench.console.progress("checks", total, " checks") as progress:
        for number, case in enumerate(cases, 1):
            result = bench.run(case)
            bench.console.say_once(result.warnings)
            for retry in result.retries:
                bench.console.say(retry)
            if bench.settings.artifacts:
                with saving_artifacts(bench.console):
                    result.save(bench.settings.artifacts / f"{number}-{folder_name(case.id)}")
            progress(number)
            yield case, result
            if bench.is_stuck:
                return


def _line(case: Case, result: Result, is_sketch: bool) -> str:
    is_http_error = result.status == "http_status" and result.http_status
    facts = [f"HTTP {result.http_status}" if is_http_error else result.status or "no reply"]
    if is_sketch or result.outcome == "skipped":
        facts = [result.outcome or "error"]
    elif result.passed and result.status not in GOOD:
        facts.append("as the plan allows")
    if (result.attempts or 0) > 1:
        facts.append(f"{result.attempts} attempts")
    if result.throughput:
        facts.append(f"{result.throughput / 1000:.3g} kB/s")
    if result.board_time:
        facts.append(f"{result.board_time:.3f} s")
    return f"{result.verdict.upper():<6} {printable(case.id)}: {', '.join(facts)}"


def _failure(result: Result) -> str:
    return "" if result.passed else f"\n{result.explanation}"


def _shrink(bench: Bench, case: Case, failure: Result, budget: float) -> tuple[Path, str] | None:
    source = case.saved_as or case.page.path
    is_own = source and not is_bundled_copy(source) and source.parent != cache_folder("replays")
    folder = source.parent if source and is_own else Path()
    if not (shrunk := shrink_and_save(bench, failure.case or case, failure, budget, folder)):
        bench.console.say("nothing was saved: the case does not fail again")
    return shrunk
