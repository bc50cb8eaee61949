"""The parser's corners, many to a page."""

from random import Random

import pytest

from rig.pages import served_page
from tests.markup import CHARACTERS, CONSTRUCTS, ENDINGS, LONG, REFERENCES, TAGS

# Leads back to plain text from whatever a construct has left open.
BACK_TO_TEXT = b"\"'>--></script></style></title></textarea></iframe></noembed></pre>|"
# A page may end anywhere.
LAST_WORDS = b"x & &am &amp &# &#x &#65 &#x41 < </ <b <!- <a\thref=ht <a\thref='&lt <a\thref=\xc3"


def constructs(number, count):
    starts, pieces = CONSTRUCTS[number]
    random = Random(number)
    for _ in range(count):
        middle = random.choices(pieces, k=random.randint(0, 12))
        yield b"".join([random.choice(starts), *middle, random.choice(ENDINGS), b"y z"])


@pytest.mark.parametrize("number", range(len(CONSTRUCTS)))
def test_random_constructs(tagrig, number):
    tagrig.check(served_page(BACK_TO_TEXT.join(constructs(number, 400)), "utf-8"))
    tagrig.check(
        served_page(BACK_TO_TEXT.join(constructs(number, 25)), "utf-8"), faults="segment:1-3"
    )


@pytest.mark.parametrize("charset", ["utf-8", "windows-1252"])
@pytest.mark.parametrize(("start", "end"), [(b"", b""), (b"<pre>", b""), (b"<a href='", b"'>")])
def test_every_character_and_reference(tagrig, charset, start, end):
    pieces = [*CHARACTERS, *REFERENCES, *(bytes([byte]) for byte in range(256))]
    page = (start + piece + b"=" + piece + b"x" + end for piece in pieces if piece != b"<")
    tagrig.check(served_page(b"".join(page), charset))


def test_every_tag_and_every_name_of_two_characters(tagrig):
    second = b"abcdefghijklmnopqrstuvwxyz0123456789-_:\0"
    names = [bytes([first, last]) for first in second[:26] for last in second]
    tagrig.check(b"".join(b"<%s>x</%s>" % (name, name) for name in names))
    tagrig.check(b"".join(b"a%sb %s c" % (tag, tag.upper()) + BACK_TO_TEXT for tag in TAGS))


def test_dashes_count_afresh_after_what_only_seemed_a_tag_in_a_script(tagrig):
    starts = [b"<", b"</", b"<s", b"</scrip", b"<script>"]
    tagrig.check(
        b"".join(b"<script><!--%s--><script></script>x" % start + BACK_TO_TEXT for start in starts)
    )


def test_no_counter_wraps_around(tagrig):
    tagrig.check(BACK_TO_TEXT.join(LONG.values()))


def test_a_page_may_end_anywhere(tagrig):
    for end in [*LAST_WORDS.split(b" "), b"\xc3", b"\xe2\x80", b"<pre>\r", b"<script></scr"]:
        tagrig.check(served_page(b"x " + end, "utf-8"))
