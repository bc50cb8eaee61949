"""Uploads through the bootloader: of images that the user built, and over a network."""

import contextlib
import os
import select
import shutil
import socket
import threading

import pytest
import serial

from rig.board.firmware import upload
from rig.board.images import avr_program
from rig.board.sketch import build_sketch
from rig.errors import UsageError
from rig.virtual import VirtualBoard
from tests.system.standin import User


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("project"))
    user.write("platformio.ini", "[env:uno]\nplatform = atmelavr\nboard = uno\n")
    user.write("src/main.c", 'const char *volatile text = "flashed";\nint main() { return *text; }')
    return build_sketch(user.folder)


@contextlib.contextmanager
def served_over_tcp(port):
    """As ser2net does: each connection opens the port, and that resets the board."""

    def relay():
        with listener.accept()[0] as client, serial.Serial(port, 115200) as line:
            ends = {client.fileno(): line.fileno(), line.fileno(): client.fileno()}
            while data := os.read(source := select.select(ends, [], [])[0][0], 4096):
                os.write(ends[source], data)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay, daemon=True).start()
        yield f"socket://127.0.0.1:{listener.getsockname()[1]}"


@pytest.mark.parametrize(
    ("suffix", "reach"), [(".elf", contextlib.nullcontext), (".hex", served_over_tcp)]
)
def test_an_image_reaches_the_flash(built, tmp_path, suffix, reach):
    image = shutil.copy(built.image.with_suffix(suffix), tmp_path / f"mine{suffix}")
    flash = tmp_path / "flash.bin"
    with VirtualBoard(flash=flash) as board, reach(board.port) as port:
        upload(build_sketch(image), port)
    assert flash.read_bytes().startswith(avr_program(built.image.with_suffix(".hex")))


def test_avrdude_has_no_rfc_2217(built):
    with pytest.raises(UsageError, match="--no-flash"):
        upload(built, "rfc2217://127.0.0.1:1")
