"""How a sketch says that it is done, or has given up: by given texts, or as a clean run showed."""

import re
from dataclasses import dataclass

from rig.outputs.lines import MARK, OwnWords, numbers_in, shape_of

_COMPLAINT = re.compile(
    rb"fail|\berr\b|error|time[ds]?[ _-]?out|abort|g[ia]v(?:e|ing)[ _-]?up|incomplete|invalid"
    rb"|unable|can(?:no|'?)t\b|could(?: no|n'?)t|refused|\bbad\b|unexpected|(?:un|not )supported"
    rb"|\blost\b|too (?:short|long|large|big|many)|truncated|malformed|retry|trying again",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Endings:
    own_words: OwnWords
    # As the user gave them.
    done_text: bytes = b""
    gave_up_text: bytes = b""
    # From a clean run: its last message, all its messages, and its first; None before there is one.
    done_shape: bytes | None = None
    usual: frozenset[bytes] | None = None
    banner: bytes | None = None
    closes_connection: bool = False

    @property
    def knows_done(self) -> bool:
        return bool(self.done_text or self.done_shape)

    def is_done(self, line: bytes, page: bytes) -> bool:
        if self.done_text or not (done := self.done_shape):
            return bool(self.done_text) and self.done_text in line
        if (shape := shape_of(line)) == done:
            return True
        # Output that breaks off inside a line leaves the message on that line.
        is_behind_output = shape.endswith(done) and not self._is_said(shape[: -len(done)], done)
        return is_behind_output and MARK not in done and done.lower() not in page.lower()

    def _is_said(self, start: bytes, done: bytes) -> bool:
        """Whether `start` belongs to the message, as in "not done" and "undone"."""
        is_joined = start[-1:].isalpha()
        return self.own_words.make_up(start + done if is_joined else start)

    def is_giving_up(self, line: bytes) -> bool:
        return bool(self.gave_up_text and self.gave_up_text in line)

    def is_unusual(self, line: bytes) -> bool:
        """A message that the clean run did not have."""
        is_new = self.usual is not None and shape_of(line) not in self.usual
        return is_new and self.own_words.make_up(line)

    def is_complaint(self, line: bytes, http_status: int | None) -> bool:
        """In words, or by a bad status or an error code. A given text makes guessing needless."""
        if self.gave_up_text or self.usual is None:
            return False
        if _COMPLAINT.search(line) and self.is_unusual(line):
            return True
        is_bad = http_status is not None and http_status >= 300
        numbers = [number[0] for number in numbers_in(line)]
        return is_bad and b"%d" % (http_status or 0) in numbers and self.own_words.make_up(line)


def sounds_like_failure(line: bytes) -> bool:
    return bool(_COMPLAINT.search(line))
