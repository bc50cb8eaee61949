"""Replies that only another server gives: the board against a plain socket on loopback."""

import contextlib
import itertools
import socket
import threading
import time
from pathlib import Path

import pytest

from rig.board.firmware import build
from rig.board.link import Link
from rig.board.project import open_project
from rig.board.requests import Placement, get_fields, resolve
from rig.board.statuses import warnings_of
from rig.virtual import VirtualBoard

DATES = b"Last-Modified: Sun, 06 Nov 1994 08:49:37 GMT\r\nDate: Sat, 01 Jan 2000 00:00:00 GMT"
CUT = b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n" + DATES + b"\r\n\r\nabc"
REQUEST_IDS = itertools.count(0xF000)
WHOLE = b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nnew"


@contextlib.contextmanager
def serving(*responses):
    """Gives its URL and the requests so far. Each response ends with a FIN."""
    requests = []

    def serve():
        with contextlib.suppress(OSError):
            for response in responses:
                with listener.accept()[0] as connection:
                    requests.append(connection.recv(4096))
                    connection.sendall(response)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/", requests


@pytest.fixture(scope="module")
def virtual(pytestconfig):
    folder = pytestconfig.getoption("tagrig_project")
    firmware = build(open_project(folder and Path(folder)))
    with VirtualBoard(firmware=firmware.elf, quirks=["card=fat16-bare"]) as virtual:
        yield virtual


@pytest.fixture(scope="module")
def link(virtual):
    with contextlib.closing(Link(virtual.port)) as link:
        link.reset()
        assert link.receive(time.monotonic() + 20).kind == "HELLO"
        assert ask(link, "SET", {"MAC": "020000000001"})[-1].kind == "OK"
        yield link


def ask(link, kind, fields, meanwhile=lambda request: None):
    """The frames of the answer. `meanwhile` is called at each but the last."""
    request, frames = next(REQUEST_IDS), []
    link.send(request, kind, fields)
    while True:
        frames.append(link.receive(time.monotonic() + 20))
        if frames[-1].kind not in ("HELLO", "PROGRESS", "DATA"):
            return frames
        meanwhile(request)


def get(link, url, *meanwhile):
    return ask(link, "GET", get_fields(resolve(url), Placement.fresh()), *meanwhile)[-1].fields


def test_a_wrong_charset_gives_a_warning_that_names_it(link):
    for content_type, body, warning, words in [
        (b"text/html; charset=KOI8-R", b"\xc4\xc1", "unknown_charset", "'koi8-r'"),
        (b"text/html", b"<meta charset=cp1252>\x93x\x94", "not_utf8", "<meta>"),
        (b"text/html", "\u201cx\u201d".encode(), None, ""),
        (b"text/html; charset=cp1252", b"\x93x\x94", None, ""),
    ]:
        head = b"HTTP/1.1 200 OK\r\nContent-Type: " + content_type
        with serving(head + b"\r\n\r\n" + body) as (url, _):
            fields = get(link, url)
        assert (fields["STATUS"], fields.get("WARN")) == ("unverified", warning)
        assert words in "".join(warnings_of(fields))


def test_a_resume_by_date_takes_only_the_same_version(link):
    for header, codes in [
        (b"X: y", b"abcdef"),
        (b"Last-Modified: Mon, 07 Nov 1994 08:49:37 GMT", b"new"),
    ]:
        rest = b"HTTP/1.1 206 Partial\r\nContent-Range: bytes 3-5/6\r\n" + header + b"\r\n\r\ndef"
        with serving(CUT, rest, WHOLE) as (url, requests):
            assert get(link, url)["STATUS"] == "ok"
        assert b"Range: bytes=3-\r\nIf-Range: Sun, 06 Nov 1994 08:49:37 GMT\r\n" in requests[1]
        assert ask(link, "READ", {"N": 99})[0].payload == codes


def test_a_chain_shorter_than_the_size_has_a_name(virtual, link):
    with serving(WHOLE) as (url, _):
        assert get(link, url)["STATUS"] == "ok"
    with virtual.card.open("r+b") as card:
        card.seek(card.read().index(b"PAGE    TAG") + 28)
        card.write((9000).to_bytes(4, "little"))
    assert ask(link, "READ", {"N": 9000})[-1].fields["STATUS"] == "bad_file"


def test_an_idle_board_greets_on_request_even_inside_a_frame(link):
    link.write(b"$F000,REA")
    link.ask_for_greeting()
    greeting = link.receive(time.monotonic() + 20)
    assert (greeting.id, greeting.kind) == (0, "HELLO")
    assert ask(link, "CARD", {})[-1].kind == "OK"


def test_abort_in_a_pause_opens_no_connection(link):
    seen = []

    def abort_in_the_third_pause(request):
        # It lasts 2 s, so a PROGRESS falls into it.
        if len(requests) == 3 and not seen:
            seen.append(request)
            link.send(request, "ABORT", {})

    with serving(*[b"HTTP/1.1 503 Busy\r\n\r\n"] * 4) as (url, requests):
        fields = get(link, url, abort_in_the_third_pause)
    assert (fields["STATUS"], fields["ATTEMPTS"], len(requests)) == ("aborted", "3", 3)
