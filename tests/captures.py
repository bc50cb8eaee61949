"""Packet captures made to order, of a client that the test plays."""

import dpkt
from dpkt import pcap, pcapng
from dpkt.tcp import TH_ACK, TH_FIN, TH_RST, TH_SYN

CLIENT, SERVER = bytes([192, 0, 2, 7]), bytes([192, 0, 2, 1])
# A link's number in a capture, and what comes before each IP packet.
LINKS = {
    "ethernet": (1, bytes(12) + b"\x08\x00"),
    "vlan": (1, bytes(12) + b"\x81\x00\x00\x05\x08\x00"),
    "any": (113, b"\0\0\0\x01\0\x06" + bytes(8) + b"\x08\x00"),
    "any2": (276, b"\x08\x00\0\0\0\0\0\x01\0\x01\0\x06" + bytes(8)),
    "loopback": (0, b"\x02\0\0\0"),
    "raw": (101, b""),
}


def reply_of(body, *fields, status="200 OK"):
    lines = [f"HTTP/1.1 {status}", f"Content-Length: {len(body)}", *fields, "", ""]
    return "\r\n".join(lines).encode() + body


class Talk:
    """One connection. `packets` are (time, IP packet), for the test to lose or reorder."""

    def __init__(self, path="/page", *fields, port=50000, time=0.0, first=1000, request=None):
        self.packets, self.time, self._port = [], time, port
        self._next = {CLIENT: 500, SERVER: first}
        self._add(CLIENT, TH_SYN)
        self._add(SERVER, TH_SYN | TH_ACK)
        lines = [f"GET {path} HTTP/1.1", "Host: example.org", "Connection: close", *fields, "", ""]
        for piece in request or ["\r\n".join(lines).encode()]:
            self._add(CLIENT, TH_ACK, piece)

    def sends(self, data, wait=0.0, size=1000):
        self.time += wait
        for start in range(0, len(data), size):
            self._add(SERVER, TH_ACK, data[start : start + size])
        return self

    def ends(self, ending="close", wait=0.0):
        self.time += wait
        side, flag = {"close": (SERVER, TH_FIN), "reset": (SERVER, TH_RST)}.get(
            ending, (CLIENT, TH_FIN)
        )
        self._add(side, flag | TH_ACK)
        return self.packets

    def _add(self, source, flags, data=b""):
        target, ports = (
            (SERVER, (self._port, 80)) if source == CLIENT else (CLIENT, (80, self._port))
        )
        tcp = dpkt.tcp.TCP(sport=ports[0], dport=ports[1], flags=flags, data=data)
        tcp.seq, tcp.ack = self._next[source] % 2**32, self._next[target] % 2**32
        self._next[source] += len(data) + bool(flags & (TH_SYN | TH_FIN))
        self.packets.append((self.time, bytes(dpkt.ip.IP(src=source, dst=target, p=6, data=tcp))))


def write_capture(path, packets, link="ethernet", most=None):
    """`most` is tcpdump's -s."""
    number, header = LINKS[link]
    with path.open("wb") as file:
        writer = (pcapng if path.suffix == ".pcapng" else pcap).Writer(file, 65535, number)
        for time, packet in packets:
            writer.writepkt((header + packet)[:most], 1e9 + time)
    return path
