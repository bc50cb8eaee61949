"""The host's side of the protocol, against a scripted line on which silence takes no time."""

import re
import time
from collections import deque
from ipaddress import IPv4Address, IPv4Interface

import pytest

from rig.board.frames import Decoder
from rig.board.network import address_fields, mac_address
from rig.board.protocol import BoardLost, ProtocolClient
from rig.board.protocol.requests import Reply, resolve
from rig.board.protocol.statuses import status_error
from rig.errors import BenchError, FirmwareError, UsageError
from rig.paths import bundled
from tests.system.standin import framed

HELLO = "0000,HELLO,V=1,BUILD=AB,CAN=SET+AGAIN"


class Line:
    """Gives each request the next of `answers`: frames, without id if it is the request's."""

    baud, clock = 115200, staticmethod(time.monotonic)

    def __init__(self, greeting, answers):
        self.sent, self._answers, self._waiting = [], deque(answers), deque()
        self._greeting = greeting

    def reset(self):
        self._waiting = deque(Decoder().feed(framed(self._greeting)) if self._greeting else [])

    def ask_for_greeting(self):
        pass

    def send(self, request, kind, fields):
        self.sent.append(",".join([kind, *(f"{key}={value}" for key, value in fields.items())]))
        for answer in self._answers.popleft() if self._answers else []:
            text, payload = answer if isinstance(answer, tuple) else (answer, None)
            text = text if text[0].isdigit() else f"{request:04X},{text}"
            self._waiting += Decoder().feed(framed(text, payload))

    def receive(self, deadline):
        return self._waiting.popleft() if self._waiting else None


def scripted(*answers, greeting=HELLO):
    board = ProtocolClient(Line(greeting, answers))
    board.reset()
    return board


def data(at, payload):
    return f"DATA,AT={at},N={len(payload)}", payload


def test_nothing_is_sent_before_the_greeting():
    board = scripted(greeting=None)
    with pytest.raises(BoardLost, match="has not greeted"):
        board.ask("CARD")
    assert board.link.sent == []


def test_the_answer_to_another_request_is_ignored_and_the_retry_told():
    board = scripted(["0000,OK,FAT=16"], ["OK,FAT=32"])
    assert board.ask("CARD") == {"FAT": "32"}
    assert board.retries == ["CARD got no answer and was sent again"]


@pytest.mark.parametrize(
    ("greeting", "answers", "sent"),
    [
        (HELLO, [["PROGRESS"]], ["GET", "AGAIN"]),
        (HELLO, [[], ["RESULT,STATUS=unknown_id"]], ["GET", "AGAIN", "GET"]),
        ("0000,HELLO,V=1", [[]], ["GET", "GET"]),
    ],
    ids=["lost result", "lost request", "lost request without AGAIN"],
)
def test_a_download_survives_a_lost_frame(greeting, answers, sent):
    board = scripted(*answers, ["RESULT,STATUS=ok"], greeting=greeting)
    assert board.download({}) == Reply("ok")
    assert (board.link.sent, len(board.retries)) == (sent, len(sent) - 1)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (["PROGRESS"], "silent for 8 s during GET"),
        (["PROGRESS", HELLO], "reset by itself"),
        (["PROGRESS,MS=5001,BYTES=77"], "stands at byte 77"),
    ],
)
def test_a_lost_board(answer, message):
    with pytest.raises(BoardLost, match=message):
        scripted(answer).download({}, limit=5)


def test_only_the_missing_range_is_read_again():
    end = "END,SIZE=6,STAMP=9"
    board = scripted([data(0, b"ab"), data(4, b"ef"), end], [data(2, b"cd"), end])
    assert board.read_file(6).codes == b"abcdef"
    assert board.link.sent == ["READ,AT=0,N=6", "READ,AT=2,N=2"]
    assert board.retries == ["the card's file was read again from byte 2"]


@pytest.mark.parametrize(
    ("answers", "error", "message"),
    [
        ([["END,SIZE=2,STAMP=1"], ["END,SIZE=2,STAMP=2"]], FirmwareError, "changed on the card"),
        ([["END,SIZE=2"]] * 16, BenchError, "check the USB cable"),
        ([[data(0, b"ab")]], BoardLost, "during READ"),
        ([["ERROR,STATUS=no_card"]], BenchError, "no SD card"),
    ],
)
def test_a_file_that_cannot_be_read(answers, error, message):
    with pytest.raises(error, match=message):
        scripted(*answers).read_file()


def test_a_card_without_the_file():
    assert scripted(["ERROR,STATUS=no_file"]).read_file() is None


def test_microseconds_that_wrapped():
    reply = scripted(["RESULT,STATUS=ok,MS=4300000,US=32704"]).download({})
    assert (reply.board_time, reply.transfer_time) == (4300, 4295)


def test_every_documented_status_has_its_exit_status():
    manual = bundled("docs/protocol.md").read_text()
    rows = re.findall(r"^\| (`.*?`) \|.*\| ([13]) \|$", manual, re.MULTILINE)
    documented = {name: status for names, status in rows for name in re.findall(r"\w+", names)}
    assert len(documented) > 20
    errors = {status: status_error(status) for status in documented}
    assert {status: str(error.exit_status) for status, error in errors.items()} == documented
    assert not [status for status, error in errors.items() if "firmware's own" in str(error)]


@pytest.mark.parametrize(
    ("url", "host", "path"),
    [
        ("http://127.0.0.1", "127.0.0.1", "/"),
        ("HTTP://127.0.0.1:81/a b/é?q=1#top", "127.0.0.1:81", "/a%20b/%C3%A9?q=1"),
    ],
)
def test_a_url_is_split_for_the_board(url, host, path):
    target = resolve(url)
    assert (target.address, target.host, target.path) == ("127.0.0.1", host, path)


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("https://127.0.0.1/", "no TLS"),
        ("127.0.0.1/page", "must look like"),
        ("http://127.0.0.1:99999/", "bad URL"),
        ("http://me@127.0.0.1/", "user name"),
        ("http://127.0.0.1/" + "x" * 151, "161 bytes"),
    ],
)
def test_a_url_that_the_board_cannot_take(url, message):
    with pytest.raises(UsageError, match=message):
        resolve(url)


def test_each_board_has_a_stable_local_mac():
    assert re.fullmatch("02[0-9A-F]{10}", mac_address("left"))
    assert mac_address("left") == mac_address("left") != mac_address("right")


@pytest.mark.parametrize(
    ("board_ip", "given", "gateway"),
    [
        ("127.0.5.9/24", None, "127.0.5.1"),
        ("127.0.5.1/24", None, "127.0.5.2"),
        ("127.0.5.9/24", IPv4Address("127.0.5.254"), "127.0.5.254"),
    ],
)
def test_a_fixed_address(board_ip, given, gateway):
    fields = address_fields(IPv4Interface(board_ip), given)
    assert (str(fields["MASK"]), str(fields["GATEWAY"])) == ("255.255.255.0", gateway)
