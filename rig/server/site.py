"""Plans by their paths, on one port, and nothing else."""

import asyncio
import math
import re
from collections.abc import Mapping
from typing import cast
from urllib.parse import quote

from aiohttp import web
from yarl import URL

from rig.server.connection import Connection
from rig.server.exchange import Exchange
from rig.server.listener import Listener
from rig.server.plan import Plan
from rig.server.playback import Playback
from rig.server.reception import Hook, Reception, Traffic
from rig.server.request import BadRequest, Request


class Site:
    """An asynchronous context manager. `connections` is filled with those accepted.

    `traffic`, if given, records the clients. With `any_path` the first plan answers every request.
    """

    def __init__(
        self,
        listener: Listener,
        plans: Mapping[str, Plan],
        connections: dict[int, Connection],
        connection_type: type[Connection],
        traffic: Traffic | None = None,
        any_path: bool = False,
        before_reply: Hook | None = None,
    ) -> None:
        self._listener, self._connections = listener, connections
        self._connection_type, self._traffic, self._any_path = connection_type, traffic, any_path
        self._before_reply, self._held = before_reply, 0
        self._opening: asyncio.Task[None] | None = None
        self._is_closing = self._will_open = False
        self._latest: Playback | None = None
        self.playbacks = {path: Playback(plan, self._refuse) for path, plan in plans.items()}
        self._router = web.UrlDispatcher()
        self._routed: dict[web.AbstractRoute, Playback] = {}
        for path, playback in () if any_path else self.playbacks.items():
            self._add_route(path, playback)

    async def __aenter__(self) -> "Site":
        if not self._opening:
            await self._listener.accept(self._connect)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._is_closing, self._will_open = True, False
        # A turn of the loop, to read the last that the clients have sent.
        await asyncio.sleep(0)
        self._listener.refuse()
        for connection in list(self._connections.values()):
            connection.reset()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, asyncio.sleep(0), return_exceptions=True)
        if self._traffic and self._traffic.error:
            raise self._traffic.error

    @property
    def is_busy(self) -> bool:
        is_playing = any(playback.is_busy for playback in self.playbacks.values())
        return is_playing or self._will_open or bool(self._held)

    @property
    def _first(self) -> Playback:
        return next(iter(self.playbacks.values()))

    def _connect(self) -> Connection:
        traffic, clock = self._traffic or Traffic(), self._first.timeline.now
        reception = Reception(self._answer, self._hold, traffic, clock)
        return self._connection_type(reception, self._connections)

    async def _hold(self) -> None:
        if self._before_reply:
            self._held += 1
            try:
                await self._before_reply()
            finally:
                self._held -= 1
        self._first.catch_up()

    def _refuse(self, seconds: float | None) -> None:
        async def open_later() -> None:
            await (asyncio.Event().wait() if seconds == math.inf else asyncio.sleep(seconds or 0))
            await self._listener.accept(self._connect)
            self._will_open = False

        if seconds is not None:
            self._listener.refuse()
        elif not self._opening or self._opening.done():
            return
        if self._opening:
            self._opening.cancel()
        if not self._is_closing:
            self._opening, self._will_open = asyncio.create_task(open_later()), seconds != math.inf

    async def _answer(self, connection: Connection, request: Request, exchange: Exchange) -> None:
        self._latest = playback = await self._playback_for(request)
        host = request.host or f"{self._listener.host}:{self._listener.port}"
        await playback.answer(connection, request, exchange, host)

    async def _playback_for(self, request: Request) -> Playback:
        if self._any_path or request.decoded_path in self._first.routes:
            return self._first
        # The router reads only the method and the URL.
        match = await self._router.resolve(cast(web.Request, request))
        status = match.http_exception and match.http_exception.status
        if status == 404 and self._latest and self._latest.has_led_away:
            return self._latest
        if status == 405:
            raise BadRequest(f"the method is {request.method}, not GET or HEAD", status=405)
        # A client that keeps the blank or the fragment after a Location asks for another page.
        if status or re.match(r"hop=\d+[%#]", request.query):
            raise BadRequest(f"there is no page {request.target[:200]!a}", status=404)
        return self._routed[match.route]

    def _add_route(self, path: str, playback: Playback) -> None:
        # A plain resource, since braces in a file's name are no pattern.
        url = URL(quote(path, errors="surrogateescape"), encoded=True)
        self._router.register_resource(resource := web.PlainResource(url.path_safe))
        for method in ("GET", "HEAD"):
            self._routed[resource.add_route(method, _never_called)] = playback


async def _never_called(request: web.Request) -> web.StreamResponse:
    """A route needs a handler, but a plan writes its own bytes: aiohttp would fix their faults."""
    raise AssertionError
