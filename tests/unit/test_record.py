"""`tagrig record`: what a capture or a URL becomes, and what is said when it cannot."""

import gzip
import tracemalloc

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from rig.case import load_case
from rig.commands.recording import record
from rig.errors import UsageError
from rig.record.byte_stream import ByteStream
from rig.record.capture_file import LARGEST_CAPTURE
from tests.captures import LINKS, Talk, reply_of, write_capture
from tests.samples import numbered_page
from tests.unit.test_server_clients import serve
from tests.unit.test_server_plans import seeded

PAGE = numbered_page(3500)
REPLY = reply_of(PAGE, 'ETag: "a"')
# The handshake and the request come first.
FIRST_DATA = 3


def download(**options):
    return Talk(**options).sends(REPLY[:1500], 0.25).sends(REPLY[1500:], 0.5).ends(wait=0.125)


@pytest.fixture
def recorded(tmp_path):
    def run(source, *arguments):
        if isinstance(source, list):
            source = write_capture(tmp_path / "field.pcap", source)
        target = tmp_path / "field.case"
        words = [str(source), "-o", str(target), *arguments]
        run.output = CliRunner().invoke(record, words, catch_exceptions=False).output
        return load_case(target)

    return run


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("name", ["a.pcap", "a.pcapng"])
@pytest.mark.parametrize("is_gzipped", [False, True])
def test_bytes_packets_and_times_are_kept(recorded, tmp_path, link, name, is_gzipped):
    path = write_capture(tmp_path / name, download(), link)
    if is_gzipped:
        path.write_bytes(gzip.compress(path.read_bytes()))
    case = recorded(path)
    (reply,) = case.recording.replies
    assert (case.page.body, reply.data) == (PAGE, REPLY)
    assert [(wait, len(data)) for wait, data in reply.packets[:3]] == [
        (0.25, 1000),
        (0, 500),
        (0.5, 1000),
    ]
    assert (reply.ending, reply.ending_wait) == ("close", 0.125)
    assert "holds the page itself" in recorded.output


def test_a_late_packet_holds_back_those_behind_it(recorded):
    packets = Talk(first=2**32 - 1200).sends(REPLY).ends()
    late = packets.pop(FIRST_DATA + 1)[1]
    again = packets[FIRST_DATA][1]
    (reply,) = recorded([*packets, (0.5, again), (0.75, late)]).recording.replies
    assert reply.data == REPLY
    assert [packet.wait for packet in reply.packets] == [0, 0.75, 0, 0]


@seeded
@given(
    st.integers(0, 2**32 - 1),
    st.lists(st.tuples(st.integers(0, 99), st.integers(1, 40))),
    st.data(),
)
def test_any_order_of_overlapping_pieces_gives_the_stream(first, extra, data):
    spans = data.draw(st.permutations([*((start, 10) for start in range(0, 100, 10)), *extra]))
    stream, whole = ByteStream(first), PAGE[:100]
    read = [stream.add((first + start) % 2**32, whole[start : start + n]) for start, n in spans]
    assert b"".join(piece for pieces in read for piece in pieces) == whole


def test_a_request_that_is_printed_letter_by_letter(recorded):
    letters = [bytes([letter]) for letter in b"GET /a.htm HTTP/1.0\r\n\r\n"]
    assert recorded(download(request=letters)).page.name == "a.htm"


@pytest.mark.parametrize("ending", ["close", "reset", "hang"])
def test_how_it_broke_off_is_kept(recorded, ending):
    case = recorded(Talk().sends(REPLY[:900]).ends(ending, 2))
    assert case.recording.replies[0].ending == ending
    assert "passes only by giving up" in recorded.output


def test_a_redirect_and_a_resume_are_one_download(recorded):
    moved = reply_of(b"", "Location: /page", status="302 Found")
    rest = reply_of(PAGE[700:], "Content-Range: bytes 700-3499/3500", 'ETag: "a"', status="206 x")
    case = recorded(
        Talk("/old", port=1).sends(moved).ends()
        + Talk(port=2, time=1).sends(REPLY[:900]).ends("reset")
        + Talk("/page", "Range: bytes=700-", port=3, time=2).sends(rest).ends()
    )
    assert [len(attempt.redirects) for attempt in case.recording.attempts] == [1, 0]
    assert case.page.body == PAGE


def test_one_of_several_downloads_must_be_chosen(recorded):
    other = Talk("/other", port=2, time=0.3).sends(reply_of(b"other")).ends()
    both = sorted(download() + other, key=lambda packet: packet[0])
    for choice in ([], ["--stream=3"]):
        with pytest.raises(UsageError, match="holds 2 downloads; choose with --stream N"):
            recorded(both, *choice)
    assert recorded(both, "--stream=2").page.body == b"other"


def test_secrets_go_and_their_lengths_stay(recorded, tmp_path):
    secrets = ["Set-Cookie: id=hunter2", "X-Auth-Token: hunter2", "Link: </a?key=hunter2>"]
    moved = reply_of(b"/page?token=hunter2", "Location: /page?token=hunter2", status="302 Found")
    reply = reply_of(PAGE, *secrets)
    case = recorded(
        Talk("/old", "Authorization: Basic hunter2", port=1).sends(moved).ends()
        + Talk("/page?token=hunter2", "Cookie: hunter2", port=2).sends(reply, size=7).ends()
    )
    first, second = case.recording.replies
    assert b"hunter2" not in first.data + second.data + (tmp_path / "field.case").read_bytes()
    assert (len(first.data), len(second.data)) == (len(moved), len(reply))
    assert {len(packet.data) for packet in second.packets[:-1]} == {7}


def without(packets, index):
    return packets[:index] + packets[index + 1 :]


@pytest.mark.parametrize(
    ("packets", "cause"),
    [
        (without(download(), FIRST_DATA + 1), "lacks packets: bytes 1000 to 1499"),
        (download()[: FIRST_DATA + 2], "stopped too soon: it ends after 1500 bytes"),
        (download()[FIRST_DATA:], "replies but no request"),
        (download()[:FIRST_DATA:2], "only the client's packets|stopped too soon"),
        (Talk(request=[b"\x16\x03\x01" + bytes(99)]).ends(), "only TLS"),
        (Talk().sends(b"SSH-2.0\r\n\r\n").ends(), "not valid HTTP"),
        ([], "no packets"),
    ],
)
def test_a_useless_capture_names_its_cause(recorded, tmp_path, packets, cause):
    with pytest.raises(UsageError, match=cause):
        recorded(packets)
    assert [path.name for path in tmp_path.iterdir()] == ["field.pcap"]


@pytest.mark.parametrize("name", ["a.pcap", "a.pcapng"])
def test_a_damaged_file_names_its_cause(recorded, tmp_path, name):
    path = tmp_path / name
    whole = write_capture(path, download()).read_bytes()
    for data, cause in [
        (whole[:2500], "cut short"),
        (gzip.compress(whole)[:600], "cut short"),
        (b"<html>", "neither a pcap nor a pcapng"),
        (write_capture(path, download(), most=200).read_bytes(), "-s 0"),
    ]:
        path.write_bytes(data)
        with pytest.raises(UsageError, match=cause):
            recorded(path)
    with path.open("wb") as file:
        file.truncate(LARGEST_CAPTURE + 1)
    with pytest.raises(UsageError, match="above the limit of 1 GB"):
        recorded(path)


def test_memory_follows_the_chosen_download(recorded, tmp_path):
    large = Talk("/film", port=2).sends(reply_of(bytes(20_000_000)), size=60_000).ends()
    path = write_capture(tmp_path / "large.pcap", large + download())
    tracemalloc.start()
    try:
        assert recorded(path, "--stream=2").page.body == PAGE
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()
    with pytest.raises(UsageError, match="above the limit of 16 MB"):
        recorded(path, "--stream=1", "--force")


def test_a_case_is_not_replaced_unasked(recorded):
    recorded(download())
    with pytest.raises(UsageError, match="--force"):
        recorded(download())


def test_a_url_is_followed_and_retried_as_a_board_would(recorded):
    with serve("redirect chunked reset@50%/1", PAGE) as serving:
        case = recorded(serving.url)
    assert case.page.body == PAGE
    assert [attempt.last.ending for attempt in case.recording.attempts] == ["reset", "close"]
    assert case.recording.replies[-1].data == serving.exchanges[-1].sent


@pytest.mark.parametrize(
    ("url", "cause"),
    [("https://127.0.0.1/", "only http://"), ("http://a:b@127.0.0.1/", "password")],
)
def test_a_url_that_no_board_would_fetch(recorded, url, cause):
    with pytest.raises(UsageError, match=cause):
        recorded(url)
