"""What no real network grants. Whatever works on some of them is left alone."""

import re
from ipaddress import IPv4Address, IPv4Network
from typing import NamedTuple

from rig.virtual.reports import Endpoint

_EVERYONE = 0xFFFFFFFF
# The first that matches names the mistake.
_HOST_NAMES = (
    ("scheme-in-host", r"://", "has a scheme. Give the name alone"),
    ("path-in-host", r"[/?]", "has a path. That belongs in the request line"),
    ("port-in-host", r":\d+\s*$", "has a port. That is an argument of its own"),
    ("blank-in-host", r"\s", "has a blank or a line end in it"),
    ("bad-host", r"^$|[^\w.\x80-\xff-]", "is not a name that DNS can have"),
    ("bad-server-address", r"(?i)^localhost$", "means the board itself. Give the PC's address"),
)
_NO_HOSTS = {
    IPv4Network("0.0.0.0/8"): "is no host's address",
    IPv4Network("127.0.0.0/8"): "is a loopback address, which never leaves a machine",
    IPv4Network("224.0.0.0/4"): "is a multicast address",
    IPv4Network("240.0.0.0/4"): "is a mask or a reserved address",
}


class Mistake(NamedTuple):
    id: str
    sentence: str


# Some switches forward it, so it is only a warning.
ZERO_MAC = Mistake(
    "zero-mac",
    "The MAC address is all zeros, which most routers drop. Give the board one of its own.",
)


class ChipAddresses(NamedTuple):
    """The chip's addresses, as the firmware has set them."""

    mac: bytes
    address: IPv4Address
    mask: IPv4Address
    gateway: IPv4Address

    def is_local(self, other: IPv4Address) -> bool:
        return not (int(other) ^ int(self.address)) & int(self.mask)

    def is_broadcast(self, other: IPv4Address) -> bool:
        hosts = _EVERYONE & ~int(self.mask)
        return int(other) == _EVERYONE or (hosts > 1 and int(other) == int(self.address) | hosts)


def in_host_name(name: bytes) -> Mistake | None:
    text = name.decode("latin-1")
    for kind, pattern, flaw in _HOST_NAMES:
        if re.search(pattern, text, re.ASCII):
            return Mistake(kind, f"The host name {text!a} {flaw}.")
    return None


def in_mac(mac: bytes) -> Mistake | None:
    if not mac[0] & 1:
        return None
    return Mistake(
        "multicast-mac",
        f"The MAC address {mac.hex(':').upper()} is a multicast address, to which nobody replies. "
        "Make its first byte even.",
    )


def in_addresses(interface: ChipAddresses, peer: Endpoint, role: str) -> Mistake | None:
    if flaw := _flaw(interface.address):
        return Mistake("bad-own-address", f"The board's address {interface.address} {flaw}.")
    if flaw := _flaw_beside(interface, peer.address):
        return Mistake("bad-server-address", f"The {role}'s address {peer.address} {flaw}.")
    if not peer.port:
        return Mistake("bad-server-address", f"The {role}'s port is 0, on which nobody listens.")
    return None


def in_gateway(interface: ChipAddresses, peer: IPv4Address, knows_subnet: bool) -> Mistake | None:
    """With DHCP the real subnet is another than the virtual one, and may hold the gateway."""
    if interface.is_local(peer):
        return None
    _, own, mask, gateway = interface
    # With a mask for one host, the chip asks for the gateway all the same.
    is_outside = knows_subnet and not interface.is_local(gateway) and int(mask) != _EVERYONE
    if not (flaw := "is outside that subnet" if is_outside else _flaw_beside(interface, gateway)):
        return None
    return Mistake(
        "bad-gateway",
        f"{peer} is outside the board's subnet ({own}, mask {mask}), and the gateway {gateway} "
        f"{flaw}. The order is Ethernet.begin(mac, ip, dns, gateway, subnet).",
    )


def in_first_bytes(peer: Endpoint, data: bytes) -> Mistake | None:
    if peer.port != 443 or not data[:1].isalpha():
        return None
    return Mistake(
        "http-to-443",
        f"Plain HTTP was sent to {peer}, but port 443 takes only TLS, which the shield cannot "
        "speak. Use port 80.",
    )


def lapsed_lease(seconds: int) -> Mistake:
    return Mistake(
        "lease-not-renewed",
        f"The DHCP lease of {seconds} s ran out without being renewed, so the address may go to "
        "another device. Call Ethernet.maintain() in loop().",
    )


def _flaw(address: IPv4Address) -> str | None:
    return next((flaw for network, flaw in _NO_HOSTS.items() if address in network), None)


def _flaw_beside(interface: ChipAddresses, address: IPv4Address) -> str | None:
    if address == interface.address:
        return "is the board's own"
    return "is a broadcast address" if interface.is_broadcast(address) else _flaw(address)
