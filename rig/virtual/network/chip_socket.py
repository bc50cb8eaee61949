"""One socket of the Ethernet chip: its commands, states and two rings."""

import math
from collections.abc import Callable
from functools import partial
from typing import Literal, Protocol

from rig.virtual.core import Core
from rig.virtual.network.bridge import Bridge
from rig.virtual.network.lan import Datagram, Lan
from rig.virtual.network.mistakes import ChipAddresses
from rig.virtual.network.socket_registers import (
    COMMAND,
    CONNECTED,
    DISCONNECTED,
    FLAGS,
    MODE,
    RECEIVED,
    RX_READ,
    RX_SIZE,
    RX_WRITE,
    SEND_OK,
    SOURCE_PORT,
    STATE,
    TIMED_OUT,
    TX_FREE,
    TX_READ,
    TX_WRITE,
    Command,
    Ring,
    SocketRegisters,
    State,
)
from rig.virtual.quirks import Quirks
from rig.virtual.reports import Endpoint

_PROTOCOL, _TCP, _DATAGRAMS = 0x0F, 1, 2
_COMMAND_TIME, _ROUND_TRIP = 0.000005, 0.0003
_TORN_PIECE, _LAST_PIECE, _MOST_EMPTY_READS = 200, 100, 16
_EMPTY_READS_WITHOUT_FIN = 64


class CommonBlock(Protocol):
    """What the sockets share of their chip."""

    core: Core
    quirks: Quirks
    lan: Lan

    @property
    def arp_timeout(self) -> float: ...
    @property
    def tcp_timeout(self) -> float: ...
    @property
    def interface(self) -> ChipAddresses: ...


class ChipSocket(SocketRegisters):
    def __init__(self, chip: CommonBlock, registers: memoryview) -> None:
        super().__init__(registers)
        self._chip, self._core, self._quirks = chip, chip.core, chip.quirks
        self.rings: dict[int, Ring] = {}
        self.bridge: Bridge | None = None
        # Counts the closings, so that what was planned before one does not happen after it.
        self._life = 0
        self._is_sending = False
        self._empty_reads = 0
        # From CONNECT until the firmware lets go, even if the peer does so first.
        self._is_in_use = False
        # The cycle from which the ring has held a connection's bytes.
        self.connected_at = math.inf
        # The name or the address of an attempt that has not succeeded yet.
        self._attempt: bytes | None = None

    def reset(self) -> None:
        self._close()
        self._is_in_use, self.connected_at = False, math.inf
        super().reset()

    def write(self, offset: int, value: int) -> None:
        if offset == COMMAND:
            if self.registers[COMMAND]:
                self._core.violation("a socket command came before the last one was accepted")
            self._core.after(_COMMAND_TIME, self._accept_command)
        super().write(offset, value)

    @property
    def is_open(self) -> bool:
        return self._is_in_use or self.state != State.CLOSED

    @property
    def room(self) -> int:
        return self.rings[1].size - self.unread

    def deliver(self, polled: int | None = None) -> None:
        """Move what waits on the wire into the ring. `polled` is about to be read."""
        lan = self._chip.lan
        if not (bridge := self.bridge) or not lan.carries_frame():
            return
        size = len(bridge.wire)
        is_last = self._quirks.note("fin-with-data", self._is_time_for_fin(bridge, polled))
        bridge.held = 0
        # Held through a stall, the bytes would change what the plan delivers.
        may_hold = not is_last and self._empty_reads < _EMPTY_READS_WITHOUT_FIN
        if self._quirks.get("fin-with-data") and may_hold:
            bridge.held = min(size, _LAST_PIECE)
            size -= bridge.held
        if self._quirks.get("torn-size") and not is_last:
            size = min(size, _TORN_PIECE) if polled == RX_SIZE + 1 else 0
        if size := lan.passing_bytes(bridge.taken, min(size, self.room)):
            high_byte = self.registers[RX_SIZE]
            self._receive(bridge.take(size))
            self._quirks.note("torn-size", not is_last and self.registers[RX_SIZE] != high_byte)
        if bridge.wakes_server:
            self._core.interrupt()
        if not lan.has_link:
            return
        if bridge.ending == "rst":
            if self._quirks.note("rst-loses-data", self.unread > 0):
                self.rings[1].put(0, b"?" * self.rings[1].size)
                self._set(RX_SIZE, 0)
            self._close(DISCONNECTED)
        elif bridge.ending and not bridge.wire:
            if self.state == State.FIN_WAIT:
                self._close(DISCONNECTED)
            elif self.state == State.ESTABLISHED:
                self._enter(State.CLOSE_WAIT, DISCONNECTED)

    def _is_time_for_fin(self, bridge: Bridge, polled: int | None) -> bool:
        """The worst moment: the firmware has found the ring empty, and now asks for the state."""
        self._empty_reads += polled == RX_SIZE + 1 and not self.unread
        # Firmware that never asks must get its data too.
        is_due = self._empty_reads >= (1 if polled == STATE else _MOST_EMPTY_READS)
        return is_due and bridge.ending == "fin" and 0 < len(bridge.wire) <= _LAST_PIECE

    def _later(self, seconds: float, action: Callable[[], None]) -> None:
        life = self._life
        self._core.after(seconds, lambda: action() if life == self._life else None)

    def _accept_command(self) -> None:
        command, self.registers[COMMAND] = self.registers[COMMAND], 0
        actions: dict[int, Callable[[], None]] = {
            Command.OPEN: self._open,
            Command.LISTEN: self._listen,
            Command.CONNECT: self._connect,
            Command.DISCON: self._disconnect,
            Command.CLOSE: self._close,
            Command.SEND: self._send,
            Command.RECV: self._free_received,
        }
        if command in (Command.DISCON, Command.CLOSE) and self._is_in_use and not self._attempt:
            self._is_in_use = False
            self._core.event("close", str(self._peer).encode())
        if command in actions:
            actions[command]()
        elif command:
            self._core.violation(
                f"socket command 0x{command:02X} is not modelled", is_forgiven=True
            )

    def _open(self) -> None:
        self._close()
        self._is_in_use, self.connected_at = False, math.inf
        if not (self.rings[0].size and self.rings[1].size):
            self._core.violation("a socket without buffer memory was opened")
            return
        protocol = self.registers[MODE] & _PROTOCOL
        self._enter({_TCP: State.INIT, _DATAGRAMS: State.UDP}.get(protocol, State.CLOSED))
        start = self._quirks.use("ring-start", 0)
        for pointer in (RX_READ, RX_WRITE, TX_READ, TX_WRITE):
            self._set(pointer, start)
        self._set(RX_SIZE, 0)
        self._set(TX_FREE, self.rings[0].size)

    def _listen(self) -> None:
        """Nobody on the virtual network ever calls."""
        if self.state == State.INIT:
            self._enter(State.LISTEN)

    def _connect(self) -> None:
        if self.state != State.INIT:
            self._core.violation("CONNECT on a socket that is not in the state INIT")
            return
        self._enter(State.ARP)
        peer, self._is_in_use = self._peer, True
        self._begin_attempt("connect", str(peer).encode())
        limit = self._chip.arp_timeout
        if (arp_time := self._chip.lan.arp_time(self._chip.interface, peer, limit)) is None:
            self._later(limit, lambda: self._close(TIMED_OUT))
        else:
            self._later(arp_time, lambda: self._send_syn(peer))

    def _send_syn(self, peer: Endpoint) -> None:
        self._enter(State.SYN_SENT)
        if self._chip.lan.answers_syn(peer.address, self._get(SOURCE_PORT)):
            self._later(_ROUND_TRIP, lambda: self._establish(peer))
        else:
            self._later(self._chip.tcp_timeout, lambda: self._close(TIMED_OUT))

    def _establish(self, peer: Endpoint) -> None:
        try:
            self.bridge = self._chip.lan.connect(peer)
        except OSError:
            self._close()
            return
        self._attempt = None
        for pointer in (TX_READ, TX_WRITE):
            self._set(pointer, self._quirks.use("ring-start", 0x9C3B))
        self.connected_at = self._core.cycles
        self._enter(State.ESTABLISHED, CONNECTED)

    def _send(self) -> None:
        length = self._advance(TX_WRITE)
        if self._is_sending or length > self.rings[0].size:
            self._core.violation("SEND before the last one ended, or of more than the ring holds")
            return
        if self.state not in (State.ESTABLISHED, State.CLOSE_WAIT, State.UDP):
            return
        data = self.rings[0].get(self._get(TX_WRITE), length)
        self._set(TX_WRITE, self._get(TX_WRITE) + length)
        self._set(TX_FREE, self.rings[0].size - length)
        self._is_sending = True
        if self.bridge:
            self._once_acknowledged(lambda: self._send_segment(data), _ROUND_TRIP)
        else:
            self._address_datagram(data)

    def _once_acknowledged(self, action: Callable[[], None], time: float) -> None:
        """TCP sends again until the link is back, or until its timeout."""
        lan, limit = self._chip.lan, self._chip.tcp_timeout
        if not lan.carries_frame() and lan.time_until_link > limit:
            self._later(limit, lambda: self._close(TIMED_OUT))
        else:
            self._later(lan.time_until_link + time, action)

    def _end_send(self, length: int, flag: int = SEND_OK) -> None:
        self._is_sending = False
        self._set(TX_READ, self._get(TX_READ) + length)
        self._set(TX_FREE, self.rings[0].size)
        if flag != SEND_OK or not self._quirks.use("no-send-ok"):
            self.registers[FLAGS] |= flag

    def _send_segment(self, data: bytes) -> None:
        assert self.bridge
        self._end_send(len(data))
        if self.bridge.sent or self._chip.lan.takes_first_bytes(self._peer, data):
            self.bridge.send(data)
            self._chip.lan.tell_server_soon(len(data))
        else:
            self._attempt = str(self._peer).encode()
            self._close(DISCONNECTED)

    def _address_datagram(self, data: bytes) -> None:
        lan, interface, peer = self._chip.lan, self._chip.interface, self._peer
        if (name := lan.name_looked_up(peer, data)) is not None:
            self._begin_attempt("dns", name)
            lan.check_name(name)
        limit = self._chip.arp_timeout
        needs_arp = not (interface.is_broadcast(peer.address) or peer.address.is_multicast)
        if (time := lan.arp_time(interface, peer, limit) if needs_arp else _ROUND_TRIP) is None:
            self._later(limit, lambda: self._end_send(len(data), TIMED_OUT))
            self._later(limit, self._fail_attempt)
        else:
            self._later(time, lambda: self._send_datagram(peer, data))

    def _send_datagram(self, peer: Endpoint, data: bytes) -> None:
        self._end_send(len(data))
        for reply in self._chip.lan.answer_datagram(self._chip.interface.mac, peer, data):
            self._later(reply.delay, partial(self._receive_datagram, reply))

    def _begin_attempt(self, kind: Literal["dns", "connect"], target: bytes) -> None:
        self._fail_attempt()
        self._attempt = target
        self._core.event(kind, target)

    def _fail_attempt(self) -> None:
        if self._attempt is not None:
            self._chip.lan.note_refusal(self._attempt)
            self._attempt, self._is_in_use = None, False

    def _receive_datagram(self, datagram: Datagram) -> None:
        if datagram.is_refusal:
            self._fail_attempt()
        self._attempt = None
        address, port = datagram.sender
        header = address.packed + port.to_bytes(2) + len(datagram.data).to_bytes(2)
        if len(header + datagram.data) <= self.room:
            self._receive(header + datagram.data)

    def _receive(self, data: bytes) -> None:
        self.rings[1].put(self._get(RX_WRITE), data)
        self._set(RX_WRITE, self._get(RX_WRITE) + len(data))
        self._set(RX_SIZE, self.unread + len(data))
        self.registers[FLAGS] |= RECEIVED
        self._empty_reads = 0

    def _free_received(self) -> None:
        consumed, held = self._advance(RX_READ), self.unread
        if not 0 < consumed <= held:
            # The firmware cannot know that RST has just emptied the ring.
            if self.state != State.CLOSED:
                amount = "more than the ring holds" if consumed else "0 bytes"
                self._core.violation(f"RECV for {amount}")
            return
        self._set(RX_READ, self._get(RX_READ) + consumed)
        self._set(RX_SIZE, held - consumed)
        self._later(_ROUND_TRIP, self.deliver)

    def _disconnect(self) -> None:
        if not self.bridge:
            self._close()
            return
        self.bridge.send_fin()
        self._chip.lan.tell_server()
        if self.state == State.CLOSE_WAIT:
            self._enter(State.LAST_ACK)
            self._once_acknowledged(self._close, _ROUND_TRIP)
        else:
            self._enter(State.FIN_WAIT)
            if not self._chip.lan.has_link:
                self._once_acknowledged(self.deliver, _ROUND_TRIP)

    def _close(self, flag: int = 0) -> None:
        self._fail_attempt()
        self._life += 1
        self._empty_reads = 0
        self._is_sending = False
        self._enter(State.CLOSED, flag)
        if self.bridge:
            self.bridge.close()
            self.bridge = None
            self._chip.lan.tell_server()
