"""A client's connection: `http` reads its request, and the plan writes to it directly."""

import asyncio
import fcntl
import math
import socket
import struct
import sys
import termios
from typing import cast

from rig.server.behaviour import USUAL_WINDOW

_SEND_BUFFER = 16384
_LINGER_TIME = 30.0
_FIRST_POLL, _LONGEST_POLL = 0.001, 0.05
_SO_NWRITE = 0x1024
# The socket option that tells of a connection, and where in its answer the peer's window stands.
_TCP_INFO, _WINDOW_AT = (0x106, 28) if sys.platform == "darwin" else (11, 228)
_HALF_CLOSE_TIME, _WATCH_INTERVAL, _LONGEST_SILENCE = 0.25, 1.0, 60.0


class Connection(asyncio.Protocol):
    """Counts what is written and what the peer's kernel has acknowledged."""

    def __init__(self, http: asyncio.Protocol, registry: dict[int, "Connection"]) -> None:
        self._http, self._registry = http, registry
        self.received = self.written = 0
        self.is_lost = self.has_client_closed = False
        self._linger: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._socket = transport.get_extra_info("socket")
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER)
        # A client that has already gone has no address.
        self._port = (transport.get_extra_info("peername") or ("", 0))[1]
        self._registry[self._port] = self
        self._http.connection_made(transport)

    def data_received(self, data: bytes) -> None:
        self.received += len(data)
        self._http.data_received(data)

    def eof_received(self) -> bool:
        self.has_client_closed = True
        self._transport.abort()
        return False

    def connection_lost(self, error: Exception | None) -> None:
        self.is_lost = True
        if self._linger:
            self._linger.cancel()
        self._http.connection_lost(error)
        self._leave_registry()

    @property
    def has_ended(self) -> bool:
        """The kernel has been told that nothing more will be sent."""
        return self.is_lost or (self._linger is not None and not self.unsent)

    @property
    def unsent(self) -> int:
        """What the kernel has not taken yet."""
        return self._transport.get_write_buffer_size()

    @property
    def acknowledged(self) -> int:
        if self._transport.is_closing():
            return 0
        if sys.platform == "darwin":
            in_kernel = self._socket.getsockopt(socket.SOL_SOCKET, _SO_NWRITE)
        else:
            (in_kernel,) = struct.unpack("i", fcntl.ioctl(self._socket, termios.TIOCOUTQ, bytes(4)))
        return self.written - self.unsent - int(in_kernel)

    @property
    def window(self) -> int:
        """How many bytes the peer last said that it has room for. Linux tells since 5.4."""
        if self._transport.is_closing():
            return USUAL_WINDOW
        told = self._socket.getsockopt(socket.IPPROTO_TCP, _TCP_INFO, _WINDOW_AT + 4)
        return int.from_bytes(told[_WINDOW_AT:], sys.byteorder) or USUAL_WINDOW

    async def wait_until_acknowledged(self, count: int) -> None:
        waited = 0.0
        while self.acknowledged < count:
            # A client that has stopped reading should not keep a core busy.
            waited += (pause := min(max(_FIRST_POLL, waited / 50), _LONGEST_POLL))
            await asyncio.sleep(pause)

    def write(self, data: bytes) -> None:
        if self._transport.is_closing():
            raise ConnectionResetError
        self.written += len(data)
        self._transport.write(data)

    def close(self) -> None:
        """Send FIN, and go on reading: a late byte for a closed socket would draw a reset."""
        self._linger = asyncio.get_running_loop().call_later(_LINGER_TIME, self._transport.close)
        try:
            self._transport.write_eof()
        except OSError:
            self.has_client_closed = True
            self._transport.abort()

    def reset(self) -> None:
        if not (self._transport.is_closing() or self.has_ended):
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self._transport.abort()

    def _leave_registry(self) -> None:
        if self._registry.get(self._port) is self:
            del self._registry[self._port]


class HalfClosingConnection(Connection):
    """For clients like `nc -N`, which send FIN right behind the request and then listen.

    A later FIN still means that the client has given up.
    """

    _asked_at = -math.inf

    def data_received(self, data: bytes) -> None:
        self._asked_at = asyncio.get_running_loop().time()
        super().data_received(data)

    def eof_received(self) -> bool:
        now = asyncio.get_running_loop().time()
        if self.has_ended or now - self._asked_at > _HALF_CLOSE_TIME:
            return super().eof_received()
        self._watch(self.written, now)
        return True

    def _watch(self, written: int, since: float) -> None:
        """The loop no longer reads this socket, so it would not notice the client leaving."""
        if self.has_ended:
            self._transport.close()
            return
        loop = asyncio.get_running_loop()
        since = since if written == self.written else loop.time()
        is_broken = self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
        if is_broken or loop.time() - since > _LONGEST_SILENCE:
            self.reset()
        else:
            loop.call_later(_WATCH_INTERVAL, self._watch, self.written, since)
