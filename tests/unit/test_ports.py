"""Finding a board by its USB id, and the lock. pyserial's list of ports is the only fake."""

import contextlib
import os
import sys
from unittest.mock import Mock

import pytest
import serial
from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from rig.board import ports
from rig.board.connected import ConnectedBoard
from rig.board.link import Link
from rig.drivers.connecting import take_board
from rig.errors import BenchError, UsageError
from rig.settings import Settings
from tests.system.standin import started

UNO, MEGA, CH340, FTDI, MODEM = "2341:0043", "2341:0042", "1A86:7523", "0403:6001", "12D1:1506"


@pytest.fixture
def take():
    with contextlib.ExitStack() as resources:

        def take(settings):
            return take_board(settings, take.said.append, resources)

        take.said = []
        yield take


@pytest.fixture
def plug(tmp_path, monkeypatch):
    plugged = [ListPortInfo(str(tmp_path / "ttyS0"))]
    monkeypatch.setattr(list_ports, "comports", lambda: plugged)

    def plug(usb_id, serial_number=None):
        device = tmp_path / f"ttyUSB{len(plugged)}"
        device.touch()
        info = ListPortInfo(str(device))
        info.vid, info.pid = (int(half, 16) for half in usb_id.split(":"))
        info.location = f"{tmp_path}-{len(plugged)}"
        info.serial_number = serial_number
        plugged.append(info)
        return info.device

    return plug


@pytest.mark.parametrize(
    ("usb_id", "model"), [(UNO, "uno"), (MEGA, "mega"), (CH340, None), (FTDI, None)]
)
def test_auto_finds_the_one_board(plug, take, usb_id, model):
    plug(MODEM)
    port = plug(usb_id)
    settings, board = take(Settings(port="auto"))
    assert (board.port, settings.board, type(board)) == (port, model, ConnectedBoard)


def test_auto_lists_two_boards_and_does_not_guess(plug):
    first, second = plug(UNO), plug(CH340)
    with pytest.raises(BenchError, match="does not guess") as caught:
        ports.find_port("auto")
    assert f"{first} (uno, USB id {UNO})\n  {second} (CH340 bridge" in str(caught.value)


def test_the_model_narrows_the_choice(plug):
    plug(UNO)
    assert plug(MEGA) == ports.find_port("auto", "mega")


@pytest.mark.parametrize("port", ["auto", "/dev/no-such-port"])
def test_a_port_that_was_asked_for_never_becomes_the_virtual_board(plug, take, port):
    with pytest.raises(BenchError, match="no Arduino is on USB"):
        take(Settings(port=port))


def test_the_wrong_model_is_refused(plug, take):
    with pytest.raises(UsageError, match="is a mega by its USB id"):
        take(Settings(port=plug(MEGA), board="uno"))


def test_a_link_is_the_same_board_and_its_twin_is_not(plug, tmp_path):
    port, twin = plug(CH340), plug(CH340)
    link = tmp_path / "pci-0000:00:14.0-usb-0:2:1.0-port0"
    link.symlink_to(port)
    with ports.lock_port(port), ports.lock_port(twin), pytest.raises(ports.PortTaken):
        ports.lock_port(ports.find_port(str(link)))


def test_the_lock_dies_with_its_process(tmp_path):
    port = str(tmp_path / "tty")
    holder = (
        "import signal, sys; from rig.board.ports import lock_port\n"
        "lock = lock_port(sys.argv[1]); print(flush=True); signal.pause()"
    )
    with started([sys.executable, "-c", holder, port]) as process:
        process.stdout.readline()
        with pytest.raises(ports.PortTaken):
            ports.lock_port(port)
        process.kill()
    with ports.lock_port(port) as lock:
        assert not lock.closed


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make a file for another user")
def test_a_lock_file_that_another_user_left_is_no_obstacle(tmp_path):
    with ports.lock_port(str(tmp_path)) as first:
        os.fchown(first.fileno(), 12345, 12345)
    with ports.lock_port(str(tmp_path)) as second:
        assert os.fstat(second.fileno()).st_uid == 12345


def test_a_run_takes_the_first_board_that_is_there_and_free(plug, take):
    named = [("gone", "/dev/no-such-port"), ("a", plug(UNO)), ("b", plug(UNO))]
    settings = Settings(shelf=tuple(Settings(name=name, port=port) for name, port in named))
    assert [take(settings)[0].name for _ in range(2)] == ["a", "b"]
    assert take.said[0].startswith("passing over board 'gone'")
    with pytest.raises(BenchError, match=r"(?s)'gone'.*'a'.* in use.*'b'.* in use"):
        take(settings)


@pytest.mark.parametrize("serial_number", ["0001", "CLONED42"])
def test_adapters_that_share_a_serial_number_are_different_boards(plug, serial_number):
    one, other = (plug("10C4:EA60", serial_number) for _ in range(2))
    assert ports.identity(one) != ports.identity(other)


def test_only_a_serial_number_of_its_own_follows_a_board_to_another_socket(plug):
    assert ports.identity(plug(UNO, "7563331373")) == "7563331373"
    assert ports.identity(plug("10C4:EA60", "0001")) != "0001"


@pytest.mark.parametrize("url", ["socket://127.0.0.1", "ftp://127.0.0.1:1", "spy:///dev/null"])
def test_a_bad_url_is_bad_usage(url):
    with pytest.raises(UsageError, match="give socket://HOST:PORT or rfc2217://"):
        ports.find_port(url)


def test_input_that_is_flushed_as_it_is_read_is_no_lost_board(monkeypatch):
    link = Link("loop://")
    link.reset()
    answers = iter([serial.SerialException("readiness to read but no data"), b"x"])
    monkeypatch.setattr(type(link._serial), "read", Mock(side_effect=answers))
    assert link.read() == b"x"
