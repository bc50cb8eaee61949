"""Taking one round's text apart: the copies of its replies, and the lines beside them."""

import bisect
from collections.abc import Callable, Collection, Sequence
from itertools import accumulate
from typing import NamedTuple

from rig.drivers.rounds import Round, bodies_of, has_page
from rig.outputs.echo import Echo, Headers, find_echo, find_lines
from rig.outputs.lines import Line, OwnWords
from rig.outputs.template import BAD_STATUS, LENGTH, STATUS
from rig.server import Exchange

Text = Sequence[tuple[float, bytes]]
# The largest receive buffer of an Ethernet chip. A reset may take its unread bytes with it.
_RING = 16384


class EchoedReply(NamedTuple):
    reply: Exchange | None
    # The body that was looked for, and what was found of it.
    body: bytes
    echo: Echo


NO_REPLY = EchoedReply(None, b"", Echo())


class Reading(NamedTuple):
    """One round's text, taken apart."""

    text: bytes
    lines: list[Line]
    # The bodies of the replies, in lower case.
    served: bytes
    # For each reply that must be passed on.
    echoes: list[EchoedReply]


def find_echoes(
    text: bytes,
    round: Round,
    targets: Collection[str] | None,
    candidates: Callable[[Exchange, bool], list[tuple[bytes, bytes]]],
    passes_on: bool,
) -> tuple[list[EchoedReply], list[range]]:
    """The last reply to each of `targets` (with None, to all), and the spans of every copy.

    `candidates` gives, for a reply and whether it is its target's last, the bodies that the text
    may hold of it, each with the output that it should give.
    """
    target_of = {reply: target for target, reply in round.replies.items()}
    found: dict[str, EchoedReply] = {}
    spans: list[range] = []
    for reply in (each for each in round.exchanges if each.response):
        target = target_of.get(reply)
        if target is not None and targets is not None and target not in targets:
            continue
        start = spans[-1].stop if spans else 0
        find = _find_until_reset if passes_on and reply.ending == "reset" else find_echo
        tries = [
            EchoedReply(reply, body, find(text, expected, start))
            for body, expected in candidates(reply, target is not None)
        ]
        best = max(tries, key=lambda each: (each.echo.is_whole, sum(map(len, each.echo.spans))))
        spans += filter(None, best.echo.spans)
        if target is not None:
            found[target] = best
    unanswered = [NO_REPLY for target in targets or () if target not in found]
    return [*found.values(), *unanswered], spans


def _find_until_reset(text: bytes, source: bytes, start: int) -> Echo:
    echo = find_lines(text, source, start)
    is_all_that_was_left = len(source) - sum(map(len, echo.spans)) <= _RING
    return Echo(echo.spans, True, True) if is_all_that_was_left else echo


def lines_beside(
    copies: Sequence[range],
    pieces: Text,
    round: Round,
    served: bytes,
    own_words: OwnWords,
    shows_headers: bool,
) -> list[Line]:
    """`copies` are spans of the joined `pieces`."""
    text = b"".join(piece for _, piece in pieces)
    ends = list(accumulate(len(piece) for _, piece in pieces))
    headers, lines, position = Headers(round.exchanges), [], 0
    # Elsewhere a header is no echo, but stands where a value should.
    is_quoting = shows_headers or headers.have_status_in(text)
    for span in (*copies, range(len(text), len(text))):
        for piece in text[position : span.start].splitlines(keepends=True):
            position += len(piece)
            time = pieces[bisect.bisect_left(ends, position)][0]
            own = headers.strip(piece) if is_quoting else piece
            if line := own_words.line(time, own, served):
                lines.append(_with_reply_named(line._replace(text=piece.strip()), round))
        position = span.stop
    return lines


def _with_reply_named(line: Line, round: Round) -> Line:
    """A status or a length stands for itself, whichever it is."""
    if not line.values:
        return line
    names: dict[bytes, bytes] = {}
    for each in round.exchanges:
        # A single digit is too often something else.
        names |= {b"%d" % len(body): LENGTH for body in bodies_of(each) if len(body) > 9}
        if each.status:
            names[b"%d" % each.status] = STATUS if has_page(each) else BAD_STATUS
    return line._replace(values=tuple(names.get(value, value) for value in line.values))
