"""The nightly folder: one night at a time, a new folder for each, and deleting old ones."""

import contextlib
import fcntl
import itertools
import json
import os
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path, PurePath

from rig.atomic import PARTIAL
from rig.errors import BenchError, UsageError
from rig.report.record import LATER_STAGES, NAME_FORMAT, RESULTS, RUN_NAME

JUNIT, PYTEST_LOG = "junit.xml", "pytest.log"
FUZZ_RESULTS, FUZZ_LOG, COVERAGE = "fuzz.json", "fuzz.log", "coverage"
# Beside the runs, since each night adds to it.
CORPUS = "corpus"
# Holds the run's name, so that a run that was copied or renamed is its owner's to delete.
_MARKER = ".tagrig-run"
_RUN_FILES = (RESULTS, JUNIT, PYTEST_LOG, FUZZ_RESULTS, FUZZ_LOG)
_STAGES = ("suite", *LATER_STAGES, COVERAGE)
_STAGE_FILES = re.compile(
    r"result\.json|timeline\.json|serial\.log|prints\.txt|PAGE\.TAG"
    r"|lcov\.info|\.lcov\.lock|.*-[0-9a-f]{8}\.case|\..*\.\d+\.partial"
)


@contextlib.contextmanager
def hold(folder: Path) -> Iterator[None]:
    """Create the folder and lock it. The lock dies with the process."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise UsageError(f"cannot use {folder} as the nightly folder: {error.strerror}") from error
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise BenchError(f"another night is running in {folder}") from error
        yield
    finally:
        os.close(descriptor)


def create_run(folder: Path, started: datetime) -> Path:
    stem = started.strftime(NAME_FORMAT)
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    run = next(folder / name for name in names if not os.path.lexists(folder / name))
    run.mkdir()
    try:
        (run / _MARKER).write_text(run.name)
    except OSError:
        _delete_run(run)
        raise
    return run


def prune(current: Path, keep: int) -> list[Path]:
    """Leave `keep` runs, `current` among them. Returns the folders that others' files keep."""
    earlier = sorted(
        (run for run in current.parent.iterdir() if run != current and _is_ours(run)), key=_age
    )
    old = earlier[: max(0, len(earlier) - (keep - 1))]
    for run in old:
        _delete_run(run)
    return [run for run in old if run.exists()]


def _age(run: Path) -> tuple[str, int]:
    match = RUN_NAME.fullmatch(run.name)
    assert match
    return match[1], int(match[2] or 1)


def _is_ours(run: Path) -> bool:
    if not RUN_NAME.fullmatch(run.name) or run.is_symlink():
        return False
    try:
        return (run / _MARKER).read_bytes() == run.name.encode()
    except OSError:
        return False


def _delete_run(run: Path) -> None:
    """By the names that a night writes, which also serves for a night that was killed."""
    for stage in _STAGES:
        if not (run / stage).is_symlink():
            for parent, _, names in os.walk(run / stage, topdown=False):
                written = filter(_STAGE_FILES.fullmatch, names)
                _delete_files(Path(parent), (*_output_names(Path(parent)), *written))
    partial = [path.name for name in _RUN_FILES for path in run.glob(f".{name}.*{PARTIAL}")]
    # The marker goes last, so that the next night finishes an interrupted deletion.
    _delete_files(run, (*_RUN_FILES, *partial, _MARKER))


def _output_names(check: Path) -> list[str]:
    """A sketch names its own output."""
    try:
        name = json.loads((check / "result.json").read_bytes())["output_name"]
        return [PurePath(name or "output.txt").name]
    except (OSError, ValueError, KeyError, TypeError):
        return []


def _delete_files(folder: Path, names: tuple[str, ...]) -> None:
    for name in names:
        if (folder / name).is_file() and not (folder / name).is_symlink():
            (folder / name).unlink()
    if not any(folder.iterdir()):
        folder.rmdir()
