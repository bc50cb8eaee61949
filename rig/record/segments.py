"""The TCP segments in captured frames, and the stream that a receiver makes of them."""

import heapq
from collections.abc import Callable, Iterator
from ipaddress import ip_address
from typing import Any, NamedTuple

import dpkt

from rig.record.capture_file import CapturedFrame

_IP = (dpkt.ip.IP, dpkt.ip6.IP6)
_IP6_HEADER = 40
# More than any window holds: what is still missing then was not captured.
_MOST_WAITING = 8_000_000


def _bare_ip(data: bytes) -> Any:
    return (dpkt.ip6.IP6 if data[0] >> 4 == 6 else dpkt.ip.IP)(data)


# By their numbers in tcpdump's list of link types. dpkt sees through VLAN tags and PPPoE.
LINKS: dict[int, Callable[[bytes], Any]] = {
    0: dpkt.loopback.Loopback,
    1: dpkt.ethernet.Ethernet,
    101: _bare_ip,
    108: dpkt.loopback.Loopback,
    113: dpkt.sll.SLL,
    228: _bare_ip,
    229: _bare_ip,
    276: dpkt.sll2.SLL2,
}


class CapturedEndpoint(NamedTuple):
    address: bytes
    port: int

    @property
    def host(self) -> str:
        return (
            f"[{ip_address(self.address)}]" if self.address[4:] else str(ip_address(self.address))
        )


class TcpSegment(NamedTuple):
    """`lacking` counts the bytes of its data that the capture did not keep."""

    time: float
    source: CapturedEndpoint
    target: CapturedEndpoint
    sequence: int
    acknowledged: int
    flags: int
    data: bytes
    lacking: int


def segment_in(frame: CapturedFrame) -> TcpSegment | None:
    try:
        packet = LINKS[frame.link_type](frame.data)
    # dpkt parses every protocol that it knows, and fails in many ways on those that it does not.
    except Exception:
        return None
    while isinstance(packet, dpkt.Packet) and not isinstance(packet, _IP):
        packet = packet.data
    if not (isinstance(packet, _IP) and isinstance(tcp := packet.data, dpkt.tcp.TCP)):
        return None
    claimed = packet.len if isinstance(packet, dpkt.ip.IP) else packet.plen + _IP6_HEADER
    source, target = (
        CapturedEndpoint(packet.src, tcp.sport),
        CapturedEndpoint(packet.dst, tcp.dport),
    )
    lacking = max(claimed - len(packet), 0)
    return TcpSegment(
        frame.time, source, target, tcp.seq, tcp.ack, tcp.flags, bytes(tcp.data), lacking
    )


class ByteStream:
    """`first` is the sequence number of its first byte. Places count from there, and never wrap."""

    def __init__(self, first: int) -> None:
        self._first = first
        self.size = 0
        # How far the sender is known to have got.
        self.furthest = 0
        self._waiting: list[tuple[int, bytes]] = []
        self._waiting_size = 0

    def place_of(self, sequence: int) -> int:
        return self.size + (sequence - self._first - self.size + 2**31) % 2**32 - 2**31

    def add(self, sequence: int, data: bytes) -> Iterator[bytes]:
        """The pieces that the receiver can read now. Of repeated bytes the first count."""
        start = self.place_of(sequence)
        if not data or start + len(data) <= self.size:
            return
        self.furthest = max(self.furthest, start + len(data))
        if self._waiting_size < _MOST_WAITING or start <= self.size:
            heapq.heappush(self._waiting, (start, data))
            self._waiting_size += len(data)
        while self._waiting and self._waiting[0][0] <= self.size:
            start, data = heapq.heappop(self._waiting)
            self._waiting_size -= len(data)
            if new := data[self.size - start :]:
                self.size += len(new)
                yield new

    @property
    def gap(self) -> range:
        """The first bytes that were sent and have not been seen."""
        return range(self.size, self._waiting[0][0] if self._waiting else self.furthest)
