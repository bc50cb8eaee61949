"""Each known fault is played on a page, and the message must lead to it."""

import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.faulty_clients import served
from rig.causes import UNKNOWN, skipped
from rig.codes import Code, expected_codes, explain
from rig.pages import load_page, page_from_bytes
from rig.paths import bundled
from rig.server import make_plan, parse_fault


def bundled_page(name):
    return load_page(bundled(f"fixtures/pages/{name}.html"))


def mismatch(page, actual, *exchanges):
    return explain(page, expected_codes(page.text), actual, exchanges)


def delivered(page, faults):
    return served(make_plan(page.body, page.charset, faults=map(parse_fault, faults.split())))


def misreading(page, pattern, replacement):
    """The mismatch from a parser that takes every `pattern` for `replacement`."""
    return mismatch(page, expected_codes(re.sub(pattern, replacement, page.text, flags=re.DOTALL)))


def pointed_at(page, found):
    return re.split(r"\r\n?|\n", page.text)[found.line - 1][found.column - 1 :]


@pytest.fixture(scope="module")
def blog():
    return bundled_page("blog")


@pytest.fixture(scope="module")
def long_page():
    return page_from_bytes(b"".join(b"<p>Reading %d of the day\n" % n for n in range(3200)))


def test_it_reads_like_a_compiler_error():
    page = page_from_bytes(b"<p>Intro\r\n\t<h5>Notes</h5> follow\r\n", "my page.html")
    assert str(misreading(page, "</h5>", "<li>")) == (
        "my page.html:2:11: the codes differ at byte 12 (expected 19 bytes, got 19)\n"
        "     <h5>Notes</h5> follow\n"
        "              ^\n"
        "  expected: ...Intro{TAG_HEADING1}Notes{TAG_HEADING2}follow (end)\n"
        "  actual:   ...Intro{TAG_HEADING1}Notes{TAG_LIST}follow (end)\n"
        "  likely cause: a hash collision: `/h5` hashes to 225, as `li` does"
    )


@pytest.mark.parametrize(
    ("name", "pattern", "replacement", "cause", "source"),
    [
        ("recipe", "</h5>", "<li>", "hash-collision", "</h5>"),
        ("recipe", "</h6>", "<hr>", "hash-collision", "</h6>"),
        ("recipe", "<li>", "</h5>", "hash-collision", "<li>"),
        ("recipe", "</aside>", '"', "hash-collision", "</aside>"),
        ("blog", "</aside>", '"', "hash-collision", "</aside>"),
        ("style-guide", "&#8222;", "`", "hash-collision", "&#8222;"),
        ("style-guide", "&#8214;", '"', "hash-collision", "&#8214;"),
        ("hello", "<b>", "<hr>", "table-row", "<b>"),
        ("hello", "</b>", "<b>", "table-row", "</b>"),
        ("hello", "</p>", "<hr>", "table-row", "</p>"),
        ("blog", "</li>", "<hr>", "table-row", "</li>"),
        ("recipe", "<strong>", "", "table-row", "<strong>"),
        ("status", "<span>", "<b>", "table-row", "<span>"),
        ("news", "<!--[^>]*>", "", "comment-end", "> 60 s"),
        ("sign-in", "<script>", "", "raw-text", ""),
        ("sign-in", "<form[^>]*>", "", "quoted-bracket", '> 0"'),
        ("style-guide", "&A[^;]*;", "", "bare-ampersand", "&A"),
        ("style-guide", "&(?=[AD ])", "", "bare-ampersand", "&A"),
        ("style-guide", "&ndash;", "?", "table-row", "&ndash;"),
        ("style-guide", "&mdash;", "", "table-row", "&mdash;"),
        ("style-guide", "&#x27;", "&amp;#x27;", "reference-misread", "&#x27;"),
        ("blog", "&amp; ", "&amp;amp; ", "reference-misread", "&amp;"),
        ("search", 'href="[^"]{257,}"', "", "url-lost", "http://maps"),
        ("hello", "org/", "", "url-cut", "org/"),
    ],
)
def test_parser_faults(name, pattern, replacement, cause, source):
    page = bundled_page(name)
    found = misreading(page, pattern, replacement)
    assert cause in found.cause_id.split(" or ")
    assert pointed_at(page, found).startswith(source)


@pytest.mark.parametrize(
    ("source", "read", "cause", "place"),
    [
        ("a<!-- b -> c -->d", "a c -->d", "comment-end", "> c"),
        ("a<!--[if IE]><p>b<![endif]-->c", "a<p>bc", "comment-end", "><p>b"),
        ("a<script>i<b>c</script>d", "a<b>cd", "raw-text", "<b>c"),
        ("<p>Q&A and more</p>", "<p>Q", "bare-ampersand", "&A"),
        ("<p>salt & pepper</p>", "<p>salt", "bare-ampersand", "& pepper"),
    ],
)
def test_misread_markup(source, read, cause, place):
    page = page_from_bytes(source.encode())
    found = mismatch(page, expected_codes(read))
    assert cause in found.cause_id.split(" or ")
    assert pointed_at(page, found).startswith(place)


@pytest.mark.parametrize(
    ("name", "pattern", "replacement", "source"),
    [
        ("style-guide", "&#8212;", "12;", "&#8212;"),
        ("menu-1252", "\u2013", "\ufffd", "\u2013"),
        ("hello", " page", "page", " page"),
        ("hello", "page", "pa ge", "ge"),
    ],
)
def test_without_a_cause_the_place_is_still_shown(name, pattern, replacement, source):
    page = bundled_page(name)
    found = misreading(page, pattern, replacement)
    assert found.cause_id == "unknown"
    assert pointed_at(page, found).startswith(source)


def test_a_closing_slash_can_collide():
    assert misreading(page_from_bytes(b"a<i/>b"), "<i/>", "<h1>").cause_id == "hash-collision"


def test_a_collision_between_two_spaces():
    page = page_from_bytes(b"<aside>a </aside> <a href=x>b</a>")
    assert misreading(page, "</aside>", '"').cause_id == "hash-collision"


def test_urls_lost_one_after_another():
    page = page_from_bytes(b'<a href="/1">a</a><a href="/first"><img></a><a href="/second">b</a>')
    assert misreading(page, ' href="/[fs][^>]*', "").cause_id == "url-lost"


@pytest.mark.parametrize("scheme", ["", "http://"])
def test_a_url_buffer_must_explain_every_url(scheme):
    urls = [f"{scheme}a.example/?x=1&amp;y={'z' * 30}", "/" + "b" * 60, "/c"]
    page = page_from_bytes("".join(f'<a href="{url}">x</a>' for url in urls).encode())
    assert misreading(page, '(href="[^"]{40})[^"]*', r"\1").cause_id == "url-cut"
    assert "URL" not in misreading(page, 'z{9}(?=")', "").cause


@pytest.mark.parametrize("kept", [255, 256, 300 % 256])
def test_a_url_cut_by_an_8_bit_count(kept):
    page = page_from_bytes(b'<a href="%b">far</a> away' % (b"u" * 300))
    cause = misreading(page, "u{300}", "u" * kept).cause_id
    assert cause == "url-count-wrapped"


@pytest.mark.parametrize("size", [1, 7, 10, 100, 255, 1460])
@pytest.mark.parametrize("name", ["hello", "blog"])
def test_chunk_sizes_left_in(name, size):
    page = bundled_page(name)
    exchange = delivered(page, f"chunked:{size}")
    chunks = exchange.sent.partition(b"\r\n\r\n")[2].decode(errors="replace")
    cause = mismatch(page, expected_codes(chunks), exchange).cause_id
    assert "chunk-sizes" in cause


def test_text_like_a_chunk_size_is_not_blamed_on_chunks_that_were_never_sent():
    assert misreading(bundled_page("hello"), "(?=page)", "\r\n5b4\r\n").cause_id == "unknown"


@pytest.mark.parametrize("packet", [24, 100, 536, 1460])
def test_a_byte_lost_at_packet_edges_is_not_blamed_on_the_parser(blog, packet):
    pieces = (blog.body[start : start + packet - 1] for start in range(0, len(blog.body), packet))
    actual = expected_codes(b"".join(pieces).decode(errors="replace"))
    cause = mismatch(blog, actual, delivered(blog, f"segment:{packet}")).cause_id
    assert cause == "byte-lost"


def test_a_bug_that_explains_only_the_first_difference_is_not_named():
    page = bundled_page("recipe")
    actual = expected_codes(page.text.replace("</h5>", "<li>")).replace(b"frozen", b"FROZEN")
    assert mismatch(page, actual).cause_id == "unknown"


def test_bugs_that_the_output_cannot_tell_apart_are_both_named():
    page = page_from_bytes(b"<p>one <b>two</b> three, four and five")
    actual = b"\x0eone \x11two\x11 three, four and five"
    cause = mismatch(page, actual, delivered(page, "split@14 split@30")).cause_id
    assert cause == "byte-lost or table-row"


def test_no_cause_is_looked_for_where_nobody_reads_it():
    page = bundled_page("recipe")
    with skipped():
        found = misreading(page, "</h5>", "<li>")
    assert (found.cause, found.line) == (UNKNOWN, 19)
    assert misreading(page, "</h5>", "<li>").cause_id == "hash-collision"


def test_cut_short(blog):
    codes = expected_codes(blog.text)
    assert mismatch(blog, b"").cause_id == "unknown"
    for length in (1024, 1025, len(codes) - 1):
        assert "cut-short" in mismatch(blog, codes[:length]).cause_id


def test_a_download_that_ends_anywhere_is_cut_short(blog):
    for end in range(2000, len(blog.text) - 100, 211):
        assert "cut-short" in mismatch(blog, expected_codes(blog.text[:end])).cause_id, end


def test_counts_that_wrap(long_page):
    text = long_page.text
    for actual in (
        expected_codes(text[: len(text) % 65536]),
        expected_codes(text[:65536]),
        expected_codes(text[:32767]),
    ):
        assert mismatch(long_page, actual).cause_id == "count-16-bits"
    repeated = expected_codes(text[:70000] + text[70000 - 65536 :])
    assert mismatch(long_page, repeated).cause_id == "block-repeated"


@pytest.mark.parametrize("fault", ["missing", "repeated"])
@pytest.mark.parametrize(("start", "end"), [(2144, 2680), (3216, 4824), (4096, 6144)])
def test_packets_and_rings_lost_or_read_twice(blog, fault, start, end):
    before, after = (start, end) if fault == "missing" else (end, start)
    actual = expected_codes((blog.body[:before] + blog.body[after:]).decode(errors="replace"))
    cause = mismatch(blog, actual, delivered(blog, "segment:536"))
    assert cause.cause_id == f"block-{fault}"
    assert f" {end - start} bytes" in cause.cause


def test_it_admits_to_knowing_no_cause(blog):
    codes = expected_codes(blog.text)
    for actual in (
        random.Random(1).randbytes(3000),
        codes.replace(b"tide", b"tyde"),
        codes.upper(),
    ):
        assert mismatch(blog, actual).cause_id == "unknown"


def test_a_stale_codes_file_is_not_blamed_on_the_board():
    page = page_from_bytes(b"<p>new", "news.htm")
    assert explain(page, b"\x0eold", b"\x0enew").cause_id == "stale-codes"
    assert "news.codes disagrees with the oracle" in explain(page, b"\x0eold", b"\x0ene").cause


def test_the_caret_counts_wide_characters_and_long_lines_are_cut():
    page = page_from_bytes(("x" * 500 + "\u6f22\u5b57<b>" + "y" * 500).encode())
    found = misreading(page, "<b>", "<hr>")
    assert found.column == 503
    assert found.caret == found.source_line.index("<b>") + 2
    assert len(found.source_line) < 100


def test_equal_codes_have_no_explanation():
    with pytest.raises(ValueError, match="equal"):
        explain(page_from_bytes(b"a"), b"a", b"a")


PIECES = "<p>|<b>|</h5>|<a href=|<a>|<i/>|<!--|-->|<script>|<pre>"
PIECES += '|&|&amp;|&#8222;|>|"| |\n|\r|1f|\xe9|\x1b'


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(PIECES.split("|")), max_size=12).map("".join),
    st.integers(0, 20),
    st.integers(0, 20),
    st.lists(st.sampled_from([*Code, *b' &"1a\0']), max_size=4).map(bytes),
)
def test_any_difference_gives_a_printable_message(text, start, end, noise):
    page, codes = page_from_bytes(text.encode()), expected_codes(text)
    if (actual := codes[:start] + noise + codes[end:]) != codes:
        lines = str(mismatch(page, actual)).split("\n")
        assert len(lines) == 6
        assert all(line.isprintable() for line in lines)


@pytest.mark.parametrize("packet", [24, 44, 100, 512])
def test_a_parser_that_forgets_its_state_between_packets(blog, packet):
    pieces = (
        blog.body[start : start + packet].decode(errors="replace")
        for start in range(0, len(blog.body), packet)
    )
    actual = b"".join(map(expected_codes, pieces))
    found = mismatch(blog, actual, delivered(blog, f"segment:{packet}"))
    assert "state-lost" in found.cause_id


def test_with_codes_of_the_users_own_the_difference_is_from_those():
    page = page_from_bytes(b"<b>first</b> line\nand the second line\nand a third")
    own = b"[first] line and the second line and a third"
    mismatch = explain(page, own, own.replace(b"second", b"secnd"))
    assert (mismatch.offset, mismatch.line, mismatch.expected_length) == (24, 2, len(own))
    assert "second" in mismatch.expected
