"""The TagRig library's side of the protocol, built for this machine with sanitizers."""

import itertools
import random
import subprocess

import pytest

from rig.board.frames import Decoder, Frame, encode
from tests.host.build import HOST, build
from tests.samples import ROOT

GET = {"IP": "10.0.255.7", "PORT": 65535, "HOST": "d.example:65535", "PATH": "/a,b*$d%20 !=:"}
STORED = b"10.0.255.7.65535 d.example /a,b*$d%20 !=:\n" * 9
EVERYTHING = encode(9, "READ", {"AT": 0, "N": 2**32 - 1})


@pytest.fixture(scope="module")
def talk(tmp_path_factory):
    program, source = tmp_path_factory.mktemp("library") / "library", ROOT / "library/TagRig/src"
    flags = ["-std=c++11", "-Wall", "-Wextra", "-Werror", "-fsanitize=address,undefined"]
    flags += ["-fno-sanitize-recover", f"-I{source}", f"-I{ROOT}/tests/host/arduino"]
    files = [ROOT / "tests/host/library_main.cpp", *source.glob("*.cpp")]
    subprocess.run(["g++", *flags, *files, "-o", program], check=True)

    def talk(*requests):
        output = subprocess.run(
            program, input=b"".join(requests), stdout=subprocess.PIPE, check=True
        )
        hello, *frames = Decoder().feed(output.stdout)
        assert all(isinstance(frame, Frame) for frame in frames)
        assert hello.kind == "HELLO"
        return [frame for frame in frames if frame.kind != "PROGRESS"]

    return talk


def data_in(frames):
    return b"".join(frame.payload for frame in frames)


@pytest.mark.parametrize("order", [list, reversed])
def test_the_url_arrives_whatever_other_fields_there_are(talk, order):
    fields = GET | {"ATTEMPTS": 4, "REPORT": "x.y=z", "STAMP": 2**32 - 1}
    frames = talk(encode(0xFFFF, "GET", dict(order(fields.items()))), EVERYTHING)
    assert (frames[0].id, frames[0].fields["STATUS"]) == (0xFFFF, "ok")
    assert data_in(frames) == STORED


@pytest.mark.parametrize(("length", "status"), [(160, "ok"), (161, "url_too_long"), (900, None)])
def test_the_longest_url(talk, length, status):
    [answer] = talk(encode(1, "GET", GET | {"HOST": "h", "PATH": "/" * (length - 1)}))
    assert answer.fields["STATUS"] == (status or "url_too_long")


@pytest.mark.parametrize(
    ("start", "count"), [(0, 0), (0, 1), (0, 162), (1, 163), (161, 999), (377, 5), (378, 5)]
)
def test_a_range_is_cut_to_the_file(talk, start, count):
    _, *blocks, end = talk(encode(1, "GET", GET), encode(2, "READ", {"AT": start, "N": count}))
    assert data_in(blocks) == STORED[start : start + count]
    assert all(STORED[block.number("AT") :].startswith(block.payload) for block in blocks)
    assert (end.kind, end.number("SIZE")) == ("END", len(STORED))


def test_a_repeated_request_downloads_nothing(talk):
    other = GET | {"PORT": 1}
    requests = [(1, "AGAIN", {}), (2, "READ", {"AT": 0, "N": 1}), (1, "GET", GET)]
    requests += [(1, "GET", other), (1, "AGAIN", {}), (2, "GET", other), (3, "CARD", {})]
    statuses = [frame.fields["STATUS"] for frame in talk(*(encode(*each) for each in requests))]
    assert statuses == ["unknown_id", "no_file", "ok", "ok", "ok", "gave_up", "bad_request"]


def test_it_greets_again_only_when_asked(talk):
    assert [frame.kind for frame in talk(b"typed\n", b"\x05", encode(1, "HOLD", {}))] == [
        "HELLO",
        "OK",
    ]


def test_damaged_frames_and_noise_are_ignored(talk):
    sound, chance = encode(1, "GET", GET | {"PORT": 1}), random.Random(1)
    lost = [sound[:at] + sound[at + 1 :] for at in range(len(sound) - 1)]
    flipped = [sound[:at] + bytes([c ^ 8]) + sound[at + 1 :] for at, c in enumerate(sound)]
    words = [b"$", b",", b"=", b"%", b".", b"HOST=", b"PATH=", b"IP=", b"9" * 50, b"\xff", b"\n"]
    noise = b"".join(chance.choices(words, k=20_000))
    frames = talk(*lost, *flipped, noise, encode(2, "GET", GET), EVERYTHING)
    assert {frame.id for frame in frames} == {2, 9}
    assert data_in(frames) == STORED


def test_chips_from_one_lot_get_different_mac_addresses(tmp_path):
    flags = [f"-I{ROOT}/library/TagRig/src", f"-I{HOST}/arduino"]
    program = build(tmp_path / "mac", [HOST / "mac_main.cpp"], flags=flags)
    # The wafer's number, and the place on it.
    places = list(itertools.product(range(1, 6), range(30), range(30)))
    rows = b"".join(bytes(14) + b"765321\xff" + bytes(place) + bytes(8) for place in places)
    output = subprocess.run(program, input=rows, stdout=subprocess.PIPE, check=True).stdout
    macs = {output[at : at + 6] for at in range(0, len(output), 6)}
    assert (len(macs), {mac[0] for mac in macs}) == (len(places), {0x02})
