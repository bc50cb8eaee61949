"""Broken firmware: the bundled project with one of the patches in this folder applied."""

import shutil
import subprocess
from pathlib import Path

from rig.paths import bundled

PATCHES = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.patch"))}


def _copy(folder):
    shutil.copytree(bundled("arduino"), folder, ignore=shutil.ignore_patterns(".pio"))


def broken_project(name, folder):
    _copy(folder)
    command = ["patch", "--strip=1", "--fuzz=0", "--batch", "--no-backup-if-mismatch"]
    command += ["--input", PATCHES[name]]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, f"{name}.patch no longer applies:\n{done.stdout}{done.stderr}"
    return folder


def edited_project(folder, file, old, new):
    """A copy of the firmware with one piece of one file changed."""
    _copy(folder)
    text = (folder / file).read_text()
    assert text.count(old) == 1
    (folder / file).write_text(text.replace(old, new))
    return folder
