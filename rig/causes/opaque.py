"""Slips for an output that does not show where it went wrong, such as a checksum.

Each try may cost a run of the firmware, and a short output can match by chance. So these few have
nothing to fit, and those that the server's faults suggest come first.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice, pairwise

from rig.causes import attempts, edges, endings, framing
from rig.causes.budget import may_search
from rig.causes.download import Download, Exchange
from rig.causes.trial import Hypothesis


def cause_among_few(
    exchanges: Sequence[Exchange], body: bytes, gives: Callable[[bytes], bool], tries: int
) -> str | None:
    """`gives` tells whether a correct client makes the actual output of an input."""
    if not may_search(body):
        return None
    for text, data in islice(_distinct(Download(body, exchanges)), tries):
        if gives(data):
            # What a client makes of no input, it may make of any that it cannot use.
            return None if gives(b"") else text
    return None


def _distinct(download: Download) -> Iterator[Hypothesis]:
    seen = {b"", download.body}
    for text, data in _hypotheses(download):
        if data not in seen:
            seen.add(data)
            yield text, data


def _hypotheses(download: Download) -> Iterator[Hypothesis]:
    body = download.body
    yield from attempts.error_bodies(download)
    for length, reason in endings.broken_off(download).items():
        yield endings.cut_text(body, length, f": {reason}"), body[:length]
    yield from framing.compressed(download)
    yield from islice(framing.misframed(download), 2)
    yield from framing.interim_taken_as_final(download)
    for length in (*_longest_pause(download), download.packets.all[0].end):
        yield endings.cut_by_client(download, length), body[:length]
    for length, bits in endings.wrapped_lengths(len(body)).items():
        if bits == 16:
            yield endings.cut_text(body, length, ": a count wrapped at 16 bits"), body[:length]
    yield from ((framing.HEAD_LEFT_IN, bytes(reply.sent)) for reply in download.replies[-1:])
    for packets in download.cuttings:
        for slip in edges.BYTE_SLIPS if len(packets.all) > 1 else ():
            for first, last in edges.extents(body):
                edits = (slip.edit(body, edge) for edge in packets.edges(first, last))
                yield slip.text.format(edges.EVERY_PACKET), edges.edited(body, edits)
    for packet in download.packets.all:
        yield endings.cut_by_client(download, packet.end), body[: packet.end]


def _longest_pause(download: Download) -> Iterator[int]:
    for reply in download.replies[-1:]:
        pauses = [(after[0] - before[0], before[2]) for before, after in pairwise(reply.writes)]
        if pauses := [each for each in pauses if each[1] > reply.first]:
            yield max(pauses, key=lambda each: round(each[0], 3))[1]
