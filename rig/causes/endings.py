"""Bugs that end the download too soon. Many give the same output, so all begin alike."""

from collections.abc import Iterator
from itertools import chain

from rig.causes.download import Download
from rig.causes.trial import Cause, Trial, in_bytes

_BREAKS: dict[str | None, str] = {
    "close": "the connection ended",
    "done": "the connection ended",
    "reset": "the connection ended",
    "hang": "the server fell silent",
}
_LOOSE_END = 32


def _wrapped_lengths(length: int) -> dict[int, int]:
    """Where a count of too few bits stops short of `length`, and those bits."""
    stops = {length % (1 << bits): bits for bits in (8, 16)}
    # An AVR's `int` ends at 32,767.
    stops |= {255: 8, 256: 8, 32_767: 16, 32_768: 16, 65_535: 16, 65_536: 16}
    return {stop: bits for stop, bits in stops.items() if stop < length}


def _broken_off(download: Download) -> dict[int, tuple[str, str]]:
    """Where the server broke off. A client that left of its own accord has another bug."""
    return {
        reply.first + len(reply.body): (
            "part-taken-as-whole",
            f"{event} there, and the part was taken for the whole page",
        )
        for reply in download.replies
        if (event := _BREAKS.get(reply.ending))
    }


def cut_for_a_reason(trial: Trial) -> Iterator[Cause]:
    """At a place that the page or the server's faults single out."""
    body = trial.body
    reasons = {
        stop: (f"count-{bits}-bits", f"a count wrapped at {bits} bits")
        for stop, bits in _wrapped_lengths(len(body)).items()
    }
    for byte, name in ((b"\0", "NUL"), (b"\xff", "0xFF")):
        reasons[body.find(byte)] = (
            "byte-taken-as-end",
            f"its first {name} byte was taken for the end",
        )
    for length, (name, reason) in reversed((reasons | _broken_off(trial.download)).items()):
        if length in trial.window and trial.gives(body[:length]):
            yield Cause(name, _cut_text(body, length, f": {reason}"))


def cut_anywhere(trial: Trial) -> Iterator[Cause]:
    body, window = trial.body, trial.window
    # The last bytes of a part can differ from the whole page's, but no more than a few.
    if len(trial.actual) - trial.first.agreed < _LOOSE_END:
        edges = trial.download.packets.edges(window.start, window.stop)
        for length in chain(reversed(edges), reversed(window)):
            if trial.gives(body[:length]):
                where = ", at a packet edge" * (length in edges)
                yield Cause("cut-short", _cut_text(body, length, where))


def _cut_text(body: bytes, length: int, reason: str) -> str:
    return f"the output is cut short after {length} of the page's {in_bytes(len(body))}{reason}"
