"""Taking the steps of one response on one connection, and recording them."""

import asyncio
import contextlib
from bisect import bisect_right
from collections.abc import Iterable

from rig.server.connection import Connection
from rig.server.exchange import Exchange, Write
from rig.server.pace import Pace
from rig.server.step import ENDINGS, NOTABLE_PAUSE, Step
from rig.server.timeline import Timeline

# The most that may be unacknowledged: more would hide a stall in the kernel's backlog.
_WINDOW = 12288
# How long a client may acknowledge nothing before it counts as having stopped reading.
_ACKNOWLEDGEMENT_TIME = 30.0


class Delivery:
    def __init__(self, connection: Connection, exchange: Exchange, timeline: Timeline) -> None:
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

    async def play(self, steps: Iterable[Step]) -> None:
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

    async def _write(self, step: Step, pace: Pace) -> None:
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

    async def _interrupt(self, step: Step) -> None:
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
