"""Uploads through the bootloader: of images that the user built, and over a network."""

import contextlib
import shutil

import pytest

from rig.build.firmware import upload
from rig.build.images import flash_contents
from rig.build.sketch import build_sketch
from rig.errors import UsageError
from rig.virtual import VirtualBoard
from tests.system.relays import relayed
from tests.system.standin import User


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("project"))
    user.write("platformio.ini", "[env:uno]\nplatform = atmelavr\nboard = uno\n")
    user.write("src/main.c", 'const char *volatile text = "flashed";\nint main() { return *text; }')
    return build_sketch(user.folder)


@pytest.mark.parametrize(("suffix", "reach"), [(".elf", contextlib.nullcontext), (".hex", relayed)])
def test_an_image_reaches_the_flash(built, tmp_path, suffix, reach):
    image = shutil.copy(built.image.with_suffix(suffix), tmp_path / f"mine{suffix}")
    flash = tmp_path / "flash.bin"
    with VirtualBoard(flash=flash) as board, reach(board.port) as port:
        upload(build_sketch(image), port)
    assert flash.read_bytes().startswith(flash_contents(built.image.with_suffix(".hex")))


def test_avrdude_has_no_rfc_2217(built):
    with pytest.raises(UsageError, match="--no-flash"):
        upload(built, "rfc2217://127.0.0.1:1")
