"""Bugs in putting several attempts together."""

from collections.abc import Iterator
from itertools import pairwise

from rig.causes.download import SentReply
from rig.causes.trial import Cause, Hypothesis, Trial, in_bytes


def attempts_joined(trial: Trial) -> Iterator[Cause]:
    return trial.confirmed(_joined(trial))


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
        yield Cause("resume-overwrote", text), last.body
    for length in lengths:
        part = earlier.body[:length]
        if cause := _junction(earlier, len(part), later):
            yield cause, part + kept
        if earlier.page != last.page and 0 < length < len(last.page):
            yield _spliced(length), part + last.page[length:]
    for previous, each in pairwise(replies[1:]):
        if cause := _junction(previous, previous.first + len(previous.body), each):
            yield cause, earlier.body + kept


def _junction(earlier: SentReply, length: int, later: SentReply) -> Cause | None:
    if not later.first:
        return Cause(
            "attempt-appended",
            f"the page's start is repeated: the next attempt's whole page was appended to the "
            f"first {in_bytes(length)}; after a 200, start the output afresh",
        )
    resumed = f"a resume began at byte {later.first}, after {in_bytes(length)} had been kept"
    if later.first < length:
        block = in_bytes(length - later.first)
        return Cause("resume-repeats", f"a block of {block} is repeated: {resumed}")
    if later.first > length:
        block = in_bytes(later.first - length)
        return Cause("resume-skips", f"a block of {block} is missing: {resumed}")
    return _spliced(length) if earlier.page != later.page else None


def _spliced(offset: int) -> Cause:
    return Cause(
        "versions-spliced",
        f"two versions of the page were spliced at byte {offset}; "
        "resume with `If-Range`, and start afresh after a 200",
    )
