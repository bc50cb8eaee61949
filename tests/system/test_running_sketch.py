"""A sketch on each kind of board: the order of its output and requests, its speed, its flash."""

import contextlib
import subprocess
import sys
from ipaddress import IPv4Address, IPv4Interface

import pytest
from click.testing import CliRunner

from rig.board import network
from rig.board.connected import ConnectedBoard, WrongBaud, sketch_server
from rig.board.inputs import Inputs
from rig.build.sketch import VIRTUAL_AIM, aim_macros, build_sketch
from rig.commands.checking import check
from rig.drivers.connecting import take_board
from rig.server import make_plan
from rig.server.running import Server
from rig.settings import Settings
from rig.virtual import VirtualBoard, preview
from tests.samples import ROOT
from tests.system.relays import relayed

CONSOLE = ROOT / "tests/sketches/Console"
BEFORE = b"ready\r\na line that is still being sent when the request ends\r\n"


@pytest.fixture(scope="module", autouse=True)
def sketchbook():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ARDUINO_DIRECTORIES_USER", str(ROOT / "tests/sketches/known"))
        yield


def console(aim=VIRTUAL_AIM, **macros):
    return build_sketch(CONSOLE, macros=aim | macros)


@contextlib.contextmanager
def connected(port, said=None):
    with contextlib.closing(ConnectedBoard(port, 115200, None, (said or []).append)) as board:
        yield board


def fetch_once(board, server):
    """What was printed up to the moment of the reply, and what after it."""
    heard = []

    def printing(text):
        def watch(now, events, exchanges, is_busy):
            heard.extend(event for event in events if event.kind == "serial")
            return text in b"".join(event.data for event in heard)

        return watch

    with board.start_sketch(server, make_plan(b"page"), Inputs()) as sketch:
        sketch.run(printing(b"ready\r\n"), 60)
        sketch.write(b"g")
        sketch.run(printing(b"[end]\r\n"), 120)
    [exchange] = sketch.serving.exchanges
    before = b"".join(event.data for event in heard if event.time <= exchange.answered_at)
    after = b"".join(event.data for event in heard if event.time > exchange.answered_at)
    return before, after, exchange


def test_the_virtual_boards_reply_waits_for_the_output_under_way():
    with contextlib.ExitStack() as resources, Server() as server:
        _, board = take_board(Settings(), print, resources, "uno")
        board.load_directly(console())
        before, after, exchange = fetch_once(board, server)
    assert (before, after) == (BEFORE, exchange.sent + b"[end]\r\n")
    assert exchange.answered_at - exchange.requested_at < 0.07


def test_a_port_that_is_no_pseudo_terminal_needs_neither_address_nor_speed(monkeypatch):
    lans = {"eth0": "127.0.4.1/24", "eth1": "127.0.5.1/24"}
    interfaces = [network.Interface(name, IPv4Interface(at)) for name, at in lans.items()]
    monkeypatch.setattr(network, "_interfaces", lambda: interfaces)
    fixed, said = {"FIXED": "127, 0, 5, 9"}, [""]
    with (
        VirtualBoard() as simulator,
        relayed(simulator.port, "rfc2217") as url,
        connected(url, said) as board,
    ):
        preview.tune_to(board, console(**fixed), None, None, said.append)
        with sketch_server(board, board.host_address(None), 0) as server:
            simulator.load(console(aim_macros(*server.fix_address()), **fixed).image)
            before, after, exchange = fetch_once(board, server)
    assert (server.host, board.link.baud) == ("127.0.5.1", 9600)
    assert board.fixed_address == IPv4Address("127.0.5.9")
    assert (before, after) == (BEFORE, exchange.sent + b"[end]\r\n")


@pytest.mark.parametrize(
    ("told", "given", "baud", "source"),
    [(9600, 57600, 9600, "image"), (None, 57600, 57600, "--baud"), (None, None, 115200, "default")],
)
def test_where_the_speed_comes_from_is_said(monkeypatch, told, given, baud, source):
    monkeypatch.setattr(preview, "preview", lambda *_: preview.Preview(told))
    said = []
    with connected("rfc2217://127.0.0.1:1") as board:
        preview.tune_to(board, console(), given, None, said.append)
    assert (board.link.baud, board.is_baud_certain) == (baud, bool(told))
    assert source in said[0]


@pytest.mark.long
@pytest.mark.parametrize("baud", [300, 57600, 74880, 115200, 230400, 250000, 100000])
def test_the_image_tells_the_speed_that_it_asked_for(baud):
    assert preview.preview(console(BAUD=str(baud)), None)[:2] == (baud, None)


@pytest.mark.long
@pytest.mark.timeout(900)
def test_the_command_needs_no_host_ip_on_such_a_port(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    lan = network.Interface("eth0", IPv4Interface("127.0.5.1/24"))
    monkeypatch.setattr(network, "_interfaces", lambda: [lan])
    with Server("127.0.5.1") as free:
        port = free.port
    image = console(aim_macros("127.0.5.1", port)).image
    with VirtualBoard(firmware=image) as simulator, relayed(simulator.port, "rfc2217") as url:
        options = [f"--sketch={CONSOLE}", f"--port={url}", "--no-flash", f"--http-port={port}"]
        options += ["--output=serial", "--send=g", "--rate=max"]
        done = CliRunner().invoke(check, ["sample:300", *options], catch_exceptions=False)
    assert done.exit_code == 0, done.output


def test_output_at_a_wrong_speed_is_refused():
    with (
        VirtualBoard(firmware=console().image) as simulator,
        Server() as server,
        connected(simulator.port) as board,
        pytest.raises(WrongBaud),
    ):
        board.run_sketch(server, make_plan(b""), Inputs(), lambda now, events, *_: events)


def test_the_same_board_gets_the_same_port_unless_it_is_taken():
    with VirtualBoard() as simulator, connected(simulator.port) as board:
        with (
            sketch_server(board, "127.0.0.1", 0) as first,
            first.play(make_plan(b"")),
            sketch_server(board, "127.0.0.1", 0) as second,
        ):
            assert second.port != first.port
        with sketch_server(board, "127.0.0.1", 0) as third:
            assert third.port == first.port


@pytest.mark.long
@pytest.mark.parametrize("model", ["uno", "mega"])
def test_an_upload_is_spared_only_while_the_flash_holds_the_image(model):
    ours, other = (
        build_sketch(CONSOLE, model=model, macros=VIRTUAL_AIM | {"BAUD": baud})
        for baud in ("9600", "19200")
    )
    with VirtualBoard(model) as simulator, connected(simulator.port) as board:
        board.upload(ours)
        assert board.holds(ours)
        assert not board.holds(other)
        simulator.load(other.image)
        assert not board.holds(ours)
        board.upload(ours)
        assert board.holds(ours)


@pytest.mark.skipif(
    subprocess.run(
        "unshare -rn ip link add lan type veth", shell=True, capture_output=True
    ).returncode,
    reason="needs a network namespace",
)
def test_the_lan_is_found_among_this_machines_interfaces():
    script = """
        set -e; ip link set lo up
        add() {
            ip link add $1 type veth peer name peer$1; ip address add $2 dev $1; ip link set $1 up
        }
        add docker0 172.17.0.1/16; add unplugged 10.1.0.1/24
        add spare 10.2.0.1/24; add lan 10.3.0.7/24
        for name in docker0 spare lan; do ip link set peer$name up; done
        ip route add default via 10.3.0.1
        until ip link show lan | grep -q 'state UP'; do sleep 0.1; done
        "$0" -c 'from rig.board.network import *; print(lan_interface(None).address.ip)'
    """
    found = subprocess.check_output(["unshare", "-rn", "sh", "-c", script, sys.executable])
    assert found == b"10.3.0.7\n"
