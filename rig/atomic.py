"""Replacing a file so that a kill or a full disk leaves the old one whole, or none."""

import contextlib
import os
import shutil
import threading
from pathlib import Path

PARTIAL = ".partial"


def write_atomically(path: Path, content: str | bytes) -> None:
    """An `OSError` names `path`. A link is followed, and the old file's permissions are kept."""
    # A test's name or a board's words may hold lone surrogates.
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    try:
        if path.exists() and not path.is_file():
            # Such as /dev/stdout, which must not be replaced.
            path.write_bytes(data)
        else:
            _replace(Path(os.path.realpath(path)), data)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error


def _replace(path: Path, data: bytes) -> None:
    partial = path.with_name(f".{path.name[:48]}.{threading.get_native_id()}{PARTIAL}")
    try:
        with partial.open("wb") as file:
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(path, partial)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
