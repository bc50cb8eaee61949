"""Playing one plan to the requests that come for it."""

import asyncio
import math
from collections.abc import Callable

from rig.server.connection import Connection
from rig.server.delivery import Delivery
from rig.server.exchange import Exchange
from rig.server.plan import Plan
from rig.server.request import Request
from rig.server.responses import redirect, respond
from rig.server.step import Step
from rig.server.steps import steps_of
from rig.server.timeline import Timeline


class Playback:
    """`refuse` is told when the server must start refusing connections, and for how long.

    A time of infinity holds until the next call.
    """

    def __init__(self, plan: Plan, refuse: Callable[[float], None]) -> None:
        self._plan, self._refuse = plan, refuse
        self._attempt = 0
        self._next_hop: int | None = None
        self._deliveries: list[Delivery] = []
        self.timeline = Timeline(asyncio.get_running_loop().time)
        self._refuse_before(1)

    @property
    def is_busy(self) -> bool:
        return not all(delivery.is_waiting_for_ever for delivery in tuple(self._deliveries))

    async def answer(
        self, connection: Connection, request: Request, exchange: Exchange, host: str
    ) -> None:
        """`host` is the server's name for a Location."""
        hops = self._next_hop if self._next_hop and request.query == f"hop={self._next_hop}" else 0
        self._attempt += not hops
        exchange.attempt = attempt = self._attempt
        behaviour, exchange.skipped = self._plan.behaviour(attempt, request, connection.window)
        delivery = Delivery(connection, exchange, self.timeline)
        delivery.record("request")
        if behaviour.round_trip:
            self.timeline.amend(window=behaviour.window)
        self._next_hop = hops + 1 if hops < len(behaviour.locations) else None
        if hop := self._next_hop:
            response = redirect(behaviour, hop, host)
            data = response.dated_head + response.body[: response.end]
            whole = Step("redirect", behaviour.redirect_wait, 0, data, True)
            steps = iter([whole, Step("done", 0, 0)])
        else:
            response = respond(behaviour)
            steps = steps_of(response, self._plan.rate)
            if behaviour.bare_head:
                delivery.record("status")
            if self._refusal_time(attempt + 1) is not None:
                self._refuse(math.inf)
        exchange.response, exchange.status = response, response.status
        self._deliveries.append(delivery)
        try:
            await delivery.play(steps)
        finally:
            if not hop:
                self._refuse_before(attempt + 1)
            self._deliveries.remove(delivery)

    def _refusal_time(self, attempt: int) -> float | None:
        return self._plan.behaviour(attempt)[0].refusal_time

    def _refuse_before(self, attempt: int) -> None:
        if (seconds := self._refusal_time(attempt)) is not None:
            self.timeline.note(attempt, "refuse", 0, 0)
            self._refuse(seconds)
