"""The virtual network's DHCP server, which is also its router and its DNS server."""

import struct
from ipaddress import IPv4Network

_COOKIE = b"\x63\x82\x53\x63"
_OPTIONS_START, _LONGEST = 240, 548
_VENDOR = 43
_DISCOVER, _OFFER, _REQUEST, _ACK, _NAK = 1, 2, 3, 5, 6
_MASK, _ROUTER, _DNS, _WANTED, _LEASE, _TYPE, _SERVER_ID, _END = 1, 3, 6, 50, 51, 53, 54, 255
_PARAMETERS = 55


def answer(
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
        filler = _LONGEST - _OPTIONS_START - len(listed) - 1
        for size in (filler // 2, filler - filler // 2):
            listed = bytes([_VENDOR, size - 2]).ljust(size, b"v") + listed
    return (fixed + _COOKIE + listed + bytes([_END])).ljust(300, b"\0")


def client_of(request: bytes) -> bytes:
    """The MAC address to which a server binds the lease."""
    return request[28:34]


def for_another_client(reply: bytes) -> bytes:
    """The same kind of reply, with another id, address and MAC address."""
    other = bytearray(reply)
    for last_byte in (7, 19, 33):
        other[last_byte] ^= 0x10
    return bytes(other)


def _options(data: bytes) -> dict[int, bytes]:
    options = {}
    while len(data := data.lstrip(b"\0")) > 1 and data[0] != _END:
        options[data[0]], data = data[2 : 2 + data[1]], data[2 + data[1] :]
    return options
