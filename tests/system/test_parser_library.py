"""The parser as a library: its example, built as a user's project and run on the virtual board."""

import os
import re
import shutil
import subprocess
import sys
import tarfile

import pytest
import serial

from rig.build.firmware import build
from rig.build.project import open_project
from rig.codes import expected_codes
from rig.virtual import VirtualBoard
from tests.samples import ROOT

LIBRARY = ROOT / "arduino"
EXAMPLE = LIBRARY / "examples/PrintCodes/PrintCodes.ino"


def linked(_project):
    return f"lib_deps = symlink://{LIBRARY}"


def packed(project):
    """As in an Arduino libraries folder: all of src is compiled, whatever library.json says."""
    archive, folder = project / "tagparse.tar.gz", project / "lib/tagparse"
    command = [sys.executable, "-m", "platformio", "pkg", "pack", LIBRARY, "--output", archive]
    environment = os.environ | {
        "PLATFORMIO_CORE_DIR": str(project / "core"),
        "PLATFORMIO_SETTING_ENABLE_TELEMETRY": "no",
        "PLATFORMIO_DISABLE_UPGRADE_CHECK": "true",
    }
    subprocess.run(command, env=environment, check=True, capture_output=True)
    with tarfile.open(archive) as files:
        files.extractall(folder, filter="data")
    (folder / "library.json").unlink()
    return ""


@pytest.mark.parametrize("install", [linked, packed])
def test_the_example_prints_the_oracles_codes(tmp_path, install):
    (tmp_path / "src").mkdir()
    shutil.copy(EXAMPLE, tmp_path / "src")
    (tmp_path / "platformio.ini").write_text(
        f"[env:uno]\nplatform = symlink://{LIBRARY}/platform\nboard = uno\nframework = arduino\n"
        f"build_flags = -Wall\n{install(tmp_path)}\n"
    )
    firmware = build(open_project(tmp_path))
    pages = re.findall(r'\.html = "(.*)";', EXAMPLE.read_text())
    with (
        VirtualBoard(firmware=firmware.elf) as board,
        serial.Serial(board.port, 115200, timeout=30) as port,
    ):
        board.reset()
        printed = {bytes.fromhex(port.readline().decode()) for _ in pages}
    assert len(pages) == 2
    assert printed == set(map(expected_codes, pages))
