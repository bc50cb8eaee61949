"""The order in which slips are tried."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from rig.causes import attempts, blocks, edges, endings, framing, storage
from rig.causes.download import Download, Exchange
from rig.causes.models import Copy, Function
from rig.causes.trial import Cause, Family, OutOfTime, Trial

# By how much is left free to fit the output: nothing, one choice, some places, and any place.
RANKS: Sequence[Sequence[Family]] = (
    (
        storage.file_size,
        endings.cut_for_a_reason,
        attempts.attempts_joined,
        framing.head_left_in,
        framing.chunks_left_in,
        framing.left_compressed,
        blocks.bytes_dropped,
        edges.at_all_packets,
        edges.at_ring_wraps,
    ),
    (storage.sectors, endings.cut_at_packet, framing.start_eaten, blocks.reads_as_strings),
    (endings.cut_anywhere, edges.at_some_packets),
    (edges.at_all_reads, blocks.damaged_at_ring_wraps),
    (blocks.packets_skipped,),
    (blocks.short_reads_padded,),
    (blocks.block_anywhere,),
    (edges.at_some_reads,),
)


def likely_cause(
    exchanges: Sequence[Exchange],
    body: bytes,
    actual: bytes,
    transform: Callable[[bytes], bytes] | None = None,
) -> str | None:
    """The slip by which a client that should make `transform(body)` makes `actual`, if one does.

    Without `transform` the client should copy the body.
    """
    expected = transform(body) if transform else body
    if expected == actual:
        return None
    model = Function(actual, transform) if transform and expected != body else Copy(actual)
    cause = search(Trial(Download(body, exchanges), model, expected), RANKS)
    return cause.text if cause else None


def search(trial: Trial, ranks: Sequence[Sequence[Family]]) -> Cause | None:
    """The output cannot decide between the slips of one rank, so all that give it are named."""
    found: list[Cause] = []
    with suppress(OutOfTime):
        for rank in ranks:
            for family in rank:
                if cause := next(family(trial), None):
                    found.append(cause)
            if found:
                break
    if not found:
        return None
    return Cause(". The same output comes if ".join(each.text for each in found), found[0].offset)
