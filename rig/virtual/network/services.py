"""The messages of the virtual network's servers: DHCP, DNS and NTP."""

import struct
from ipaddress import IPv4Address, IPv4Network

from dnslib import QTYPE, RR, A, DNSError, DNSRecord

_COOKIE = b"\x63\x82\x53\x63"
_OPTIONS_START, _LONGEST = 240, 548
_VENDOR = 43
_DISCOVER, _OFFER, _REQUEST, _ACK, _NAK = 1, 2, 3, 5, 6
_MASK, _ROUTER, _DNS, _WANTED, _LEASE, _TYPE, _SERVER_ID, _END = 1, 3, 6, 50, 51, 53, 54, 255
_PARAMETERS = 55
_DNS_HEADER, _TIME_TO_LIVE, _NO_SUCH_NAME = 12, 300, b"\x81\x83"
_NTP_SIZE, _NTP_MODE, _NTP_VERSION, _NTP_CLIENT, _NTP_SERVER = 48, 0x07, 0x38, 3, 4
# At power-on it is noon on 1 June 2025, UTC. NTP counts from 1900.
_NTP_START = 1_748_779_200 + 2_208_988_800


def dhcp_reply(
    request: bytes, network: IPv4Network, lease: int, is_long: bool, is_odd: bool = False
) -> bytes | None:
    """An odd reply has pad bytes, a second router, and no parameter that was not asked for."""
    server, offered = network[1].packed, network[2].packed
    if request[:3] != b"\x01\x01\x06" or request[236:_OPTIONS_START] != _COOKIE:
        return None
    asked = _options(request[_OPTIONS_START:])
    if asked.get(_TYPE) == bytes([_DISCOVER]):
        kind = _OFFER
    elif asked.get(_TYPE) == bytes([_REQUEST]) and asked.get(_SERVER_ID) in (None, server):
        kind = _ACK if asked.get(_WANTED, request[12:16]) == offered else _NAK
    else:
        return None
    options = {
        _TYPE: bytes([kind]),
        _SERVER_ID: server,
        _LEASE: lease.to_bytes(4),
        _MASK: network.netmask.packed,
        _ROUTER: server,
        _DNS: server,
    }
    if is_odd:
        options[_ROUTER] += network[3].packed
        for code in {_MASK, _ROUTER, _DNS} - set(asked.get(_PARAMETERS, options)):
            del options[code]
    fixed = struct.pack(
        "!4s4s2x2s4x4s8x16s192x",
        b"\x02\x01\x06",
        request[4:8],
        request[10:12],
        offered,
        request[28:44],
    )
    listed = b"".join(
        bytes(is_odd) + bytes([code, len(value)]) + value for code, value in options.items()
    )
    if is_long:
        padding = _LONGEST - _OPTIONS_START - len(listed) - 1
        for size in (padding // 2, padding - padding // 2):
            listed = bytes([_VENDOR, size - 2]).ljust(size, b"v") + listed
    return (fixed + _COOKIE + listed + bytes([_END])).ljust(300, b"\0")


def dhcp_client(request: bytes) -> bytes:
    """The MAC address to which a server binds the lease."""
    return request[28:34]


def dhcp_reply_to_another(reply: bytes) -> bytes:
    """The same kind of reply, with another id, address and MAC address."""
    other = bytearray(reply)
    for last_byte in (7, 19, 33):
        other[last_byte] ^= 0x10
    return bytes(other)


def dhcp_grant(reply: bytes) -> IPv4Address | None:
    is_granted = _options(reply[_OPTIONS_START:])[_TYPE] == bytes([_ACK])
    return IPv4Address(reply[16:20]) if is_granted else None


def dns_name(query: bytes) -> bytes | None:
    """The name as the firmware was given it. dnslib refuses the worst, such as a whole URL."""
    labels, at = [], _DNS_HEADER
    while at < len(query) and (length := query[at]):
        labels.append(query[at + 1 : (at := at + 1 + length)])
    return b".".join(labels) if at + 5 <= len(query) else None


def dns_reply(query: bytes, address: IPv4Address) -> bytes | None:
    """Every name has that address."""
    try:
        record = DNSRecord.parse(query)
    except DNSError:
        return None
    reply = record.reply()
    if record.questions and record.q.qtype == QTYPE.A:
        reply.add_answer(RR(record.q.qname, rdata=A(str(address)), ttl=_TIME_TO_LIVE))
    return bytes(reply.pack())


def dns_refusal(query: bytes) -> bytes:
    return query[:2] + _NO_SUCH_NAME + query[4:]


def ntp_reply(request: bytes, seconds: float) -> bytes | None:
    """`seconds` have passed since power-on."""
    if len(request) < _NTP_SIZE or request[0] & _NTP_MODE != _NTP_CLIENT:
        return None
    now = (((_NTP_START << 32) + round(seconds * 2**32)) % 2**64).to_bytes(8)
    stratum, precision = 1, -20
    first = request[0] & _NTP_VERSION | _NTP_SERVER
    header = struct.pack("!BBBb8x4s", first, stratum, request[2], precision, b"GPS")
    return header + now + request[40:48] + now + now


def _options(data: bytes) -> dict[int, bytes]:
    options = {}
    while len(data := data.lstrip(b"\0")) > 1 and data[0] != _END:
        options[data[0]], data = data[2 : 2 + data[1]], data[2 + data[1] :]
    return options
