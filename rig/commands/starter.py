"""`tagrig init`: a copy of the firmware, pages and a test to start from."""

import shutil
from pathlib import Path

from rig.errors import UsageError
from rig.paths import bundled


def make_starter(folder: Path) -> None:
    try:
        if folder.exists() and any(path.name != ".git" for path in folder.iterdir()):
            raise UsageError(f"{folder} is not empty; give a new or an empty folder")
        for source, target in (
            ("arduino", "."),
            ("fixtures/pages", "pages"),
            ("fixtures/starter", "."),
        ):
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
