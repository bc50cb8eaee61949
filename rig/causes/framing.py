"""Bugs in telling the body from the rest of a reply: headers and chunks."""

import re
from collections.abc import Iterator

from rig.causes.download import SentReply, final_headers_start, headers_length, packets_of
from rig.causes.edges import BUFFERS
from rig.causes.trial import Cause, Hypothesis, Trial, in_bytes

_FRAMING = re.compile(
    rb"(?P<end>\r\n)?(?P<size>[0-9A-Fa-f]+)(?P<extension>[^\r]*)(?P<line>\r\n)(?P<trailers>.*)",
    re.DOTALL,
)
_LENGTH = re.compile(rb"\ncontent-length:[ \t]*(\d{1,30})", re.IGNORECASE)
_CHUNK_PARTS = {
    "the CRLF after each chunk was left in the text": ("end",),
    "the CRLFs of the chunks were left in the text": ("end", "line"),
    "the CRLF after each chunk's size was left in the text": ("line",),
    "chunk extensions were left in the text": ("extension",),
    "the trailers after the last chunk were left in the text": ("trailers",),
    "the chunk sizes were left in the text": ("size", "extension", "line"),
}
_FEW_BYTES = 64
_HEADERS = Cause(
    "headers-left-in", "the HTTP headers were left in the output; skip up to the first empty line"
)
_INTERIM = Cause(
    "interim-reply", "the HTTP headers were left in the output: a 1xx reply was taken for the last"
)


def headers_left_in(trial: Trial) -> Iterator[Cause]:
    download = trial.download
    if not download.replies:
        return
    reply = download.replies[-1]
    sent, length = bytes(reply.sent), headers_length(reply)
    headers, before = sent[:length], trial.body[: reply.first]
    if len(download.exchanges) > 1:
        everything = b"".join(each.sent for each in download.exchanges)
        yield from trial.confirmed([(_HEADERS, everything)])
    if len(before) not in trial.window:
        return
    final = final_headers_start(reply)
    # The start of a line is a likelier place to have stopped than any other.
    lines = [line.start() for line in re.finditer(rb"(?m)^.", headers)]
    for start in dict.fromkeys([*lines, *range(length - 1, 0, -1)]):
        if not trial.gets_further(before + headers[start:] + trial.body[reply.first :]):
            continue
        if start == 0:
            cause = _HEADERS
        elif start == final:
            cause = _INTERIM
        else:
            tail = in_bytes(length - start)
            cause = Cause(
                "headers-end", f"the end of the HTTP headers ({tail}) was left in the output"
            )
        for rest in (reply.body, sent[length:]):
            data = before + headers[start:] + rest
            yield from trial.confirmed([(cause, data), (cause, data[: len(trial.body)])])


def chunks_left_in(trial: Trial) -> Iterator[Cause]:
    for reply in trial.download.replies[-1:]:
        before = trial.body[: reply.first]
        # A part of the framing that this reply lacks cannot have been left in.
        yield from trial.confirmed(
            (cause, before + data) for cause, data in _misframed(reply) if data != reply.body
        )


def start_eaten(trial: Trial) -> Iterator[Cause]:
    if trial.window.start:
        return
    body, download = trial.body, trial.download
    read_ends = (edge for size in BUFFERS for edge in download.writes.on_wire(size, 1, size))
    lacking = len(trial.expected) - len(trial.actual)
    counts = [
        *range(1, _FEW_BYTES),
        download.packets.all[0].end,
        download.writes.all[0].end,
        *read_ends,
        lacking,
    ]
    text = "the body's start ({}) is missing; was it read with the headers?"
    yield from trial.confirmed(
        (Cause("start-lost", text.format(in_bytes(n))), body[n:])
        for n in dict.fromkeys(counts)
        if 0 < n < len(body)
    )


def _misframed(reply: SentReply) -> Iterator[Hypothesis]:
    sent, position = bytes(reply.sent), headers_length(reply)
    raw, framings, chunks = sent[position:], [], []
    if b"chunked" not in sent[:position].lower() or not (first := _FRAMING.match(raw)):
        return
    for start, end, on_wire in packets_of(reply):
        framings.append(_FRAMING.match(sent[position:on_wire]))
        position = on_wire + end - start
        chunks.append(sent[on_wire:position])
    framings.append(_FRAMING.match(sent[position:]))
    sizes = Cause(
        "chunk-sizes",
        f"a chunk size (`{first['size'].decode()}`) was left in the text; "
        "is `Transfer-Encoding: chunked` decoded?",
    )
    last = framings[-1]
    yield sizes, raw
    yield (
        Cause("chunk-sizes", "every chunk size but the first was left in the text"),
        raw[first.end() :],
    )
    if length := _LENGTH.search(sent, 0, headers_length(reply)):
        text = "`Content-Length` was trusted, although it does not count beside chunks"
        yield Cause("length-beside-chunks", text), bytes(reply.body[: int(length[1])])
    if last:
        last_chunk = Cause("chunk-framing", "the last chunk (`0`) was left in the text")
        yield sizes, raw[: len(raw) - len(last["trailers"])]
        yield last_chunk, reply.body + last[0]
        yield last_chunk, reply.body + last[0].lstrip()
    for text, parts in _CHUNK_PARTS.items():
        kept = (b"".join(each[part] or b"" for part in parts) if each else b"" for each in framings)
        yield Cause("chunk-framing", text), b"".join(map(bytes.__add__, kept, [*chunks, b""]))
