"""Where the bundled firmware and pages are, and where build products go."""

import contextlib
import os
import shutil
from pathlib import Path

import platformdirs

from rig.errors import BenchError

_PACKAGE = Path(__file__).resolve().parent


def bundled(relative: str) -> Path:
    """A path under `arduino/` or `fixtures/`, in a wheel or in a checkout."""
    in_wheel = _PACKAGE / "bundled"
    return (in_wheel if in_wheel.is_dir() else _PACKAGE.parent) / relative


def is_bundled_copy(path: Path) -> bool:
    """Whether the path lies in an installed wheel, which is no place to save anything."""
    return path.resolve().is_relative_to(_PACKAGE)


def cache_folder(name: str) -> Path:
    """A folder of the rig's cache. Deleting the cache loses nothing."""
    cache = Path(os.environ.get("TAGRIG_CACHE") or platformdirs.user_cache_dir("tagrig"))
    advice = "set TAGRIG_CACHE to a folder that you can write"
    try:
        folder = make_folder(cache / name).resolve()
    except OSError as error:
        raise BenchError(f"cannot use the cache {cache}: {error.strerror}; {advice}") from error
    if not os.access(folder, os.W_OK):
        raise BenchError(f"cannot write to the cache {folder}; {advice}")
    return folder


def make_folder(folder: Path) -> Path:
    """Make a folder in the cache, in place of any file that has its name."""
    if not folder.is_dir():
        # Another run may have made the folder just now.
        with contextlib.suppress(FileNotFoundError, IsADirectoryError):
            folder.unlink()
        folder.mkdir(parents=True, exist_ok=True)
    return folder


def empty_folder(folder: Path) -> None:
    remove(folder)
    folder.mkdir(parents=True)


def remove(path: Path) -> None:
    """Delete a file or a folder of the cache, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
