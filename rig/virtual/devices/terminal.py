"""The pseudo-terminal that stands for the board's USB port, and what can go wrong on it."""

import contextlib
import ctypes
import fcntl
import os
import struct
import termios
import tty

from serial.serialposix import TCGETS2

from rig.virtual.core import Core
from rig.virtual.quirks import Quirks

_IN_OPEN = 0x20
# struct termios2, for its output speed: unlike tcgetattr it knows any baud rate.
_TERMIOS2 = struct.Struct("40xI")
_BACKLOG = 1 << 16
_NOISE = b"\x00\xff\x14\x10AT+GCAP\r\n$0000,HELLO,V=1,BUILD=0*0000\n$12\xfe"


class Terminal:
    def __init__(self, core: Core, quirks: Quirks) -> None:
        self._core, self._quirks = core, quirks
        # Our own end of the slave stays open, so that the port outlives its users.
        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        settings = termios.tcgetattr(self._slave)
        settings[tty.ISPEED] = settings[tty.OSPEED] = termios.B115200
        termios.tcsetattr(self._slave, termios.TCSANOW, settings)
        os.set_blocking(self._master, False)
        self.port = os.ttyname(self._slave)
        libc = ctypes.CDLL(None, use_errno=True)
        self._openings = libc.inotify_init1(os.O_NONBLOCK)
        if libc.inotify_add_watch(self._openings, os.fsencode(self.port), _IN_OPEN) < 0:
            raise OSError(ctypes.get_errno(), f"cannot watch {self.port}")
        self._is_held = False
        self.backlog = bytearray()
        self._noise = b""

    @property
    def descriptors(self) -> list[int]:
        return [] if self._is_held else [self._master, self._openings]

    def hold_port(self, is_held: bool) -> None:
        """A host flushes the port that it has opened, and a fast board could greet before that."""
        self._is_held = is_held

    def was_opened(self) -> bool:
        """A pseudo-terminal has no DTR, so opening it stands for the reset pulse."""
        if self._is_held:
            return False
        try:
            os.read(self._openings, 4096)
        except BlockingIOError:
            return False
        self.backlog.clear()
        self._core.take_output()
        termios.tcflush(self._slave, termios.TCIFLUSH)
        self._noise = _NOISE if self._quirks.use("noise") else b""
        return True

    def pass_input(self, in_firmware: bool) -> int:
        try:
            data = os.read(self._master, 4096)
        except BlockingIOError:
            data = b""
        (baud,) = _TERMIOS2.unpack(fcntl.ioctl(self._slave, TCGETS2, bytes(_TERMIOS2.size)))
        self._core["uart_host_baud"] = max(baud, 1)
        arriving = self._harm(data, "input") if in_firmware else data
        self._core.c.uart_send(arriving, len(arriving))
        return len(data)

    def pass_output(self, in_firmware: bool) -> None:
        if data := self._core.take_output():
            if in_firmware:
                data, self._noise = self._noise + self._harm(data, "output"), b""
            self.backlog += data
            del self.backlog[:-_BACKLOG]
        if self.backlog and not self._is_held:
            with contextlib.suppress(BlockingIOError):
                del self.backlog[: os.write(self._master, self.backlog)]

    def _harm(self, data: bytes, direction: str) -> bytes:
        lose, damage = f"lose-{direction}", f"damage-{direction}"
        if not (self._quirks.get(lose) or self._quirks.get(damage)):
            return data
        kept = (byte for byte in data if not self._quirks.is_due(lose))
        return bytes(byte ^ 0x04 if self._quirks.is_due(damage) else byte for byte in kept)
