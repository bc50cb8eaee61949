"""Download code with one bug each, on a simulated socket. It shares nothing with `rig.causes`."""

import random
import re
from collections import deque
from collections.abc import Iterator

from rig.server import Exchange, Plan
from rig.server.exchange import Write
from rig.server.request import Request
from rig.server.responses import respond
from rig.server.steps import ENDINGS, steps_of

_SEGMENT = 1460


def served(plan: Plan, attempt: int = 1, first: int = 0) -> Exchange:
    """The record that the server makes of one request, without a network."""
    request = Request(fields={"range": f"bytes={first}-"} if first else {})
    response = respond(plan.behaviour(attempt, request)[0])
    exchange = Exchange(0, attempt=attempt, status=response.status, response=response)
    for step in steps_of(response, plan.rate):
        if step.data:
            exchange.sent += step.data
            exchange.writes.append(Write(0, len(exchange.sent), step.offset))
        elif step.event in ENDINGS:
            exchange.ending = step.event
    return exchange


class Socket:
    """`lag` is the chance that one more packet has come by the time the client looks."""

    def __init__(self, exchange: Exchange, rng: random.Random, lag: float, ring: int) -> None:
        self._rng, self._lag, self._ring = rng, lag, ring
        self._coming: deque[bytes] = deque()
        self.held, self.taken, start = b"", 0, 0
        for write in exchange.writes:
            for at in range(start, write.on_wire, _SEGMENT):
                self._coming.append(bytes(exchange.sent[at : min(at + _SEGMENT, write.on_wire)]))
            start = write.on_wire

    @property
    def has_closed(self) -> bool:
        return not self._coming

    def read(self, size: int) -> bytes:
        """Waits for data; nothing means the end."""
        if not self.held and self._coming:
            self.held = self._coming.popleft()
        while self._coming and len(self.held) + len(self._coming[0]) <= self._ring:
            if self._rng.random() >= self._lag:
                break
            self.held += self._coming.popleft()
        data, self.held = self.held[:size], self.held[size:]
        self.taken += len(data)
        return data

    def line(self) -> bytes:
        line = b""
        while not line.endswith(b"\n") and (byte := self.read(1)):
            line += byte
        return line


class Client:
    """`reads` yields the blocks that it passes on to its parser or its file."""

    def __init__(self, bug: str, plan: Plan, rng: random.Random) -> None:
        self._bug, self._plan, self._rng = bug, plan, rng
        self._size = rng.choice([16, 32, 48, 64, 80, 100, 128, 256, 512, 1024, 2048])
        self._lag, self._ring = rng.choice([0, 0, 0.05, 0.3]), rng.choice([2048, 8192])
        self.exchanges: list[Exchange] = []

    def reads(self) -> Iterator[bytes]:
        bug, kept = self._bug, 0
        for data in self._attempt(0):
            kept += len(data)
            yield data
        if bug == "resume repeats":
            yield from self._attempt(max(kept - self._rng.choice([1, kept % 512, 64]), 1))
        elif bug == "resume skips":
            yield from self._attempt(kept + self._rng.choice([1, self._size]))
        elif bug in ("restart appended", "versions spliced"):
            yield from self._attempt(kept)

    def _attempt(self, first: int) -> Iterator[bytes]:
        self.exchanges.append(served(self._plan, len(self.exchanges) + 1, first))
        socket = Socket(self.exchanges[-1], self._rng, self._lag, self._ring)
        headers = self._headers(socket)
        length = re.search(rb"(?i)content-length: *(\d+)", headers)
        if b"chunked" in headers and self._bug != "chunks not decoded":
            yield from self._chunks(socket)
        elif length and self._bug in ("length in 16 bits", "length in 8 bits"):
            yield from self._body(socket, int(length[1]) % (256 if " 8 " in self._bug else 65536))
        else:
            yield from self._body(socket, 1 << 30)

    def _headers(self, socket: Socket) -> bytes:
        bug, headers = self._bug, b""
        if bug == "headers not skipped":
            return headers
        if bug == "headers read in blocks":
            while b"\r\n\r\n" not in headers:
                headers += socket.read(self._size)
            return headers
        if bug == "last header line unread":
            for _ in range(self._rng.randint(1, 4)):
                socket.line()
            return headers
        while (line := socket.line()).strip() or (headers[9:10] == b"1" and bug != "1xx is final"):
            headers = headers + line if line.strip() else b""
        if bug == "byte read after headers":
            socket.read(1)
        return headers

    def _chunks(self, socket: Socket) -> Iterator[bytes]:
        while size := int(socket.line().partition(b";")[0], 16):
            yield from self._body(socket, size)
            ending = socket.line()
            if self._bug == "chunk's CRLF kept":
                yield ending
        if self._bug == "trailers kept":
            yield from self._body(socket, 1 << 30)

    def _body(self, socket: Socket, left: int) -> Iterator[bytes]:
        bug, rng, buffer = self._bug, self._rng, bytearray(self._size)
        unlucky = rng.randrange(len(self._plan.body) // 2)
        while left and (data := socket.read(min(self._size, left))):
            left -= len(data)
            is_dry, is_unlucky = not socket.held, 0 <= socket.taken - unlucky - 200 < len(data)
            wrap = -(socket.taken - len(data)) % self._ring
            buffer[: len(data)] = data
            match bug:
                case "last byte of a read lost":
                    data = data[:-1]
                case "first byte of a read lost":
                    data = data[1:]
                case "last byte of a read doubled":
                    data += data[-1:]
                case "byte lost when dry" if is_dry and not socket.has_closed:
                    socket.read(1)
                case "byte lost now and then" if is_dry and rng.random() < 0.2:
                    data = data[:-1]
                case "byte doubled when dry" if is_dry:
                    data += data[-1:]
                case "-1 stored" if is_dry and not socket.has_closed:
                    data += b"\xff" * rng.choice([1, 1, 1, 3, 40])
                case "terminator stored":
                    data += b"\0"
                case "whole buffer stored":
                    data = bytes(buffer)
                case "read printed as a string":
                    data = data.partition(b"\0")[0]
                case "signed char":
                    data = bytes(byte for byte in data if byte < 128)
                case "ring loses a byte" if wrap < len(data):
                    data = data[:wrap] + data[wrap + 1 :]
                case "ring overrun" if wrap < len(data):
                    data = data[:wrap] + rng.randbytes(len(data) - wrap)
                case "one read lost" if is_unlucky:
                    data = b""
                case "one read twice" if is_unlucky:
                    data *= 2
                case "ends when dry" if is_dry and socket.taken > unlucky:
                    left = 0
                case "ends at close" if socket.has_closed:
                    left = 0
                case "bit flipped" if is_unlucky:
                    data = bytes([data[0] ^ 4]) + data[1:]
                case "reads reversed" if is_unlucky:
                    data = data[::-1]
                case "reads trimmed":
                    data = data.strip()
                case "two bytes lost when dry" if is_dry:
                    data = data[:-2]
                case "words swapped":
                    data = re.sub(rb"(?s)(.)(.)", rb"\2\1", data)
            yield data
