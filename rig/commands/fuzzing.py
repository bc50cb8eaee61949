"""`fuzz`: random cases, guided by the branches that they reach."""

import hashlib
import json
import os
import time
from pathlib import Path
from typing import Any

import click

from rig import options
from rig.bench import Bench
from rig.build.firmware import Firmware
from rig.case import Case, load_pages
from rig.check.replay import replay_command, save_anywhere, save_case
from rig.commands.parameters import Time, as_json, shared
from rig.commands.shrinking import shrink_and_save, shrink_budget
from rig.console import Console
from rig.errors import EXIT_STATUSES, RigError, UsageError
from rig.pages import printable
from rig.paths import cache_folder
from rig.search.explore import CaseMaker
from rig.search.fuzz import Campaign, Corpus, FuzzFailure
from rig.settings import Settings, load_settings

VERSION = 1
# Without a terminal, so that a night's log shows how it went.
_LOG_INTERVAL = 30.0


@click.command()
@click.argument("pages", metavar="[PAGE or DIR]...", nargs=-1)
@click.option("--budget", type=Time(), default="60s", help="How long to search (60s).")
@click.option("--cases", metavar="N", type=click.IntRange(1), help="Stop after N cases.")
@click.option("--corpus", metavar="DIR", type=Path, help="Keep the corpus here, not in the cache.")
@click.option("--jobs", metavar="N", type=click.IntRange(1, 256), help="Boards; one a core.")
@shrink_budget
@click.option("--save-in", metavar="DIR", type=Path, default=".", help="For a failing case.")
@as_json
@shared(
    *options.JUDGING,
    options.RATE,
    *options.FAULTS,
    options.NETWORK,
    *options.RETRIES,
    *options.BENCH,
)
def fuzz(
    budget: float,
    cases: int | None,
    corpus: Path | None,
    jobs: int | None,
    shrink_budget: float,
    save_in: Path,
    as_json: bool,
    **given: Any,
) -> None:
    """Search for a failing case, guided by the branches that the firmware takes.

    The pages are where the search starts. A failure is shrunk and saved as a case.
    """
    settings, console = load_settings(given), Console()
    if not all(board.is_virtual for board in settings.boards):
        raise UsageError("fuzz needs --port virtual; on a real board use `tagrig check --explore`")
    settings = settings.boards[0]
    kept = Corpus(corpus or _default_corpus(settings))
    maker, firmware = _prepare(settings, console)
    campaign = Campaign(settings, maker, kept, console.say, firmware)
    started = last_line = time.monotonic()

    def figures() -> str:
        count, seconds = campaign.outcomes.total(), time.monotonic() - started
        reached = f"{len(kept.branches)} branches, {len(kept.cases)} cases kept"
        return f"{count} cases in {seconds:.0f} s, {reached}"

    with console.progress("fuzzing", round(budget), " s") as move_to:

        def progress() -> None:
            nonlocal last_line
            move_to(min(round(time.monotonic() - started), round(budget)))
            if time.monotonic() - last_line > _LOG_INTERVAL:
                console.say(figures())
                last_line = time.monotonic()

        finding = campaign.run(budget, cases, jobs or len(os.sched_getaffinity(0)), progress)
    summary = {
        "version": VERSION,
        "seed": settings.seed,
        "seconds": round(time.monotonic() - started, 1),
        "cases": campaign.outcomes.total(),
        "outcomes": dict(campaign.outcomes),
        "branches": len(kept.branches),
        "corpus": str(kept.folder),
        "kept": len(kept.cases),
    }
    line = f"{figures()} in {printable(str(kept.folder))}"
    if not (finding or campaign.outcomes.keys() - {"skipped"}):
        raise UsageError(f"no case was judged ({line}); give a longer --budget")
    failure = _report(finding, firmware, shrink_budget, save_in, console) if finding else None
    first = campaign.unclear
    verdict = finding.verdict if finding else "unclear" if first else "passed"
    if as_json:
        unclear = first and {"message": first.message, "replay": first.replay}
        ending = {"verdict": verdict, "failure": failure, "unclear": unclear}
        click.echo(json.dumps(summary | ending, indent=1))
    elif failure:
        click.echo(f"{failure['message']}\n{line}")
    elif first:
        click.echo(
            f"{first.explanation}\nno failure, but {campaign.outcomes['unclear']} unclear: {line}"
        )
    else:
        click.echo(f"no failure: {line}")
    raise SystemExit(EXIT_STATUSES[verdict])


def _default_corpus(settings: Settings) -> Path:
    firmware = settings.sketch or settings.project
    key = repr((firmware and firmware.resolve(), settings.expect, settings.pages))
    return cache_folder("corpus") / hashlib.sha256(key.encode()).hexdigest()[:12]


def _prepare(settings: Settings, console: Console) -> tuple[CaseMaker, Firmware | None]:
    """Builds the firmware once, and shows what is learned of it."""
    pages = load_pages(settings)
    with Bench(settings, console) as bench:
        bench.ready(Case(pages[0]))
        has_own_codes = settings.expects_codes and any(map(_has_own_codes, map(Case, pages)))
        if not (varies := bench.knows_any_page and not has_own_codes):
            console.say("pages are not varied, since the right output is known only for yours")
    return CaseMaker(settings, pages, varies), bench.firmware


def _has_own_codes(case: Case) -> bool:
    return case.expected() != Case(case.page.with_body(case.page.body)).expected()


def _report(
    finding: FuzzFailure, firmware: Firmware | None, budget: float, folder: Path, console: Console
) -> dict[str, str]:
    settings, case, failure = finding
    if isinstance(failure, RigError):
        path, text = save_case(case, folder, "start"), f"{failure}"
    else:
        console.say(f"found a failure: {failure.message.splitlines()[0]}")
        with Bench(settings, console, firmware) as bench:
            if shrunk := shrink_and_save(bench, case, failure, budget, folder):
                path, text = shrunk
                return {"case": str(path), "message": text, "replay": _replay(finding, path)}
            path = save_anywhere(bench.console, case, folder)
        text = f"{failure.message}\nIt did not fail again, so it is not shrunk"
    replay = _replay(finding, path)
    message = f"{text}\nsaved as {printable(str(path))}\nreplay: {replay}"
    return {"case": str(path), "message": message, "replay": replay}


def _replay(finding: FuzzFailure, path: Path) -> str:
    settings, saved = finding.settings, Case(finding.case.page, saved_as=path)
    return replay_command(saved, settings.bench_options, settings.quirk, settings.keys_in_file)
