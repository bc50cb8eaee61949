"""The order in which bugs are tried."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from enum import Enum, auto

from rig.causes import attempts, blocks, edges, endings, framing
from rig.causes.download import Download, SentReply, Unparsed
from rig.causes.models import Budget, CopyModel, Function, Model, OutOfTime, may_search
from rig.causes.trial import Cause, Family, Trial

UNKNOWN = "none is known"


class Freedom(Enum):
    """What a hypothesis may choose so as to fit the output. The less, the more it is believed."""

    NONE = auto()
    ONE_CHOICE = auto()
    BUFFER_SIZE = auto()
    ALIGNED_BLOCK = auto()
    ANY_BLOCK = auto()
    BUFFER_AND_TIMING = auto()


Families = Mapping[Freedom, Sequence[Family]]

_OF_ANY_CLIENT: Families = {
    Freedom.NONE: (
        endings.cut_for_a_reason,
        attempts.attempts_joined,
        framing.headers_left_in,
        framing.chunks_left_in,
        blocks.bytes_dropped,
        edges.at_all_packets,
        edges.at_ring_wraps,
    ),
    Freedom.ONE_CHOICE: (
        endings.cut_anywhere,
        framing.start_eaten,
        blocks.reads_as_strings,
        edges.at_some_packets,
    ),
    Freedom.BUFFER_SIZE: (
        blocks.damaged_at_ring_wraps,
        edges.at_all_reads,
        blocks.short_reads_padded,
    ),
    Freedom.ALIGNED_BLOCK: (blocks.packets_skipped,),
    Freedom.ANY_BLOCK: (blocks.block_anywhere,),
    Freedom.BUFFER_AND_TIMING: (edges.at_some_reads,),
}


def likely_cause(
    exchanges: Sequence[SentReply],
    body: bytes,
    actual: bytes,
    transform: Callable[[bytes], bytes] | None = None,
) -> Cause | None:
    """The bug by which a client that should make `transform(body)` makes `actual`, if one does.

    Without `transform` the client should copy the body.
    """
    if not may_search(body) or (expected := transform(body) if transform else body) == actual:
        return None
    budget = Budget(body)
    model: Model = CopyModel(actual, budget)
    if transform and expected != body:
        model = function = Function(actual, budget, transform)
        try:
            # A checksum or a single value can match a hypothesis by chance.
            if not function.streams(body, expected):
                return None
        except OutOfTime:
            return None
    return search(Download(body, exchanges), model, expected, {})


def cause_in_reply(reply: SentReply, actual: bytes) -> Cause | None:
    """For a client that should copy all that the server sent."""
    # What the client did not wait for was never sent, and is taken to be the page's rest.
    unsent = reply.page[reply.first + len(reply.body) :] if reply.ending == "gone" else b""
    sent = bytes(reply.sent) + unsent
    if not may_search(sent) or sent == actual:
        return None
    download = Download(sent, [Unparsed(reply)])
    cause = search(download, CopyModel(actual, Budget(sent)), sent, {})
    return cause and cause._replace(text=re.sub(r"the (?:page|body)\b", "the reply", cause.text))


def search(download: Download, model: Model, expected: bytes, more: Families) -> Cause | None:
    """The output cannot decide between bugs of equal freedom, so all that give it are named."""
    # Too many bugs give no output for any of them to be named.
    if not model.actual:
        return None
    found: list[Cause] = []
    with suppress(OutOfTime):
        trial = Trial(download, model, expected)
        for freedom in Freedom:
            for family in (*_OF_ANY_CLIENT[freedom], *more.get(freedom, ())):
                if cause := next(family(trial), None):
                    found.append(cause)
            if found:
                break
    if not found:
        return None
    *others, last = (each.text for each in found)
    sentences = [text if text.endswith("?") else f"{text}." for text in others]
    ids = " or ".join(dict.fromkeys(each.id for each in found))
    return Cause(ids, " Or, with the same output: ".join([*sentences, last]), found[0].offset)
