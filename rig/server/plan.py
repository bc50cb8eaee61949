"""A delivery plan: a page, a rate, faults and a seed. All that the server does follows from it."""

import random
from collections.abc import Iterable
from dataclasses import dataclass, field

from rig.errors import UsageError
from rig.server.behaviour import SMALLEST_WINDOW, Behaviour
from rig.server.faults import KINDS, Fault
from rig.server.faults.kind import PlacedKind
from rig.server.request import Request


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
