"""One TCP connection of the Ethernet chip, carried by a real socket on loopback."""

import contextlib
import socket
from ipaddress import IPv4Address

# The kernel acknowledges for the chip, so it should hold little that the chip has not taken.
_KERNEL_BUFFER = 4096
_LOCK_STEP_PATIENCE = 20.0


class Bridge:
    """`wire` holds what the peer has sent and the chip has not taken; `ending` follows it."""

    def __init__(self, address: IPv4Address, port: int) -> None:
        if not address.is_loopback:
            raise ValueError(f"the virtual board reaches loopback only, not {address}")
        self.wire = bytearray()
        self.ending: str | None = None
        self.sent = self._received = 0
        # Bytes of the wire that count as acknowledged, though the chip does not show them yet.
        self.held = 0
        self.is_open = True
        self.wake_at: int | None = None
        self._socket = socket.socket()
        try:
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _KERNEL_BUFFER)
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._socket.settimeout(_LOCK_STEP_PATIENCE)
            self._socket.connect((str(address), port))
        except OSError:
            self._socket.close()
            raise
        self.port: int = self._socket.getsockname()[1]

    def send(self, data: bytes) -> None:
        self._socket.settimeout(_LOCK_STEP_PATIENCE)
        try:
            self._socket.sendall(data)
            self.sent += len(data)
        except OSError:
            self.ending = "rst"

    def take(self, size: int) -> bytes:
        data = bytes(self.wire[:size])
        del self.wire[:size]
        return data

    @property
    def taken(self) -> int:
        return self._received - len(self.wire)

    @property
    def acknowledged(self) -> int:
        return self.taken + self.held

    @property
    def wakes_server(self) -> bool:
        return self.wake_at is not None and self.acknowledged >= self.wake_at

    def poll(self, room: int) -> None:
        """Fetch what has arrived, until the wire holds more than `room` bytes."""
        self._socket.setblocking(False)
        with contextlib.suppress(BlockingIOError):
            while not self.ending and len(self.wire) <= room:
                self._receive(room + 1 - len(self.wire))

    def catch_up(self, written: int, ended: bool) -> None:
        """Wait for all that the server says it has done."""
        self._socket.settimeout(_LOCK_STEP_PATIENCE)
        while not self.ending and (ended or self._received < written):
            self._receive(1 << 16)

    def send_fin(self) -> None:
        self.is_open = False
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        self.is_open = False
        self._socket.close()

    def _receive(self, size: int) -> None:
        try:
            data = self._socket.recv(size)
        except ConnectionError:
            self.ending = "rst"
            return
        self.wire += data
        self._received += len(data)
        if not data:
            self.ending = "fin"
