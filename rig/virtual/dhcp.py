"""The virtual network's DHCP server. The network is 127.0.0.0/8, so the host is on it."""

import struct
from ipaddress import IPv4Address

SERVER = IPv4Address("127.0.0.1")
_OFFERED = IPv4Address("127.0.0.2")
_COOKIE = b"\x63\x82\x53\x63"
_OPTIONS_START, _LONGEST = 240, 548
_VENDOR = 43
_DISCOVER, _OFFER, _REQUEST, _ACK, _NAK = 1, 2, 3, 5, 6
_MASK, _ROUTER, _DNS, _WANTED, _LEASE, _TYPE, _SERVER_ID, _END = 1, 3, 6, 50, 51, 53, 54, 255


def answer(request: bytes, lease: int, is_long: bool = False) -> bytes | None:
    if request[:3] != b"\x01\x01\x06" or request[236:_OPTIONS_START] != _COOKIE:
        return None
    asked = _options(request[_OPTIONS_START:])
    if asked.get(_TYPE) == bytes([_DISCOVER]):
        kind = _OFFER
    elif asked.get(_TYPE) == bytes([_REQUEST]) and asked.get(_SERVER_ID) in (None, SERVER.packed):
        kind = _ACK if asked.get(_WANTED, request[12:16]) == _OFFERED.packed else _NAK
    else:
        return None
    options = {
        _TYPE: bytes([kind]),
        _SERVER_ID: SERVER.packed,
        _LEASE: lease.to_bytes(4),
        _MASK: b"\xff\0\0\0",
        _ROUTER: SERVER.packed,
        _DNS: SERVER.packed,
    }
    fixed = struct.pack(
        "!4s4s2x2s4x4s8x16s192x",
        b"\x02\x01\x06",
        request[4:8],
        request[10:12],
        _OFFERED.packed,
        request[28:44],
    )
    listed = b"".join(bytes([code, len(value)]) + value for code, value in options.items())
    if is_long:
        filler = _LONGEST - _OPTIONS_START - len(listed) - 1
        for size in (filler // 2, filler - filler // 2):
            listed = bytes([_VENDOR, size - 2]).ljust(size, b"v") + listed
    return (fixed + _COOKIE + listed + bytes([_END])).ljust(300, b"\0")


def _options(data: bytes) -> dict[int, bytes]:
    options = {}
    while len(data := data.lstrip(b"\0")) > 1 and data[0] != _END:
        options[data[0]], data = data[2 : 2 + data[1]], data[2 + data[1] :]
    return options
