"""The steps of shrinking a delivery: a case with one thing fewer or plainer."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from rig.case import Case
from rig.errors import UsageError
from rig.server import Fault, Policy
from rig.server.behaviour import USUAL_WINDOW
from rig.server.recorded import Packet, RecordedReply, Recording

_CUTTING = ("split", "segment", "burst", "jitter")
_CHUNKING = ("chunked", "extensions", "trailers")
# Up to these sizes it is quick to cut a page at every byte, and to try each cut alone.
_CUT_EVERYWHERE, _TRY_EACH_CUT = 3000, 200
_Item = TypeVar("_Item")
_LINE_FAULTS = ("latency", "window", "loss")
_MOST_PAUSES_TRIED, _MOST_PARTS = 12, 32
_FIELD = re.compile(rb"(?<=\n)[^\s:]+:.*\n(?:[ \t].*\n)*")
_LENGTH = re.compile(rb"\ncontent-length:[ \t]*(\d+)", re.IGNORECASE)


def simpler_plans(case: Case) -> Iterator[Case]:
    for index in range(len(case.before)):
        yield replace(case, before=case.before[:index] + case.before[index + 1 :])
    for index, fault in enumerate(case.faults):
        before, after = case.faults[:index], case.faults[index + 1 :]
        yield replace(case, faults=before + after)
        if fault.attempts:
            yield replace(case, faults=(*before, replace(fault, attempts=None), *after))
    for index in range(len(case.quirks)):
        yield replace(case, quirks=case.quirks[:index] + case.quirks[index + 1 :])
    if case.rate:
        yield replace(case, rate=None)
    yield from _simpler_networks(case)
    if case.seed:
        yield replace(case, seed=0)
    if case.policy != Policy():
        yield replace(case, policy=Policy())
    # Where packets end changes as nodes go. These cut wherever the page then has a weak spot.
    cut = Fault("segment", None, "1") if len(case.page.body) <= _CUT_EVERYWHERE else Fault("split")
    if cut not in case.faults and (case.rate or any(f.name in _CUTTING for f in case.faults)):
        yield _with_cut(case, cut)
    # Chunks cut the page too, and may matter for nothing else.
    unchunked = tuple(fault for fault in case.faults if fault.name not in _CHUNKING)
    if unchunked != case.faults:
        yield _with_cut(replace(case, faults=unchunked), cut)


def single_cuts(case: Case) -> Iterator[Case]:
    if len(case.page.body) <= _TRY_EACH_CUT and any(f.name in _CUTTING for f in case.faults):
        for offset in range(1, len(case.page.body)):
            yield _with_cut(case, Fault("split", str(offset)))


def _with_cut(case: Case, cut: Fault) -> Case:
    others = (fault for fault in case.faults if fault.name not in _CUTTING)
    return replace(case, rate=None, faults=(*others, cut))


def _simpler_networks(case: Case) -> Iterator[Case]:
    """Each is strictly simpler, so that shrinking ends. The boldest come first."""
    if not case.recording:
        yield from _single_pauses(case)
        return
    if case.recording.best.is_whole:
        yield replace(case, recording=None)
    replies = case.recording.replies
    candidates = [(*replies[:at], *replies[at + 1 :]) for at in range(len(replies))]
    for fewer in candidates if len(replies) > 1 else ():
        yield from _with_replies(case, fewer)
    for simplify in (_plainer_timing, _fewer_headers, _smaller_body):
        for at, reply in enumerate(replies):
            for simpler in simplify(reply):
                yield from _with_replies(case, (*replies[:at], simpler, *replies[at + 1 :]))


def _single_pauses(case: Case) -> Iterator[Case]:
    others = tuple(fault for fault in case.faults if fault.name not in _LINE_FAULTS)
    if others == case.faults:
        return
    plan, pauses = case.plan(), dict[Fault, None]()
    for window in (USUAL_WINDOW, 4 * USUAL_WINDOW):
        response, has_sent = plan.respond(plan.behaviour(1, window=window)[0]), False
        for step in plan.steps(response):
            if step.event in _LINE_FAULTS and len(pauses) < _MOST_PAUSES_TRIED:
                name, where = ("stall", str(step.offset)) if has_sent else ("delay", None)
                pauses[Fault(name, where, f"{round(step.wait * 1000)}ms")] = None
            has_sent |= bool(step.data)
    # The sooner the pause, the smaller the page can become.
    early = [replace(pause, where="1") for pause in pauses if pause.where not in (None, "0")]
    for pause in dict.fromkeys([*early[:1], *pauses]):
        for attempts in (None, "all"):
            yield replace(case, faults=(*others, replace(pause, attempts=attempts)))


def _with_replies(case: Case, replies: tuple[RecordedReply, ...]) -> Iterator[Case]:
    try:
        recording = Recording(replies)
    except UsageError:
        return
    codes, page = case.page.codes, recording.saved_page(case.page.name)
    # Codes of the user's own say nothing of another page.
    if codes is None or page.text == case.page.text:
        yield replace(case, page=replace(page, codes=codes, warnings=()), recording=recording)


def _plainer_timing(reply: RecordedReply) -> Iterator[RecordedReply]:
    packets = reply.packets
    if reply.ending != "close" or reply.ending_wait:
        yield replace(reply, ending="close", ending_wait=0)
    if reply.ending == "reset" and reply.ending_wait:
        yield replace(reply, ending_wait=0)
    # The shortest waits go first, since they are the least likely to matter.
    edges = sorted(range(1, len(packets)), key=lambda at: packets[at].wait)
    for dropped in map(set, _parts(edges)):
        groups: list[list[Packet]] = []
        for at, packet in enumerate(packets):
            if at in dropped:
                groups[-1].append(packet)
            else:
                groups.append([packet])
        merged = (Packet(each[0].wait, b"".join(data for _, data in each)) for each in groups)
        yield replace(reply, packets=tuple(merged))
    for dropped in map(set, _parts([at for at, packet in enumerate(packets) if packet.wait])):
        quick = (Packet(0, p.data) if at in dropped else p for at, p in enumerate(packets))
        yield replace(reply, packets=tuple(quick))


def _fewer_headers(reply: RecordedReply) -> Iterator[RecordedReply]:
    """Never those that say where the page is or how it ends: that would be another download."""
    needed = (b"content-length:", b"transfer-encoding:", b"content-range:", b"location:")
    found = _FIELD.finditer(reply.data, 0, reply.parsed.header_size)
    lines = [range(*line.span()) for line in found if not line[0].lower().startswith(needed)]
    for dropped in _parts(lines):
        yield reply.with_edits([(line, b"") for line in dropped])


def _smaller_body(reply: RecordedReply) -> Iterator[RecordedReply]:
    parsed = reply.parsed
    if parsed.status == 206:
        return
    if parsed.is_chunked:
        yield from _fewer_chunks(reply)
        return
    for part in _parts(range(parsed.header_size, parsed.header_size + len(reply.body))):
        yield _without(reply, range(part[0], part[-1] + 1))


def _without(reply: RecordedReply, span: range) -> RecordedReply:
    smaller = reply.with_edits([(span, b"")])
    return smaller.substituted(_LENGTH, lambda length: b"%d" % (int(length) - len(span)))


def _fewer_chunks(reply: RecordedReply) -> Iterator[RecordedReply]:
    chunks: list[range] = []
    for span in reply.body_spans:
        is_same = chunks and chunks[-1].stop == span.start
        chunks.append(range(chunks.pop().start, span.stop) if is_same else span)
    # Each chunk's line starts where the line end after the chunk before it stops.
    starts = [reply.parsed.header_size, *(chunk.stop + 2 for chunk in chunks)]
    if reply.is_complete:
        yield reply.unchunked(b"Content-Length: %d\r\n" % len(reply.body))
    for part in _parts(range(len(chunks) - (not reply.is_complete))):
        yield reply.with_edits([(range(starts[part[0]], starts[part[-1] + 1]), b"")])


def _parts(items: Sequence[_Item]) -> Iterator[Sequence[_Item]]:
    """All of them, then each half, each quarter, and so on."""
    size = len(items)
    while size:
        yield from (items[start : start + size] for start in range(0, len(items), size))
        if size == 1 or len(items) >= _MOST_PARTS * size:
            return
        size = (size + 1) // 2
