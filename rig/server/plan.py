"""A delivery plan: a page, a rate, faults and a seed. All that the server does follows from it."""

import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from rig.errors import UsageError
from rig.server.behaviour import SMALLEST_WINDOW, Behaviour
from rig.server.faults import KINDS, Fault
from rig.server.faults.kind import PlacedKind
from rig.server.request import Request
from rig.server.responses import REDIRECT_CODES, Response, redirect, respond
from rig.server.steps import Step, steps_of


@dataclass(frozen=True)
class Plan:
    body: bytes = field(repr=False)
    charset: str
    rate: float | None
    faults: tuple[Fault, ...]
    seed: int
    content_type: str | None = None

    def behaviour(
        self, attempt: int, request: Request | None = None, window: int = SMALLEST_WINDOW
    ) -> tuple[Behaviour, tuple[Fault, ...]]:
        """How the server treats this request, and the attempt's faults that do not apply to it."""
        behaviour, skipped = self._sound_behaviour(attempt, request or Request()), []
        behaviour.window = max(window, SMALLEST_WINDOW)
        for fault in self._faults_of(attempt):
            if fault.effect.applies_to(behaviour):
                fault.effect.apply(behaviour)
            else:
                skipped.append(fault)
        return behaviour, tuple(skipped)

    def respond(self, behaviour: Behaviour) -> Response:
        """The reply that ends an attempt."""
        return respond(behaviour)

    def redirect(self, behaviour: Behaviour, hop: int, host: str) -> Response:
        """The attempt's redirect number `hop`, from 1."""
        return redirect(behaviour, hop, host)

    def follows(self, redirected: Behaviour, hop: int, request: Request) -> bool:
        """Whether the request is the one that this redirect asked for."""
        return request.query == f"hop={hop}"

    def steps(self, response: Response) -> Iterator[Step]:
        if response.status not in REDIRECT_CODES:
            return steps_of(response, self.rate)
        # Faults of time and place are for the reply that ends the attempt.
        data = response.dated_head + response.body[: response.end]
        whole = Step("redirect", response.behaviour.redirect_wait, 0, data, True)
        return iter([whole, Step("done", 0, 0)])

    @property
    def redirects(self) -> bool:
        return any(fault.name == "redirect" for fault in self.faults)

    @property
    def is_troubled(self) -> bool:
        """Whether a client may have to wait for more than the rate."""
        return bool(self.faults)

    @property
    def warnings(self) -> list[str]:
        behaviour = self._sound_behaviour(1, Request())
        unfit = [fault for fault in self.faults if not fault.effect.applies_to(behaviour)]
        return [f"{fault} does not apply to this page and never strikes" for fault in unfit] + [
            f"{fault} lies past the end of this {len(self.body)}-byte page and never strikes"
            for fault in self.faults
            if not fault.is_in_head and fault.offset(len(self.body)) > len(self.body)
        ]

    def _sound_behaviour(self, attempt: int, request: Request) -> Behaviour:
        return Behaviour(
            request,
            attempt,
            generator=lambda purpose: random.Random(f"{self.seed} {purpose} {attempt}"),
            page=self.body,
            media_type=self.content_type or "text/html",
            charset=None if self.content_type else self.charset,
        )

    def _faults_of(self, attempt: int) -> list[Fault]:
        """Of several with one name and no place of their own, the last counts."""
        faults = [fault for fault in self.faults if fault.strikes(attempt)]
        placed = [fault for fault in faults if isinstance(fault.effect, PlacedKind)]
        last = {fault.name: fault for fault in faults if not isinstance(fault.effect, PlacedKind)}
        return [last[name] for name in KINDS if name in last] + placed


def make_plan(
    body: bytes,
    charset: str = "utf-8",
    rate: float | None = None,
    faults: Iterable[Fault] = (),
    seed: int = 0,
    *,
    content_type: str | None = None,
) -> Plan:
    """`content_type` is sent as it is. Without one the page is HTML in `charset`."""
    if content_type and not (content_type.isascii() and content_type.isprintable()):
        raise UsageError(f"bad content type {content_type!r}: give one like application/json")
    return Plan(body, charset, rate, tuple(faults), seed, content_type)
