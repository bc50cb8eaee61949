"""Cutting one long power-on into parts that are judged, and forgotten, as they come.

A part ends only after some rounds without a fault, so it holds each fault with its consequences.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from rig.case import Case
from rig.case.model import MOST_ROUNDS
from rig.drivers.rounds import Rhythm, hold, split, start_of, target_of
from rig.drivers.run import Earlier, Run
from rig.drivers.watch import SketchWatch
from rig.server import Exchange
from rig.server.lock_step import BoardEvent
from rig.virtual.quirks import Outages

# One may still suffer from the fault before it; the second shows whether the sketch has recovered.
CALM_ROUNDS = 2
_LEAST_ROUNDS, _MOST_ROUNDS = 25, 1000
# It is told the time of each round, and says whether that is enough.
IsEnough = Callable[[float], bool]


class Parts:
    """Each of the case's faults names its attempts."""

    def __init__(
        self,
        case: Case,
        rhythm: Rhythm,
        outages: Outages | None,
        watch: SketchWatch,
        is_enough: IsEnough,
    ) -> None:
        self._case, self._rhythm, self._outages = case, rhythm, outages
        self._watch, self._is_enough = watch, is_enough
        self._hit = {n for fault in case.faults for span in fault.attempt_spans for n in span}
        self._earlier = Earlier()
        self._start = self._opened = 0.0
        self._attempt = self._rounds = self._calm = 0
        self.is_last = False

    def step(
        self, now: float, events: Sequence[BoardEvent], exchanges: Sequence[Exchange], is_busy: bool
    ) -> object:
        if self._outages:
            self._watch.excuse_until(self._outages.last_end(0, now))
        if exchanges and exchanges[-1].attempt > self._attempt:
            for exchange in exchanges:
                if exchange.attempt > self._attempt and not self._watch.surplus:
                    self._take(exchange)
        return self._watch.step(now, events, exchanges, is_busy)

    def finish(self, run: Run) -> Run:
        """The part that was just recorded, with only the faults and outages that it has met."""
        rounds = split(run := replace(run, earlier=self._earlier), self._rhythm)
        served = self._earlier.served_rounds + sum(bool(each.exchanges) for each in rounds)
        states = dict(rounds[-1].held)
        hold(states, rounds[-1].events)
        self._earlier = Earlier(rounds[-1].number, served, tuple(states.values()))
        has_stopped = run.stop != "next-round"
        self.is_last |= has_stopped
        hardware = run.hardware
        if not (self._outages and self._outages.last_end(self._start, run.end)):
            faults, met = hardware.faults - {"outage"}, hardware.met - {"outage"}
            hardware = replace(hardware, faults=faults, met=met)
        self._start = run.end
        attempts = [each.attempt for each in run.exchanges if each.attempt in self._hit]
        # A refusal comes before its attempt, which a sketch that has stopped never makes.
        attempts += [self._attempt + 1] * has_stopped
        injected = tuple(fault for fault in self._case.faults if any(map(fault.is_on, attempts)))
        case = replace(self._case, faults=injected, rounds=served + has_stopped)
        return replace(run, case=case, hardware=hardware)

    def _take(self, exchange: Exchange) -> None:
        self._attempt, time = exchange.attempt, start_of(exchange)
        is_hit = exchange.attempt in self._hit
        if target_of(exchange) == self._rhythm.opener:
            was_away = self._outages and self._outages.last_end(self._opened, time)
            self._calm = 0 if was_away else self._calm + bool(self._rounds)
            is_last = (
                self._is_enough(time)
                or self._earlier.served_rounds + self._rounds > MOST_ROUNDS - _MOST_ROUNDS
            )
            # Rounds that race may be catching up, which only the fault before them explains.
            is_racing = self._rhythm.gaps and time - self._opened < self._rhythm.gaps[0] / 4
            is_full = self._rounds >= (_MOST_ROUNDS if is_racing else _LEAST_ROUNDS)
            if (is_full or is_last) and self._calm >= CALM_ROUNDS and not is_hit:
                self._watch.surplus, self.is_last, self._rounds = exchange, is_last, 0
            self._opened, self._rounds = time, self._rounds + 1
        if is_hit:
            # The round that it belongs to does not count either.
            self._calm = -1
