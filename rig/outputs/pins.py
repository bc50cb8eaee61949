"""An output pin: its level, its PWM duty, or the pulses that it gives."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple, Self

from rig.drivers.rounds import Round
from rig.outputs.base import Comparison, Context, Controls, Delivery, Match, Output
from rig.outputs.differences import Difference, both_sides
from rig.server.lock_step import BoardEvent

# One pulse. A pin that changes more often with no page at all is a heartbeat.
_PULSE = 2
# Seconds in which a sketch acts on a reply.
_REACTION = 5.0
# Pulses that an interrupt makes, as a servo's, jitter by less. A step of analogWrite is more.
_JITTER = 0.0025
# Seconds in which the simulator has the exact duty of such pulses.
_MEASURING = 0.7
# A gap in them that is shorter than this is one pulse that came late.
_LATE_PULSE = 0.07


class Levels(NamedTuple):
    """None stands for a pin that is not driven."""

    start: float | None
    changes: tuple[float, ...]

    @property
    def end(self) -> float | None:
        return self.changes[-1] if self.changes else self.start

    @property
    def signal(self) -> tuple[float | None, frozenset[float], int]:
        """The same for a pin that goes to a level, and for one that was there already."""
        return (
            self.end,
            frozenset(self.changes) - {self.end},
            (len(self.changes) - 1) // _PULSE if len(self.changes) > _PULSE else 0,
        )

    def __str__(self) -> str:
        shown = [_named(level) for level in self.changes[:5] or [self.start]]
        return ", then ".join(shown) + ("..." if len(self.changes) > 5 else "")


class PinOutput(Output):
    acts_at_once = True

    def __init__(self, pin: str) -> None:
        self._pin, self.name, self.label = pin, f"pin:{pin}", f"pin {pin}"
        self._good: list[Levels] = []
        self._other_pages: list[Levels] = []
        self._when_refused: set[float | None] = set()
        self._on_failure: set[float | None] = set()
        self._is_heartbeat = self._is_animated = False
        # Whether it moves between a round's rest and the next request.
        self._has_prelude = False

    @classmethod
    def find(cls, controls: Controls, context: Context, named: Sequence[str]) -> Iterator[Self]:
        rounds = (*controls.clean, *controls.other_pages, *controls.refused, *controls.closed)
        pins = [name.removeprefix("pin:") for name in named if name.startswith("pin:")]
        pins += [event.name for round in rounds for event in round.events if event.kind == "pin"]
        return map(cls, dict.fromkeys(pins))

    def learn_page(self, controls: Controls) -> None:
        self._has_prelude = any(map(self._moves_after_rest, controls.clean))
        blinking = [e for e in controls.refused if len(self._levels(e).changes) > _PULSE]
        base, others = self._levels(controls.clean[0]), map(self._levels, controls.other_pages)
        is_a_level = len(base.changes) > _PULSE and any(each.end != base.end for each in others)
        # Its blinking says nothing of the page. It may go on for ever, or only until it settles.
        self._is_animated = bool(blinking) or is_a_level
        self._good = [self._levels(controls.clean[0])]
        self._good += map(self._levels, controls.clean[1:])
        self._other_pages = list(map(self._levels, controls.other_pages))
        refused = map(self._levels, filter(self._is_left_steady, controls.refused))
        self._when_refused = {each.end for each in refused if each.changes}
        # Rounds of the same page must agree, or the pin follows something else.
        is_steady = len({each.end for each in self._good}) == 1
        followed = [round for round in controls.clean if round.is_followed]
        rests = bool(followed) and all(map(self._rests, followed))
        self._is_heartbeat = not is_steady or (bool(blinking) and not rests)
        self._note_whether_it_follows()

    def shows_page(self, round: Round, is_later: bool) -> bool:
        is_blinking = len(self._good[0].changes) > _PULSE
        return not self.follows_page or is_blinking or self._is_good(self._levels(round))

    def learn_deliveries(self, controls: Controls, sound: Sequence[Round]) -> None:
        self._is_heartbeat |= not all(self._is_good(self._levels(round)) for round in sound)
        self._note_whether_it_follows()
        failed = map(self._levels, (*controls.refused, *controls.closed))
        self._on_failure = {each.end for each in failed} - {each.end for each in self._good}

    def compare(self, round: Round, delivery: Delivery) -> Comparison:
        levels, others = self._levels(round), list(map(self._levels, delivery.other_rounds(round)))
        expected = (others or self._good)[0]
        match: Match = "other"
        if not self.follows_page or (self._is_good(levels, others) and round.is_delivered):
            match = "expected"
        elif self._is_good(levels, others):
            # With a part of the page, only a change shows that it has found its value.
            match = "expected" if levels.end != levels.start and _has_body(round) else "untouched"
        elif not levels.changes or levels.end in self._when_refused or self._is_timed_out(round):
            match = "untouched"
        if match == "untouched" and self._is_good(levels, others):
            held = Difference(f"{self.label} only stays {expected}")
            return Comparison(match, lambda: held, is_weak=True)
        verb = "goes" if levels.changes else "stays"
        text = f"{self.label} {verb} {levels}, where a clean run has it {expected}"
        difference = Difference(text + both_sides(str(expected), str(levels)))
        is_weak = match == "expected" and levels.end == (levels.start or 0)
        return Comparison(match, lambda: difference, is_weak=is_weak)

    def signals_failure(self, round: Round) -> bool:
        """As an error LED does."""
        is_signal = not (self.follows_page or self._is_heartbeat)
        return is_signal and self._levels(round).end in self._on_failure

    def content(self, round: Round) -> bytes | None:
        return str(self._levels(round)).encode()

    def describe(self) -> str:
        return f"must be {self._good[0]}"

    def not_compared(self) -> list[str]:
        return [] if self.follows_page else [self.label]

    def _is_left_steady(self, round: Round) -> bool:
        """A round may also end in the middle of a blink."""
        times = [event.time for event in round.of("pin", self._pin)]
        if len(times) <= _PULSE:
            return True
        return self._rests(round) if round.is_followed else round.end - times[-1] > _REACTION

    def _is_timed_out(self, round: Round) -> bool:
        """It goes to a safe state by the clock, well after a download that brought nothing."""
        closes = [event.time for event in round.of("close")]
        if round.is_delivered or not closes:
            return False
        return round.of("pin", self._pin)[0].time > closes[-1] + _REACTION

    def _note_whether_it_follows(self) -> None:
        differs = any(each.signal != self._good[0].signal for each in self._other_pages)
        self.follows_page = differs and not self._is_heartbeat

    def _is_good(self, levels: Levels, others: Sequence[Levels] = ()) -> bool:
        return any(levels.signal == each.signal for each in (*others, *self._good))

    def _levels(self, round: Round) -> Levels:
        held = round.held.get(("pin", self._pin))
        events = round.of("pin", self._pin)
        # What it does after its long rest, or once it connects again, is for the next round.
        end = round.next_connect
        if self._has_prelude and round.is_followed and len(events) > _PULSE:
            end = min(end, round.end_of_rest(e.time for e in events) or end)
        lasting = _lasting(held.value if held else None, events)
        changes = tuple(self._known_level(e.value) for e in lasting if e.time < end)
        levels = Levels(self._known_level(held.value) if held else None, changes)
        if self._is_animated:
            has_changed = levels.end != levels.start
            return levels._replace(changes=levels.changes[-1:] if has_changed else ())
        return levels

    def _known_level(self, level: float) -> float:
        known = (each for good in self._good[:1] for each in good.changes[::-1] if 0 < each < 1)
        return next((each for each in known if abs(each - level) < _JITTER), level)

    def _moves_after_rest(self, round: Round) -> bool:
        times = [event.time for event in round.of("pin", self._pin)]
        return round.is_followed and (round.end_of_rest(times) or round.end) < round.end

    def _rests(self, round: Round) -> bool:
        return round.end_of_rest(event.time for event in round.of("pin", self._pin)) is not None


def _lasting(start: float | None, events: Sequence[BoardEvent]) -> Iterator[BoardEvent]:
    """Without what was measured on the way from one duty to another, or around a late pulse."""
    level = start or 0
    for event, following in zip_longest(events, events[1:]):
        if following and 0 < following.value < 1:
            longest = _MEASURING if 0 < event.value < 1 else _LATE_PULSE * (0 < level < 1)
            if following.time - event.time < longest:
                continue
        if not (0 < level < 1 and abs(event.value - level) < _JITTER):
            yield event
        level = event.value


def _has_body(round: Round) -> bool:
    return any(each.body and each.status == 200 for each in round.replies.values())


def _named(level: float | None) -> str:
    names: dict[float | None, str] = {None: "not driven", 0: "low", 1: "high"}
    return names.get(level) or f"at {100 * (level or 0):.3g}% duty"
