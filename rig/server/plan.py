"""A delivery plan: a page, a rate, faults and a seed. All that the server does follows from it."""

import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from urllib.parse import unquote

from rig.errors import UsageError
from rig.server.behaviour import SMALLEST_WINDOW, Behaviour
from rig.server.faults import KINDS, Fault
from rig.server.faults.kind import PlacedKind
from rig.server.request import Request
from rig.server.responses import REDIRECT_CODES, Response, redirect, respond
from rig.server.steps import ReplyStep, steps_of

Routes = Mapping[str, tuple[bytes, str | None]]
# Faults are looked up by blocks of this many attempts, since a soak has thousands of each.
_BLOCK, _MOST_BLOCKS = 16, 256


@dataclass(frozen=True)
class Plan:
    body: bytes = field(repr=False)
    charset: str
    rate: float | None
    faults: tuple[Fault, ...]
    seed: int
    content_type: str | None = None
    # Other pages by their paths, each with its content type.
    routes: Routes = field(default_factory=dict, repr=False, hash=False)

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

    def steps(self, response: Response) -> Iterator[ReplyStep]:
        if response.status not in REDIRECT_CODES:
            return steps_of(response, self.rate)
        # Faults of time and place are for the reply that ends the attempt.
        data = response.dated_headers + response.body[: response.end]
        whole = ReplyStep("redirect", response.behaviour.redirect_wait, 0, data, True)
        return iter([whole, ReplyStep("done", 0, 0)])

    @property
    def redirects(self) -> bool:
        return any(fault.name == "redirect" for fault in self.faults)

    @property
    def warnings(self) -> list[str]:
        behaviour = self._sound_behaviour(1, Request())
        size = max(len(page) for page, _ in [(self.body, None), *self.routes.values()])
        unfit = [fault for fault in self.faults if not fault.effect.applies_to(behaviour)]
        return [f"{fault} does not apply to this page and is never injected" for fault in unfit] + [
            f"{fault} lies past the end of this {size}-byte page and is never injected"
            for fault in self.faults
            if not fault.is_in_headers and fault.offset(size) > size
        ]

    def _sound_behaviour(self, attempt: int, request: Request) -> Behaviour:
        route = self.routes.get(request.decoded_path)
        page, content_type = route or (self.body, self.content_type)
        return Behaviour(
            request,
            attempt,
            generator=partial(_generator, self.seed, attempt),
            page=page,
            media_type=content_type or "text/html",
            charset=None if content_type or route else self.charset,
        )

    @cached_property
    def _blocks(self) -> dict[int | None, set[int]]:
        """The indexes of the faults in each block. Under None are those of very many."""
        blocks: dict[int | None, set[int]] = defaultdict(set)
        for index, fault in enumerate(self.faults):
            for span in fault.attempt_spans:
                touched = range(span[0] // _BLOCK, span[-1] // _BLOCK + 1)
                for block in touched if len(touched) <= _MOST_BLOCKS else [None]:
                    blocks[block].add(index)
        return dict(blocks)

    def _faults_of(self, attempt: int) -> list[Fault]:
        """Of several with one name and no place of their own, the last counts."""
        near = {*self._blocks.get(None, ()), *self._blocks.get(attempt // _BLOCK, ())}
        faults = [fault for index in sorted(near) if (fault := self.faults[index]).is_on(attempt)]
        placed = [fault for fault in faults if isinstance(fault.effect, PlacedKind)]
        last = {fault.name: fault for fault in faults if not isinstance(fault.effect, PlacedKind)}
        return [last[name] for name in KINDS if name in last] + placed


def _generator(seed: int, attempt: int, purpose: str) -> random.Random:
    return random.Random(f"{seed} {purpose} {attempt}")


def make_plan(
    body: bytes,
    charset: str = "utf-8",
    rate: float | None = None,
    faults: Iterable[Fault] = (),
    seed: int = 0,
    *,
    content_type: str | None = None,
    routes: Routes | None = None,
) -> Plan:
    """`content_type` is sent as it is. Without one the page is HTML in `charset`."""
    routes = routes or {}
    for named in (content_type, *(named for _, named in routes.values())):
        if named and not (named.isascii() and named.isprintable()):
            raise UsageError(f"bad content type {named!r}: give one like application/json")
    for path in routes:
        if not path.startswith("/") or "?" in path:
            raise UsageError(f"bad route {path!r}: give a path like /config.json, with no query")
    by_path = {unquote(path, errors="surrogateescape"): page for path, page in routes.items()}
    return Plan(body, charset, rate, tuple(faults), seed, content_type, by_path)
