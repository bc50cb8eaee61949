"""What the host asks of a download, and what the board says of it."""

import itertools
import random
import socket
import time
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from urllib.parse import quote, urlsplit

from rig.board.frames import Frame
from rig.board.protocol.statuses import warnings_of
from rig.errors import FirmwareError, UsageError

MAX_URL = 160
# Not the module's own generator: a test that seeds that one must not repeat a stamp.
_random = random.SystemRandom()
# A port that comes again within a minute may meet the server's TIME_WAIT. So each download has a
# block of its own, and the clock puts a run's first block past those of the run before.
_FIRST_PORT, _PORTS_A_BLOCK, _BLOCKS = 10_000, 64, 850
_blocks = itertools.count(int(time.time() * 7))


@dataclass(frozen=True)
class Target:
    address: str
    port: int
    host: str
    path: str


def resolve(url: str) -> Target:
    """Split a URL for the board, which has no resolver."""
    try:
        parts = urlsplit(url)
        port = 80 if parts.port is None else parts.port
        name = (parts.hostname or "").encode("idna").decode()
    except ValueError as error:
        raise UsageError(f"bad URL {url!r}: {error}") from error
    if parts.scheme == "https":
        raise UsageError("https:// is not supported: the board has no TLS; use an http:// URL")
    if parts.scheme != "http" or not name or not port:
        raise UsageError(f"bad URL {url!r}: it must look like http://HOST[:PORT]/PATH")
    if parts.username is not None:
        raise UsageError("the board cannot send a user name or password; remove them from the URL")
    host = name if port == 80 else f"{name}:{port}"
    target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    path = quote(target, safe="%/?:@!$&'()*+,;=[]|^", errors="surrogateescape")
    if len(host + path) > MAX_URL:
        raise UsageError(f"host and path are {len(host + path)} bytes; the board takes {MAX_URL}")
    try:
        return Target(socket.gethostbyname(name), port, host, path)
    except OSError as error:
        raise FirmwareError(f"cannot find an IPv4 address for {name}: {error}") from error


@dataclass(frozen=True)
class Placement:
    """What keeps an old file, or its freed clusters, from passing for a new one."""

    stamp: int
    start: int

    @classmethod
    def fresh(cls) -> "Placement":
        # The stamp is stored as the file's creation time, so it must be a real date.
        moment = datetime(1980, 1, 1) + timedelta(seconds=_random.randrange(2**30))
        return cls(_fat_time(moment), _random.getrandbits(31))


def get_fields(target: Target, placement: Placement) -> dict[str, object]:
    return {
        "IP": target.address,
        "PORT": target.port,
        "HOST": target.host,
        "PATH": target.path,
        "SOURCE": _FIRST_PORT + next(_blocks) % _BLOCKS * _PORTS_A_BLOCK,
        "STAMP": placement.stamp,
        "START": placement.start,
        "TIME": _fat_time(max(datetime.now(), datetime(1980, 1, 1))),
    }


def _fat_time(moment: datetime) -> int:
    date = (moment.year - 1980) << 9 | moment.month << 5 | moment.day
    return date << 16 | moment.hour << 11 | moment.minute << 5 | moment.second // 2


@dataclass(frozen=True)
class CardFile:
    """`codes` may be only the first of the file's `size` bytes."""

    codes: bytes
    size: int
    stamp: int | None = None


@dataclass(frozen=True)
class Reply:
    """A download's result. Other firmware may leave out all but the status."""

    status: str | None = None
    http_status: int | None = None
    body_bytes: int | None = None
    file_size: int | None = None
    attempts: int | None = None
    board_time: float | None = None
    transfer_time: float | None = None
    peak_stack: int | None = None
    first_cluster: int | None = None
    warnings: tuple[str, ...] = field(default=(), kw_only=True)
    # The speeds and fallbacks in use: the card's SPI clock in Hz, whether it checks what it is
    # sent, and whether the Ethernet chip has to be read a byte at a time.
    card_clock: int | None = field(default=None, kw_only=True)
    card_checks_crc: bool | None = field(default=None, kw_only=True)
    chip_is_polled: bool | None = field(default=None, kw_only=True)

    @classmethod
    def from_frame(cls, frame: Frame) -> "Reply":
        total_ms, transfer_us = frame.optional("MS"), frame.optional("US")
        if total_ms is not None and transfer_us is not None:
            # The microsecond count wraps every 71 minutes; the milliseconds say how often.
            transfer_us += max(total_ms * 1000 - transfer_us, 0) // 2**32 * 2**32
        kilohertz, crc, polled = map(frame.optional, ("KHZ", "CRC", "POLLED"))
        return cls(
            frame.fields.get("STATUS", "no_status"),
            frame.optional("HTTP"),
            frame.optional("BYTES"),
            frame.optional("SIZE"),
            frame.optional("ATTEMPTS"),
            None if total_ms is None else total_ms / 1e3,
            None if transfer_us is None else transfer_us / 1e6,
            frame.optional("STACK"),
            frame.optional("CLUSTER"),
            warnings=warnings_of(frame.fields),
            card_clock=None if kilohertz is None else kilohertz * 1000,
            card_checks_crc=None if crc is None else bool(crc),
            chip_is_polled=None if polled is None else bool(polled),
        )
