"""The network behind the Ethernet chip: the link, ARP, and who can be reached."""

from collections.abc import Callable, Iterator
from ipaddress import IPv4Address, IPv4Network
from typing import NamedTuple

from rig.build.models import VIRTUAL_SERVER
from rig.virtual.core import Core
from rig.virtual.network import mistakes, services
from rig.virtual.network.bridge import Bridge
from rig.virtual.network.mistakes import ChipAddresses, Mistake
from rig.virtual.quirks import Quirks
from rig.virtual.reports import CPU_HZ, Endpoint

_ARP_TIME, _USUAL_LEASE = 0.0003, 86400
_DNS_PORT, _DHCP_PORT, _NTP_PORT = 53, 67, 123
_LOOPBACK, _BEHIND_GATEWAY = IPv4Network("127.0.0.0/8"), IPv4Network("127.1.0.0/24")
_PREFIXES = {IPv4Network((0, prefix)).netmask: prefix for prefix in range(8, 31)}
# Reserved for documentation, so that they name no real host.
_SKETCH_NETWORK, _ANY_HOST = IPv4Network("192.0.2.0/24"), IPv4Address("198.51.100.1")
_SERVER_LATENCY, _MOST_UNTOLD = 0.002, 1024


class Datagram(NamedTuple):
    sender: Endpoint
    data: bytes
    delay: float
    is_refusal: bool = False


class _Lease(NamedTuple):
    address: IPv4Address
    seconds: int
    ends_at: int


class Lan:
    def __init__(self, core: Core, quirks: Quirks, on_connect: Callable[[], None]) -> None:
        self._core, self._quirks, self._on_connect = core, quirks, on_connect
        self._link_up_at = 0
        # The quirk that keeps the link down until then.
        self._link_quirk = "late-link"
        self._has_gateway = False
        # What DHCP has named as the router since the last reset.
        self._router: IPv4Address | None = None
        self._lease: _Lease | None = None
        # Whether the firmware has asked for an address since it last got one.
        self.awaits_lease = False
        self.last_mistake: Mistake | None = None
        self.last_refused: str | None = None
        # The cycle from which outages count, and how often the quirks have been set.
        self._origin = self._generation = 0
        self.on_link_change: Callable[[], None] = lambda: None
        self._used_ports: set[int] = set()
        # Set for a sketch: every connection leads there, whatever address it was meant for.
        self.server: Endpoint | None = None
        # The connections of the present lock step; None outside one.
        self._untold = 0
        self.bridges: list[Bridge] | None = None

    def start_sketch(self, server: Endpoint) -> None:
        self.server, self._lease, self.awaits_lease = server, None, False
        self.last_mistake = self.last_refused = None
        self.follow_quirks()

    def follow_quirks(self) -> None:
        self._used_ports.clear()
        self._origin = 0 if self.server else self._core.cycles
        self._generation += 1
        self._plan_cable(self._generation)

    @property
    def has_link(self) -> bool:
        return not self.time_until_link

    def carries_frame(self) -> bool:
        self._quirks.note(self._link_quirk, self._core.cycles < self._link_up_at)
        return not self._meet_outage("cable") and self.has_link

    def restart_link(self) -> None:
        self._has_gateway, self._router = bool(self._quirks.get("gateway")), None
        self._drop_link("late-link", self._quirks.get("late-link", 0))

    @property
    def time_until_link(self) -> float:
        is_dropped = self._quirks.get(self._link_quirk) is not None
        dropped = (self._link_up_at - self._core.cycles) / CPU_HZ if is_dropped else 0
        return max(dropped, self._outage_left("cable"))

    def passing_bytes(self, delivered: int, waiting: int) -> int:
        """How many more of a connection's bytes get through before the cable is pulled."""
        if not self._quirks.is_to_come("pull-cable"):
            return waiting
        pull = self._quirks.get("pull-cable")
        left: int = max(pull.after_bytes - delivered, 0)
        if waiting > left and self._quirks.is_due("pull-cable"):
            self._drop_link("pull-cable", pull.seconds)
        return min(waiting, left)

    def arp_time(self, interface: ChipAddresses, peer: Endpoint, limit: float) -> float | None:
        """How long the next hop to the peer takes to answer, if it does so within `limit`."""
        is_reachable = self._lets_sketch_reach if self.server else self._routes
        if not is_reachable(interface, peer):
            return None
        if (not self.carries_frame() and self.time_until_link > limit) or self._quirks.use(
            "no-arp"
        ):
            return None
        time = self.time_until_link + float(self._quirks.use("slow-arp", _ARP_TIME))
        return time if time <= limit else None

    def answers_syn(self, address: IPv4Address, source_port: int) -> bool:
        remembered = self._quirks.note("port-memory", source_port in self._used_ports)
        self._used_ports.add(source_port)
        is_there = (address.is_loopback or self.server) and not self._meet_outage("server")
        return bool(is_there) and not remembered

    def takes_first_bytes(self, peer: Endpoint, data: bytes) -> bool:
        return not self._refuses(mistakes.in_first_bytes(peer, data))

    def name_looked_up(self, peer: Endpoint, request: bytes) -> bytes | None:
        """Of a datagram that is a sketch's DNS query."""
        return services.dns_name(request) if peer.port == _DNS_PORT and self.server else None

    def note_refusal(self, target: bytes) -> None:
        self.last_refused = ascii(target.decode("latin-1"))
        self._core.event("refused", target)

    def check_name(self, name: bytes) -> None:
        self._refuses(mistakes.in_host_name(name))

    def answer_datagram(self, mac: bytes, peer: Endpoint, request: bytes) -> Iterator[Datagram]:
        self.awaits_lease |= peer.port == _DHCP_PORT
        if self._refuses(mistakes.in_mac(mac)) or not self.carries_frame():
            return
        if peer.port == _DHCP_PORT and (self.server or (any(mac) and not mac[0] & 1)):
            if services.dhcp_client(request) != mac:
                self._core.violation("a DHCP request names another MAC address than the chip's")
            yield from self._answer_dhcp(request)
        elif peer.port == _DNS_PORT and self.server and not self._meet_outage("dns"):
            name = services.dns_name(request)
            if name is not None and mistakes.in_host_name(name):
                yield Datagram(peer, services.dns_refusal(request), _ARP_TIME, is_refusal=True)
            elif reply := services.dns_reply(request, _ANY_HOST):
                yield Datagram(peer, reply, _ARP_TIME)
        elif peer.port == _NTP_PORT and (reply := services.ntp_reply(request, self._time)):
            yield Datagram(peer, reply, _ARP_TIME)

    def connect(self, peer: Endpoint) -> Bridge:
        bridge = Bridge(*(self.server or peer))
        if self.bridges is not None:
            self.bridges.append(bridge)
        self.tell_server()
        self._on_connect()
        return bridge

    def tell_server_soon(self, size: int) -> None:
        """A sketch sends an F() string byte by byte, and a turn for each would be slow."""
        self._untold += size
        if self.server and self._untold < _MOST_UNTOLD:
            self._core.interrupt_in(_SERVER_LATENCY)
        else:
            self.tell_server()

    def tell_server(self) -> None:
        """In lock step, the server has its turn before the board goes on."""
        self._untold = 0
        if self.bridges is not None:
            self._core.interrupt()

    def _refuses(self, mistake: Mistake | None) -> bool:
        if mistake and self.server:
            self.last_mistake = mistake
            self._core.event("mistake", mistake.sentence.encode(), mistake.id)
        return bool(mistake and self.server)

    def _lets_sketch_reach(self, interface: ChipAddresses, peer: Endpoint) -> bool:
        if interface.address.is_unspecified and self.awaits_lease:
            # DHCP has failed, which may be the network's fault.
            return False
        lease = self._lease if self._lease and self._lease.address == interface.address else None
        role = {_DNS_PORT: "DNS server", _NTP_PORT: "time server"}.get(peer.port, "server")
        mistake = mistakes.in_mac(interface.mac) or mistakes.in_addresses(interface, peer, role)
        # A sketch that is aimed at the rig finds it on its own network, as on a bench.
        if not mistake and (str(peer.address) != VIRTUAL_SERVER or self._quirks.get("gateway")):
            mistake = mistakes.in_gateway(interface, peer.address, knows_subnet=not lease)
        if self._refuses(mistake):
            return False
        if not any(interface.mac):
            self._core.violation(mistakes.ZERO_MAC.sentence, True, mistakes.ZERO_MAC.id)
        is_routed = self._quirks.note("gateway", not interface.is_local(peer.address))
        if is_routed and lease and interface.gateway != self._router:
            return False
        return not lease or peer.port == _DHCP_PORT or self._honours(lease)

    def _honours(self, lease: _Lease) -> bool:
        if self._core.cycles < lease.ends_at:
            return True
        is_strict, mistake = self._quirks.use("strict-lease"), mistakes.lapsed_lease(lease.seconds)
        if is_strict and not self.awaits_lease:
            self._refuses(mistake)
        elif not self.awaits_lease:
            self._core.violation(mistake.sentence, is_forgiven=True, id=mistake.id)
        return not is_strict

    def _routes(self, interface: ChipAddresses, peer: Endpoint) -> bool:
        """Whether the next hop is there and leads to the peer, for firmware that is no sketch."""
        mac, own, mask, gateway = interface
        if own.is_unspecified or not any(mac) or mac[0] & 1:
            self._core.violation("CONNECT or SEND without an IP address or a unicast MAC address")
            return False
        hop = peer.address if interface.is_local(peer.address) else gateway
        if not self._has_gateway:
            return not hop.is_unspecified and interface.is_local(hop)
        # A fixed address from another network brings that along, if its mask is one.
        prefix = _PREFIXES.get(mask) if own not in _BEHIND_GATEWAY else None
        neighbours = IPv4Network((own, prefix or _BEHIND_GATEWAY.prefixlen), strict=False)
        self._quirks.note("gateway", peer.address not in neighbours)
        leads_on = hop == peer.address or self._router in (None, hop)
        return hop in neighbours and hop != own and leads_on

    def _drop_link(self, quirk: str, seconds: float) -> None:
        self._link_quirk, self._link_up_at = quirk, self._core.cycle_in(seconds)
        for delay in (0, seconds):
            self._core.after(delay, self.on_link_change)

    @property
    def _time(self) -> float:
        return (self._core.cycles - self._origin) / CPU_HZ

    def _outage_left(self, part: str) -> float:
        outages = self._quirks.get("outage")
        return outages.time_left(part, self._time) if outages else 0

    def _meet_outage(self, part: str) -> bool:
        return self._quirks.note("outage", self._outage_left(part) > 0)

    def _plan_cable(self, generation: int) -> None:
        def change() -> None:
            if generation == self._generation:
                self.on_link_change()
                self._plan_cable(generation)

        outages = self._quirks.get("outage")
        if outages and (edge := outages.next_edge("cable", self._time)) is not None:
            self._core.after(edge - self._time + 1 / CPU_HZ, change)

    def _answer_dhcp(self, request: bytes) -> Iterator[Datagram]:
        use = self._quirks.use
        local = _BEHIND_GATEWAY if self._has_gateway else _LOOPBACK
        network = _SKETCH_NETWORK if self.server else local
        self._router, seconds = network[1], use("lease", _USUAL_LEASE)
        form = use("long-offer", False), use("odd-offer", False)
        reply = services.dhcp_reply(request, network, seconds, *form)
        if not reply or use("no-dhcp") or self._meet_outage("dhcp"):
            return
        if address := services.dhcp_grant(reply):
            self._lease = _Lease(address, seconds, self._core.cycle_in(seconds))
            self.awaits_lease = False
        sender, delay = Endpoint(network[1], _DHCP_PORT), use("slow-dhcp", 0)
        if use("other-clients"):
            yield Datagram(sender, services.dhcp_reply_to_another(reply), delay)
            delay += _ARP_TIME
        yield Datagram(sender, reply, delay)
