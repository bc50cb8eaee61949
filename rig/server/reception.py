"""Receiving one connection's request, and refusing what no server would take."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import cast

from rig.server.connection import Connection
from rig.server.exchange import Exchange, Write
from rig.server.head import DATE, Head
from rig.server.request import LONGEST_HEAD, BadRequest, Request, RequestReader

# As long as nginx waits for the next part of a request.
_REQUEST_TIME = 60.0
_MOST_KEPT, _MOST_WARNINGS = 2 * LONGEST_HEAD, 20

Handler = Callable[[Connection, Request, Exchange], Awaitable[None]]


@dataclass
class Traffic:
    """What all clients did. Each warning stands once."""

    exchanges: list[Exchange] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class Reception(asyncio.Protocol):
    """`handle` gets the whole request, and may raise BadRequest before it writes."""

    def __init__(self, handle: Handler, traffic: Traffic, clock: Callable[[], float]) -> None:
        self._handle, self._traffic, self._clock = handle, traffic, clock
        self._reader: RequestReader | None = RequestReader()
        self._exchange = Exchange(clock())
        self._pending: asyncio.Task[None] | asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._connection = cast(Connection, transport.get_protocol())

    def data_received(self, data: bytes) -> None:
        exchange = self._exchange
        if not exchange.request:
            exchange.requested_at = self._clock()
            self._traffic.exchanges.append(exchange)
        exchange.request += data[: _MOST_KEPT - len(exchange.request)]
        if not (reader := self._reader):
            return
        self._cancel_pending()
        try:
            request = reader.feed(data)
        except BadRequest as error:
            self._refuse(error)
            return
        if not request:
            late = BadRequest(reader.lack, 408)
            self._pending = asyncio.get_running_loop().call_later(_REQUEST_TIME, self._refuse, late)
            return
        warnings = self._traffic.warnings
        warnings[:] = list(dict.fromkeys([*warnings, *reader.warnings]))[:_MOST_WARNINGS]
        self._reader, exchange.requested_at = None, self._clock()
        self._pending = asyncio.create_task(self._answer(request))

    def connection_lost(self, error: Exception | None) -> None:
        self._cancel_pending()
        exchange = self._exchange
        exchange.acknowledged = max(exchange.acknowledged, self._connection.acknowledged)
        if self._reader:
            exchange.refusal = self._reader.lack
        if not exchange.ending:
            exchange.ended_at, exchange.ending = self._clock(), "gone"

    def _cancel_pending(self) -> None:
        if self._pending:
            self._pending.cancel()

    async def _answer(self, request: Request) -> None:
        try:
            with contextlib.suppress(ConnectionError):
                await self._handle(self._connection, request, self._exchange)
        except BadRequest as error:
            self._refuse(error)

    def _refuse(self, error: BadRequest) -> None:
        self._reader, exchange, now = None, self._exchange, self._clock()
        exchange.refusal, exchange.status = str(error), error.status
        fields: dict[str, object] = {"Date": DATE, "Content-Length": 0, "Connection": "close"}
        if error.status == 405:
            fields["Allow"] = "GET, HEAD"
        reply = bytes(Head(error.status, fields))
        with contextlib.suppress(ConnectionError):
            self._connection.write(reply)
            exchange.sent += reply
            exchange.writes.append(Write(now, len(reply), 0))
            exchange.looks_complete, exchange.ended_at, exchange.ending = True, now, "done"
            self._connection.close()
