"""The board's end of gdb's remote protocol. simavr's own would listen on every interface."""

import contextlib
import ctypes
import re
import select
import socket
import time

from rig.virtual.machine import Machine

_PACKET = re.compile(rb"\x03|\$([^#]*)#..")
_RAM, _RAM_SIZE = 0x800000, 1 << 16
# r0 to r31, SREG, SP and PC.
_REGISTERS_SIZE = 32 + 1 + 2 + 4
_INTERRUPTED, _TRAPPED, _CRASHED, _OK, _REFUSED = "S02", "S05", "S0b", "OK", "E01"
# The longest that a held board keeps its owner waiting for an answer.
_TURN = 0.05


class GdbServer:
    """It has no thread: the board's process gives it turns."""

    def __init__(self, machine: Machine) -> None:
        self._machine, self._core = machine, machine.core
        self._listener: socket.socket | None = None
        self._client: socket.socket | None = None
        self._unread = b""
        self._watched: list[int] = []
        self._held_since = self._held_before = 0.0
        self._core.hook("debug_stop", self._stop_at_break)

    def hold_for_gdb(self) -> int:
        """Stop the board until gdb has come and lets it go. Gives the port."""
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._hold(_TRAPPED)
        return int(self._listener.getsockname()[1])

    def heed_breakpoints(self, is_on: bool) -> None:
        self._core["debugging"] = is_on and bool(self._listener or self._client)

    def unheld_time(self) -> float:
        """A monotonic clock that stands still while the board is held."""
        return (self._held_since if self._core.is_held else time.monotonic()) - self._held_before

    def dismiss_gdb(self) -> None:
        self._send("W00")
        self._detach()

    def take_turn(self) -> None:
        if not (source := self._client or self._listener):
            return
        if not select.select([source], [], [], _TURN if self._core.is_held else 0)[0]:
            return
        if self._listener:
            with self._listener:
                self._client, self._listener = self._listener.accept()[0], None
            self._client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            return
        try:
            data = source.recv(4096)
        except ConnectionError:
            data = b""
        if not data:
            self._detach()
        self._unread += data
        while packet := _PACKET.search(self._unread):
            self._unread = self._unread[packet.end() :]
            self._take(packet[1])

    def _take(self, command: bytes | None) -> None:
        if command is None:
            self._hold(_INTERRUPTED)
            return
        self._write(b"+")
        try:
            answer = self._answer(command[:1].decode(), command[1:].decode())
        except (ValueError, IndexError):
            answer = _REFUSED
        if answer is not None:
            self._send(answer)

    def _answer(self, letter: str, rest: str) -> str | None:
        """An empty answer says that the command is not known. None comes when the board stops."""
        match letter:
            case "?":
                return _TRAPPED
            case "g":
                registers = ctypes.create_string_buffer(_REGISTERS_SIZE)
                self._core.c.debug_read_registers(registers)
                return registers.raw.hex()
            case "G" if len(rest) == 2 * _REGISTERS_SIZE:
                self._core.c.debug_write_registers(bytes.fromhex(rest))
                return _OK
            case "m":
                return self._memory(rest).hex() or _REFUSED
            case "M":
                span, data = rest.split(":")
                self._memory(span, is_written=True)[:] = bytes.fromhex(data)
                return _OK
            case "Z" | "z":
                return self._set_point(letter == "Z", *_numbers(rest))
            case "c" | "s" | "C" | "S":
                self._resume(for_one_step=letter in "sS")
                return None
            case "D" | "k":
                self._send(_OK)
                self._detach()
                return None
        # So that gdb lets the board go on when it quits, and does not ask to kill it.
        return "1" if (letter, rest) == ("q", "Attached") else ""

    def _memory(self, span: str, is_written: bool = False) -> memoryview:
        address, length = _numbers(span)
        if address < _RAM and not is_written:
            return self._machine.flash[address : address + length]
        if address < _RAM:
            raise ValueError("the image is tested as it is")
        ram = (ctypes.c_uint8 * _RAM_SIZE).from_address(self._core.c.debug_memory())
        return memoryview(ram).cast("B")[address - _RAM : address - _RAM + length]

    def _set_point(self, is_set: bool, kind: int, address: int, length: int) -> str:
        if kind <= 1:
            self._core["debug_breakpoints"][address // 2] = is_set
            return _OK
        if kind != 2:
            return ""
        table, span = self._core["debug_watched"], range(address - _RAM, address - _RAM + length)
        if is_set and len(self._watched) + length > len(table):
            return _REFUSED
        for each in span:
            (self._watched.append if is_set else self._watched.remove)(each)
        table[: len(self._watched)] = self._watched
        self._core["debug_watched_count"] = len(self._watched)
        return _OK

    def _stop_at_break(self, changed: int, has_crashed: bool) -> None:
        watched = f"T05watch:{_RAM + changed:x};" if changed >= 0 else _TRAPPED
        self._hold(_CRASHED if has_crashed else watched)

    def _hold(self, reason: str) -> None:
        if not self._core.is_held:
            self._core.is_held, self._held_since = True, time.monotonic()
            self._core.interrupt()
            self._send(reason)

    def _resume(self, for_one_step: bool = False) -> None:
        if self._core.is_held:
            self._core.is_held = False
            self._held_before += time.monotonic() - self._held_since
        self._core.c.debug_resume(for_one_step)

    def _detach(self) -> None:
        for each in (self._client, self._listener):
            if each:
                each.close()
        self._client = self._listener = None
        self._core["debugging"] = False
        self._resume()

    def _send(self, text: str) -> None:
        self._write(f"${text}#{sum(text.encode()) % 256:02x}".encode())

    def _write(self, data: bytes) -> None:
        if self._client:
            with contextlib.suppress(ConnectionError):
                self._client.sendall(data)


def _numbers(text: str) -> list[int]:
    return [int(number, 16) for number in text.split(",")]
