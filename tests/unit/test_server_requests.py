"""Requests as sketches write them: what is repaired, what is refused, and what is a mistake."""

import asyncio
import socket

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rig.server import make_plan
from rig.server.request import BadRequest
from rig.server.request_reader import LONGEST_HEADERS, RequestReader
from rig.server.running import Server
from tests.unit.test_server_clients import GET, PAGE, PIP, serve, talk, until

in_pieces = pytest.mark.parametrize("step", [1, 100_000])
JSON = b"Content-Type: application/json; charset=utf-8"
CHUNKED = b"Transfer-Encoding: chunked"


def post(body, *headers, length=None):
    lengths = [] if length is None else [b"Content-Length: %d" % length]
    return b"\r\n".join([b"POST /up HTTP/1.1", b"Host: x", *headers, *lengths, b"", body])


def read(request, step):
    reader = RequestReader()
    for start in range(0, len(request), step):
        reader.feed(request[start : start + step])
    return reader


def mistakes_in(request, step):
    try:
        reader = read(request, step)
    except BadRequest as error:
        return [error.mistake]
    return [each.id for each in (reader.mistakes(True) if reader.is_whole else [reader.lack])]


@in_pieces
@pytest.mark.parametrize(
    ("request_", "warning"),
    [
        (GET, None),
        (b"\r\n" + GET + b"\r\n", None),
        (GET + GET, None),
        (b"GET http://x/a HTTP/1.0\r\nhost:x:80\r\n\r\n", None),
        (b'GET /a?j={"b"|^} HTTP/1.1\r\nHost: x\r\n' + JSON + b"\r\n\r\n", None),
        (post(b""), None),
        (post(b"a=1\r\n\r\n", length=3), None),
        (post(b"a=1\r\n" + post(b"a=2", length=3), length=3), None),
        (post(b'{"a":"\xb0C"}\r\n', JSON, length=12), None),
        (post(b"1", JSON, JSON, length=1), None),
        (post(b"\x1f\x8b", JSON, b"Content-Encoding: gzip", length=2), None),
        (post(b"0\r\n\r\n", CHUNKED), None),
        (post(b"0\r\n\r\n", CHUNKED, length=9), "both"),
        (PIP, "bare LF"),
        (b"GET / HTTP/1.1\r\nHost: x\r\r\n\r\n", "extra CR"),
        (b"GET / HTTP/1.0\r\n\r\n", "no Host"),
        (b"GET / HTTP/1.1\r\nHost: http://x/\r\n\r\n", "not one host"),
        (b"GET  / HTTP/1.1 \r\nHost: x\r\n\r\n", "extra spaces"),
        (b"GET /?u=\xb0C HTTP/1.1\r\nHost: x\r\n\r\n", "not ASCII"),
        (b"GET / HTTP/1.1\r\nHost: x\r\nclose\r\n\r\n", "'close'"),
        (b"GET / HTTP/1.1\r\nHost: x\r\n folded\r\n\r\n", "' folded'"),
        (GET + b"Connection: close\r\n\r\n", "bytes follow"),
        (b"GET /\r\nHost: x\r\n\r\n", "no HTTP version"),
    ],
)
def test_a_request_that_some_server_takes(request_, warning, step):
    assert mistakes_in(request_, step) == []
    assert [warning in text for text in read(request_, step).warnings] == [True] * bool(warning)


@in_pieces
@pytest.mark.parametrize(
    ("request_", "mistake"),
    [
        (b"GET /a b HTTP/1.1\r\n", "bad-request-line"),
        (b"get / HTTP/1.1\r\n", "bad-request-line"),
        (b"GET index.html HTTP/1.1\r\n", "bad-request-line"),
        (b"GET /\x01 HTTP/1.1\r\n", "bad-request-line"),
        (b"GET / HTTP/2.0\r\n", "bad-request-line"),
        (b"POST /\r\n", "bad-request-line"),
        (b"GET / HTTP/1.1\r\nHost : x\r\n\r\n", "bad-header"),
        (post(b"", b"Transfer-Encoding: pieces"), "bad-header"),
        (b"GET / HTTP/1.1\r\n\r\n", "no-host"),
        (GET[:-2], "unfinished-headers"),
        (b"\x16\x03\x01", "tls"),
        pytest.param(b"GET /" + b"a" * LONGEST_HEADERS, "headers-too-long", id="long"),
        (post(b"", length=-1), "bad-length"),
        (post(b"a", b"Content-Length: 2", length=1), "bad-length"),
        (post(b"a=1", length=4), "body-too-short"),
        (post(b"a=10\r\n", length=3), "body-too-long"),
        (post(b"a=G", length=2), "body-too-long"),
        (post(b"a=1", length=0), "body-too-long"),
        (post(b'{"a":10}', JSON, length=7), "body-too-long"),
        (post(b"a=1"), "missing-length"),
        (post(b"a=1\r\n", CHUNKED), "bad-chunks"),
        (post(b"3\r\na=1\r\n", CHUNKED), "bad-chunks"),
        (post(b"0\r\n\r\na=1", CHUNKED), "bad-chunks"),
        (post(b'{"a":nan}', JSON, length=9), "bad-json"),
        (post(b'{"a":NaN}', JSON, length=9), "bad-json"),
        (post(b"1\r\n{\r\n0\r\n\r\n", JSON, CHUNKED), "bad-json"),
    ],
)
def test_a_mistake(request_, mistake, step):
    assert mistakes_in(request_, step) == [mistake]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(
        [
            b"GET http://x:80/a?b HTTP/1.1\r\nHost: x\r\n\r\n",
            post(b"[1]", JSON, length=3),
            post(b"3\r\n[1]\r\n0\r\nA: b\r\n\r\n", JSON, CHUNKED),
        ]
    ),
    st.integers(0, 120),
    st.binary(max_size=3) | st.sampled_from([b"\r", b"\n", b" ", b":", b"[", b"\r\n"]),
)
def test_a_damaged_request_reads_the_same_in_any_pieces(request_, at, damage):
    damaged = request_[:at] + damage + request_[at + 1 :]
    assert mistakes_in(damaged, 1) == mistakes_in(damaged, 7) == mistakes_in(damaged, 1000)


def test_the_parsed_request():
    with serve() as serving:
        talk(
            serving,
            b"PUT /a%20b?t=1%2C5 HTTP/1.1\nhost: x\nX-KEY: k\n"
            + CHUNKED
            + b"\n\n1\r\na\r\n0\r\n\r\n",
        )
    request = serving.exchanges[0].parsed
    assert (request.method, request.path, request.params) == ("PUT", "/a%20b", {"t": "1,5"})
    assert (request.headers["x-Key"], request.body) == ("k", b"a")


def test_a_body_that_goes_on_after_the_reply_is_seen():
    with serve() as serving, socket.create_connection(serving.address, 30) as client:
        client.sendall(post(b"a=1", length=3))
        until(lambda: serving.exchanges and serving.exchanges[0].ending)
        assert serving.exchanges[0].mistakes == ()
        client.sendall(b"00")
    [(mistake, sentence)] = serving.exchanges[0].mistakes
    assert (mistake, "5 bytes, and its Content-Length is 3" in sentence) == (
        "body-too-long",
        True,
    )


@pytest.mark.parametrize(("length", "mistakes"), [(3, []), (4, ["body-too-short"])])
def test_a_client_that_leaves_at_once_is_on_record(length, mistakes):
    with serve() as serving:
        with socket.create_connection(serving.address) as client:
            client.sendall(post(b"a=1", length=length))
        until(lambda: serving.exchanges and serving.exchanges[0].has_left)
    [seen] = serving.exchanges
    assert (seen.parsed.body, [each.id for each in seen.mistakes]) == (b"a=1", mistakes)


@pytest.mark.parametrize(("silence", "mistakes"), [(0, ["body-too-short"]), (3600, [])])
def test_the_end_of_the_run_blames_only_a_client_that_had_fallen_silent(
    silence, mistakes, monkeypatch
):
    monkeypatch.setattr("rig.server.reception._SENDING_TIME", silence)
    with socket.socket() as client, serve() as serving:
        client.connect(serving.address)
        client.sendall(post(b"a=1", length=4))
        until(lambda: serving.exchanges)
    assert [each.id for each in serving.exchanges[0].mistakes] == mistakes


def test_an_unfinished_request_is_answered_with_408(monkeypatch):
    monkeypatch.setattr("rig.server.reception._REQUEST_TIME", 0.05)
    with serve() as serving:
        assert talk(serving, post(b"a=1", length=4)).startswith(b"HTTP/1.1 408")
    assert serving.exchanges[0].mistakes[0].id == "body-too-short"


@pytest.mark.parametrize(("request_", "status"), [(GET, b"200"), (b"junk\n", b"400")])
def test_the_hook_comes_before_any_reply(request_, status):
    seen = []

    async def hook():
        await asyncio.sleep(0.02)
        seen.append((bytes(serving.exchanges[0].sent), serving.is_busy, serving.now()))

    plan = make_plan(PAGE)
    with Server() as server, server.play(plan, any_path=True, before_reply=hook) as serving:
        assert talk(serving, request_).split()[1] == status
    [(sent, was_busy, time)], [exchange] = seen, serving.exchanges
    assert (sent, was_busy) == (b"", True)
    assert exchange.requested_at < time <= exchange.answered_at <= exchange.writes[0].time


def test_an_error_in_the_hook_is_not_lost():
    async def hook():
        raise KeyError("in the hook")

    with (
        pytest.raises(KeyError, match="in the hook"),
        Server() as server,
        server.play(make_plan(PAGE), any_path=True, before_reply=hook) as serving,
    ):
        talk(serving, GET)
