"""The parser as a library: its examples, built as a user would and run on the virtual board."""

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
from tests.system.standin import User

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


def test_an_ordinary_sketch_stores_the_oracles_codes(tmp_path):
    """With the library and the example of a new project, as docs/parser.md says."""
    user = User(tmp_path)
    user.tagrig("init", "mine").expect(0)
    libraries = shutil.copytree(ROOT / "tests/sketches/known/libraries", tmp_path / "libraries")
    (libraries / "tagparse").mkdir()
    sources = (tmp_path / "mine/src").glob("tag*")
    subprocess.run(["cp", "-r", *sources, libraries / "tagparse"], check=True)
    (tmp_path / "old.html").write_bytes(b"<meta charset=latin1><h1>\x93Caf\xe9\x94</h1>")
    command = ["check", "mine/pages/style-guide.html", "old.html", "--expect=codes"]
    command += ["--sketch=mine/examples/StoreCodes", "--output=card:PAGE.TAG"]
    outcome = user.tagrig(*command, ARDUINO_DIRECTORIES_USER=tmp_path)
    outcome.expect(0, "PASSED style-guide.html", "PASSED old.html")
