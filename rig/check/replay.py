"""The one command that runs a case again, with the earlier downloads that its failure needs."""

import hashlib
import os
import shlex
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from rig import causes
from rig.atomic import write_atomically
from rig.case import MAX_BEFORE, Case, folder_name, load_case
from rig.console import Console
from rig.errors import RigError
from rig.pages import CASE_SUFFIX, SavedPage
from rig.paths import cache_folder
from rig.server import Policy, format_rate
from rig.server.sample_page import sample_named
from rig.settings.values import NO_NETWORK, NO_QUIRK


def replay_command(
    case: Case,
    bench_options: Sequence[str],
    quirks: Sequence[str] = (),
    keys_in_file: Collection[str] = (),
) -> str:
    """The command overrides the `keys_in_file` of the settings file wherever the run did.

    A case that options cannot describe, as one whose page is in memory, is saved to the cache.
    """
    page = _short(case.page.path) if case.page.path else _sample_name(case.page)
    if case.saved_as and _holds_what_came_before(case.saved_as, case):
        words = [_short(case.saved_as)]
    elif not page or case.before or case.recording or ("fault" in keys_in_file and not case.faults):
        words = [_short(save_case(case, cache_folder("replays"), "replay"))]
    else:
        words = [page, "--rate", format_rate(case.rate)]
        for fault in case.faults:
            words += ["--fault", str(fault)]
        words += [*case.sketch_options, "--seed", str(case.seed)]
        for key in ("idle", "attempts"):
            if (value := getattr(case.policy, key)) != getattr(Policy, key) or key in keys_in_file:
                words += [f"--{key}", f"{value:.12g}"]
        if "network" in keys_in_file:
            words += ["--network", NO_NETWORK]
        quirks = (*quirks, *case.quirks)
    if not quirks and "quirk" in keys_in_file:
        quirks = [NO_QUIRK]
    if case.rounds and "--rounds" in bench_options:
        at = list(bench_options).index("--rounds")
        bench_options = [*bench_options[:at], *bench_options[at + 2 :]]
    options = [*bench_options, *(f"--quirk={quirk}" for quirk in quirks)]
    return shell_line(["tagrig", "check", *words, *options])


def with_earlier_downloads(
    case: Case, earlier: Sequence[Case], fails_afresh: Callable[[Case], bool]
) -> tuple[Case, str | None]:
    """The case behind as few of the last downloads as make it fail, and a note for the user."""
    most = min(len(earlier), MAX_BEFORE - len(case.before))
    counts = sorted({min(count, most) for count in (1, 2, 4, MAX_BEFORE)} - {0})
    try:
        with causes.skipped():
            if fails_afresh(case):
                return case, None
            for count in counts:
                longer = replace(case, before=(*earlier[-count:], *case.before), saved_as=None)
                if fails_afresh(longer):
                    what = "the download" if count == 1 else f"the {count} downloads"
                    return longer, f"alone it passes; the replay includes {what} before it"
    except RigError as error:
        return case, f"it could not be tried again on a fresh board: {error}"
    return case, (
        f"on a fresh board it passed, also behind the last {most} downloads, so the replay may "
        "pass: look for state that builds up, or for a race"
    )


def shell_line(words: Iterable[str]) -> str:
    """One printable line for any POSIX shell, also if a file's name is not UTF-8."""

    def quoted(word: str) -> str:
        if word.isprintable():
            return shlex.quote(word)
        spelled = (
            chr(byte) if bytes([byte]).isalnum() or byte in b"./_" else f"\\{byte:03o}"
            for byte in os.fsencode(word)
        )
        return f"\"$(printf '{''.join(spelled)}')\""

    return " ".join(map(quoted, words))


def save_case(case: Case, folder: Path, stem: str) -> Path:
    """Save the case under a name made from its content, so that no other is overwritten."""
    text = case.to_text()
    path = folder / f"{stem}-{hashlib.sha256(text.encode()).hexdigest()[:8]}{CASE_SUFFIX}"
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(path, text)
    return path


def save_anywhere(console: Console, case: Case, wanted: Path) -> Path:
    """In that folder if it can be written, else here, else in the cache."""
    stem = folder_name(Path(case.page.name).stem)
    for folder in dict.fromkeys([wanted, Path()]):
        try:
            return save_case(case, folder, stem)
        except OSError as error:
            console.say(f"cannot save the case in {folder.absolute()}: {error.strerror}")
    return save_case(case, cache_folder("replays"), stem)


def _holds_what_came_before(path: Path, case: Case) -> bool:
    return not case.before or (path.is_file() and load_case(path).before == case.before)


def _sample_name(page: SavedPage) -> str | None:
    is_whole = page.name == f"sample:{len(page.body)}"
    return (
        page.name
        if (is_whole or not page.name[7:].isdigit()) and sample_named(page.name) == page
        else None
    )


def _short(path: Path) -> str:
    path = path.absolute()
    if path.is_relative_to(Path.cwd()) and not str(path.relative_to(Path.cwd())).startswith("-"):
        path = path.relative_to(Path.cwd())
    return str(path)
