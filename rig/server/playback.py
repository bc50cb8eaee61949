"""Playing one plan to the requests that come for it."""

import asyncio
import math
from collections import deque
from collections.abc import Callable

from rig.server.behaviour import Behaviour
from rig.server.connection import Connection
from rig.server.exchange import Exchange
from rig.server.plan import Plan, Routes
from rig.server.request import Request
from rig.server.sending import ReplySender, ServerTimeline


class Playback:
    """`refuse` is told when the server must start refusing connections, and for how long.

    A time of infinity holds until the next call, and None ends the refusal.
    """

    def __init__(self, plan: Plan, refuse: Callable[[float | None], None]) -> None:
        self._plan, self._refuse = plan, refuse
        self._attempt = self._generation = 0
        # The last request, if it got a redirect, and that one's number.
        self._redirected: tuple[Behaviour, int] | None = None
        # A recorded redirect has sent the client to a path of another server's.
        self.has_led_away = False
        self._senders: list[ReplySender] = []
        self.timeline = ServerTimeline(asyncio.get_running_loop().time)
        self._replacements: deque[Plan] = deque()
        self._refuse_before(1)

    @property
    def routes(self) -> Routes:
        return self._plan.routes

    def replace_plan(self, plan: Plan) -> None:
        """From any thread. `catch_up` must follow on the server's."""
        self._replacements.append(plan)

    def catch_up(self) -> None:
        while self._replacements:
            self._plan, self._attempt, self._redirected = self._replacements.popleft(), 0, None
            self._generation += 1
            self._refuse(None)
            self._refuse_before(1)

    @property
    def is_busy(self) -> bool:
        return not all(sender.is_waiting_for_ever for sender in tuple(self._senders))

    async def answer(
        self, connection: Connection, request: Request, exchange: Exchange, host: str
    ) -> None:
        """`host` is the server's name for a Location."""
        plan, (redirected, hops) = self._plan, self._redirected or (None, 0)
        hops *= bool(redirected and plan.follows(redirected, hops, request))
        self._attempt += not hops
        exchange.attempt = attempt = self._attempt
        behaviour, exchange.skipped = plan.behaviour(attempt, request, connection.window)
        sender = ReplySender(connection, exchange, self.timeline)
        sender.record("request", **({"window": behaviour.window} if behaviour.round_trip else {}))
        hop = hops + 1 if hops < len(behaviour.locations) else None
        self._redirected = (behaviour, hop) if hop else None
        if hop:
            response = plan.redirect(behaviour, hop, host)
            self.has_led_away |= response.is_recorded
        else:
            response = plan.respond(behaviour)
            if behaviour.bare_headers:
                sender.record("status")
            if self._refusal_time(attempt + 1) is not None:
                self._refuse(math.inf)
        exchange.response, exchange.status = response, response.status
        self._senders.append(sender)
        generation = self._generation
        try:
            await sender.play(plan.steps(response))
        finally:
            if not hop and generation == self._generation:
                self._refuse_before(attempt + 1)
            self._senders.remove(sender)

    def _refusal_time(self, attempt: int) -> float | None:
        return self._plan.behaviour(attempt)[0].refusal_time if self._plan.faults else None

    def _refuse_before(self, attempt: int) -> None:
        if (seconds := self._refusal_time(attempt)) is not None:
            self.timeline.note(attempt, "refuse", 0, 0)
            self._refuse(seconds)
