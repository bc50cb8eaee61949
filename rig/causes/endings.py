"""Slips that end the download too soon. Many give the same output, so all begin alike."""

from collections.abc import Iterator

from rig.causes.edges import RINGS
from rig.causes.trial import Cause, Trial, in_bytes

_AT_CLOSE = "was unread data dropped when the server closed?"
_AT_EMPTY_BUFFER = "was an empty receive buffer taken for the end?"


def wrapped_lengths(length: int) -> dict[int, int]:
    """Where a count of too few bits stops short of `length`, and those bits."""
    stops = {length % (1 << bits): bits for bits in (8, 16)}
    # An AVR's `int` ends at 32,767.
    stops |= {255: 8, 256: 8, 32_767: 16, 32_768: 16, 65_535: 16, 65_536: 16}
    return {stop: bits for stop, bits in stops.items() if stop < length}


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
        if trial.actual and length in trial.window and trial.gives(body[:length]):
            yield _cut(trial, length, f": {reason}")


def cut_at_packet(trial: Trial) -> Iterator[Cause]:
    for edge in reversed(trial.download.packet_edges(trial.window.start, trial.window.stop)):
        if trial.actual and trial.gives(trial.body[:edge]):
            questions = f"{_AT_EMPTY_BUFFER} Or {_AT_CLOSE}"
            is_near = len(trial.body) - edge <= max(RINGS)
            yield _cut(
                trial, edge, f", at a packet edge; {questions if is_near else _AT_EMPTY_BUFFER}"
            )


def cut_anywhere(trial: Trial) -> Iterator[Cause]:
    body = trial.body
    if not trial.actual:
        bits = wrapped_lengths(len(body)).get(0) == 16
        reason = "; has a count wrapped at 16 bits?" if bits else ""
        yield Cause(f"the output is cut short: it is empty{reason}")
    # The last bytes of a part can differ from the whole page's, but no more than a few.
    elif len(trial.actual) - trial.first.agreed < 32:
        for length in reversed(trial.window):
            if trial.gives(body[:length]):
                is_near = len(body) - length <= max(RINGS)
                yield _cut(trial, length, f"; {_AT_CLOSE if is_near else _AT_EMPTY_BUFFER}")


def _cut(trial: Trial, length: int, reason: str) -> Cause:
    whole = in_bytes(len(trial.body))
    return Cause(f"the output is cut short after {length} of the page's {whole}{reason}")
