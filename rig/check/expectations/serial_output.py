"""Finding the output on a serial line, between the firmware's own messages."""

import re

from rig.outputs.lines import OwnWords, is_progress
from rig.causes.models import common_prefix

# A shorter text stands in any image by chance.
_SHORTEST_MESSAGE, _LONGEST_MESSAGE, _MOST_LINES = 4, 120, 20
_CONVINCING = 8
_LINE_END = b"\r\n"


def without_messages(output: bytes, expected: bytes, image: bytes) -> bytes:
    """For explaining a difference only: it can be off by a line at either end."""
    own_words = OwnWords(image)

    def is_message(line: bytes) -> bool:
        text = line.strip()
        is_foreign = not text or text not in expected
        return is_foreign and (own_words.make_up(line) or is_progress(line))

    lines = output.splitlines(keepends=True)
    for _ in range(min(_MOST_LINES, len(lines))):
        if expected.startswith(lines[0]) or not is_message(lines[0]):
            break
        del lines[0]
    for _ in range(min(_MOST_LINES, len(lines))):
        if expected.endswith(b"\n" + lines[-1]) or not is_message(lines[-1]):
            break
        # A lone LF is the page's: println ends with CR LF.
        if lines[-1].isspace() and lines[-1] != _LINE_END:
            break
        lines.pop()
    output = b"".join(lines)
    # A message may share its line with the output.
    start = output.find(expected[:_CONVINCING], 0, _LONGEST_MESSAGE)
    if start > 0 and output[:start] in image:
        output = output[start:]
    return _without_last_words(output, expected, image)


def _without_last_words(output: bytes, expected: bytes, image: bytes) -> bytes:
    if output.endswith(expected[-_CONVINCING:]) or not output.endswith(_LINE_END):
        return output
    text, right = output.removesuffix(_LINE_END), common_prefix(output, expected)
    if right == len(output):
        return output
    for start in range(max(len(text) - _LONGEST_MESSAGE, right), len(text)):
        # Up to any number, which the firmware has filled in.
        words = re.split(rb"\d", text[start:], maxsplit=1)[0]
        if len(words) >= _SHORTEST_MESSAGE and words + b"\0" in image:
            return text[:start]
    return text
