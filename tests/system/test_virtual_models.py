"""What each quirk does on the SPI bus, with the test in the firmware's place.

Good firmware hides a quirk, so the board tests alone cannot show that it does anything.
"""

import binascii
import contextlib
import shutil
import socket
import struct

import pytest

from rig.build.models import MODELS, SHIELDS
from rig.virtual import toolchain
from rig.virtual.card.sd_card import Card, card_specific_data
from rig.virtual.core import Core
from rig.virtual.devices.pins import wire
from rig.virtual.network.chip import Chip
from rig.virtual.network.chips import CHIPS
from rig.virtual.network.lan import Lan
from rig.virtual.quirks import Quirks
from rig.virtual.reports import Violation

COMMAND, FLAGS, STATE, TX_WRITE, RX_SIZE, RX_READ = 0x401, 0x402, 0x403, 0x424, 0x426, 0x428
OPEN, CONNECT, SEND, RECV = b"\x01", b"\x04", b"\x20", b"\x40"
CLOSED, ARP, SYN_SENT, ESTABLISHED, CLOSE_WAIT = 0x00, 0x01, 0x15, 0x17, 0x1C
TIMED_OUT, SEND_OK = 0x08, 0x10
CRCS = {0: 0x95, 8: 0x87}


class Bus:
    """A W5100 and a card beside a processor that stands still."""

    def __init__(self, folder, server, quirks, chip):
        # A copy of the library has variables of its own.
        self.core = Core(shutil.copy(toolchain.core_library(), folder))
        wire(self.core, MODELS["uno"])
        self.core.create_processor("atmega328p", 0)
        self.core["machine_frozen"] = True
        self.server, self.image, faults = server, folder / "card.img", Quirks(quirks)
        self.chip = Chip(self.core, faults, Lan(self.core, faults, lambda: None), chip)
        self.chip.hard_reset()
        self.image.write_bytes(bytes(1024))
        Card(self.core, faults, lambda: None).insert(self.image)

    def wait(self, seconds):
        self.core.run(self.core.cycle_in(seconds))

    def frame(self, *sent):
        self.core.c.chip_select(True)
        return [self.core.c.chip_exchange(byte) & 0xFF for byte in sent][-1]

    def read(self, address, size=1):
        places = range(address, address + size)
        return int.from_bytes(self.frame(0x0F, *at.to_bytes(2), 0) for at in places)

    def write(self, address, data):
        for at, byte in enumerate(data, address):
            self.frame(0xF0, *at.to_bytes(2), byte)
        self.wait(0.001)

    def connect(self, source_port=50000, own="127.0.0.2", mask="255.0.0.0", gateway="0.0.0.0"):
        self.wait(0.25)
        own, mask, gateway = map(socket.inet_aton, (own, mask, gateway))
        self.write(0x01, gateway + mask + bytes([2, 0, 0, 0, 0, 1]) + own)
        self.write(0x400, b"\x01")
        self.write(0x404, source_port.to_bytes(2))
        self.write(0x40C, bytes([127, 0, 0, 1]) + self.server.getsockname()[1].to_bytes(2))
        self.write(COMMAND, OPEN)
        self.write(COMMAND, CONNECT)
        return self.read(STATE)

    def receive(self, data, ending=None):
        """The peer sends this, and then FIN, RST or nothing."""
        assert self.connect() == ESTABLISHED
        first = self.chip.sockets[0]
        with self.server.accept()[0] as peer:
            peer.sendall(data)
            first.bridge.catch_up(len(data), False)
            first.deliver()
            if ending == "rst":
                peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        first.bridge.catch_up(len(data), bool(ending))
        first.deliver()

    def exchange(self, data):
        return bytes(self.core.c.card_exchange(byte, 250_000) & 0xFF for byte in data)

    def command(self, index, argument=0):
        """The answer's first byte. Only the commands that must have a CRC get one."""
        self.exchange(bytes([0x40 | index, *argument.to_bytes(4), CRCS.get(index, 1)]))
        return next((byte for _ in range(9) if (byte := self.exchange(b"\xff")[0]) != 0xFF), None)

    def start_card(self, capacity=1 << 30):
        self.command(0)
        self.command(8, 0x1AA)
        for _ in range(2):
            self.wait(0.03)
            self.command(55)
            answer = self.command(41, capacity)
        return answer

    def write_block(self, block, address=0):
        assert self.command(24, address) == 0
        return self.exchange(b"\xfe" + block + b"\xff")[-1] & 0x1F


@pytest.fixture
def bus_with(tmp_path):
    with contextlib.ExitStack() as resources:

        def make(*quirks, chip="w5100"):
            server = resources.enter_context(socket.create_server(("127.0.0.1", 0)))
            bus = Bus(tmp_path, server, quirks, chip)
            resources.callback(bus.chip.hard_reset)
            return bus

        yield make


def test_slow_reset(bus_with):
    bus = bus_with("slow-reset")
    bus.wait(0.55)
    assert bus.read(0x17, 2) == 0xFFFF
    bus.wait(0.02)
    assert bus.read(0x17, 2) == 2000


@pytest.mark.parametrize(("quirk", "then"), [("late-link=3", ESTABLISHED), ("no-arp", ARP)])
def test_unanswered_arp(bus_with, quirk, then):
    bus = bus_with(quirk)
    assert bus.connect() == ARP
    bus.wait(1.8)
    assert (bus.read(STATE), bus.read(FLAGS)) == (CLOSED, TIMED_OUT)
    # The chip asks again and again, so a link that comes meanwhile will do.
    assert bus.connect() == ARP
    bus.wait(1.3)
    assert bus.read(STATE) == then


@pytest.mark.parametrize(
    ("mask", "gateway", "state"),
    [
        ("255.255.255.0", "127.1.0.1", ESTABLISHED),
        ("127.1.0.1", "255.255.255.0", ARP),
        ("255.255.255.0", "0.0.0.0", ARP),
        ("0.0.0.0", "127.1.0.1", ARP),
        ("255.0.0.0", "127.1.0.1", ARP),
    ],
)
def test_only_the_right_mask_and_gateway_lead_through_it(bus_with, mask, gateway, state):
    assert bus_with("gateway").connect(own="127.1.0.2", mask=mask, gateway=gateway) == state


def test_a_pulled_cable_holds_back_data_and_fin(bus_with):
    bus = bus_with("pull-cable=2@3", chip="w5100s")
    bus.receive(b"abcde", "fin")
    for wait, size, state, link in [(1.99, 3, ESTABLISHED, 0), (0.02, 5, CLOSE_WAIT, 1)]:
        bus.wait(wait)
        assert (bus.read(RX_SIZE, 2), bus.read(STATE), bus.read(0x3C) & 1) == (size, state, link)


def test_slow_arp(bus_with):
    bus = bus_with("slow-arp")
    bus.connect()
    bus.wait(1.19)
    assert bus.read(STATE) == ARP
    bus.wait(0.02)
    assert bus.read(STATE) == ESTABLISHED


@pytest.mark.parametrize("start", [0x7FF0, 0xFFF0])
def test_ring_start(bus_with, start):
    bus = bus_with(f"ring-start={start:X}")
    bus.receive(bytes(range(20)))
    assert bus.read(RX_READ, 2) == bus.read(TX_WRITE, 2) == start
    assert (bus.read(0x67FF), bus.read(0x6000)) == (15, 16)


def test_torn_size(bus_with):
    bus = bus_with("torn-size")
    bus.receive(bytes(400))
    assert [bus.read(RX_SIZE, 2) for _ in range(3)] == [200, 400 - 256, 400]


@pytest.mark.parametrize("size_reads", [1, 2, 3])
def test_fin_with_data_comes_between_size_and_state(bus_with, size_reads):
    bus = bus_with("fin-with-data")
    bus.receive(b"last", "fin")
    assert bus.read(STATE) == ESTABLISHED
    assert not any(bus.read(RX_SIZE, 2) for _ in range(size_reads))
    assert (bus.read(STATE), bus.read(RX_SIZE, 2)) == (CLOSE_WAIT, 4)


@pytest.mark.parametrize(("quirks", "left"), [([], (1, b"x")), (["rst-loses-data"], (0, b"?"))])
def test_unread_data_after_rst(bus_with, quirks, left):
    bus = bus_with(*quirks)
    bus.receive(b"x", "rst")
    assert bus.read(STATE) == CLOSED
    assert (bus.read(RX_SIZE, 2), bytes([bus.read(0x6000)])) == left


def test_data_left_after_rst_can_be_consumed(bus_with):
    bus = bus_with()
    bus.receive(b"xyz", "rst")
    bus.write(RX_READ, (3).to_bytes(2))
    bus.write(COMMAND, RECV)
    assert (bus.read(RX_SIZE, 2), bus.core.take_violations()) == (0, [])


def test_every_shield_has_a_chip():
    assert set(SHIELDS) == set(CHIPS)


def test_the_w5100s_tells_itself_apart_and_takes_bursts(bus_with):
    bus = bus_with(chip="w5100s")
    bus.receive(b"ab")
    assert bus.frame(0x0F, 0x60, 0x00, 0, 0) == ord("b")
    bus.write(0x00, b"\x80")
    assert (bus.read(0x00), bus.read(0x80), bus.read(0x3C) & 1) == (0x03, 0x51, 1)
    assert bus.core.take_violations() == []


@pytest.mark.parametrize(("quirks", "flag"), [([], SEND_OK), (["no-send-ok"], 0)])
def test_send_ok(bus_with, quirks, flag):
    bus = bus_with(*quirks)
    bus.connect()
    bus.write(TX_WRITE, (bus.read(TX_WRITE, 2) + 1).to_bytes(2))
    bus.write(COMMAND, SEND)
    with bus.server.accept()[0] as peer:
        assert len(peer.recv(9)) == 1
    assert bus.read(FLAGS) & SEND_OK == flag


def test_port_memory(bus_with):
    bus = bus_with("port-memory")
    assert bus.connect(50000) == ESTABLISHED
    bus.chip.hard_reset()
    assert (bus.connect(50000), bus.connect(50001)) == (SYN_SENT, ESTABLISHED)


def test_recv_for_nothing_is_reported(bus_with):
    bus = bus_with()
    bus.receive(b"x")
    bus.write(COMMAND, RECV)
    assert bus.core.take_violations() == [Violation("RECV for 0 bytes")]


@pytest.mark.parametrize(
    ("kind", "cmd8", "without_capacity_bit", "second_sector"),
    [("v1", 0x05, 0, 512), ("v2", 0x01, 0, 512), ("sdhc", 0x01, 1, 1)],
)
def test_card_type(bus_with, kind, cmd8, without_capacity_bit, second_sector):
    bus = bus_with(f"card-type={kind}")
    assert (bus.command(0), bus.command(8, 0x1AA)) == (0x01, cmd8)
    assert (bus.start_card(0), bus.start_card()) == (without_capacity_bit, 0)
    bus.write_block(b"x" * 514, second_sector)
    assert bus.image.read_bytes() == bytes(512) + b"x" * 512


def test_blocks_in_a_row(bus_with):
    bus = bus_with("card-type=sdhc")
    bus.start_card()
    assert bus.command(25, 0) == 0
    for letter in (b"a", b"b"):
        assert bus.exchange(b"\xfc" + letter * 514 + b"\xff")[-1] & 0x1F == 0x05
        bus.wait(0.01)
    bus.exchange(b"\xfd")
    assert bus.command(18, 0) == 0
    for letter in (b"a", b"b"):
        bus.exchange(b"\xff")
        bus.wait(0.01)
        assert bus.exchange(b"\xff" * 515)[:513] == b"\xfe" + letter * 512


@pytest.mark.parametrize("sectors", [1 << 13, 68 << 10, 1 << 21, 1 << 22])
def test_a_standard_card_states_its_size(sectors):
    csd = int.from_bytes(card_specific_data(sectors, is_high_capacity=False))
    units, multiplier, block = csd >> 62 & 0xFFF, csd >> 47 & 7, csd >> 80 & 15
    assert (units + 1) << (multiplier + 2 + block) == sectors * 512


def test_crc_required(bus_with):
    bus = bus_with("crc-required")
    assert (bus.command(0), bus.command(55)) == (0x01, 0x09)


def test_rubbish(bus_with):
    bus = bus_with("rubbish")
    assert [bus.command(0) == 0x01 for _ in range(4)] == [False, False, False, True]


def test_busy(bus_with):
    bus = bus_with("busy")
    bus.start_card()
    bus.write_block(bytes(514))
    bus.wait(0.89)
    assert bus.exchange(b"\xff") == b"\x00"
    bus.wait(0.02)
    assert bus.exchange(b"\xff") == b"\xff"


@pytest.mark.parametrize(("quirks", "is_kept"), [([], True), (["no-crc-checking"], False)])
def test_only_crc_checking_saves_a_sector_from_padding(bus_with, monkeypatch, quirks, is_kept):
    monkeypatch.setitem(CRCS, 59, 0x83)
    monkeypatch.setitem(CRCS, 24, 0x6F)
    bus, sector = bus_with(*quirks), b"x" * 512
    bus.start_card()
    bus.command(59, 1)
    assert bus.write_block(sector + binascii.crc_hqx(sector, 0).to_bytes(2)) == 0x05
    bus.wait(0.01)
    bus.write_block(sector[:20].ljust(514, b"\xff"))
    assert bus.image.read_bytes().startswith(sector) == is_kept
