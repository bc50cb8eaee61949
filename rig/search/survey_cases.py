"""How a row of the survey becomes cases: in which rounds and requests its faults come."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from rig.case import Case
from rig.check.long_run import grows_by_itself
from rig.check.reference import Reference
from rig.drivers.rounds import Rhythm
from rig.server import Fault, parse_fault

# A sketch that repeats more slowly meets most faults in its first round.
_SLOW_PERIOD = 150.0
_ROUNDS_AFTER, _FAILURES_IN_A_ROW, _OUTAGE = 2, 10, 300.0
# Past 256 rounds and past 16 bits of milliseconds, where that takes no more than these.
_MANY_ROUNDS, _FEW_ROUNDS, _LONG_RUN, _LONG_RUN_BYTES = 270, 12, 7200.0, 150_000
# For memory that is still growing, within a day.
_ROUNDS_TO_RUN_OUT, _DAY = 150, 86_400
_SHORT_PAGE, _PAST_16_BITS = 260, 70.0
_SMALL_PAGE, _PLACES_IN_A_LARGE_ONE, _STATUS_LINE = 256, 24, 15


@dataclass(frozen=True)
class Subject:
    """What the survey knows of the firmware and its board. `clean` is the case without faults."""

    clean: Case
    reference: Reference
    has_quirks: bool
    image: bytes = b""
    reads_analog_inputs: bool = False

    @property
    def rhythm(self) -> Rhythm:
        return self.reference.rhythm

    @property
    def is_sketch(self) -> bool:
        return self.reference.claims is not None

    @property
    def looks_up_a_name(self) -> bool:
        runs = self.reference.runs
        return runs is not None and any(event.kind == "dns" for event in runs.clean.events)


Cases = Callable[[Subject, Case], Iterator[Case]]


def as_planned(subject: Subject, case: Case) -> Iterator[Case]:
    """Habits hold for every request. Other faults hit each request of a round in turn, and in a
    sketch that repeats they come between good rounds.
    """
    rhythm = subject.rhythm
    is_between = rhythm.gaps is not None and rhythm.period <= _SLOW_PERIOD
    if all(fault.as_habit().attempts or fault.effect.is_lasting for fault in case.faults):
        is_worth_two = is_between and not case.is_altered and case != subject.clean
        yield replace(_at(case, subject, 1, 1), rounds=case.rounds or (2 if is_worth_two else None))
    else:
        yield from _in_round(subject, case, 2 if is_between else 1, recovers=is_between)


def _in_round(subject: Subject, case: Case, number: int, recovers: bool = True) -> Iterator[Case]:
    rhythm = subject.rhythm
    rounds = number + _ROUNDS_AFTER if recovers else None
    requests = rhythm.requests if number > 1 else rhythm.first_requests
    for request in range(1, min(requests, 3) + 1):
        yield replace(_at(case, subject, number, request), rounds=rounds)


def _at(case: Case, subject: Subject, number: int, request: int, count: int = 1) -> Case:
    rhythm = subject.rhythm
    first = rhythm.attempt(number, request)
    attempts = f"{first}-{first + count * rhythm.requests - 1}" if count > 1 else str(first)

    def placed(fault: Fault) -> Fault:
        if (fault := fault.as_habit()).attempts or fault.effect.is_lasting:
            return fault
        if fault.name == "refuse":
            # It begins with the end of the attempt before, or at power-on.
            idle = rhythm.first_at if first == 1 else rhythm.period * (request == 1)
            length = min(fault.value, subject.reference.longest_outage)
            fault = replace(fault, argument=f"{round(idle) + length:.0f}s")
        return replace(fault, attempts=None if attempts == "1" else attempts)

    return replace(case, faults=tuple(map(placed, case.faults)))


def at_first(subject: Subject, case: Case) -> Iterator[Case]:
    if subject.rhythm.gaps:
        yield from _in_round(subject, case, 1)


def between_slow_rounds_too(subject: Subject, case: Case) -> Iterator[Case]:
    yield from _in_round(subject, case, 2) if subject.rhythm.gaps else as_planned(subject, case)


def in_a_row(subject: Subject, case: Case) -> Iterator[Case]:
    if subject.rhythm.gaps:
        count = _FAILURES_IN_A_ROW if subject.rhythm.period <= _SLOW_PERIOD else 5
        yield replace(_at(case, subject, 2, 1, count), rounds=1 + count + _ROUNDS_AFTER)


def many_rounds(subject: Subject, case: Case) -> Iterator[Case]:
    if (rhythm := subject.rhythm).gaps:
        # On the wall clock, minutes must do.
        time = _LONG_RUN if subject.has_quirks else _OUTAGE
        most = min(time / rhythm.period, _LONG_RUN_BYTES / (len(case.page.body) + 300))
        least = max(_FEW_ROUNDS if subject.has_quirks else 3, _PAST_16_BITS / rhythm.period + 3)
        if grows_by_itself(subject.reference):
            least = max(least, min(_ROUNDS_TO_RUN_OUT, _DAY / rhythm.period))
        yield replace(case, rounds=int(min(_MANY_ROUNDS, max(least, most))))


def during_outage(what: str) -> Cases:
    def cases(subject: Subject, case: Case) -> Iterator[Case]:
        rhythm = subject.rhythm
        if rhythm.gaps and subject.reference.runs and (what != "dns" or subject.looks_up_a_name):
            length = max(
                min(_OUTAGE, 60 * rhythm.period, subject.reference.longest_outage),
                1.5 * rhythm.period,
            )
            start = _between_rounds(subject)
            outage = f"outage={what}@{start:.3f}s+{length:.0f}s"
            yield replace(case, quirks=(outage,), rounds=2 + _ROUNDS_AFTER)

    return cases


def _between_rounds(subject: Subject) -> float:
    """Just before the second round, when the first has ended."""
    assert subject.reference.runs
    tries = [e.time for e in subject.reference.runs.clean.events if e.kind in ("dns", "connect")]
    done = subject.reference.good[0].last_act
    return next((time for time in tries if time > done), done) - 0.002


def clock_wrap(counter: str) -> Cases:
    def cases(subject: Subject, case: Case) -> Iterator[Case]:
        if (rhythm := subject.rhythm).gaps:
            time = rhythm.first_at + 4.5 * rhythm.period
            yield replace(case, quirks=(f"clock-wrap={counter}@{time:.3f}s",), rounds=10)

    return cases


def until_lease_ends(subject: Subject, case: Case) -> Iterator[Case]:
    if (rhythm := subject.rhythm).gaps:
        lease = max(math.ceil(2.5 * rhythm.period), 20)
        rounds = min(math.ceil(1.5 * lease / rhythm.period) + 1, 40)
        yield replace(case, quirks=(f"lease={lease}",), rounds=rounds)


def each_byte(form: str) -> Cases:
    def cases(subject: Subject, case: Case) -> Iterator[Case]:
        if not subject.is_sketch:
            return
        body = case.page.body
        places = list(range(len(body)))
        if len(body) > _SMALL_PAGE:
            # A number that is cut short is the classic bug.
            inside = _places_in_numbers(body) or places
            count = _PLACES_IN_A_LARGE_ONE // (4 if subject.reference.is_exact else 1)
            step = len(inside) // count + 1
            places = list({0, *inside[::step], *_places_in_shown_numbers(subject), len(body) - 1})
        if not subject.has_quirks:
            places = places[:: len(places) // _PLACES_IN_A_LARGE_ONE + 1]
        in_status = (f"head+{place}" for place in (5, 10, 11, _STATUS_LINE))
        # From the middle, where a cut shows best.
        for place in (*sorted(places, key=lambda each: abs(each - len(body) // 2)), *in_status):
            yield _with_fault(case, subject, form.format(place))

    return cases


def inside_numbers(form: str) -> Cases:
    def cases(subject: Subject, case: Case) -> Iterator[Case]:
        if subject.is_sketch and subject.reference.follows_page and not subject.reference.is_exact:
            places = _places_in_numbers(case.page.body)
            sampled = places[:: len(places) // _PLACES_IN_A_LARGE_ONE + 1]
            for place in sorted({*sampled, *_places_in_shown_numbers(subject)}):
                yield _with_fault(case, subject, form.format(place))

    return cases


def _places_in_numbers(body: bytes) -> list[int]:
    return [found.end() for found in re.finditer(rb"\d(?=[\d.])", body)]


def _places_in_shown_numbers(subject: Subject) -> list[int]:
    """In a large page, the few numbers that the sketch shows are the ones to cut."""
    reference = subject.reference
    outputs = (each for each in reference.outputs if each.shows_values and not each.is_exact)
    lines = (line for each in outputs for line in each.messages(reference.good[0]))
    shown = {number for line in lines if line.is_value for number in re.findall(rb"\d+", line.text)}
    found = (each for each in re.finditer(rb"\d+", subject.clean.page.body) if each[0] in shown)
    places = [place for each in found for place in range(each.start() + 1, each.end())]
    return places[:_PLACES_IN_A_LARGE_ONE]


def _with_fault(case: Case, subject: Subject, fault: str) -> Case:
    """In the last request of the first round."""
    faults = (*case.faults, parse_fault(fault))
    return _at(replace(case, faults=faults), subject, 1, subject.rhythm.first_requests)


def only_if(applies: Callable[[Subject], object], cases: Cases = as_planned) -> Cases:
    return lambda subject, case: cases(subject, case) if applies(subject) else iter(())


def once(subject: Subject, case: Case) -> Iterator[Case]:
    yield case


def with_a_short_page(subject: Subject, case: Case) -> Iterator[Case]:
    """On a full card the stock library searches the whole FAT at each write."""
    is_long = subject.reference.is_exact and len(case.page.body) > _SHORT_PAGE
    yield replace(case, size=_SHORT_PAGE) if is_long else case
