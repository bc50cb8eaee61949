"""`--artifacts` never costs a verdict: a bad folder is refused first, and a later error is told."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from rig.console import Console
from rig.errors import UsageError


def writable_folder(folder: Path) -> Path:
    """The folder, if it can be written or made. Nothing is made yet."""
    there = next(each for each in (folder, *folder.parents) if os.path.lexists(each))
    if not there.is_dir():
        raise UsageError(f"cannot write in {folder}: {there.name} is not a folder")
    if not os.access(there, os.W_OK | os.X_OK):
        raise UsageError(f"cannot write in {folder}: {there} is read-only")
    return folder


@contextlib.contextmanager
def saving_artifacts(console: Console) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        console.say_once([f"the artifacts are incomplete: {error.strerror}"])
