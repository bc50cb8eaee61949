"""The one command that runs a case again."""

import hashlib
import shlex
from collections.abc import Sequence
from pathlib import Path

from rig.case import SUFFIX, Case
from rig.paths import cache_folder
from rig.server import Policy, format_rate


def replay_command(case: Case, bench_options: Sequence[str]) -> str:
    """A page that exists only in memory is saved to the cache, with its plan, as a case."""
    if case.saved_as or not case.page.path:
        words = [_short(case.saved_as or _keep(case))]
    else:
        words = [_short(case.page.path), "--rate", format_rate(case.rate)]
        for fault in case.faults:
            words += ["--fault", str(fault)]
        words += ["--seed", str(case.seed)]
        if case.policy.idle != Policy.idle:
            words += ["--idle", f"{case.policy.idle:g}"]
        if case.policy.attempts != Policy.attempts:
            words += ["--attempts", str(case.policy.attempts)]
    return shlex.join(["tagrig", "check", *words, *bench_options])


def save_case(case: Case, folder: Path, stem: str) -> Path:
    """Save the case under a name made from its content, so that no other is overwritten."""
    text = case.to_text()
    path = folder / f"{stem}-{hashlib.sha256(text.encode()).hexdigest()[:8]}{SUFFIX}"
    folder.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def _keep(case: Case) -> Path:
    return save_case(case, cache_folder("replays"), "replay")


def _short(path: Path) -> str:
    path = path.absolute()
    if path.is_relative_to(Path.cwd()) and not str(path.relative_to(Path.cwd())).startswith("-"):
        path = path.relative_to(Path.cwd())
    return str(path)
