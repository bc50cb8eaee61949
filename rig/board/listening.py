"""A sketch that runs on a connected board, heard through its serial port alone."""

import asyncio
import contextlib
import math
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field

from rig.board import ports
from rig.board.base import TRANSMIT_BUFFER, Watch
from rig.board.link import Link
from rig.server import Plan
from rig.server.lock_step import BoardEvent
from rig.server.running import Server, Serving

# From a reset to the start of the sketch, with the slowest bootloader.
BOOT_TIME = 1.5
# An FTDI bridge keeps bytes back for 16 ms, and a port on another machine adds the network.
_USB_LATENCY, _REMOTE_LATENCY = 0.025, 0.075
# Inside a line more is likely to come, so a longer silence is needed to believe in its end.
_MID_LINE_PAUSE = 0.1
_LONGEST_DELAY = 0.25
# Enough to tell a wrong speed, and no burden in a run of days.
_KEPT_PRINTS = 1 << 20


@dataclass
class HeldReply:
    """A reply that waits for the serial output that was under way when its request came.

    Only what a read has shown counts, never the time that has passed: the host may have been busy.
    """

    since: float
    byte_time: float
    latency: float
    released: Future[None] = field(default_factory=Future)
    _last_byte: float = -math.inf
    _later_bytes: int = 0

    def is_due(self, began: float, ended: float, data: bytes, is_mid_line: bool) -> bool:
        """Take note of a read, which gave all that had come when it `began`."""
        if data:
            self._last_byte = ended
        if began > self.since + self.latency:
            # The first of these reads may still hold any amount from before.
            self._later_bytes += len(data) if self._later_bytes else 1
        quiet = 4 * self.byte_time + self.latency + _MID_LINE_PAUSE * is_mid_line
        return (
            began > max(self.since, self._last_byte) + quiet
            or self._later_bytes > TRANSMIT_BUFFER + 1
            or began > self.since + TRANSMIT_BUFFER * self.byte_time + _LONGEST_DELAY
        )


class HeardSketch:
    """The `RunningSketch` of a connected board. Its thread reads also while nobody watches."""

    serving: Serving
    starts_at = BOOT_TIME

    def __init__(self, link: Link, typed: Iterable[tuple[float, bytes]]) -> None:
        self._link, self._typed = link, deque(sorted(typed))
        self.printed = bytearray()
        self._events: list[BoardEvent] = []
        self._asking: deque[HeldReply] = deque()
        self._held: list[HeldReply] = []
        self._lock = threading.Lock()
        self._watch: Watch | None = None
        self._until = math.inf
        self._over, self._stop = threading.Event(), threading.Event()
        self._failure: Exception | None = None

    @contextlib.contextmanager
    def started(self, server: Server, plan: Plan) -> Iterator[None]:
        # First, or the sketch's last run would find the new plan.
        self._link.reset()
        with server.play(plan, any_path=True, before_reply=self._hold_reply) as self.serving:
            reader = threading.Thread(target=self._listen, name="tagrig serial", daemon=True)
            reader.start()
            try:
                yield
            finally:
                self._stop.set()
                reader.join()

    def now(self) -> float:
        return self.serving.now()

    def write(self, data: bytes) -> None:
        if not self.printed:
            # The bootloader would take it.
            time.sleep(max(BOOT_TIME - self.now(), 0))
        self._link.write(data)

    def run(self, watch: Watch, until: float = math.inf) -> None:
        with self._lock:
            if not self._failure:
                self._watch, self._until = watch, until
                self._over.clear()
        try:
            self._over.wait()
        finally:
            with self._lock:
                self._watch = None
        if self._failure:
            raise self._failure

    async def _hold_reply(self) -> None:
        latency = _REMOTE_LATENCY if ports.is_remote(self._link.port) else _USB_LATENCY
        reply = HeldReply(time.monotonic(), 10 / self._link.baud, latency)
        self._asking.append(reply)
        await asyncio.wrap_future(reply.released)

    def _listen(self) -> None:
        try:
            while not self._stop.is_set():
                self._read()
        except Exception as error:
            with self._lock:
                self._failure = error
                self._over.set()

    def _read(self) -> None:
        began, data, ended, now = time.monotonic(), self._link.read(), time.monotonic(), self.now()
        while self._typed and self._typed[0][0] + BOOT_TIME <= now:
            self._link.write(self._typed.popleft()[1])
        if data:
            self.printed += data
            del self.printed[:-_KEPT_PRINTS]
            self._events.append(BoardEvent(now, "serial", data))
        with self._lock:
            if watch := self._watch:
                events, self._events, serving = self._events, [], self.serving
                is_over = watch(now, events, list(serving.exchanges), serving.is_busy)
                if is_over or began - ended + now >= self._until:
                    self._watch = None
                    self._over.set()
        while self._asking:
            self._held.append(self._asking.popleft())
        is_mid_line = self.printed[-1:] not in b"\n"
        for reply in [each for each in self._held if each.is_due(began, ended, data, is_mid_line)]:
            self._held.remove(reply)
            if reply.released.set_running_or_notify_cancel():
                reply.released.set_result(None)
