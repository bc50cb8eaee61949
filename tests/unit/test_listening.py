"""Hearing a connected board: when a reply may go, what is garbage, and which network is its own."""

import itertools
import random
from ipaddress import IPv4Address, IPv4Interface

import pytest

from rig.board import network
from rig.board.link import is_garbage
from rig.board.listening import HeldReply
from rig.server.sample_page import sample_page

PAGE = sample_page().body


def release_time(arrivals, reads, byte_time=0.001):
    """Bytes arrive and the host reads at these times. The request came at 0."""
    reply, taken = HeldReply(0, byte_time, 0.025), 0
    for now in reads:
        come = sum(time <= now for time in arrivals)
        if reply.is_due(now, now, b"x" * (come - taken), False):
            return now
        taken = come
    pytest.fail("it is never released")


@pytest.mark.parametrize("seed", range(50))
def test_a_reply_waits_for_the_buffer_however_seldom_the_host_reads(seed):
    chance = random.Random(seed)
    # Old output, and a buffer's worth that a bridge passes on in batches.
    arrivals = [-1] * chance.randrange(4000)
    arrivals += [(n // 16 + 1) * 0.016 for n in range(chance.randrange(1, 67))]
    reads = itertools.accumulate(chance.choice([0.001, 0.01, 0.01, 0.3]) for _ in range(999))
    assert release_time(arrivals, reads) >= max(arrivals)


@pytest.mark.parametrize(("gap", "latest"), [(None, 0.04), (0.001, 0.12), (0.02, 0.33)])
def test_a_reply_is_not_held_for_long(gap, latest):
    arrivals = [n * gap for n in range(999)] if gap else []
    assert release_time(arrivals, (n / 100 for n in range(999))) <= latest


def heard(data, sent_at, read_at):
    """What a UART makes of it: it waits for a falling edge, and samples in each bit's middle."""
    bits = [bit for byte in data for bit in (0, *(byte >> n & 1 for n in range(8)), 1)]
    step, at, out = sent_at / read_at, 0, bytearray()
    while at < len(bits):
        if bits[at] or (at and not bits[at - 1]):
            at += 1
            continue
        places = [int(at + (n + 1.5) * step) for n in range(8)]
        out.append(sum((bits[p] if p < len(bits) else 1) << n for n, p in enumerate(places)))
        at = int(at + 9.5 * step) + 1
    return bytes(out)


@pytest.mark.parametrize("text", [b"Fetching prices\r\n9518 bytes\r\nSaved.\r\n", PAGE[:2000]])
def test_text_at_any_other_usual_speed_is_garbage(text):
    for sent_at, read_at in itertools.product([9600, 19200, 38400, 57600, 115200], repeat=2):
        assert is_garbage(heard(text, sent_at, read_at), [PAGE]) == (sent_at != read_at)


def test_output_need_not_be_ascii():
    binary = random.Random(1).randbytes(500)
    assert not is_garbage("Готово\n".encode(), [])
    assert not is_garbage(b"Starting\r\n" + binary, [])
    assert not is_garbage(binary, [b"HTTP/1.1 200 OK\r\n\r\n" + binary])
    assert is_garbage(binary, [PAGE])


@pytest.mark.parametrize(
    ("interfaces", "routed", "board", "chosen"),
    [
        ("docker0=172.17.0.1/16 eth0=10.0.0.2/24", "", None, "eth0"),
        ("eth0=10.0.0.2/24 wlan0=10.0.0.3/24", "", None, "eth0"),
        ("eth0=10.0.0.2/24 eth1=10.0.1.2/24", "eth1", None, "eth1"),
        ("eth0=10.0.0.2/24 eth1=10.0.1.2/24", "eth1", "10.0.0.177", "eth0"),
        ("eth0=10.0.0.2/24 wlan0=10.0.1.2/24", "eth0 wlan0", None, None),
        ("docker0=172.17.0.1/16", "", None, None),
        ("", "", None, None),
    ],
)
def test_the_boards_network(monkeypatch, interfaces, routed, board, chosen):
    pairs = (each.split("=") for each in interfaces.split())
    found = [network.Interface(name, IPv4Interface(address)) for name, address in pairs]
    monkeypatch.setattr(network, "_interfaces", lambda: found)
    monkeypatch.setattr(network, "_with_default_route", lambda: set(routed.split()))
    if chosen:
        assert network.lan_interface(board and IPv4Address(board)).name == chosen
    else:
        with pytest.raises(network.NoLan):
            network.lan_interface(None)
