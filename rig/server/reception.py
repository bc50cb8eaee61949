"""One connection's request: recorded as it came, and then handed on or refused."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import cast

from rig.server.behaviour import DATE, ReplyHeaders
from rig.server.connection import Connection
from rig.server.exchange import Exchange, Write
from rig.server.request import BadRequest, Request, RequestMistake
from rig.server.request_reader import LONGEST_HEADERS, RequestReader

# As long as nginx waits for the next part of a request.
_REQUEST_TIME = 60.0
# A client that has sent something this shortly before the run ends may not have been done.
_SENDING_TIME = 0.5
_MOST_KEPT, _MOST_WARNINGS = 2 * LONGEST_HEADERS, 20

Hook = Callable[[], Awaitable[None]]
Handler = Callable[[Connection, Request, Exchange], Awaitable[None]]


@dataclass
class Traffic:
    """What all clients did. Each warning stands once."""

    exchanges: list[Exchange] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # The first exception of a hook or of the server itself, which ends the serving when it closes.
    error: Exception | None = None


class Reception(asyncio.Protocol):
    """`hold` comes before any reply. `handle` may raise BadRequest before it writes."""

    def __init__(
        self, handle: Handler, hold: Hook, traffic: Traffic, clock: Callable[[], float]
    ) -> None:
        self._handle, self._hold, self._traffic, self._clock = handle, hold, traffic, clock
        self._exchange, self._reader = Exchange(clock()), RequestReader()
        self._heard_at = clock()
        self._timer: asyncio.TimerHandle | None = None
        self._answering: asyncio.Task[None] | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._connection = cast(Connection, transport.get_protocol())

    def data_received(self, data: bytes) -> None:
        exchange, reader, self._heard_at = self._exchange, self._reader, self._clock()
        if not exchange.request:
            exchange.requested_at = self._heard_at
            self._traffic.exchanges.append(exchange)
            self._watch()
        exchange.request += data[: _MOST_KEPT - len(exchange.request)]
        if self._answering and not reader.is_whole:
            return
        known = len(reader.warnings)
        try:
            reader.feed(data)
        except BadRequest as error:
            self._start_answer(error)
            return
        if reader.is_whole:
            if not self._answering or len(reader.warnings) > known:
                warnings = self._traffic.warnings
                warnings[:] = list(dict.fromkeys([*warnings, *reader.warnings]))[:_MOST_WARNINGS]
            exchange.mistakes = tuple(reader.mistakes(is_over=False))
            if not self._answering:
                exchange.requested_at = self._heard_at
                self._start_answer(None)

    def connection_lost(self, error: Exception | None) -> None:
        exchange, reader, connection = self._exchange, self._reader, self._connection
        if self._timer:
            self._timer.cancel()
        # A whole request counts even if its sender does not wait for the answer.
        if self._answering and (exchange.answered_at is not None or not reader.is_whole):
            self._answering.cancel()
        exchange.acknowledged = max(exchange.acknowledged, connection.acknowledged)
        has_left = bool(error) or connection.has_client_closed
        if reader.is_whole:
            exchange.mistakes = tuple(reader.mistakes(is_over=True))
        elif not self._answering:
            exchange.parsed, exchange.refusal = reader.request, reader.lack.sentence
            if has_left or self._clock() - self._heard_at >= _SENDING_TIME:
                exchange.mistakes = (reader.lack,)
        if not exchange.ending:
            exchange.ended_at, exchange.ending = self._clock(), "gone"
        exchange.has_left = exchange.ending == "gone" or has_left

    def _watch(self) -> None:
        """One timer for all the pieces of a request: a sketch may send each byte alone."""
        if (left := self._heard_at + _REQUEST_TIME - self._clock()) > 0.001:
            self._timer = asyncio.get_running_loop().call_later(left, self._watch)
        else:
            mistake, sentence = self._reader.lack
            self._start_answer(BadRequest(sentence, mistake, 408))

    def _start_answer(self, error: BadRequest | None) -> None:
        if self._timer:
            self._timer.cancel()
        self._exchange.parsed = self._reader.request
        if error:
            self._exchange.refusal = str(error)
        if error and error.mistake:
            self._exchange.mistakes = (RequestMistake(error.mistake, str(error)),)
        self._answering = asyncio.create_task(self._answer(error))

    async def _answer(self, error: BadRequest | None) -> None:
        exchange = self._exchange
        try:
            await self._hold()
            exchange.answered_at = self._clock()
            if self._connection.is_lost and self._answering:
                # The plan gets its turn, and ends at its first wait.
                self._answering.cancel()
            if error:
                self._refuse(error)
            elif exchange.parsed:
                await self._handle(self._connection, exchange.parsed, exchange)
        except BadRequest as refused:
            self._refuse(refused)
        except Exception as failure:
            if exchange.answered_at is None or not isinstance(failure, ConnectionError):
                self._traffic.error = self._traffic.error or failure
                self._connection.reset()

    def _refuse(self, error: BadRequest) -> None:
        exchange, now = self._exchange, self._clock()
        exchange.refusal, exchange.status = str(error), error.status
        fields: dict[str, object] = {"Date": DATE, "Content-Length": 0, "Connection": "close"}
        if error.status == 405:
            fields["Allow"] = "GET, HEAD"
        reply = bytes(ReplyHeaders(error.status, fields))
        with contextlib.suppress(ConnectionError):
            self._connection.write(reply)
            exchange.sent += reply
            exchange.writes.append(Write(now, len(reply), 0))
            exchange.looks_complete, exchange.ended_at, exchange.ending = True, now, "done"
            self._connection.close()
