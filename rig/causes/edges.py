"""Bugs that act where one read ends and the next begins, and the search for those places."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import combinations, islice
from typing import NamedTuple

from rig.causes.download import OUR_BUFFER, RINGS, Edges, every
from rig.causes.models import Fit, common_prefix
from rig.causes.trial import Cause, Trial

# Large sizes first: their edges are also those of their divisors.
_ROUND_SIZES = {*range(16, 65, 4), *range(10, 101, 10), 96, 128, 192, 200, 250, 256, 500, 512, 1024}
BUFFERS = sorted({2048, OUR_BUFFER, *_ROUND_SIZES, 31, 63, 99, 127, 255, 511}, reverse=True)
_MARGIN, _BACKTRACKING, _MOST_COMBINATIONS = 64, 4, 100
# Where edges lie closer than this, any bug at all would be at one.
_SHORTEST_MEAN_PACKET = 4
_FEWEST_FOR_A_BUFFER = 4
_RUN = re.compile(rb"(.{1,9}?)\1+", re.DOTALL)

Edit = tuple[int, int, bytes]
"""The start and end of some input, and what takes its place."""


class EdgeBug(NamedTuple):
    """`text` has a `{}` for the place. A bug that `repeats` may hit one edge many times."""

    id: str
    text: str
    edit: Callable[[bytes, int], Edit]
    repeats: bool = False

    def alters(self, data: bytes, edge: int) -> bool:
        start, end, replacement = self.edit(data, edge)
        return data[start:end] != replacement


def _around(before: int, after: int, change: Callable[[bytes], bytes]) -> Callable[..., Edit]:
    def edit(data: bytes, edge: int) -> Edit:
        start, end = edge - before, edge + after
        if start < 0 or end > len(data):
            return edge, edge, b""
        return start, end, change(data[start:end])

    return edit


def inserted(data: bytes) -> Callable[[bytes, int], Edit]:
    return _around(0, 0, lambda _: data)


_LOST, _DOUBLED = "a byte is lost {}", "a byte is doubled {}"
BYTE_BUGS = (
    EdgeBug("byte-lost", _LOST + ": the first after the edge", _around(0, 1, lambda _: b"")),
    EdgeBug("byte-lost", _LOST + ": the last before the edge", _around(1, 0, lambda _: b"")),
    EdgeBug(
        "byte-doubled",
        _DOUBLED + ": the last before the edge",
        _around(1, 0, lambda byte: byte * 2),
    ),
    EdgeBug(
        "byte-doubled",
        _DOUBLED + ": the first after the edge",
        _around(0, 1, lambda byte: byte * 2),
    ),
    EdgeBug(
        "empty-read-stored",
        "0xFF is stored {}; is the -1 of an empty read taken for data?",
        inserted(b"\xff"),
        True,
    ),
    EdgeBug(
        "terminator-stored",
        "a NUL is stored {}; is a terminator written with the data?",
        inserted(b"\0"),
        True,
    ),
    EdgeBug(
        "terminator-stored",
        "a NUL overwrites the last byte {}; is it a terminator?",
        _around(1, 0, lambda _: b"\0"),
    ),
    EdgeBug(
        "line-break-added",
        "a line break is added {}; is each read written with println?",
        inserted(b"\r\n"),
    ),
)


def at_all_packets(trial: Trial, bugs: Sequence[EdgeBug] = BYTE_BUGS) -> Iterator[Cause]:
    for packets in trial.download.cuttings:
        if len(packets.all) > 1:
            yield from _at_all(trial, bugs, packets.edges, "at every packet edge")


def at_ring_wraps(trial: Trial) -> Iterator[Cause]:
    for size in RINGS:
        place = f"every {size} bytes of the connection, where a receive ring of that size wraps"
        yield from _at_all(
            trial, BYTE_BUGS[:4], partial(trial.download.writes.on_wire, size), place
        )


def at_all_reads(trial: Trial, bugs: Sequence[EdgeBug] = BYTE_BUGS) -> Iterator[Cause]:
    for size in _buffers(trial):
        for edges in trial.download.read_edges(size):
            yield from _at_all(trial, bugs, edges, f"at the edge of every read of {size} bytes")


def at_some_packets(trial: Trial, bugs: Sequence[EdgeBug] = BYTE_BUGS) -> Iterator[Cause]:
    """A client that lags finds several packets at once, and sees no edge between them."""
    download = trial.download
    if len(trial.body) < _SHORTEST_MEAN_PACKET * len(download.packets.all):
        return
    for bug in bugs:
        if hits := _trace(trial, bug, lambda _, first, last: download.packets.edges(first, last)):
            several = f"at {len(hits)} or more packet edges, first at byte {hits[0]}"
            place = several if len(hits) > 1 else f"at the packet edge at byte {hits[0]}"
            yield Cause(bug.id, bug.text.format(place))


def at_some_reads(trial: Trial, bugs: Sequence[EdgeBug] = BYTE_BUGS) -> Iterator[Cause]:
    """A client that lags now and then counts its reads from one packet or another."""
    download = trial.download

    def edges(size: int, previous: int, first: int, last: int) -> list[int]:
        origins = [previous, *download.packets.edges(previous, last)[-4:]]
        counted = (every(size, each, max(each, first), last) for each in origins)
        known = download.packets.edges(first, last) + download.writes.on_wire(size, first, last)
        return sorted(set(known).union(*counted))

    def can_begin(bug: EdgeBug) -> bool:
        places = {*trial.window[:_MARGIN], *trial.window[-2 * _MARGIN :]}
        edits = {bug.edit(trial.body, place) for place in places}
        return any(trial.gets_further(edited(trial.body, [edit])) for edit in edits)

    for bug in filter(can_begin, bugs):
        for size in _buffers(trial):
            hits = _trace(trial, bug, partial(edges, size))
            if len(hits) >= _FEWEST_FOR_A_BUFFER:
                place = f"at the edges of packets and of reads of {size} bytes"
                yield Cause(bug.id, bug.text.format(f"{place}, first at byte {hits[0]}"))


def edited(data: bytes, edits: Iterable[Edit]) -> bytes:
    parts: list[bytes] = []
    done = 0
    for start, end, replacement in edits:
        parts += data[done:start], replacement
        done = max(end, done)
    return b"".join([*parts, data[done:]])


def _extents(body: bytes) -> list[tuple[int, int]]:
    """The body's start and end are edges to some clients, and not to others."""
    return [(first, len(body) - short) for first in (0, 1) for short in (0, 1)]


def _buffers(trial: Trial) -> list[int]:
    """A buffer that holds the whole page makes no edges of its own."""
    return [size for size in BUFFERS if size < len(trial.body)]


def _at_all(trial: Trial, bugs: Sequence[EdgeBug], edges: Edges, place: str) -> Iterator[Cause]:
    body, window = trial.body, trial.window
    if not edges(window.start, window.stop):
        return

    def played(bug: EdgeBug, first: int, last: int) -> bytes:
        return edited(body, (bug.edit(body, edge) for edge in edges(first, last)))

    for bug in bugs:
        nearby = {played(bug, max(window.start, low), window.stop + _MARGIN) for low in (0, 1)}
        if any(map(trial.gets_further, nearby)) and any(
            _gives(trial, data) for data in {played(bug, *extent) for extent in _extents(body)}
        ):
            yield Cause(bug.id, bug.text.format(place))


def _gives(trial: Trial, data: bytes) -> bool:
    """A client that counts added bytes towards the Content-Length stops early."""
    length = len(trial.body)
    return trial.gives(data) or (len(data) > length and trial.gives(data[:length]))


class _Guess(NamedTuple):
    data: bytes
    since: Fit
    hits: tuple[int, ...]


def _trace(trial: Trial, bug: EdgeBug, edges: Callable[[int, int, int], list[int]]) -> list[int]:
    """The edges at which `bug` gives the whole output, found one difference after another.

    `edges` is given the last edge that was hit, and the first and last offset to look at.
    """
    guesses, best, setbacks = [_Guess(trial.body, trial.first, ())], 0, 0
    while guesses and setbacks <= _BACKTRACKING:
        data, since, hits = guesses.pop()
        fit = trial.model.fit(data, since) if hits else since
        if hits and fit.agreed >= len(trial.actual) and _gives(trial, data):
            return list(hits)
        best, setbacks = max(best, fit.agreed), 0 if fit.agreed > best else setbacks + 1
        shift, previous = len(data) - len(trial.body), hits[-1] if hits else -1
        near = edges(max(previous, 0), max(fit.start - shift, previous + 1), fit.end - shift + 1)
        near = [edge for edge in near if bug.alters(data, edge + shift)]
        better: list[tuple[int, _Guess]] = []
        for together in (1, 2, 3):
            for chosen in islice(
                combinations(near[::-1], together), _MOST_COMBINATIONS // together**2
            ):
                for count in _run_lengths(trial, fit) if bug.repeats else (1,):
                    edits = (bug.edit(data, edge + shift) for edge in chosen[::-1])
                    changed = edited(data, ((start, end, new * count) for start, end, new in edits))
                    is_sound = changed[fit.start - 1 : fit.start] == data[fit.start - 1 : fit.start]
                    if is_sound and (agreed := trial.agreement(changed, fit)) > fit.agreed:
                        better.append((agreed, _Guess(changed, fit, hits + chosen[::-1])))
            if better:
                break
        better.sort(key=lambda each: each[0])
        guesses = [*guesses, *(guess for _, guess in better)][-_BACKTRACKING:]
    return []


def _run_lengths(trial: Trial, fit: Fit) -> set[int]:
    """How often the first wrong bytes of the output repeat, perhaps after a space."""
    lengths = {1}
    for start in (fit.agreed, fit.agreed + 1):
        if run := _RUN.match(trial.actual, start, start + 18):
            rest, unit = trial.actual[start:], len(run[1])
            count = common_prefix(rest, rest[unit:]) // unit + 1
            # A function may make several equal bytes of one, as hexadecimal does of 0xFF.
            lengths |= {count, count - 1, count // 2}
    return lengths
