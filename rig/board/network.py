"""A board's addresses, and the host's address as the board sees it."""

import contextlib
import hashlib
import socket
from ipaddress import IPv4Address, IPv4Interface
from pathlib import Path
from typing import NamedTuple

import psutil

from rig.errors import BenchError, UsageError

_ROUTES = Path("/proc/net/route")
# The bridges of containers and virtual machines, and VPNs that look like Ethernet.
_INTERNAL = ("docker", "br-", "veth", "virbr", "lxc", "lxd", "podman", "vmnet", "vbox", "tap", "zt")


class Interface(NamedTuple):
    name: str
    address: IPv4Interface


class NoLan(UsageError):
    """It is not clear on which of this machine's networks the board is."""


def mac_address(identity: str) -> str:
    """A locally administered unicast address, the same for one board on one machine."""
    digest = hashlib.sha256(f"{socket.gethostname()}/{identity}".encode()).hexdigest()
    return "02" + digest[:10].upper()


def usual_port(identity: str) -> int:
    """The same for one board, and below those that systems hand out."""
    return 20_000 + int(mac_address(identity), 16) % 10_000


def address_fields(
    board_ip: IPv4Interface | None, gateway: IPv4Address | None
) -> dict[str, object]:
    """The fields of SET: none for DHCP. The gateway defaults to the subnet's first other host."""
    if board_ip is None:
        return {}
    others = (host for host in board_ip.network.hosts() if host != board_ip.ip)
    return {"IP": board_ip.ip, "MASK": board_ip.netmask, "GATEWAY": gateway or next(others)}


def facing_address(board_address: str) -> str:
    """The address of the host's interface that the route to the board leaves by."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        try:
            # Connecting a datagram socket picks the route and sends nothing.
            probe.connect((board_address, 9))
        except OSError as error:
            raise BenchError(
                f"this machine has no route to the board at {board_address} ({error.strerror}); "
                "give an interface an address in the board's subnet"
            ) from error
        return str(probe.getsockname()[0])


def lan_interface(board_address: IPv4Address | None) -> Interface:
    """Where a board is likely to be that cannot be asked. Nothing is sent to find out."""
    found = _interfaces()
    for interface in found:
        if board_address and board_address in interface.address.network:
            return interface
    lans = [each for each in found if not each.name.startswith(_INTERNAL)]
    if len({each.address.network for each in lans}) > 1:
        # A network with a router is the one that has DHCP.
        routed = _with_default_route()
        lans = [each for each in lans if each.name in routed] or lans
    if len({each.address.network for each in lans}) == 1:
        return lans[0]
    choices = ", ".join(f"{each.address.ip} ({each.name})" for each in lans or found)
    raise NoLan(
        f"give this machine's address on the board's network as --host-ip: it has {choices}"
        if choices
        else "this machine is on no LAN; plug it into the board's network, or give --host-ip"
    )


def _interfaces() -> list[Interface]:
    """Those with a link. Loopback and tunnels have no broadcasts."""
    states = psutil.net_if_stats()
    return [
        Interface(name, IPv4Interface(f"{each.address}/{each.netmask}"))
        for name, addresses in psutil.net_if_addrs().items()
        if name in states and {"running", "broadcast"} <= set(states[name].flags.split(","))
        for each in addresses
        if each.family == socket.AF_INET and each.netmask
    ]


def _with_default_route() -> set[str]:
    with contextlib.suppress(OSError):
        rows = (line.split() for line in _ROUTES.read_text().splitlines())
        return {row[0] for row in rows if row[1] == row[7] == "00000000"}
    return set()
