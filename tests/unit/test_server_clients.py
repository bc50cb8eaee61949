"""Requests as sketches write them, and the record that the server keeps of each."""

import contextlib
import json
import socket
import time
import urllib.request

import pytest

from rig.errors import UsageError
from rig.server import make_plan, parse_fault
from rig.server.running import Server
from tests.samples import numbered_page

PAGE = numbered_page(3000)
GET = b"GET /any?a=1 HTTP/1.1\r\nHost: x\r\n\r\n"
PIP = b"GET / HTTP/1.1\nHost: x\r\nUser-Agent: PIP\nConnection: close\n\n\r\n"


@contextlib.contextmanager
def serve(faults="", body=PAGE, **options):
    plan = make_plan(body, faults=map(parse_fault, faults.split()), **options)
    with Server() as server, server.play(plan, any_path=True) as serving:
        yield serving


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def talk(serving, request):
    reply = b""
    with socket.create_connection(serving.address, 30) as client:
        client.sendall(request)
        with contextlib.suppress(ConnectionResetError):
            while piece := client.recv(4096):
                reply += piece
    return reply


def test_bytes_that_trail_the_request_draw_no_reset():
    with serve() as serving, socket.create_connection(serving.address, 30) as client:
        client.sendall(PIP[:-2])
        until(lambda: serving.exchanges and serving.exchanges[0].ending)
        for count in (-1, None):
            client.sendall(PIP[:count][-1:])
            until(lambda count=count: serving.exchanges[0].request == PIP[:count])
        with client.makefile("rb") as reply:
            assert reply.read().endswith(PAGE)


@pytest.mark.parametrize(
    ("framing", "body"),
    [
        (b"Content-Length: 0003", b"a=1"),
        (b"Transfer-Encoding: chunked", b"7\r\n\r\n0\r\n\r\n\r\n0;x\r\nSum: 1\r\n\r\n"),
    ],
)
def test_a_body_is_awaited_and_what_trails_it_is_dropped(framing, body):
    request = b"POST / HTTP/1.1\nHost: x\n%b\n\n%b" % (framing, body)
    with serve() as serving:
        assert talk(serving, request + b"junk\r\n").endswith(PAGE)
        with socket.create_connection(serving.address) as client:
            client.sendall(request[:-2])
            until(lambda: serving.exchanges[-1].request == request[:-2])
        until(lambda: serving.exchanges[-1].ending)
    assert serving.exchanges[-1].mistakes[0].id in ("body-too-short", "bad-chunks")


def test_a_warning_is_given_once():
    with serve() as serving:
        assert talk(serving, PIP) == talk(serving, PIP)
    assert len(serving.warnings) == 1


def test_a_refusal_is_recorded_and_is_no_attempt():
    with serve("status:503") as serving:
        socket.create_connection(serving.address).close()
        assert talk(serving, b"junk\n").startswith(b"HTTP/1.1 400")
        with socket.create_connection(serving.address) as client:
            client.sendall(GET[:-2])
        until(lambda: serving.exchanges[-1].ending == "gone")
        talk(serving, GET)
    junk, unfinished, sound = serving.exchanges
    assert ("junk" in junk.refusal, "blank line" in unfinished.refusal) == (True, True)
    assert (sound.refusal, sound.attempt, sound.status) == (None, 1, 503)


def test_redirects_work_from_any_path():
    with serve("redirect:5") as serving:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open("http://{}:{}/a/b?c=d".format(*serving.address), timeout=30) as reply:
            assert reply.read() == PAGE
    assert [each.status for each in serving.exchanges] == [302, 301, 307, 303, 308, 200]
    assert {each.attempt for each in serving.exchanges} == {1}


@pytest.mark.parametrize(
    ("faults", "body", "looks_complete", "ending"),
    [
        ("segment:100-900", PAGE, True, "done"),
        ("chunked trailers continue", PAGE, True, "done"),
        ("chunked close@100%", PAGE, False, "close"),
        ("length:-10", PAGE[:-10], True, "done"),
        ("length:+10", PAGE, False, "done"),
        ("no-length close@10", PAGE[:10], True, "close"),
        ("no-length reset@10", PAGE[:10], False, "reset"),
        ("no-length close@head", b"", False, "close"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_exchange_tells_what_was_delivered(faults, body, looks_complete, ending):
    with serve(faults) as serving:
        reply = talk(serving, GET)
    [seen] = serving.exchanges
    assert (seen.body, seen.looks_complete, seen.ending) == (body, looks_complete, ending)
    assert (seen.request, seen.sent, seen.page) == (GET, reply, PAGE)
    assert seen.acknowledged == seen.writes[-1].on_wire == len(reply)
    assert 0 <= seen.requested_at <= seen.writes[0].time <= seen.ended_at


def test_the_exchange_of_a_resume():
    with serve("change") as serving:
        talk(serving, GET[:-2] + b"Range: bytes=100-\r\n\r\n")
    [seen] = serving.exchanges
    assert (seen.status, seen.first) == (206, 100)
    assert (seen.body, seen.page) == (PAGE.swapcase()[100:], PAGE.swapcase())


def test_http_1_0_gets_no_chunks_and_no_interim_reply():
    with serve("chunked extensions trailers continue odd-case") as serving:
        headers, body = talk(serving, b"GET / HTTP/1.0\r\n\r\n").split(b"\r\n\r\n")
    assert (headers.split()[1], body) == (b"200", PAGE)
    skipped = {fault.name for fault in serving.exchanges[0].skipped}
    assert skipped == {"chunked", "extensions", "trailers", "continue"}


def test_a_request_without_a_version_gets_the_bare_page():
    with serve("chunked reset@head") as serving:
        assert talk(serving, b"GET /\r\n") == PAGE


def test_head_ignores_a_range_and_has_a_date():
    with serve() as serving:
        reply = talk(serving, b"HEAD / HTTP/1.1\r\nHost: x\r\nRange: bytes=5-\r\n\r\n")
    assert reply.startswith(b"HTTP/1.1 200")
    assert b"Content-Length: 3000\r\n" in reply
    assert reply.endswith(b"\r\nDate: Thu, 01 Jan 2026 00:00:00 GMT\r\n\r\n")


@pytest.mark.parametrize(
    ("faults", "event", "is_busy"),
    [
        ("", "done", False),
        ("hang@5", "hang", False),
        ("stall@5:60s", "stall", True),
        ("refuse:60s/2", "refuse", True),
    ],
)
def test_the_server_is_busy_while_it_has_plans(faults, event, is_busy):
    with serve(faults) as serving, socket.create_connection(serving.address) as client:
        assert not serving.is_busy
        client.sendall(GET)
        until(lambda: serving.timeline and serving.timeline[-1]["event"] == event)
        until(lambda: serving.is_busy == is_busy)
    assert not serving.is_busy


@pytest.mark.parametrize(
    ("content_type", "body"),
    [("text/csv", b"10,20\r\n"), ("image/png", b"\x89\0\xff"), ("application/json", b"[1]")],
)
def test_any_file_can_be_split_and_changed(content_type, body):
    with serve("change split", body * 3, content_type=content_type) as serving:
        assert f"Content-Type: {content_type}\r\n".encode() in talk(serving, GET)
    [seen] = serving.exchanges
    assert seen.body == seen.page != body * 3
    assert len(seen.body) == len(body * 3)
    assert len(seen.writes) > 2 or content_type.endswith("json")


def test_changed_json_keeps_its_keys_and_stays_valid():
    page = rb'{"key1": ["a\n\u00e9\":", 190, true, null]}'
    with serve("change", page, content_type="application/json") as serving:
        talk(serving, GET)
    assert json.loads(serving.exchanges[0].body) == {"key1": ['A\né":', 210, True, None]}


def test_a_content_type_cannot_add_a_header():
    with pytest.raises(UsageError, match="content type"):
        make_plan(b"", content_type="a\r\nb: c")
