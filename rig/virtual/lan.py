"""The network behind the Ethernet chip: the link, ARP, and who can be reached."""

from collections.abc import Callable
from ipaddress import IPv4Address, IPv4Network
from typing import NamedTuple

from rig.virtual import dhcp, dns
from rig.virtual.bridge import Bridge
from rig.virtual.core import Core
from rig.virtual.quirks import Quirks

_ARP_TIME = 0.0003
_DNS_PORT, _DHCP_PORT = 53, 67
_LOOPBACK = IPv4Network("127.0.0.0/8")
# Reserved for documentation, so that they name no real host.
_SKETCH_NETWORK, _ANY_HOST = IPv4Network("192.0.2.0/24"), IPv4Address("198.51.100.1")


class Endpoint(NamedTuple):
    address: IPv4Address
    port: int

    def __str__(self) -> str:
        return f"{self.address}:{self.port}"


class Datagram(NamedTuple):
    sender: Endpoint
    data: bytes
    delay: float


class Lan:
    def __init__(self, core: Core, quirks: Quirks, on_connect: Callable[[], None]) -> None:
        self._core, self._quirks, self._on_connect = core, quirks, on_connect
        self._link_up_at = 0
        self.used_ports: set[int] = set()
        # If set, every connection leads there, whatever address it was meant for.
        self.server: Endpoint | None = None
        # The connections of the present lock step; None outside one.
        self.bridges: list[Bridge] | None = None

    @property
    def has_link(self) -> bool:
        return self._core.cycles >= self._link_up_at

    def carries_frame(self) -> bool:
        self._quirks.note("late-link", not self.has_link)
        return self.has_link

    def restart_link(self) -> None:
        self._link_up_at = self._core.cycle_in(self._quirks.get("late-link", 0))

    def arp_time(self) -> float | None:
        """How long the next hop takes to answer, if it does."""
        if not self.carries_frame() or self._quirks.use("no-arp"):
            return None
        return float(self._quirks.use("slow-arp", _ARP_TIME))

    def answers_syn(self, address: IPv4Address, source_port: int) -> bool:
        remembered = self._quirks.note("port-memory", source_port in self.used_ports)
        self.used_ports.add(source_port)
        return (address.is_loopback or self.server is not None) and not remembered

    def answer_datagram(self, peer: Endpoint, request: bytes) -> Datagram | None:
        use = self._quirks.use
        if peer.port == _DHCP_PORT and self.carries_frame():
            network = _SKETCH_NETWORK if self.server else _LOOPBACK
            reply = dhcp.answer(request, network, use("lease", 86400), use("long-offer", False))
            if reply and not use("no-dhcp"):
                return Datagram(Endpoint(network[1], _DHCP_PORT), reply, use("slow-dhcp", 0))
        elif peer.port == _DNS_PORT and self.server and (found := dns.answer(request, _ANY_HOST)):
            name, reply = found
            self._core.event("dns", name)
            if (delay := self.arp_time()) is not None:
                return Datagram(peer, reply, delay)
        return None

    def connect(self, peer: Endpoint) -> Bridge:
        bridge = Bridge(*(self.server or peer))
        if self.bridges is not None:
            self.bridges.append(bridge)
        self.tell_server()
        self._on_connect()
        return bridge

    def tell_server(self) -> None:
        """In lock step, the server has its turn before the board goes on."""
        if self.bridges is not None:
            self._core.interrupt()
