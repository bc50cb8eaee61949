"""Running the server: in a thread for one download, or alone until it is stopped."""

import asyncio
import contextlib
import itertools
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from typing import Any, Self

from rig.server.board_time import BoardConnection, BoardLoop, Stepper
from rig.server.connection import Connection, HalfClosingConnection
from rig.server.listener import Listener
from rig.server.plan import Plan
from rig.server.reception import Hook, Traffic
from rig.server.site import Site


class Serving:
    """A plan that is being served. Its lists grow as clients come, and outlast it."""

    def __init__(self, site: Site, traffic: Traffic, address: tuple[str, int], path: str) -> None:
        self._site, self.address = site, address
        self.url = f"http://{address[0]}:{address[1]}{path}"
        self._loop, self._playback = asyncio.get_running_loop(), site.playbacks[path]
        self.timeline: list[dict[str, Any]] = self._playback.timeline.entries
        self.exchanges, self.warnings = traffic.exchanges, traffic.warnings

    def now(self) -> float:
        """The server's clock, as in the exchanges and the timeline."""
        return self._playback.timeline.now()

    def replace_plan(self, plan: Plan) -> None:
        """The next request is this plan's first attempt. Replies under way go on. Thread-safe."""
        self._playback.replace_plan(plan)
        self._loop.call_soon_threadsafe(self._playback.catch_up)

    @property
    def is_busy(self) -> bool:
        """Whether the server will do more without the client's help.

        Not while it hangs by plan, or waits for a request or a client that has stopped reading.
        """
        return self._site.is_busy


class Server:
    """Plays one plan at a time, each on a fresh port unless one is given. A context manager."""

    def __init__(self, host: str = "127.0.0.1", port: int = 0) -> None:
        self.host, self._listener = host, Listener(host, port)
        self._numbers = itertools.cycle(range(1000, 10000))

    @property
    def port(self) -> int:
        return self._listener.port

    def fix_address(self) -> tuple[str, int]:
        """Stay on the present port from now on, for a client that is aimed at it beforehand."""
        self._listener.is_any_port = False
        return self._listener.host, self._listener.port

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.close()

    @contextlib.contextmanager
    def play(
        self,
        plan: Plan,
        stepper: Stepper | None = None,
        *,
        any_path: bool = False,
        before_reply: Hook | None = None,
    ) -> Iterator[Serving]:
        """Serve the plan under a new URL, on the wall clock or on a virtual board's.

        With `any_path`, every path, query and method gets the page. `before_reply` is awaited
        once a request is whole or refused, before anything is answered.
        """
        listener, path = self._listener, f"/{next(self._numbers)}/page.html"
        listener.renew()
        connections: dict[int, Connection] = {}
        loop = BoardLoop(stepper, connections) if stepper else asyncio.new_event_loop()
        started: Future[Serving] = Future()
        finished: Future[None] = Future()
        stop = asyncio.Event()

        async def serve() -> None:
            kind, traffic = BoardConnection if stepper else Connection, Traffic()
            async with Site(
                listener, {path: plan}, connections, kind, traffic, any_path, before_reply
            ) as site:
                started.set_result(Serving(site, traffic, (listener.host, listener.port), path))
                await stop.wait()

        def run() -> None:
            task = loop.create_task(serve())
            try:
                finished.set_result(loop.run_until_complete(task))
            except Exception as error:
                (finished if started.done() else started).set_exception(error)
                # The board has failed under the loop. Winding up never waits, so needs no board.
                task.cancel()
                loop.run_until_complete(asyncio.gather(task, return_exceptions=True))

        thread = threading.Thread(target=run, name="tagrig server", daemon=True)
        thread.start()
        try:
            yield started.result()
        finally:
            loop.call_soon_threadsafe(stop.set)
            thread.join()
            loop.close()
            if finished.done():
                finished.result()


def serve_plans(
    plans: Mapping[str, Plan], host: str, port: int, ready: Callable[[str], None]
) -> None:
    """Serve plans by their paths until interrupted. `ready` gets the server's URL."""

    async def serve() -> None:
        async with Site(listener, plans, {}, HalfClosingConnection):
            ready(f"http://{listener.host}:{listener.port}")
            await asyncio.Event().wait()

    with contextlib.closing(Listener(host, port)) as listener:
        asyncio.run(serve())
