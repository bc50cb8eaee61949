"""The serial protocol's corners, which the rig's own checks never reach."""

import itertools
import time

import pytest

from rig.board.base import wall_clock
from rig.errors import RigError
from rig.virtual.card.fat.volume import Snapshot, geometry_of
from tests.board.plain_server import download, request_for, serving
from tests.responses import OK
from tests.samples import plain_page

pytestmark = pytest.mark.tagrig_virtual
REQUEST_IDS = itertools.count(0xF000)
PAGE = plain_page(1500)
WHOLE = f"{OK}Content-Length: {len(PAGE)}\r\n\r\n{PAGE.decode()}"


@pytest.fixture
def board(plain_bench):
    return plain_bench.client


def ask(board, kind, fields, request=None, meanwhile=lambda request: None):
    """The frames of the answer. `meanwhile` is called at each but the last."""
    request, frames = request or next(REQUEST_IDS), []
    board.link.send(request, kind, fields)
    while True:
        frames.append(board.link.receive(time.monotonic() + 20))
        assert frames[-1].id == request
        if frames[-1].kind not in ("PROGRESS", "DATA"):
            return frames
        meanwhile(request)


def test_the_request_is_as_given(plain_bench):
    path = "/a,b*$%41d!" + "x" * 133
    _, [request], _ = download(plain_bench, WHOLE, path=path, UNKNOWN="7", ATTEMPTSANDMORE="0")
    assert request.split("\r\n") == [
        f"GET {path} HTTP/1.1",
        "Host: example.org:8080",
        "User-Agent: tagrig",
        "Accept-Encoding: identity",
        "Connection: close",
        *("", ""),
    ]
    reply, requests, _ = download(plain_bench, WHOLE, path=path + "x")
    assert (reply.status, reply.attempts, reply.file_size, requests) == ("url_too_long", 0, 0, [])


def test_the_defaults_of_retrying(plain_bench, board):
    plain_bench.virtual.hurry(45)
    with serving() as (port, _):
        fields = {"IP": "127.0.0.1", "PORT": port, "HOST": "x", "PATH": "/"}
        reply = board.download(fields)
    assert (reply.status, reply.attempts) == ("timeout", 4)
    assert reply.board_time == pytest.approx(4 * 10 + 0.5 + 1 + 2, abs=2)


def test_a_result_is_kept_for_its_own_id(board):
    with serving(WHOLE, WHOLE) as (port, requests):
        first, *_, result = ask(board, "GET", request_for(port))
        for kind in ("GET", "AGAIN", "ABORT"):
            assert ask(board, kind, request_for(port), result.id) == [result]
    assert (first.kind, first.fields["BYTES"], len(requests)) == ("PROGRESS", "0", 1)
    assert ask(board, "AGAIN", {})[-1].fields == {"STATUS": "unknown_id"}
    assert ask(board, "NONSENSE", {})[-1].fields == {"STATUS": "bad_request"}


def test_any_range_can_be_read(plain_bench, board):
    download(plain_bench, WHOLE)
    for start, length in [(0, 0), (1, 1), (511, 2), (512, 512), (700, 9999), (1500, 5), (9999, 5)]:
        *blocks, end = ask(board, "READ", {"AT": start, "N": length})
        assert b"".join(block.payload for block in blocks) == PAGE[start : start + length]
        assert end.fields["SIZE"] == "1500"


def test_the_directory_entry_is_as_given(plain_bench):
    stamp, written = 0x5A21_6000, 0x5B43_7123
    reply, _, _ = download(plain_bench, WHOLE, STAMP=stamp, TIME=written, START=1024)
    card = plain_bench.virtual.card.read_bytes()
    entry = card[card.index(b"PAGE    TAG") :][:32]
    spans = [(11, 14), (14, 18), (18, 20), (22, 26), (26, 28), (28, 32)]
    numbers = [int.from_bytes(entry[start:end], "little") for start, end in spans]
    assert numbers == [0x20, stamp, written >> 16, written, reply.first_cluster, len(PAGE)]
    assert 1024 <= reply.first_cluster < 1024 + 64


@pytest.mark.parametrize(("kind", "fat"), [("v1", "16"), ("sdhc", "32"), ("v2", "16")])
def test_the_card_is_described(plain_bench, board, kind, fat):
    plain_bench.virtual.set_quirks(f"card=fat{fat}-bare", f"card-type={kind}")
    with plain_bench.virtual.card.open("rb") as image:
        clusters = len(geometry_of(Snapshot(image)).clusters)
    assert board.ask("CARD") == {
        **{"TYPE": kind, "FAT": fat, "CLUSTERS": str(clusters)},
        **{"KHZ": "8000", "CRC": "1", "POLLED": "0"},
    }


def test_a_chain_shorter_than_the_size_has_a_name(plain_bench, board):
    download(plain_bench, WHOLE)
    with plain_bench.virtual.card.open("r+b") as card:
        card.seek(card.read().index(b"PAGE    TAG") + 28)
        card.write((9000).to_bytes(4, "little"))
    assert ask(board, "READ", {"N": 9000})[-1].fields["STATUS"] == "bad_file"


def test_an_idle_board_greets_on_request_even_inside_a_frame(board):
    board.link.write(b"$F000,REA")
    board.link.ask_for_greeting()
    greeting = board.link.receive(time.monotonic() + 20)
    assert (greeting.id, greeting.kind) == (0, "HELLO")
    assert ask(board, "CARD", {})[-1].kind == "OK"


def test_it_greets_twice_a_second_and_downloads_only_after_set(plain_bench, board):
    assert board.reset()
    with wall_clock(plain_bench.board):
        started = plain_bench.virtual.now
        kinds = [board.link.receive(time.monotonic() + 20).kind for _ in range(3)]
        assert (kinds, plain_bench.virtual.now - started < 2) == (["HELLO"] * 3, True)
        with pytest.raises(RigError, match="bad_request"):
            board.ask("GET", **request_for(9))
    plain_bench.restart()


def test_abort_ends_only_its_own_download(board):
    calls = itertools.count()

    def abort_another_and_then_this(request):
        if (call := next(calls)) in (1, 9):
            board.link.send(request + (call == 1), "ABORT", {})

    with serving() as (port, _):
        *progress, result = ask(board, "GET", request_for(port), None, abort_another_and_then_this)
    assert (result.fields["STATUS"], result.fields["ATTEMPTS"]) == ("aborted", "1")
    times = [frame.number("MS") for frame in progress]
    assert len(times) > 9
    assert all(400 < later - earlier <= 1000 for earlier, later in itertools.pairwise(times))


@pytest.mark.parametrize("quirk", ["no-arp", "busy=2"])
def test_every_wait_keeps_the_host_informed(plain_bench, board, quirk):
    plain_bench.virtual.set_quirks("card=fat16-bare", quirk)
    with serving(f"{OK}\r\nx") as (port, _):
        frames = ask(board, "GET", request_for(port) | {"ATTEMPTS": 1})
    plain_bench.virtual.set_quirks("card=fat16-bare")
    times = [frame.number("MS") for frame in frames]
    assert times[-1] > 1500
    assert all(later - earlier <= 1000 for earlier, later in itertools.pairwise(times))


def test_a_prompt_dhcp_server_is_not_waited_for(board):
    *progress, answer = ask(board, "SET", {"MAC": "020000000001"})
    assert answer.kind == "OK"
    assert all(frame.number("MS") < 2000 for frame in progress)


def test_abort_in_a_pause_opens_no_connection(plain_bench, board):
    seen = []

    def abort_in_the_third_pause(request):
        # It lasts 2 s, so a PROGRESS falls into it.
        if len(requests) == 3 and not seen:
            seen.append(request)
            board.link.send(request, "ABORT", {})

    busy = ["HTTP/1.1 503 Busy\r\n\r\n"] * 4
    with wall_clock(plain_bench.board), serving(*busy) as (port, requests):
        fields = ask(board, "GET", request_for(port), None, abort_in_the_third_pause)[-1].fields
    assert (fields["STATUS"], fields["ATTEMPTS"], len(requests)) == ("aborted", "3", 3)
