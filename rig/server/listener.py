"""The server's port, which on Linux stays its own while it refuses connections."""

import asyncio
import contextlib
import errno
import socket
import sys
from collections.abc import Callable, Iterator

from rig.errors import BenchError
from rig.server.behaviour import SEGMENT


class Listener:
    def __init__(self, host: str, port: int) -> None:
        self.host, self.port, self.is_any_port = host, port, not port
        self._server: asyncio.Server | None = None
        self._bind()

    async def accept(self, make_connection: Callable[[], asyncio.Protocol]) -> None:
        if not self._server:
            loop = asyncio.get_running_loop()
            if self._socket.fileno() < 0:
                self._bind()
            # Connections inherit this, and so do not block the next bind while they linger.
            self._share_port(True)
            with self._explaining():
                self._server = await loop.create_server(
                    make_connection, sock=self._socket, start_serving=False
                )
                # Apart, so that `refuse` finds the server even if this wait is cancelled.
                await self._server.start_serving()

    def refuse(self) -> None:
        if self._server:
            # Closing is not enough while another thread's child process holds a copy.
            with contextlib.suppress(OSError):
                self._socket.shutdown(socket.SHUT_RD)
            self._server.close()
            self._server = None
            self._bind()
        # Elsewhere, a socket that is bound and does not listen drops a SYN without an answer.
        if sys.platform != "linux":
            self._socket.close()

    def renew(self) -> None:
        """Move to a fresh port, unless one was chosen.

        Ended connections stay in TIME_WAIT for a minute, and a board that comes from the same
        source port again may get no answer.
        """
        if self.is_any_port:
            with self._socket:
                self.port = 0
                self._bind()

    def close(self) -> None:
        self._socket.close()

    def _bind(self) -> None:
        self._socket = socket.socket()
        # Loopback's 64 KB segments and a small send buffer would stall on delayed ACKs.
        with contextlib.suppress(OSError):
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, SEGMENT)
        # Until it listens, a socket with SO_REUSEADDR would let another server take its port.
        with self._explaining():
            try:
                self._socket.bind((self.host, self.port))
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
                self._share_port(True)
                self._socket.bind((self.host, self.port))
                self._share_port(False)
        self.port = self._socket.getsockname()[1]

    def _share_port(self, is_shared: bool) -> None:
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, is_shared)

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._socket.close()
            raise BenchError(
                f"cannot serve on {self.host}:{self.port}: {error.strerror}"
            ) from error
