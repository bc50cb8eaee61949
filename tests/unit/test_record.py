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
from rig.record.capture_file import LARGEST_CAPTURE
from rig.record.cases import recorded_case
from rig.record.privacy import Mask
from rig.record.segments import ByteStream
from rig.server import Policy
from rig.server.recorded import Packet, RecordedReply
from tests.captures import LINKS, Talk, reply_of, write_capture
from tests.samples import numbered_page
from tests.unit.test_server_clients import serve
from tests.unit.test_server_plans import seeded

PAGE = numbered_page(3500)
REPLY = reply_of(PAGE, 'ETag: "x"')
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
    assert recorded(download(request=letters)).page.name == "page.htm"


@pytest.mark.parametrize("ending", ["close", "reset", "hang"])
def test_how_it_broke_off_is_kept(recorded, ending):
    case = recorded(Talk().sends(REPLY[:900]).ends(ending, 2))
    assert case.recording.replies[0].ending == ending
    assert "passes only by giving up" in recorded.output


def test_a_redirect_and_a_resume_are_one_download(recorded):
    moved = reply_of(b"", "Location: /page", status="302 Found")
    rest = reply_of(PAGE[700:], "Content-Range: bytes 700-3499/3500", 'ETag: "x"', status="206 x")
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


SECRET = "hunter2"
HEADERS = [
    f"{name}: {value}".replace("?!", SECRET)
    for name, value in {
        "Set-Cookie": "id=?!",
        "X-Pass": "a\r\n ?!",
        "X-?!": "1",
        "Link": "</a?appid=?!>",
        "ETag": 'W/"?!"',
        "Cache-Control": "max-age=60, ?!",
        "Content-Type": "text/?!; charset=?!; key=?!",
        "Content-Disposition": "attachment; filename=?!.csv",
    }.items()
]


@pytest.mark.parametrize(
    "location",
    ["/page?appid=?!", "/?!/page#?!", "?pw=?!", "//?!.example.org:81/a;?!", "http://a:?!@b/?!.csv"],
)
def test_secrets_go_and_their_lengths_stay(location):
    location = location.replace("?!", SECRET)
    sent = [
        reply_of(f"to {location}".encode(), f"Location: {location}", status=f"302 {SECRET}"),
        reply_of(f"bad key {SECRET}".encode(), *HEADERS, status="503 Service Unavailable"),
        reply_of(f"{SECRET} is logging in".encode() * 9)[:-9],
        f"HTTP/1.1 200 OK\r\nX-Pass: {SECRET}".encode(),
        f"HTTP/1.1 103 {SECRET}\r\n{HEADERS[3]}\r\n\r\n".encode()
        + f"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4;{SECRET}\r\npage\r\n".encode()
        + f"0;a={SECRET}\r\n{HEADERS[1]}\r\n\r\n{SECRET}".encode(),
    ]
    replies = [
        RecordedReply(tuple(Packet(0, data[at : at + 7]) for at in range(0, len(data), 7)))
        for data in sent
    ]
    case = recorded_case(replies, f"http://example.org/{SECRET}?{SECRET}", Policy())
    kept = b"".join(reply.data for reply in case.recording.replies)
    assert SECRET not in kept.decode() + case.to_text()
    assert case.page.body == b"page"
    for before, after in zip(replies, case.recording.replies, strict=True):
        assert [len(p.data) for p in before.packets] == [len(p.data) for p in after.packets]
        assert (before.parsed.status, before.whole_at) == (after.parsed.status, after.whole_at)


def test_the_command_shows_no_secret(recorded, tmp_path):
    first = (
        Talk(f"/{SECRET}?a={SECRET}", f"Cookie: {SECRET}").sends(reply_of(PAGE, *HEADERS)).ends()
    )
    second = (
        Talk("/b", port=2, time=9).sends(f"HTTP/1.1 200 OK\r\n{SECRET}\r\n\r\n".encode()).ends()
    )
    case = recorded(first + second, "--stream=1")
    assert SECRET not in case.to_text() + recorded.output
    for choice in ([], ["--stream=2"]):
        words = [str(tmp_path / "field.pcap"), "-o", str(tmp_path / "b.case"), *choice]
        result = CliRunner().invoke(record, words)
        assert isinstance(result.exception, UsageError)
        assert SECRET not in f"{result.output} {result.exception}"


@seeded
@given(
    st.lists(st.binary(max_size=12) | st.sampled_from([b"\r\n", b"\n ", b"//", b": "])), st.data()
)
def test_any_bytes_keep_their_length(pieces, data):
    start = data.draw(st.sampled_from(["Location:", "ETag:", "Content-Type:", "Date:", ""]))
    sent = f"HTTP/1.1 200 OK\r\n{start}".encode() + b"".join(pieces)
    for end in (b"", b"\r\n\r\nbody", b"\r\nTransfer-Encoding: chunked\r\n\r\n" + b"".join(pieces)):
        reply = RecordedReply((Packet(0, sent + end + b"."),))
        masked = Mask().reply(reply, b"")
        assert len(masked.data) == len(reply.data)
        assert reply.parsed.error or masked.parsed.header_size == reply.parsed.header_size


def test_what_steers_a_client_stays(recorded):
    usual = [
        "Date: Tue, 15 Nov 1994 08:12:31 GMT",
        'Content-Type: application/json; charset="ISO-8859-1"',
        "Connection: keep-alive",
        "Accept-Ranges: bytes",
        "Retry-After: 120",
        "X-Firmware: 1.2",
    ]
    reply = reply_of(PAGE, *usual)
    case = recorded(Talk().sends(reply).ends(), "--keep-header=x-firmware")
    assert case.recording.replies[0].data == reply


def test_versions_and_hops_that_differ_stay_different():
    mask = Mask()
    urls = [mask.url(url) for url in ("/old", "/new", "/old", "/old?a", "/old?b", "../a.json")]
    assert (len(set(urls)), urls[0], urls[-1]) == (5, urls[2], "../x.json")
    old, new = (reply_of(body, f'ETag: "{body[0]}"') for body in (b"old page", b"new page"))
    replies = [RecordedReply((Packet(0, data),)) for data in (old[:-2], new[:-2], new)]
    first, second, third = recorded_case(replies, "", Policy()).recording.replies
    assert first.validator != second.validator == third.validator
    assert (first.body, second.body) == (b"xxx xx", b"new pa")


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
    last, sent = case.recording.replies[-1], serving.exchanges[-1].sent
    assert last.data[last.parsed.header_size :] == sent[last.parsed.header_size :]


@pytest.mark.parametrize(
    ("url", "cause"),
    [("https://127.0.0.1/", "only http://"), ("http://a:b@127.0.0.1/", "password")],
)
def test_a_url_that_no_board_would_fetch(recorded, url, cause):
    with pytest.raises(UsageError, match=cause):
        recorded(url)
