"""Slips in putting several attempts together."""

from collections.abc import Iterator
from itertools import pairwise

from rig.causes.download import Download, Exchange
from rig.causes.trial import Cause, Hypothesis, Trial, in_bytes


def attempts_joined(trial: Trial) -> Iterator[Cause]:
    yield from trial.confirmed(error_bodies(trial.download))
    yield from trial.confirmed(_joined(trial))


def error_bodies(download: Download) -> Iterator[Hypothesis]:
    for each in download.exchanges:
        if each.body and each.status not in (200, 206):
            text = f"the body of a {each.status} reply was taken for the page; check the status"
            yield from ((text, each.body), (text, each.body + download.body))


def _joined(trial: Trial) -> Iterator[Hypothesis]:
    replies = [each for each in trial.download.replies if each.body]
    if len(replies) < 2:
        return
    earlier, later, last = replies[0], replies[1], replies[-1]
    delivered = len(earlier.body)
    kept = b"".join(each.body for each in replies[1:])
    # Bytes that were unread when the connection broke never reached the output.
    lengths = [delivered, later.first, *(n for n in reversed(trial.window) if n < delivered)]
    if last.first:
        text = f"the output starts at byte {last.first}: a resume overwrote the earlier part"
        yield text, last.body
    for length in lengths:
        part = earlier.body[:length]
        if slip := _junction(earlier, len(part), later):
            yield slip, part + kept
        if earlier.page != last.page and 0 < length < len(last.page):
            yield _spliced(length), part + last.page[length:]
    for previous, each in pairwise(replies[1:]):
        if slip := _junction(previous, previous.first + len(previous.body), each):
            yield slip, earlier.body + kept


def _junction(earlier: Exchange, length: int, later: Exchange) -> str | None:
    if not later.first:
        return (
            f"the page's start is repeated: the next attempt's whole page was appended to the "
            f"first {in_bytes(length)}; after a 200, start the output afresh"
        )
    resumed = f"a resume began at byte {later.first}, after {in_bytes(length)} had been kept"
    if later.first < length:
        return f"a block of {in_bytes(length - later.first)} is repeated: {resumed}"
    if later.first > length:
        return f"a block of {in_bytes(later.first - length)} is missing: {resumed}"
    return _spliced(length) if earlier.page != later.page else None


def _spliced(offset: int) -> str:
    return (
        f"two versions of the page were spliced at byte {offset}; "
        "resume with `If-Range`, and start afresh after a 200"
    )
