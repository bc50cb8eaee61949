"""Pages that are like another, to show what in an output depends on the page."""

import re
from collections.abc import Iterator

from rig.pages import SavedPage

_DIGITS = bytes.maketrans(b"0123456789", b"1234567891")
_LETTERS = bytes.maketrans(
    b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ",
    b"bcdefghijklmnopqrstuvwxyzaBCDEFGHIJKLMNOPQRSTUVWXYZA",
)
# Tags, references and JSON's keys, by which firmware finds its way; then anything else.
_STRUCTURE_OR_CONTENT = re.compile(rb'(<[^<>]*>|&#?\w{1,8};|"\w{1,64}"\s*:)|[^<&"]+')


def variants_of(page: SavedPage) -> Iterator[SavedPage]:
    """From the most alike: other numbers, other words, any other bytes, half the length."""
    body = page.body
    bodies = (
        _in_content(body, _DIGITS),
        _in_content(body, _LETTERS),
        body.translate(_DIGITS).translate(_LETTERS),
        body[: len(body) // 2],
    )
    for other in dict.fromkeys(bodies):
        if other != body:
            yield page.with_body(other)


def _in_content(body: bytes, table: bytes) -> bytes:
    return _STRUCTURE_OR_CONTENT.sub(lambda part: part[1] or part[0].translate(table), body)
