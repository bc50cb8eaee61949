"""Finds a steady loss of heap, stack or sockets in the samples that a sketch gives as it connects.

Growth alone proves nothing, for a cache grows too. A leak is certain once blocks are lost with no
pointer left to them, or once what grows has run out.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from rig.drivers.rounds import Rhythm
from rig.drivers.run import Run
from rig.symbols.debug_info import DebugInfo
from rig.symbols.dwarf import CodeLine
from rig.symbols.places import Chain, own_frame
from rig.symbols.resources import Resources

LeakId = Literal["heap-leak", "file-leak", "heap-fragmentation", "stack-leak", "socket-leak"]
_LEAST_LOSSES, _LEAST_RISES, _LAST_ROUNDS = 3, 5, 3
_MOST_CHAINS, _TREND_POINTS = 256, 512
_FILE_OPENERS = ("SDClass::open", "File::File")
_WHAT: dict[LeakId, str] = {
    "heap-leak": "leaks {rate} bytes of heap",
    "file-leak": "leaves a file open, and so leaks {rate} bytes of heap",
    "heap-fragmentation": "loses {rate} bytes to holes in the heap",
    "stack-leak": "calls itself ever deeper, and so leaks {rate} bytes of stack",
    "socket-leak": "leaves {rate} of the chip's sockets open",
}


@dataclass(frozen=True)
class Leak:
    id: LeakId
    # Bytes or sockets in each round.
    rate: float
    # The round in which nothing is left, if that can be told.
    fatal_round: int | None
    # If not, it was still growing when the run ended, and may yet level off.
    is_certain: bool
    # The calls that allocated or connected, and the last line of the user's among them.
    chain: Chain
    # Nothing was left, so it is the reason for whatever else has gone wrong.
    is_fatal: bool = False
    line: CodeLine | None = None

    def __str__(self) -> str:
        text = _WHAT[self.id].format(rate=f"{round(self.rate, 2):g}") + " in each round"
        if self.id == "socket-leak" and self.rate < 1:
            text = "leaves one of the chip's sockets open in some rounds"
        if self.line:
            text += f", at {self.line.file.name}:{self.line.number}"
        if self.id == "socket-leak" and self.fatal_round:
            return f"the sketch {text}; no sockets were left for round {self.fatal_round}"
        if self.is_fatal:
            text += f"; the RAM ran out in about round {self.fatal_round}"
        elif self.fatal_round:
            text += f"; at that rate the RAM runs out in about round {self.fatal_round}"
        return f"the sketch {text}" + ("" if self.is_certain else ", unless this levels off")


class TrendPoint(NamedTuple):
    round: int
    time: float
    heap_used: int
    largest_free_block: int
    stack_peak: int
    sockets: int


class _Growth:
    """Follows the highest value so far."""

    def __init__(self, value: int = 0) -> None:
        self.high, self.rises = value, 0
        self._first = self._first_round = self._last_round = 0

    def add(self, value: int, round: int) -> None:
        if value > self.high:
            if not self.rises:
                self._first, self._first_round = value, round
            self.high, self._last_round = value, round
            self.rises += 1

    @property
    def _span(self) -> int:
        return max(self._last_round - self._first_round, 1)

    @property
    def rate(self) -> float:
        """Without the first rise, which holds what is set up once."""
        return (self.high - self._first) / self._span

    @property
    def is_even(self) -> bool:
        return self.high == self.rises * self._first

    def goes_on(self, round: int, least_rises: int) -> bool:
        usual_gap = self._span / max(self.rises - 1, 1)
        return self.rises >= least_rises and round - self._last_round <= 3 * usual_gap


class LeakWatch:
    """Takes the samples of one power-on in order. Its memory does not grow with their number."""

    def __init__(self, rhythm: Rhythm | None = None) -> None:
        self._rhythm = rhythm or Rhythm()
        self._round = self._count = 0
        self._last = Resources()
        self._certain: dict[LeakId, Leak] = {}
        self._trend: list[TrendPoint] = []
        self._stride = 1
        self._start_afresh()

    def follow(self, run: Run) -> "LeakWatch":
        """Take a run, or the next part of one."""
        for event in run.events:
            if event.kind == "resources":
                self.add(event.time, Resources.from_bytes(event.data))
        is_overdue = run.stop == "finished" and run.waited > 2 * self._rhythm.period
        if is_overdue or run.stop not in ("finished", "next-round"):
            self.note_death()
        return self

    def add(self, time: float, sample: Resources) -> None:
        if sample.resets != self._last.resets:
            self.note_death()
            self._start_afresh()
        has_failed = sample.failed_allocations > self._last.failed_allocations
        self._last = sample
        if sample.found_no_socket:
            return
        self._round = self._count // max(self._rhythm.requests, 1) + 1
        self._add_to_trend(time, sample)
        self._used.add(sample.heap_used, self._round)
        self._size.add(sample.heap_size, self._round)
        self._stack.add(sample.stack_used, self._round)
        for each in sample.allocations:
            self._follow(self._sizes, each.chain, each.size)
            self._follow(self._losses, each.chain, each.lost)
        for chain, count in Counter(each.chain for each in sample.sockets).items():
            self._follow(self._sockets, chain, count)
        self._keep_certain(has_failed)

    def note_death(self) -> None:
        """The sketch has crashed, hung or stopped asking. What was nearly used up is the reason."""
        self._keep_certain(has_failed=True)

    @property
    def needs_more_rounds(self) -> bool:
        """Whether something is growing, and only more rounds can tell if it will level off."""
        if any(leak.is_certain for leak in self.leaks()):
            return False
        growths = self._used, self._size, self._stack, *self._sockets.values()
        return any(growth.goes_on(self._round, 2) for growth in growths)

    def leaks(self, info: DebugInfo | None = None) -> list[Leak]:
        """The certain ones, a fatal one first; or else those that only more rounds could prove."""
        found = sorted([*self._certain.values(), *self._socket_leaks()], key=_is_survived)
        certain = [leak for leak in found if leak.is_certain]
        found = certain or [*found, *self._memory_leaks(has_failed=False)]
        return [_located(leak, info) for leak in found] if info else found

    def trend(self) -> list[TrendPoint]:
        """Evenly spaced samples from the whole run, at most 512."""
        return list(self._trend)

    def _keep_certain(self, has_failed: bool) -> None:
        for leak in self._memory_leaks(has_failed):
            known = self._certain.get(leak.id)
            if leak.is_certain and not (known and known.is_fatal):
                self._certain[leak.id] = leak

    def _start_afresh(self) -> None:
        self._used, self._size, self._stack = _Growth(), _Growth(), _Growth()
        self._sizes: dict[Chain, _Growth] = {}
        self._losses: dict[Chain, _Growth] = {}
        self._sockets: dict[Chain, _Growth] = {}

    def _follow(self, growths: dict[Chain, _Growth], chain: Chain, value: int) -> None:
        if chain in growths or (value and len(growths) < _MOST_CHAINS):
            growths.setdefault(chain, _Growth()).add(value, self._round)

    def _add_to_trend(self, time: float, sample: Resources) -> None:
        if self._count % self._stride == 0:
            figures = sample.heap_used, sample.largest_free_block, sample.stack_peak
            self._trend.append(TrendPoint(self._round, time, *figures, len(sample.sockets)))
        self._count += 1
        if len(self._trend) > _TREND_POINTS:
            self._trend, self._stride = self._trend[::2], 2 * self._stride

    def _memory_leaks(self, has_failed: bool) -> Iterator[Leak]:
        now, sample = self._round, self._last
        lost = {chain: each for chain, each in self._losses.items() if each.rises >= _LEAST_LOSSES}
        if lost or (lost := self._large_losses() if has_failed else {}):
            # A block that is lost takes those that only it points to along.
            chain = max(lost, key=lambda chain: lost[chain].high)
            rate = sum((self._sizes.get(at) or each).rate or each.rate for at, each in lost.items())
            yield replace(self._leak("heap-leak", rate, chain, has_failed), is_certain=True)
        elif self._used.goes_on(now, _LEAST_RISES) and self._sizes:
            chain = max(self._sizes, key=lambda at: (self._sizes[at].rises, self._sizes[at].high))
            yield self._leak("heap-leak", self._used.rate, chain, has_failed)
        elif self._size.goes_on(now, _LEAST_RISES):
            yield self._leak("heap-fragmentation", self._size.rate, (), has_failed)
        if self._stack.goes_on(now, _LEAST_RISES):
            yield self._leak(
                "stack-leak", self._stack.rate, _up_to_recursion(sample.chain), has_failed
            )

    def _large_losses(self) -> dict[Chain, _Growth]:
        """Equal blocks that have left no room. Stray words keep a large one from seeming lost."""
        return {
            chain: size
            for chain, size in self._sizes.items()
            if size.is_even
            and size.goes_on(self._round, 2)
            and self._last.free < _LAST_ROUNDS * size.rate
        }

    def _leak(self, id: LeakId, rate: float, chain: Chain, has_failed: bool) -> Leak:
        sample = self._last
        holes = sample.heap_size - sample.heap_used if id == "heap-leak" else 0
        rounds_left = (sample.free + holes) / rate
        # A block that grows may need room for a copy.
        largest = max((each.size - each.lost for each in sample.allocations), default=0)
        is_fatal = has_failed and sample.free <= _LAST_ROUNDS * rate + largest
        last = self._round + int(min(rounds_left, _LAST_ROUNDS) if is_fatal else rounds_left) + 1
        return Leak(id, rate, last, is_fatal, chain, is_fatal)

    def _socket_leaks(self) -> Iterator[Leak]:
        """None is kept for good: a sketch that is short of sockets may yet free some."""
        is_out = self._last.found_no_socket
        for chain, count in Counter(each.chain for each in self._last.sockets).items():
            growth = self._sockets.get(chain, _Growth())
            if is_out and count > 1:
                yield Leak(
                    "socket-leak", growth.rate or 1, self._round + 1, True, chain, is_fatal=True
                )
            elif count == growth.high and growth.goes_on(self._round, _LEAST_LOSSES):
                yield Leak("socket-leak", growth.rate, None, False, chain)


def leak_watch(run: Run, rhythm: Rhythm) -> LeakWatch:
    return LeakWatch(rhythm).follow(run)


def _is_survived(leak: Leak) -> bool:
    return not leak.is_fatal


def _up_to_recursion(chain: Chain) -> Chain:
    """The calls up to the last that is made before one comes again."""
    seen = set()
    for depth, call in enumerate(chain):
        if call in seen:
            return chain[:depth]
        seen.add(call)
    return ()


def _located(leak: Leak, info: DebugInfo) -> Leak:
    frame = own_frame(info, leak.chain)
    functions = (each.function for site, _ in leak.chain for each in info.frames_at(site))
    is_file = leak.id == "heap-leak" and any(name.endswith(_FILE_OPENERS) for name in functions)
    return replace(leak, id="file-leak" if is_file else leak.id, line=frame.line if frame else None)
