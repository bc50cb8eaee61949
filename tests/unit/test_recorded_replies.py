"""Playing and shrinking a recording."""

from dataclasses import replace

import pytest

from rig.case import Case, load_case
from rig.pages import served_page
from rig.search.shrink import shrink
from rig.server import Policy, allowed_outcomes
from rig.server.recorded import Packet, RecordedReply, Recording
from rig.server.running import Server
from tests.captures import reply_of
from tests.samples import numbered_page
from tests.unit.test_server_clients import GET, talk

PAGE = numbered_page(3000)
CHUNKED = (
    b"HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nA: b\r\n\r\n"
    b"3;x\r\none\r\n04\r\n two\r\n0\r\nC: d\r\n\r\n"
)


def cut(data, size=400, waits=(), ending="close"):
    starts = range(0, len(data), size)
    packets = (Packet(dict(waits).get(at, 0), data[at : at + size]) for at in starts)
    return RecordedReply(tuple(packets), ending)


def case_of(*replies):
    """With nothing masked, as most headers are in the cases of version 0.1.0."""
    recording = Recording(replies)
    return Case(recording.saved_page("page"), recording=recording)


def played(case, *requests):
    with Server() as server, server.play(case.plan(), any_path=True) as serving:
        return [talk(serving, request) for request in requests]


def test_every_byte_survives_the_file_and_the_server(tmp_path):
    reply = reply_of(bytes(range(256)), "Content-Type: image/png")
    (path := tmp_path / "a.case").write_text(case_of(cut(reply, 7)).to_text())
    assert played(load_case(path), GET, GET) == [reply, reply]


@pytest.mark.parametrize("size", [1, 9, 400])
def test_an_old_client_gets_no_chunks_and_no_hints(size):
    case = case_of(cut(CHUNKED, size))
    assert case.page.body == b"one two"
    assert played(case, GET, b"GET / HTTP/1.0\r\n\r\n") == [
        CHUNKED,
        b"HTTP/1.1 200 OK\r\nA: b\r\n\r\none two",
    ]


def test_a_redirect_never_leads_to_the_real_host():
    moved = reply_of(b"", "Location: http://example.org/new", status="302 Found")
    (reply,) = played(case_of(cut(moved), cut(reply_of(PAGE))), GET)
    assert b"Location: http://x/new\r\n" in reply


def test_a_part_of_the_page_never_passes_for_the_page():
    outcomes = allowed_outcomes(case_of(cut(reply_of(PAGE)[:900])).plan(), Policy())
    assert (outcomes.bodies, outcomes.errors) == (set(), {"cut"})


def test_shrinking_leaves_the_header_and_the_pause_that_matter():
    def fails(case):
        replies = case.recording.replies if case.recording else ()
        return any(
            b"X-Odd" in reply.data and any(packet.wait >= 2 for packet in reply.packets)
            for reply in replies
        )

    reply = reply_of(PAGE, "Server: s", "X-Odd: 1", 'ETag: "a"')
    busy = cut(reply_of(b"", status="503 Busy"))
    smallest = shrink(case_of(busy, cut(reply, waits={400: 0.1, 1200: 2, 2000: 0.3})), fails)
    (left,) = smallest.recording.replies
    assert left.data == reply_of(smallest.page.body, "X-Odd: 1")
    assert len(smallest.page.body) <= 1
    assert [packet.wait for packet in left.packets if packet.wait] == [2]


@pytest.mark.parametrize(("named", "charset"), [("", "windows-1252"), ("; charset=utf8", "utf-8")])
def test_a_meta_names_the_charset_unless_the_headers_do(tmp_path, named, charset):
    body = b"<meta charset=latin1>\x93"
    case = case_of(cut(reply_of(body, f"Content-Type: text/html{named}")))
    assert case.page.charset == charset
    # As such a case used to be saved.
    (path := tmp_path / "a.case").write_text(
        replace(case, page=served_page(body, "utf-8")).to_text()
    )
    assert (load_case(path).page.body, load_case(path).page.charset) == (body, charset)
