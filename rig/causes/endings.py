"""Slips that end the download too soon. Many give the same output, so all begin alike."""

from collections.abc import Iterator
from itertools import chain

from rig.causes.edges import RINGS
from rig.causes.trial import Cause, Trial, in_bytes

_AT_EMPTY_BUFFER = "was an empty receive buffer taken for the end?"
_AT_EITHER = f"{_AT_EMPTY_BUFFER[:-1]}, or unread data dropped when the server closed?"
_LOOSE_END = 32


def wrapped_lengths(length: int) -> dict[int, int]:
    """Where a count of too few bits stops short of `length`, and those bits."""
    stops = {length % (1 << bits): bits for bits in (8, 16)}
    # An AVR's `int` ends at 32,767.
    stops |= {255: 8, 256: 8, 32_767: 16, 32_768: 16, 65_535: 16, 65_536: 16}
    return {stop: bits for stop, bits in stops.items() if stop < length}


def empty_output(trial: Trial) -> Cause:
    """Too many slips give no output for any of them to be named."""
    questions = f"was it flushed and closed, or {_AT_EMPTY_BUFFER}"
    if any(len(each) % (1 << 16) == 0 for each in (trial.body, trial.expected)):
        questions = "has a count wrapped at 16 bits?"
    return Cause(f"the output is cut short: the file is empty; {questions}")


def cut_for_a_reason(trial: Trial) -> Iterator[Cause]:
    """At a place that the page or the server's faults single out."""
    body, replies = trial.body, trial.download.replies
    reasons = {
        stop: f"a count wrapped at {bits} bits" for stop, bits in wrapped_lengths(len(body)).items()
    }
    for byte, name in ((b"\0", "NUL"), (b"\xff", "0xFF")):
        reasons[body.find(byte)] = f"its first {name} byte was taken for the end"
    for reply in replies:
        broken = "the connection ended there, and the part was taken for the whole page"
        reasons[reply.first + len(reply.body)] = broken
    for length, reason in reversed(reasons.items()):
        if length in trial.window and trial.gives(body[:length]):
            yield _cut(trial, length, f": {reason}")


def cut_anywhere(trial: Trial) -> Iterator[Cause]:
    body, window = trial.body, trial.window
    # The last bytes of a part can differ from the whole page's, but no more than a few.
    if len(trial.actual) - trial.first.agreed < _LOOSE_END:
        edges = trial.download.packets.edges(window.start, window.stop)
        for length in chain(reversed(edges), reversed(window)):
            if trial.gives(body[:length]):
                is_near_end = len(body) - length <= max(RINGS)
                if length in edges:
                    question = _AT_EITHER if is_near_end else _AT_EMPTY_BUFFER
                    yield _cut(trial, length, f", at a packet edge; {question}")
                else:
                    yield _cut(trial, length, f"; {_AT_EITHER}" if is_near_end else "")


def _cut(trial: Trial, length: int, reason: str) -> Cause:
    whole = in_bytes(len(trial.body))
    return Cause(f"the output is cut short after {length} of the page's {whole}{reason}")
