"""The order in which slips are tried."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from enum import Enum, auto

from rig.causes import attempts, blocks, edges, endings, framing, storage
from rig.causes.download import Download, Exchange
from rig.causes.models import Copy, Function
from rig.causes.trial import Cause, Family, OutOfTime, Trial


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
    Freedom.ONE_CHOICE: (
        storage.sectors,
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

_is_skipped = ContextVar("is_skipped", default=False)


@contextmanager
def skipped() -> Iterator[None]:
    """No cause is looked for in this thread: for checks whose message nobody will read."""
    token = _is_skipped.set(True)
    try:
        yield
    finally:
        _is_skipped.reset(token)


def is_skipped() -> bool:
    return _is_skipped.get()


def likely_cause(
    exchanges: Sequence[Exchange],
    body: bytes,
    actual: bytes,
    transform: Callable[[bytes], bytes] | None = None,
) -> str | None:
    """The slip by which a client that should make `transform(body)` makes `actual`, if one does.

    Without `transform` the client should copy the body.
    """
    if is_skipped():
        return None
    expected = transform(body) if transform else body
    if expected == actual:
        return None
    model = Function(actual, transform) if transform and expected != body else Copy(actual)
    cause = search(Trial(Download(body, exchanges), model, expected), {})
    return cause.text if cause else None


def search(trial: Trial, more: Families) -> Cause | None:
    """The output cannot decide between slips of equal freedom, so all that give it are named."""
    if not trial.actual:
        return endings.empty_output(trial)
    found: list[Cause] = []
    with suppress(OutOfTime):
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
    return Cause(" Or, with the same output: ".join([*sentences, last]), found[0].offset)
