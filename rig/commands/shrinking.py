"""Shrinking for `check` and `fuzz`: the smallest case is saved, also on Ctrl-C."""

from pathlib import Path

import click

from rig.bench import Bench
from rig.case import Case
from rig.check.replay import replay_command, save_anywhere
from rig.commands.parameters import Time
from rig.pages import printable
from rig.result import Result
from rig.search.shrink import DEFAULT_BUDGET, Shrinker

shrink_budget = click.option(
    "--shrink-budget", type=Time(), default=DEFAULT_BUDGET, help="How long to shrink (120s)."
)


def shrink_and_save(
    bench: Bench, case: Case, failure: Result, budget: float, folder: Path
) -> tuple[Path, str] | None:
    """The saved case and a summary; None if it does not fail again."""
    bench.console.say(f"shrinking {printable(case.id)}")
    shrinker = Shrinker(bench, case, failure)
    try:
        shrinker.run(budget)
    except BaseException:
        path = save_anywhere(bench.console, shrinker.best or case, folder)
        bench.console.say(f"the smallest case so far is saved as {printable(str(path))}")
        raise
    if not (smallest := shrinker.best):
        return None
    path, settings = save_anywhere(bench.console, smallest, folder), bench.settings
    shrunk = "shrunk to" if shrinker.is_finished else f"in its {budget:g} s it was shrunk to"
    saved = Case(smallest.page, saved_as=path)
    replay = replay_command(saved, settings.bench_options, settings.quirk, settings.keys_in_file)
    lines = [
        f"{shrunk} {len(smallest.page.body)} bytes, {printable(smallest.id)}; "
        f"saved as {printable(str(path))}",
        bench.run(smallest, with_replay=False).message,
        f"replay: {replay}",
    ]
    return path, "\n".join(filter(None, lines))
