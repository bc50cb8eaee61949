"""Replies that only another server gives."""

import socket
from email.utils import formatdate
from random import Random

import pytest
from webencodings.labels import LABELS

from rig.server.lock_step import ServerSide
from tests.board.plain_server import download, request_for
from tests.markup import DECLARATIONS
from tests.responses import FRAMINGS, HEADERS, NOW, OK, OLD, REDIRECTS, REFERENCES, VALIDATORS

pytestmark = pytest.mark.tagrig_virtual
WHOLE = OK + "Content-Length: 3\r\n\r\nnew"
ETAG, DATES = 'ETag: "a"', f"Last-Modified: {OLD}\r\nDate: {NOW}"


def cut(headers):
    return f"{OK}Content-Length: 6\r\n{headers}\r\n\r\nabc"


def redirect(location, code=302):
    return f"HTTP/1.1 {code} Moved\r\nLocation: {location}\r\n\r\n"


def asked_for(request):
    lines = request.split("\r\n")
    return lines[1].removeprefix("Host: ") + lines[0].split(" ")[1]


def test_framing(plain_bench):
    for response, status, body in FRAMINGS:
        reply, _, codes = download(plain_bench, response)
        assert reply.status == ("http_status" if " 304 " in response else status), response[:99]
        assert codes in (None, body.encode()), response[:99]


def test_each_status(plain_bench):
    endings = {
        ("ok", 1): (200, 201, 203, 299),
        ("ok", 2): (408, 429, 500, 599),
        ("http_status", 1): (300, 304, 305, 306, 309, 400, 407, 409, 416, 428, 430, 499),
        ("bad_response", 1): (206,),
    }
    for ending, codes in endings.items():
        for code in codes:
            first = f"HTTP/1.1 {code} X\r\nLocation: /x\r\nContent-Length: 1\r\n\r\nx"
            reply, requests, _ = download(plain_bench, first, WHOLE)
            assert (reply.status, len(requests)) == ending, code
            assert reply.http_status == (code if len(requests) == 1 else 200)
    for code in (301, 302, 303, 307, 308):
        assert download(plain_bench, redirect("/x", code), WHOLE, ATTEMPTS=1)[2] == b"new", code


def test_headers(plain_bench):
    for header, field, value in HEADERS:
        reply, _, codes = download(plain_bench, f"{OK}{header}\r\n\r\n\x93")
        warnings = "".join(reply.warnings)
        if field == "compressed":
            assert (reply.status == "compressed") == (value == "1"), header
        elif field == "label":
            assert f"'{value}'" in warnings, header
        elif field == "charset":
            assert codes == (b'"' if value == "windows-1252" else b"\x81"), header
            assert ("<meta>" in warnings) == (value == "none"), header
            assert bool(warnings) == (value in ("none", "unknown")), header


def test_every_label_of_its_charsets(plain_bench):
    for label, name in LABELS.items():
        if codes := {"utf-8": b"'", "windows-1252": b"\x81\x81\x81"}.get(name):
            headers = f"{OK}Content-Type: text/html; charset={label}\r\n\r\n"
            reply, _, stored = download(plain_bench, headers + "\xe2\x80\x99")
            assert (stored, reply.warnings) == (codes, ()), label


def test_a_meta_names_the_charset_unless_the_headers_do(plain_bench):
    for start, is_1252 in DECLARATIONS:
        reply, _, codes = download(plain_bench, f"{OK}\r\n{start.decode('latin-1')}\x93")
        assert (codes, not reply.warnings) == (b'"' if is_1252 else b"\x81", is_1252), start
    for named, declared, codes in [("utf-8", "l1", b"\x81"), ("l1", "utf-8", b'"')]:
        headers = f"{OK}Content-Type: text/html; charset={named}\r\n\r\n"
        assert download(plain_bench, f"{headers}<meta charset={declared}>\x93")[2] == codes


def test_a_resume_keeps_the_charset_of_a_meta(plain_bench):
    page = "<meta charset=l1>\x93"
    for at in (15, 17):
        first = f"{OK}Content-Length: 18\r\n{ETAG}\r\n\r\n{page[:at]}"
        rest = f"HTTP/1.1 206 X\r\n{ETAG}\r\nContent-Range: bytes {at}-17/18\r\n\r\n{page[at:]}"
        assert download(plain_bench, first, rest)[2] == b'"'


@pytest.mark.parametrize(
    ("location", "peer"),
    [
        ("http://example.org/", "127.0.0.1:80"),
        ("//example.org", "127.0.0.1:80"),
        ("//example.org:81?q", "127.0.0.1:81"),
        ("http://127.0.0.9/", "127.0.0.9:80"),
        ("http://127.0.0.9:65535/", "127.0.0.9:65535"),
        ("/x", "127.0.0.1:{port}"),
    ],
)
def test_a_redirect_keeps_only_what_it_must_of_the_old_address(plain_bench, location, peer):
    board, reply, peers, server = plain_bench.virtual, redirect(location).encode(), [], {}
    with socket.create_server(("127.0.0.1", 0)) as listener, board.lock_step() as step:
        port = listener.getsockname()[1]
        plain_bench.client.link.send(0xE000, "GET", request_for(port) | {"ATTEMPTS": 1})
        while len(peers) < 2 and (turn := step(2, server)).now < 2:
            peers += [event.data.decode() for event in turn.events if event.kind == "connect"]
            if not server and any(side.sent for side in turn.connections.values()):
                # The next connection leads nowhere, since only its address matters.
                board.set_quirks("card=fat16-bare", "no-arp")
                with listener.accept()[0] as connection:
                    connection.recv(4096)
                    connection.sendall(reply)
                server = dict.fromkeys(turn.connections, ServerSide(len(reply), True, None))
    plain_bench.restart()
    board.set_quirks("card=fat16-bare")
    assert peers[1:] == [peer.format(port=port)]


def test_where_a_redirect_leads(plain_bench):
    # One to another port or address would leave this test's server.
    ways = [
        *(
            ("/dir/sub/page?old", *row)
            for row in REDIRECTS
            if row[1].startswith("example.org:8080")
        ),
        *((base, location, f"example.org:8080{path}") for base, location, path in REFERENCES),
    ]
    for base, location, url in ways:
        _, requests, codes = download(plain_bench, redirect(location), WHOLE, path=base)
        assert (asked_for(requests[-1]), codes) == (url, b"new"), location
    for start in ("HTTP://Example.ORG", "//example.org", "http://127.0.0.1"):
        _, requests, _ = download(plain_bench, redirect(start + ":{port}?q"), WHOLE)
        host, _, rest = asked_for(requests[-1]).partition(":")
        assert (host, rest.lstrip("0123456789")) == (start.partition("//")[2], "/?q")


def test_a_redirect_that_it_cannot_follow(plain_bench):
    for location, status in REDIRECTS:
        if "/" not in status:
            reply, _, _ = download(plain_bench, redirect(location), path="/dir/sub/page?old")
            assert reply.status == status, location[:99]


def dated():
    """Last-Modified and Date in either order, seconds to years apart; and which to resume by."""
    random = Random(1)
    for age in [59, 60, *(sign * 3**power for power in range(2, 19) for sign in (1, -1))]:
        sent = random.randrange(10**9, 3 * 10**9)
        modified, date = (formatdate(each, usegmt=True) for each in (sent - age, sent))
        headers = random.sample([f"Last-Modified: {modified}", f"Date: {date}"], 2)
        yield headers, modified * (age >= 60)
    for odd in (OLD[:-1], OLD + "+1", OLD.replace("Nov", "Non"), OLD.replace("06", "6 ")):
        yield [f"Last-Modified: {odd}", f"Date: {NOW}"], ""


def test_what_it_resumes_by(plain_bench):
    longest = f'"{"a" * 45}"'
    for headers, validator in [*VALIDATORS, ([f"ETag:  {longest} "], longest), *dated()]:
        _, (_, again), codes = download(plain_bench, cut("\r\n".join(headers)), WHOLE)
        asked = [line for line in again.split("\r\n") if "Range: " in line]
        assert asked == ["Range: bytes=3-", f"If-Range: {validator}"] * bool(validator), headers
        assert codes == b"new"


@pytest.mark.parametrize(
    ("first", "headers", "body", "is_taken"),
    [
        (ETAG, f"{ETAG}\r\nContent-Range: bytes 3-5/6", "def", True),
        (ETAG, f"{ETAG}\r\nContent-Range: bytes 3-5/6\r\nContent-Length: 3", "def", True),
        (ETAG, f"{ETAG}\r\nContent-Range: bytes 3-5/6\r\nContent-Length: 4", "defg", False),
        (ETAG, f"{ETAG}\r\nContent-Range: bytes 3-5/6\r\nContent-Length: 2", "def", False),
        (ETAG, f"{ETAG}\r\nContent-Range: bytes 2-5/6", "cdef", False),
        (ETAG, f"{ETAG}\r\nContent-Range: bytes 4-5/6", "efg", False),
        (ETAG, f"{ETAG}\r\nContent-Range: bytes 3-5/7", "def", False),
        (ETAG, f"{ETAG}\r\nContent-Range: bytes 3-6/6", "defg", False),
        (ETAG, f"{ETAG}\r\nContent-Range: bytes 3-6/7", "defg", False),
        (ETAG, f"{ETAG}\r\nContent-Range: bytes 3-4/5", "de", False),
        (ETAG, f"{ETAG}\r\nContent-Range: bytes 3-5/*", "def", False),
        (ETAG, f"{ETAG}\r\nContent-Range: bytes {'0' * 60}3-05/006", "def", True),
        *(
            (ETAG, f"{ETAG}\r\nContent-Range: bytes 3{marks[0]}5{marks[1]}6", "def", False)
            for marks in ("--", "-:", "//", "+/")
        ),
        (ETAG, ETAG, "def", False),
        (ETAG, 'ETag: "A"\r\nContent-Range: bytes 3-5/6', "def", False),
        (ETAG, "Content-Range: bytes 3-5/6", "def", False),
        (DATES, "Content-Range: bytes 3-5/6", "def", True),
        (DATES, f"{ETAG}\r\nContent-Range: bytes 3-5/6", "def", False),
        (DATES, f"{ETAG}\r\n{DATES}\r\nContent-Range: bytes 3-5/6", "def", False),
        (DATES, f"Last-Modified: {NOW}\r\nContent-Range: bytes 3-5/6", "def", False),
        *(
            (
                ETAG,
                f"{ETAG}\r\nContent-Range: bytes 3-5/6\r\nTransfer-Encoding: chunked",
                f"{len(chunk)}\r\n{chunk}\r\n0\r\n\r\n",
                chunk == "def",
            )
            for chunk in ("de", "def", "defg")
        ),
    ],
    ids=lambda value: repr(value)[-30:],
)
def test_only_the_rest_of_its_own_version_is_taken(plain_bench, first, headers, body, is_taken):
    rest = f"HTTP/1.1 206 Partial\r\n{headers}\r\n\r\n{body}"
    _, requests, codes = download(plain_bench, cut(first), rest, WHOLE)
    assert codes == (b"abcdef" if is_taken else b"new")
    assert ("Range" in requests[-1]) == is_taken


@pytest.mark.parametrize(
    "second", ["HTTP/1.1 416 No\r\n\r\n", redirect("/x"), OK + 'ETag: "b"\r\n']
)
def test_it_starts_over_when_its_version_is_in_doubt(plain_bench, second):
    _, requests, codes = download(plain_bench, cut(ETAG), second, WHOLE)
    assert (codes, "Range" in requests[2]) == (b"new", False)
