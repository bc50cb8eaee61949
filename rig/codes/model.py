"""The oracle as a model for hypotheses: it goes on from any node, and stops when it is wrong."""

import codecs
import re
from collections import deque
from collections.abc import Iterator

from rig.causes.models import CHANCE, Budget, Fit, Model, common_prefix
from rig.codes.oracle import HTTP, Step, Writer, browser_nodes, expected_codes, steps
from rig.codes.table import Code
from rig.lexer import Tag
from rig.pages import decode_served

# Put into the input where a parser forgets what it was in the middle of; that and a link that it
# would have written at its `>`; or all that it knew.
_MARK = b"\x1b\0\x1b"
PLACE_LOST, TAG_LOST, RESTART = _MARK + b"P", _MARK + b"T", _MARK + b"R"
_UNFINISHED = re.compile(r"(?:</?|&#?[0-9A-Za-z]*|[\xc2-\xf4][\x80-\xbf]{0,2})\Z")
_LONGEST_UNFINISHED = 12

_CHARACTER = rb"&#?\w*;?|\r\n|[\xc0-\xff][\x80-\xbf]*|."
_PIECES = [re.compile(rb"(?:%b){1,%d}" % (_CHARACTER, count), re.DOTALL) for count in (256, 6)]


class Oracle(Model):
    def __init__(self, actual: bytes, budget: Budget, charset: str) -> None:
        super().__init__(actual, budget)
        self.charset = charset

    def output(self, data: bytes) -> bytes:
        if _MARK not in data:
            return expected_codes(decode_served(data, self.charset))
        writer = Writer("")
        for step in self._steps(data, 0, writer):
            self._write(writer, data, step)
        return bytes(writer.output)

    def fit(self, data: bytes, since: Fit) -> Fit:
        self.budget.check()
        done, *spacing = since.state or (0,)
        writer = Writer("", bytearray(), *spacing)
        restarts = deque([(since.start, since.state or (0,))], maxlen=CHANCE + 2)

        def follow(step: Step, depth: int) -> int | None:
            """The end of the smallest part of the step whose output is wrong."""
            nonlocal done
            action, start, end = step
            spacing = writer.in_pre, writer.after_text, writer.pending_space
            self._write(writer, data, step)
            codes = bytes(writer.output)
            writer.output.clear()
            is_right = self.actual.startswith(codes, done)
            if not is_right and action == "text" and depth < len(_PIECES):
                writer.in_pre, writer.after_text, writer.pending_space = spacing
                pieces = _PIECES[depth].finditer(data, start, end)
                ends = (follow(("text", each.start(), each.end()), depth + 1) for each in pieces)
                return next(filter(None, ends), None)
            if not is_right:
                done += common_prefix(codes, self.actual[done : done + len(codes)])
                return end
            done += len(codes)
            if codes and action not in (Code.TAG_LINK1, "url"):
                restarts.append(
                    (end, (done, writer.in_pre, writer.after_text, writer.pending_space))
                )
            return None

        ends = (follow(step, 0) for step in self._steps(data, since.start, writer))
        end = next(filter(None, ends), None)
        safe = (each for each in reversed(restarts) if each[1][0] <= done - CHANCE)
        start, state = next(safe, restarts[0])
        if end is None:
            return Fit(done + (done == len(self.actual)), start, len(data), state)
        return Fit(done, start, end, state)

    def _write(self, writer: Writer, data: bytes, step: Step) -> None:
        action, start, end = step
        if action in ("text", "url"):
            # Only at the page's start is U+FEFF a byte order mark.
            shield = codecs.BOM_UTF8 if start and self.charset == "utf-8" else b""
            writer.text = decode_served(shield + data[start:end], self.charset)
        writer.write((action, 0, len(writer.text)))

    def _steps(self, data: bytes, offset: int, writer: Writer) -> Iterator[Step]:
        while offset < len(data):
            stop = data.find(_MARK, offset)
            stop = len(data) if stop < 0 else stop
            # Markup is ASCII in both charsets, and offsets stay those of bytes.
            text = data[offset:stop].decode("latin-1")
            mark = data[stop : stop + len(RESTART)]
            if mark == TAG_LOST:
                text = _without_open_tag(text)
            for action, start, end in (
                self._interrupted(text) if mark == PLACE_LOST else steps(text)
            ):
                yield action, offset + start, offset + end
            if mark == RESTART:
                writer.in_pre, writer.after_text, writer.pending_space = False, False, None
            offset = stop + len(RESTART)

    def _interrupted(self, text: str) -> Iterator[Step]:
        """Without what a parser holds back until it has seen more."""
        if held := _UNFINISHED.search(text, max(len(text) - _LONGEST_UNFINISHED, 0)):
            last = held[0].encode("latin-1")
            if last.isascii() or decode_served(last, self.charset) == "\ufffd":
                text = text[: held.start()]
        for step in steps(text):
            action, start, end = step
            is_open = action in (Code.TAG_LINK2, "space") and not text.endswith(">")
            is_scheme = action == "url" and HTTP[:-1].decode().startswith(text[start:end].lower())
            if end < len(text) or not (is_open or is_scheme):
                yield step


def _without_open_tag(text: str) -> str:
    for last in deque(browser_nodes(text), maxlen=1):
        if isinstance(last, Tag) and not last.is_terminated:
            return text[: last.start]
    return text.removesuffix("</").removesuffix("<")
