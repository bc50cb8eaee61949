"""Taking the steps of one response on one connection, in time, and recording them."""

import asyncio
import contextlib
import math
from bisect import bisect_right
from collections.abc import Callable, Iterable
from typing import Any

from rig.server.connection import Connection
from rig.server.exchange import Exchange, Write
from rig.server.steps import ENDINGS, NOTABLE_PAUSE, ReplyStep

_MOST_ENTRIES = 5000
# Time lost to a busy host is made up at this multiple of the rate, rather than in one burst.
_CATCH_UP = 2
# Timers are about this coarse, so shorter waits can only be kept on average.
_TIMER_SLACK = 0.002
_MOST_OWED = 0.02
# The most that may be unacknowledged: more would hide a stall in the kernel's backlog.
_WINDOW = 12288
# How long a client may acknowledge nothing before it counts as having stopped reading.
_ACKNOWLEDGEMENT_TIME = 30.0


class ServerTimeline:
    """What the server did when, thinned for people and plots."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock, self._start = clock, clock()
        self.entries: list[dict[str, Any]] = []

    def now(self) -> float:
        return self._clock() - self._start

    def note(self, attempt: int, event: str, offset: int, acknowledged: int, **facts: int) -> None:
        time = self.now()
        last = self.entries[-1] if self.entries else {}
        # Writes are thinned, the more the longer a download lasts.
        is_routine = event in ("write", "head") and event == last.get("event")
        if is_routine and time - last["time"] < 0.002 + time / 100:
            return
        if len(self.entries) < _MOST_ENTRIES:
            entry = {"attempt": attempt, "event": event, "offset": offset, "acked": acknowledged}
            self.entries.append({"time": round(time, 6), **entry, **facts})


class Pace:
    """A schedule that starts with the first write and does not drift, yet is never in a rush."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._due: float | None = None
        self._earliest = -math.inf

    def delay(self, wait: float) -> float:
        """How long to sleep before a write that is planned `wait` after the last."""
        now = self._clock()
        self._due = (now if self._due is None else self._due) + wait
        self._earliest = max(self._earliest, now - _TIMER_SLACK) + wait / _CATCH_UP
        return max(self._due, self._earliest, now) - now

    def restart(self) -> None:
        """A planned pause is not made up for."""
        self._due = None

    def forgive(self) -> None:
        """Nor is the time that a client slower than the rate has cost."""
        if self._due is not None:
            self._due = max(self._due, self._clock() - _MOST_OWED)


class ReplySender:
    def __init__(
        self, connection: Connection, exchange: Exchange, timeline: ServerTimeline
    ) -> None:
        self._connection, self._exchange, self._timeline = connection, exchange, timeline
        # It hangs by plan, or the client has stopped reading.
        self.is_waiting_for_ever = False

    def record(self, event: str, **facts: int) -> None:
        exchange, writes = self._exchange, self._exchange.writes
        exchange.acknowledged = max(exchange.acknowledged, self._connection.acknowledged)
        arrived = bisect_right(writes, exchange.acknowledged, key=lambda write: write.on_wire)
        written = writes[-1].offset if writes else 0
        acknowledged = writes[arrived - 1].offset if arrived else 0
        self._timeline.note(exchange.attempt, event, written, acknowledged, **facts)

    async def play(self, steps: Iterable[ReplyStep]) -> None:
        pace = Pace(self._timeline.now)
        try:
            for step in steps:
                if step.data:
                    await self._write(step, pace)
                elif step.event == "pause":
                    if step.wait >= NOTABLE_PAUSE:
                        self.record("stall")
                    await asyncio.sleep(pace.delay(step.wait))
                else:
                    await self._interrupt(step)
                    pace.restart()
        except (asyncio.CancelledError, ConnectionError):
            self.record("gone")
            if not self._exchange.ending:
                self._end("gone")
            raise

    async def _write(self, step: ReplyStep, pace: Pace) -> None:
        connection, exchange = self._connection, self._exchange
        # Even a wait of zero gives other clients their turn.
        await asyncio.sleep(pace.delay(step.wait))
        if connection.written - connection.acknowledged > _WINDOW:
            enough = connection.written - _WINDOW * 2 // 3
            self.is_waiting_for_ever = not await self._wait_while_reading(enough)
            await connection.wait_until_acknowledged(enough)
            self.is_waiting_for_ever = False
            pace.forgive()
        connection.write(step.data)
        exchange.sent += step.data
        exchange.writes.append(Write(self._timeline.now(), connection.written, step.offset))
        exchange.looks_complete |= step.is_whole
        self.record(step.event)

    async def _wait_while_reading(self, count: int) -> bool:
        """Whether the client acknowledges so many bytes before it stops making progress."""
        connection, before = self._connection, -1
        while before < (now := connection.acknowledged) < count:
            before = now
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_ACKNOWLEDGEMENT_TIME):
                    await connection.wait_until_acknowledged(count)
        return now >= count

    async def _interrupt(self, step: ReplyStep) -> None:
        connection = self._connection
        await self._wait_while_reading(connection.written)
        self.record(step.event)
        await asyncio.sleep(step.wait)
        if step.event not in ENDINGS:
            return
        self._exchange.looks_complete |= step.is_whole
        self._end(step.event)
        if step.event == "hang":
            self.is_waiting_for_ever = True
            await asyncio.Event().wait()
        elif step.event == "reset":
            connection.reset()
        else:
            connection.close()

    def _end(self, ending: str) -> None:
        self._exchange.ended_at, self._exchange.ending = self._timeline.now(), ending
