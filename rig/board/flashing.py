"""Remembering that an upload was broken off: half an image may greet with the new build id."""

import contextlib
import hashlib
import os
import tempfile
from pathlib import Path

from rig.errors import BenchError

# Unlike the cache and the locks, it is shared by all users and outlasts a reboot.
_FOLDER = Path("/var/tmp")


class UploadMark:
    """A file that is not empty. Only its owner could remove it, but anyone may empty it."""

    def __init__(self, board: str) -> None:
        folder = _FOLDER if os.access(_FOLDER, os.W_OK) else Path(tempfile.gettempdir())
        self._path = folder / f"tagrig-{hashlib.sha256(os.fsencode(board)).hexdigest()[:16]}.upload"

    def is_set(self) -> bool:
        return self._path.exists() and self._path.stat().st_size > 0

    def set(self) -> None:
        self._write(b"An upload to this board has not ended.\n")

    def clear(self) -> None:
        try:
            self._path.unlink(missing_ok=True)
        except PermissionError:
            self._write(b"")

    def _write(self, text: bytes) -> None:
        try:
            with contextlib.suppress(FileExistsError), self._path.open("xb") as made:
                os.fchmod(made.fileno(), 0o666)
            with os.fdopen(
                os.open(self._path, os.O_WRONLY | os.O_TRUNC | os.O_NOFOLLOW), "wb"
            ) as file:
                file.write(text)
        except OSError as error:
            raise BenchError(f"cannot note the upload in {self._path}: {error.strerror}") from error
