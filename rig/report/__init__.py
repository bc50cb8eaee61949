"""One self-contained HTML page from a folder of nightly runs."""

from pathlib import Path

from rig.atomic import write_atomically
from rig.console import Console
from rig.errors import BenchError, UsageError
from rig.report.record import RESULTS, load_runs

__all__ = ["write_report"]


def write_report(folder: Path, output: Path, console: Console) -> None:
    """Report on the latest run in `folder`, against those before it."""
    if output.is_dir():
        raise UsageError(f"{output} is a folder; name the report's file")
    if output.name == RESULTS:
        raise UsageError(f"the report would replace a night's {RESULTS}; choose another name")
    runs, damaged = load_runs(folder)
    for name, reason in damaged.items():
        console.say(f"skipped the damaged run {folder / name}: {reason}")
    if not runs:
        raise UsageError(f"{folder} holds no readable run; `tagrig nightly` writes them")
    # matplotlib is slow to import, and a night's pytest loads this package too.
    from rig.report.page import render

    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(output, render(runs, damaged))
    except OSError as error:
        bad_path = isinstance(error, PermissionError | NotADirectoryError | FileExistsError)
        kind = UsageError if bad_path else BenchError
        raise kind(f"cannot write {output}: {error.strerror}") from error
