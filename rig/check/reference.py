"""What a clean run shows of a sketch: how it ends, and what it does with the page."""

from collections import Counter
from dataclasses import replace

from rig.check.claims import Endings, sounds_like_failure
from rig.outputs.lines import shape_of
from rig.drivers.watch import Message, SketchWatch
from rig.check.sketch_output import SketchRun

# What comes later than this after the last sign of the download is the sketch's other business.
_ENDING_TIME = 2.0


def learn_endings(given: Endings, watch: SketchWatch) -> tuple[Endings, Message | None]:
    """`given`, with what the run adds to it; and the message that it ended with, if any."""
    own = [each for each in watch.messages if given.own_words.make_up(each.text)]
    counts = Counter(shape_of(each.text) for each in own)
    last = None if given.done_text else _last_word(watch, own, counts)
    first = own[0] if own and own[0].time < watch.exchanges[0].requested_at else None
    learned = replace(
        given,
        done_shape=shape_of(last.text) if last else None,
        usual=frozenset(counts),
        # One that comes again on each round of `loop` would pass for a reset.
        banner=first.text if first and counts[shape_of(first.text)] == 1 else None,
        closes_connection=watch.sees_inside and watch.has_closed,
    )
    return learned, last


def _last_word(watch: SketchWatch, own: list[Message], counts: Counter[bytes]) -> Message | None:
    """The last message that was said once, after the sketch had taken the whole page."""
    reads = (event.time for event in watch.events if event.kind == "read")
    writes = (exchange.writes[-1].time for exchange in watch.exchanges if exchange.writes)
    taken = max((*reads, *writes), default=0.0)
    once = [each for each in own if each.time >= taken and counts[shape_of(each.text)] == 1]
    closings = [event.time for event in watch.events if event.kind in ("close", "card-write")]
    if once and closings:
        once = [each for each in once if each.time < max(closings[-1], once[0].time) + _ENDING_TIME]
    return once[-1] if once else None


def has_failed(last_word: Message | None) -> bool:
    """Whether a run without faults ended in what sounds like a complaint."""
    text = last_word.text.lower() if last_word else b""
    return sounds_like_failure(text) and not any(word in text for word in (b"no ", b" 0", b"=0"))


def echo_of(run: SketchRun, output: bytes, page: bytes) -> str | None:
    """The expectation that the run bears out, if the sketch passes on what it gets."""
    if not page:
        return None
    if bytes(run.watch.exchanges[-1].sent) in output:
        return "reply"
    return "copy" if output == page else "contains" if page in output else None
