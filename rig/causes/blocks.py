"""Bugs that lose, repeat or alter whole blocks or kinds of bytes on their way in."""

from collections.abc import Iterable, Iterator
from itertools import pairwise, product

from rig.causes.download import RINGS
from rig.causes.edges import BUFFERS
from rig.causes.models import common_prefix
from rig.causes.trial import Cause, Hypothesis, Trial, in_bytes

_ABOVE_ASCII = bytes(range(0x80, 0x100))
_DROPPED = {
    "every NUL byte is dropped; is 0 taken for no data?": b"\0",
    "every 0xFF byte is dropped; is read() kept in a char and compared with -1?": b"\xff",
    "every byte above 0x7F is dropped; is read() kept in a char and tested for < 0?": _ABOVE_ASCII,
    "every CR is dropped; is the body read by lines?": b"\r",
    "every LF is dropped; is the body read by lines?": b"\n",
    "every line break is dropped; is the body read by lines?": b"\r\n",
}
_SHORTEST_BLOCK, _MOST_PACKETS, _LONGEST_READ, _NEAR = 8, 4, 512, 64
_WRAP = 1 << 16
# Padding tiny packets to a large buffer would fill the memory.
_MOST_PADDING = 1 << 25


def bytes_dropped(trial: Trial) -> Iterator[Cause]:
    near = set(trial.body[trial.window.start : trial.window.stop])
    yield from trial.confirmed(
        (Cause("bytes-dropped", text), trial.body.translate(None, dropped))
        for text, dropped in _DROPPED.items()
        if near.intersection(dropped)
    )


def reads_as_strings(trial: Trial) -> Iterator[Cause]:
    near = trial.body[trial.window.start : trial.window.stop]
    for byte, text in (
        (b"\0", "each read is cut at its first NUL byte; is the buffer used as a string?"),
        (b"\xff", "each read is cut at its first 0xFF byte; is that taken for -1?"),
    ):
        if byte in near:
            yield from trial.confirmed(
                (Cause("read-as-string", text), b"".join(read.partition(byte)[0] for read in reads))
                for size in (len(trial.body), *BUFFERS)
                for reads in _reads(trial, size)
            )


def short_reads_padded(trial: Trial) -> Iterator[Cause]:
    window, download = trial.window, trial.download
    if len(trial.actual) <= len(trial.expected) or not (
        download.packets.edges(max(window.start, 1), window.stop)
    ):
        return
    for size in BUFFERS:
        text = f"the whole buffer of {size} bytes is used after a short read; use read()'s count"
        is_too_much = size * len(download.packets.all) > _MOST_PADDING
        if is_too_much or (trial.is_copy and len(trial.actual) % size):
            continue
        for reads in _reads(trial, size, window.stop + 2 * size):
            if trial.gets_further(_with_stale_bytes(reads, size)):
                wholes = (_with_stale_bytes(each, size) for each in _reads(trial, size))
                yield from trial.confirmed((Cause("short-read", text), whole) for whole in wholes)


def damaged_at_ring_wraps(trial: Trial) -> Iterator[Cause]:
    """What lies past a ring's end is unknown, so only a copy can show it."""
    body, actual = trial.body, trial.actual
    for size in RINGS if trial.is_copy and len(body) == len(actual) else ():
        data = bytearray(body)
        wraps = trial.download.writes.on_wire(size, 0, len(body))
        for wrap in wraps:
            data[wrap : wrap + _LONGEST_READ] = actual[wrap : wrap + _LONGEST_READ]
        starts_at_wrap = any(wrap in trial.window for wrap in wraps)
        if starts_at_wrap and trial.gives(bytes(data)):
            yield Cause(
                "ring-overrun",
                f"bytes are wrong only where a receive ring of {size} bytes wraps, first at byte "
                f"{trial.first.agreed}; does a read go on past the ring's end?",
            )


def packets_skipped(trial: Trial) -> Iterator[Cause]:
    """Whole packets, or a whole ring or buffer, lost or read twice."""
    download, first, last = trial.download, trial.window.start, trial.window.stop
    edges = download.packets.edges(0, len(trial.body))
    jumps = []
    for edge in download.packets.edges(first, last):
        index = edges.index(edge)
        others = edges[max(index - _MOST_PACKETS, 0) : index + _MOST_PACKETS + 1]
        jumps += [(edge, other, ", from one packet edge to another") for other in others]
    for start, way in product(trial.window[-_NEAR:], (_WRAP, -_WRAP)):
        jumps.append((start, start + way, ""))
    for size in dict.fromkeys([_WRAP, *RINGS, *BUFFERS]):
        starts = {edge for edges in download.read_edges(size) for edge in edges(first, last)}
        jumps += [(edge, edge + way, "") for edge in sorted(starts) for way in (size, -size)]
    yield from trial.confirmed(_jumps(trial, jumps))


def block_anywhere(trial: Trial) -> Iterator[Cause]:
    expected, actual = trial.expected, trial.actual
    lacking, right_end = len(expected) - len(actual), common_prefix(expected[::-1], actual[::-1])
    jumps: Iterable[tuple[int, int]] = [(trial.first.agreed, trial.first.agreed + lacking)]
    if not trial.is_copy:
        # Any small fault of a parser looks like a few bytes lost.
        if min(abs(lacking), right_end) < _SHORTEST_BLOCK:
            return
        targets = trial.source_of(len(expected) - right_end)
        pairs = product(trial.window[::-1][:_NEAR], targets[::-1][:_NEAR])
        jumps = sorted(pairs, key=sum, reverse=True)
    yield from trial.confirmed(_jumps(trial, [(start, target, "") for start, target in jumps]))


def _jumps(trial: Trial, jumps: list[tuple[int, int, str]]) -> Iterator[Hypothesis]:
    body = trial.body
    for start, target, hint in jumps:
        if 0 <= target < len(body) and target != start:
            low, high = sorted((start, target))
            fault = "missing" if target > start else "repeated"
            text = (
                f"a block of {in_bytes(high - low)} is {fault}: bytes {low} to {high} of the page"
            )
            if abs(high - low - _WRAP) < _NEAR:
                hint = "; has a count wrapped at 16 bits?"
            yield Cause(f"block-{fault}", text + hint), body[:start] + body[target:]


def _reads(trial: Trial, size: int, limit: int | None = None) -> Iterator[list[bytes]]:
    body = trial.body[:limit]
    for edges in trial.download.read_edges(size):
        cuts = [0, *edges(1, len(body) - 1), len(body)]
        yield [body[start:end] for start, end in pairwise(cuts)]


def _with_stale_bytes(reads: list[bytes], size: int) -> bytes:
    buffer, used = bytearray(size), bytearray()
    for read in reads:
        buffer[: len(read)] = read
        used += buffer
    return bytes(used)
