"""Frames of the serial protocol (docs/protocol.md), without any I/O."""

import binascii
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from rig.errors import FirmwareError

MAX_BLOCK = 512
_MAX_LINE = 512
_CRC_START = 0xFFFF
_FRAME = re.compile(rb"\$([0-9A-F]{4},[^$*\n]{1,%d})\*([0-9A-F]{4})\r?\n" % _MAX_LINE)
# "d", "!" and the space are commands to the bootloaders.
_ESCAPED = re.compile(rb"[^\x22-\x7e]|[d$,*%]")


@dataclass(frozen=True)
class Frame:
    id: int
    kind: str
    fields: Mapping[str, str] = field(default_factory=dict)
    payload: bytes = b""

    def optional(self, key: str) -> int | None:
        return self.number(key) if key in self.fields else None

    def number(self, key: str) -> int:
        value = self.fields.get(key, "")
        if not (value.isascii() and value.isdigit()):
            raise FirmwareError(f"the board sent {str(self)!r}, where {key} must be a number")
        return int(value)

    def __str__(self) -> str:
        return ",".join([f"{self.id:04X}", self.kind, *map("=".join, self.fields.items())])


def encode(request_id: int, kind: str, fields: Mapping[str, object]) -> bytes:
    parts = [b"%04X" % request_id, kind.encode()]
    for key, value in fields.items():
        escaped = _ESCAPED.sub(lambda match: b"%%%02X" % ord(match[0]), str(value).encode())
        parts.append(key.encode() + b"=" + escaped)
    body = b",".join(parts)
    return b"$%b*%04X\n" % (body, binascii.crc_hqx(body, _CRC_START))


class Decoder:
    """Turns received bytes into frames, and into `bytes` for whatever is not a sound frame."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> list[Frame | bytes]:
        self._buffer += data
        found: list[Frame | bytes] = []
        while match := _FRAME.search(self._buffer):
            start, end = match.span()
            body, crc = bytes(match[1]), int(match[2], 16)
            frame = _parse(body) if binascii.crc_hqx(body, _CRC_START) == crc else None
            if frame and frame.kind == "DATA":
                length = min(frame.number("N"), MAX_BLOCK) + 2
                block = bytes(self._buffer[end : end + length])
                if len(block) < length:
                    return found
                # A CRC over data and their own CRC is zero. A bad block is scanned again:
                # if bytes were lost, the next frame starts inside it.
                sound = binascii.crc_hqx(block, crc) == 0
                frame = Frame(frame.id, frame.kind, frame.fields, block[:-2]) if sound else None
                end += length if sound else 0
            if noise := bytes(self._buffer[: start if frame else end]):
                found.append(noise)
            if frame:
                found.append(frame)
            del self._buffer[:end]
        # No frame spans a line's end, so the firmware's own prints need not wait for the next one.
        if lines := self._buffer.rfind(b"\n") + 1:
            found.append(bytes(self._buffer[:lines]))
            del self._buffer[:lines]
        if len(self._buffer) > 4 * _MAX_LINE:
            found.append(bytes(self._buffer[: -2 * _MAX_LINE]))
            del self._buffer[: -2 * _MAX_LINE]
        return found

    def flush(self) -> list[Frame | bytes]:
        """Give up on an unfinished frame, once the line has fallen silent."""
        found: list[Frame | bytes] = []
        while match := _FRAME.search(self._buffer):
            found.append(bytes(self._buffer[: match.end()]))
            del self._buffer[: match.end()]
            found += self.feed(b"")
        if self._buffer:
            found.append(bytes(self._buffer))
            self._buffer.clear()
        return found


def _parse(body: bytes) -> Frame:
    # Escaped here, once, so that no control character of the board's reaches a terminal.
    request_id, kind, *pairs = body.decode("latin-1").encode("unicode_escape").decode().split(",")
    fields = {key: value for key, _, value in (pair.partition("=") for pair in pairs)}
    return Frame(int(request_id, 16), kind, fields)
