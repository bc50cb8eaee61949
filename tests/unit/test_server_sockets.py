"""The server on the wall clock, as a client on a loopback socket sees it."""

import contextlib
import gc
import re
import socket
import struct
import sys
import threading
import time
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from rig.errors import BenchError
from rig.server import make_plan, parse_fault
from rig.server.running import Server
from tests.samples import numbered_page

PAGE = numbered_page(60_000)
PATIENCE = 30


@pytest.fixture
def serve(caplog):
    def start(faults="", rate=None):
        plan = make_plan(PAGE, rate=rate, faults=map(parse_fault, faults.split()))
        return stack.enter_context(stack.enter_context(Server()).play(plan))

    with contextlib.ExitStack() as stack:
        yield start
    assert not caplog.get_records("call") + caplog.records


def send_request(serving, *headers, line="GET {} HTTP/1.1"):
    url, client = urlsplit(serving.url), socket.socket()
    client.settimeout(PATIENCE)
    # Small, as on a board, so that the server has to wait for it.
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    with contextlib.ExitStack() as on_failure:
        on_failure.enter_context(client).connect((url.hostname, url.port))
        client.sendall("\r\n".join([line.format(url.path), "Host: x", *headers, "", ""]).encode())
        on_failure.pop_all()
    return client


def fetch(serving, *headers, **how):
    """The headers, the body, and how the connection ended."""
    data, ending = b"", "close"
    with send_request(serving, *headers, **how) as client:
        try:
            while piece := client.recv(1000):
                data += piece
        except ConnectionResetError:
            ending = "reset"
    reply_headers, _, body = data.partition(b"\r\n\r\n")
    return reply_headers.decode(), body, ending


def entry(serving, event):
    """The first of its kind in the timeline, once it is there."""
    for _ in range(PATIENCE * 100):
        if found := [each for each in serving.timeline if each["event"] == event]:
            return found[0]
        time.sleep(0.01)
    raise AssertionError(f"no {event} in {serving.timeline}")


@pytest.mark.parametrize("name", ["reset", "close"])
@pytest.mark.parametrize(("offset", "shape"), [(0, ""), (50_001, ""), (50_001, "burst:60000")])
def test_a_cut_is_byte_exact(serve, name, offset, shape):
    serving = serve(f"{name}@{offset} {shape}")
    assert fetch(serving)[1:] == (PAGE[:offset], name)
    assert entry(serving, name)["acked"] == offset
    assert fetch(serving)[1:] == (PAGE, "close")


@pytest.mark.parametrize("fault", ["stall@50001:3600s", "hang@50001"])
def test_a_silence_is_byte_exact(serve, fault):
    serving, data = serve(fault), b""
    with send_request(serving) as client:
        while not data.endswith(PAGE[:50_001]):
            data += (piece := client.recv(1000))
            assert piece
        assert entry(serving, parse_fault(fault).name)["acked"] == 50_001
        client.setblocking(False)
        with pytest.raises(BlockingIOError):
            client.recv(1)


@pytest.mark.parametrize(
    ("faults", "headers", "status", "part"),
    [
        ("", "Range: bytes=5-", 206, slice(5, None)),
        ("", "Range: bytes=0-0", 206, slice(1)),
        ("", "Range: bytes=-7", 206, slice(-7, None)),
        ("", "Range: bytes=59999-99999", 206, slice(-1, None)),
        ("", "Range: bytes=60000-", 416, slice(0)),
        ("", "Range: bytes=-0", 416, slice(0)),
        ("", "Range: bytes=5-2", 200, slice(None)),
        ("", "Range: bytes=0-1,5-6", 200, slice(None)),
        ("", "Range: bytes=5-|If-Range: {}", 206, slice(5, None)),
        ("", "Range: bytes=5-|If-Range: W/{}", 200, slice(None)),
        ("", 'If-None-Match: "other", {}', 304, slice(0)),
        ("", "If-None-Match: *", 304, slice(0)),
        ("change", "Range: bytes=5-|If-Range: {}", 200, slice(None)),
        ("weak-etag", "Range: bytes=5-|If-Range: {}", 200, slice(None)),
        ("ignore-range", "Range: bytes=5-", 200, slice(None)),
    ],
)
def test_ranges_and_etags(serve, faults, headers, status, part):
    serving = serve(faults)
    first_headers, no_body, _ = fetch(serving, line="HEAD {} HTTP/1.1")
    etag = re.search(r"ETag: (\S+)", first_headers)[1]
    reply_headers, body, _ = fetch(serving, *headers.format(etag).split("|"))
    assert (int(reply_headers.split()[1]), body, no_body) == (status, PAGE[part], b"")
    first, end, _ = part.indices(len(PAGE))
    expected = {206: [f"{first}-{end - 1}/60000"], 416: ["*/60000"]}.get(status, [])
    assert re.findall(r"Content-Range: bytes (\S+)", reply_headers) == expected


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("GET /x HTTP/1.1", 404),
        ("POST {} HTTP/1.1", 405),
        ("junk", 400),
        ("GET {}?hop=1%09 HTTP/1.1", 404),
    ],
)
def test_a_wrong_request_is_no_attempt(serve, line, status):
    serving = serve("status:503")
    assert fetch(serving, line=line)[0].split()[1] == str(status)
    assert fetch(serving)[0].split()[1] == "503"


@pytest.mark.parametrize("is_reset", [False, True])
@pytest.mark.parametrize(("faults", "rate"), [("", None), ("", 10), ("hang@5", None)])
def test_a_client_that_vanishes_is_noticed(serve, faults, rate, is_reset):
    serving = serve(f"{faults} status:503/2", rate)
    with send_request(serving) as client:
        client.recv(4096)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", is_reset, 0))
    assert entry(serving, "gone")["attempt"] == 1
    assert fetch(serving)[0].split()[1] == "503"


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a taken port does not refuse")
@pytest.mark.parametrize("attempt", [1, 2])
def test_a_port_that_refuses_stays_taken(serve, attempt):
    serving = serve(f"refuse:3600s/{attempt}")
    if attempt == 2:
        assert fetch(serving)[1] == PAGE
    with pytest.raises(ConnectionRefusedError):
        send_request(serving)
    with pytest.raises(BenchError, match="in use"):
        Server(port=urlsplit(serving.url).port)


def test_a_port_is_free_again_at_once():
    port = 0
    for _ in range(2):
        with Server(port=port) as server:
            for _ in range(2):
                with server.play(make_plan(b"page")) as serving:
                    assert fetch(serving)[1] == b"page"
        port = urlsplit(serving.url).port


def test_macos_refuses_with_no_socket_on_the_port(serve, monkeypatch):
    monkeypatch.setattr("rig.server.listener.sys", SimpleNamespace(platform="darwin"))
    serving = serve("refuse:3600s")
    socket.create_server(serving.address).close()


def test_macos_opens_the_port_again(serve, monkeypatch):
    monkeypatch.setattr("rig.server.listener.sys", SimpleNamespace(platform="darwin"))
    serving = serve("refuse:10ms")
    while serving.is_busy:
        time.sleep(0.01)
    assert fetch(serving)[1] == PAGE


def test_a_download_never_meets_the_last_ones_time_wait():
    addresses = set()
    with Server() as server:
        for _ in range(3):
            with server.play(make_plan(b"page")) as serving:
                assert fetch(serving)[1] == b"page"
            addresses.add(serving.address)
    assert len(addresses) == 3


@pytest.mark.filterwarnings("error")
def test_a_board_that_dies_leaves_nothing_for_a_closed_loop(caplog):
    """As at Ctrl-C, which ends the simulator first."""
    has_died = threading.Event()

    def stepper(*_):
        has_died.set()
        raise BenchError("the board has gone")

    plan = make_plan(b"page", faults=[parse_fault("refuse:3s")])
    with Server() as server, pytest.raises(BenchError, match="gone"), server.play(plan, stepper):
        assert has_died.wait(PATIENCE)
    gc.collect()
    assert not caplog.records
