"""`tagrig init`: firmware or a sketch, with pages and a test, to start from."""

import shutil
from pathlib import Path

from rig.errors import UsageError
from rig.paths import bundled

_FIRMWARE = {"arduino": ".", "fixtures/pages": "pages", "fixtures/starter/firmware": "."}
_SKETCH = {
    "library/TagRig": "lib/TagRig",
    "library/TagRig/examples/SavePage": "src",
    "fixtures/starter/library": ".",
}


def make_starter(folder: Path, with_library: bool = False) -> None:
    try:
        if folder.exists() and any(path.name != ".git" for path in folder.iterdir()):
            raise UsageError(f"{folder} is not empty; give a new or an empty folder")
        for source, target in (_SKETCH if with_library else _FIRMWARE).items():
            shutil.copytree(
                bundled(source),
                folder / target,
                ignore=shutil.ignore_patterns(".pio", "__pycache__"),
                # Not the modes: an installed copy may be read-only.
                copy_function=shutil.copyfile,
                dirs_exist_ok=True,
            )
    except OSError as error:
        raise UsageError(f"cannot fill {folder}: {error}") from error
