"""One connection's request: recorded as it came, mended for aiohttp, or refused."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import cast

from aiohttp import web
from aiohttp.http import HttpProcessingError

from rig.server.connection import Connection
from rig.server.exchange import Exchange, Write
from rig.server.head import DATE, Head
from rig.server.request import LONGEST_HEAD, BadRequest, HeadReader, Request

# As long as nginx waits for the next part of a request.
_REQUEST_TIME = 60.0
_MOST_KEPT, _MOST_WARNINGS = 2 * LONGEST_HEAD, 20
# The exchange records what is wrong with a request.
_LOG = logging.Logger("tagrig.server", logging.CRITICAL)

Hook = Callable[[], Awaitable[None]]
Handler = Callable[[Connection, Request, Exchange], Awaitable[None]]


@dataclass
class Traffic:
    """What all clients did. Each warning stands once."""

    exchanges: list[Exchange] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class Reception(asyncio.Protocol):
    """`handle` gets the whole request, and may raise BadRequest before it writes."""

    def __init__(
        self, handle: Handler, hold: Hook, traffic: Traffic, clock: Callable[[], float]
    ) -> None:
        self._handle, self._traffic, self._clock = handle, traffic, clock
        self._hold = hold
        self._exchange, self._reader = Exchange(clock()), HeadReader()
        self._request: Request | None = None
        self._is_reading = True
        self._timer: asyncio.TimerHandle | None = None
        self._http = web.Server(self._answer, handler_cancellation=True, logger=_LOG)()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._connection = cast(Connection, transport.get_protocol())
        self._http.connection_made(transport)

    def data_received(self, data: bytes) -> None:
        exchange = self._exchange
        if not exchange.request:
            exchange.requested_at = self._clock()
            self._traffic.exchanges.append(exchange)
        exchange.request += data[: _MOST_KEPT - len(exchange.request)]
        if not self._is_reading:
            return
        self._cancel_timer()
        self._timer = asyncio.get_running_loop().call_later(
            _REQUEST_TIME, lambda: self._refuse(BadRequest(self._lack, 408))
        )
        try:
            if body := data if self._request else self._read_head(data):
                self._http.data_received(body)
        except BadRequest as error:
            self._refuse(error)

    def connection_lost(self, error: Exception | None) -> None:
        self._cancel_timer()
        self._http.connection_lost(error)
        exchange = self._exchange
        exchange.acknowledged = max(exchange.acknowledged, self._connection.acknowledged)
        if self._is_reading:
            exchange.refusal = self._lack
        if not exchange.ending:
            exchange.ended_at, exchange.ending = self._clock(), "gone"
        exchange.has_left = exchange.ending == "gone" or self._connection.has_heard_fin

    def _read_head(self, data: bytes) -> bytes:
        """Returns what follows it."""
        self._request = self._reader.feed(data)
        if self._request:
            warnings = self._traffic.warnings
            warnings[:] = list(dict.fromkeys([*warnings, *self._reader.warnings]))[:_MOST_WARNINGS]
            self._http.data_received(_mended(self._request))
        return self._reader.rest

    @property
    def _lack(self) -> str:
        if not self._request:
            return "the request did not end with a blank line"
        if self._request.is_chunked:
            return "the request's body did not end with a last chunk"
        return "the request's body was shorter than its Content-Length"

    def _cancel_timer(self) -> None:
        if self._timer:
            self._timer.cancel()

    async def _answer(self, received: web.BaseRequest) -> web.Response:
        assert self._request
        try:
            body = await received.content.read()
            self._exchange.parsed = self._request = replace(self._request, body=body)
            self._is_reading, self._exchange.requested_at = False, self._clock()
            self._cancel_timer()
            await self._hold()
            self._exchange.answered_at = self._clock()
            await self._handle(self._connection, self._request, self._exchange)
        except BadRequest as error:
            self._refuse(error)
        except (web.RequestPayloadError, HttpProcessingError):
            self._refuse(BadRequest("the chunks of the request's body are not valid"))
        except ConnectionError:
            pass
        # The plan has written the reply. aiohttp would add its own, and close with bytes unread.
        return await asyncio.Future()

    def _refuse(self, error: BadRequest) -> None:
        self._cancel_timer()
        self._is_reading, exchange, now = False, self._exchange, self._clock()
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


def _mended(request: Request) -> bytes:
    """A head that any parser takes, for the same body."""
    length = request.fields.get("content-length", "0").lstrip("0") or "0"
    framing = "Transfer-Encoding: chunked" if request.is_chunked else f"Content-Length: {length}"
    return f"POST / HTTP/1.1\r\nHost: tagrig\r\n{framing}\r\n\r\n".encode()
