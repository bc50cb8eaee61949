"""What is known of a connected board's flash: the last upload, and whether it is there."""

import contextlib
import hashlib
import os
import tempfile
from pathlib import Path

from rig.build.firmware import UPLOAD_TIMEOUT, Firmware
from rig.build.images import flash_contents
from rig.build.models import MODELS
from rig.build.process import run_tool
from rig.errors import BenchError
from rig.paths import cache_folder

# Unlike the cache and the locks, it is shared by all users and outlasts a reboot.
_FOLDER = Path("/var/tmp")


class UploadMark:
    """Set while an upload has not ended: half an image may greet with the new build id.

    It is a file that is not empty. Only its owner could remove it, but anyone may empty it.
    """

    def __init__(self, board: str) -> None:
        folder = _FOLDER if os.access(_FOLDER, os.W_OK) else Path(tempfile.gettempdir())
        self._path = folder / f"tagrig-{_name(board)}.upload"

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


class LastUpload:
    """Only a hint, which spares reading back another image: any program may have flashed since."""

    def __init__(self, board: str) -> None:
        self._name = _name(board)

    def note(self, firmware: Firmware) -> None:
        with contextlib.suppress(OSError):
            (cache_folder("uploaded") / self._name).write_bytes(_digest(firmware))

    def was(self, firmware: Firmware) -> bool:
        with contextlib.suppress(OSError):
            return (cache_folder("uploaded") / self._name).read_bytes() == _digest(firmware)
        return False


def reads_back(firmware: Firmware, port: str) -> bool:
    """Whether the bootloader shows this image. Not for a project that is uploaded its own way."""
    project, model = firmware.project, MODELS.get(firmware.model)
    if not (model and project.uses_debian_tools) or any("upload" in key for key in project.options):
        return False
    protocol = "wiring" if model.bootloader == "stk500v2" else "arduino"
    command = ["avrdude", "-p", model.mcu, "-c", protocol, "-b", str(model.upload_speed)]
    command += ["-P", port, "-n", "-U", f"flash:v:{firmware.image}:a"]
    return run_tool(command, UPLOAD_TIMEOUT)[0]


def _name(board: str) -> str:
    return hashlib.sha256(os.fsencode(board)).hexdigest()[:16]


def _digest(firmware: Firmware) -> bytes:
    return hashlib.sha256(flash_contents(firmware.image)).digest()
