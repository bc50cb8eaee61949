"""The network behind the Ethernet chip: the link, ARP, and who can be reached."""

from collections.abc import Callable, Iterator
from ipaddress import IPv4Address, IPv4Network
from typing import NamedTuple

from rig.virtual.core import Core
from rig.virtual.network import dhcp, dns
from rig.virtual.network.bridge import Bridge
from rig.virtual.quirks import Quirks
from rig.virtual.reports import CPU_HZ, Endpoint

_ARP_TIME = 0.0003
_DNS_PORT, _DHCP_PORT = 53, 67
_LOOPBACK, _BEHIND_GATEWAY = IPv4Network("127.0.0.0/8"), IPv4Network("127.1.0.0/24")
_PREFIXES = {IPv4Network((0, prefix)).netmask: prefix for prefix in range(8, 31)}
# Reserved for documentation, so that they name no real host.
_SKETCH_NETWORK, _ANY_HOST = IPv4Network("192.0.2.0/24"), IPv4Address("198.51.100.1")


class Datagram(NamedTuple):
    sender: Endpoint
    data: bytes
    delay: float


class Lan:
    def __init__(self, core: Core, quirks: Quirks, on_connect: Callable[[], None]) -> None:
        self._core, self._quirks, self._on_connect = core, quirks, on_connect
        self._link_up_at = 0
        # The quirk that keeps the link down until then.
        self._link_quirk = "late-link"
        self._has_gateway = False
        # What DHCP has named as the router since the last reset.
        self._router: IPv4Address | None = None
        self.on_link_change: Callable[[], None] = lambda: None
        self.used_ports: set[int] = set()
        # If set, every connection leads there, whatever address it was meant for.
        self.server: Endpoint | None = None
        # The connections of the present lock step; None outside one.
        self.bridges: list[Bridge] | None = None

    @property
    def has_link(self) -> bool:
        return self._core.cycles >= self._link_up_at or self._quirks.get(self._link_quirk) is None

    def carries_frame(self) -> bool:
        self._quirks.note(self._link_quirk, not self.has_link)
        return self.has_link

    def restart_link(self) -> None:
        self._has_gateway, self._router = bool(self._quirks.get("gateway")), None
        self._drop_link("late-link", self._quirks.get("late-link", 0))

    @property
    def time_until_link(self) -> float:
        return 0 if self.has_link else (self._link_up_at - self._core.cycles) / CPU_HZ

    def passing_bytes(self, delivered: int, waiting: int) -> int:
        """How many more of a connection's bytes get through before the cable is pulled."""
        if not self._quirks.is_to_come("pull-cable"):
            return waiting
        outage = self._quirks.get("pull-cable")
        left: int = max(outage.after_bytes - delivered, 0)
        if waiting > left and self._quirks.strikes("pull-cable"):
            self._drop_link("pull-cable", outage.seconds)
        return min(waiting, left)

    def routes(
        self, peer: IPv4Address, own: IPv4Address, mask: IPv4Address, gateway: IPv4Address
    ) -> bool:
        """Whether the next hop of a chip with these addresses is there, and leads to the peer."""

        def is_in_subnet(address: IPv4Address) -> bool:
            return not (int(address) ^ int(own)) & int(mask)

        hop = peer if is_in_subnet(peer) else gateway
        if not self._has_gateway:
            return bool(self.server) or (not hop.is_unspecified and is_in_subnet(hop))
        # A fixed address from another network brings that along, if its mask is one.
        prefix = _PREFIXES.get(mask) if own not in _BEHIND_GATEWAY else None
        neighbours = IPv4Network((own, prefix or _BEHIND_GATEWAY.prefixlen), strict=False)
        self._quirks.note("gateway", peer not in neighbours)
        return hop in neighbours and hop != own and (hop == peer or self._router in (None, hop))

    def _drop_link(self, quirk: str, seconds: float) -> None:
        self._link_quirk, self._link_up_at = quirk, self._core.cycle_in(seconds)
        for delay in (0, seconds):
            self._core.after(delay, self.on_link_change)

    def arp_time(self, limit: float = 0) -> float | None:
        """How long the next hop takes to answer, if it does. The chip asks again until `limit`."""
        is_cut_off = not self.carries_frame() and self.time_until_link > limit
        if is_cut_off or self._quirks.use("no-arp"):
            return None
        return self.time_until_link + float(self._quirks.use("slow-arp", _ARP_TIME))

    def answers_syn(self, address: IPv4Address, source_port: int) -> bool:
        remembered = self._quirks.note("port-memory", source_port in self.used_ports)
        self.used_ports.add(source_port)
        return (address.is_loopback or self.server is not None) and not remembered

    def answer_datagram(self, mac: bytes, peer: Endpoint, request: bytes) -> Iterator[Datagram]:
        if peer.port == _DHCP_PORT and self.carries_frame():
            if dhcp.client_of(request) != mac:
                self._core.violation("a DHCP request names another MAC address than the chip's")
            yield from self._answer_dhcp(request)
        elif peer.port == _DNS_PORT and self.server and (found := dns.answer(request, _ANY_HOST)):
            name, reply = found
            self._core.event("dns", name)
            if (delay := self.arp_time()) is not None:
                yield Datagram(peer, reply, delay)

    def _answer_dhcp(self, request: bytes) -> Iterator[Datagram]:
        use = self._quirks.use
        local = _BEHIND_GATEWAY if self._has_gateway else _LOOPBACK
        network = _SKETCH_NETWORK if self.server else local
        self._router = network[1]
        form = use("long-offer", False), use("odd-offer", False)
        reply = dhcp.answer(request, network, use("lease", 86400), *form)
        if not reply or use("no-dhcp"):
            return
        sender, delay = Endpoint(network[1], _DHCP_PORT), use("slow-dhcp", 0)
        if use("other-clients"):
            yield Datagram(sender, dhcp.for_another_client(reply), delay)
            delay += _ARP_TIME
        yield Datagram(sender, reply, delay)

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
