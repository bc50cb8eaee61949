"""The `.codes` file."""

import difflib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rig.codes import expected_codes, format_codes, parse_codes, read_codes
from rig.errors import UsageError

CODES = b"\x0fTitle {1}\x10\x0eSee \x13\x1aexample.org\x14it\x15\x80\x81\x00 "
FILE = """\
tagrig codes 1
{TAG_HEADING1}Title {{1}{TAG_HEADING2}
{TAG_CR}See
 {TAG_LINK1}{TAG_HTTP}example.org{TAG_LINK2}it{TAG_LINK3}{NBSP}{OTHER}{0}{SPACE}
"""
awkward = st.lists(
    st.sampled_from([b" ", b" " * 60, b"{", b"}", b"x" * 45, b"\x0e", b"\x13", b"\x81"])
)


def test_the_form_is_fixed():
    assert format_codes(CODES) == FILE
    assert parse_codes(FILE) == CODES


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.binary() | awkward.map(b"".join))
def test_any_bytes_come_back(codes):
    text = format_codes(codes)
    assert parse_codes(text) == codes
    for line in text.splitlines():
        assert line.isascii() and line.isprintable()
        assert len(line) <= 130 and not line.endswith(" ")


@pytest.mark.parametrize("encoding", ["ascii", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", " \t\n", "\n\n"])
def test_editors_cannot_change_the_meaning(tmp_path, encoding, line_end):
    (path := tmp_path / "page.codes").write_bytes(FILE.replace("\n", line_end).encode(encoding))
    assert read_codes(path) == CODES


def test_an_edit_changes_only_its_own_lines():
    page = "".join(f"<p>Paragraph {number}" + " word" * 30 for number in range(20))
    old, new = (
        format_codes(expected_codes(text)).splitlines()
        for text in (page, page.replace("Paragraph 3", "The longer paragraph 3"))
    )
    assert sum(line.startswith("-") for line in difflib.ndiff(old, new)) <= 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "x.codes:1: not a .codes file"),
        ("<html>", "must begin with `tagrig codes 1`"),
        ("tagrig codes 2\n", "version 2.*upgrade"),
        ("tagrig codes 1\nab{TAG_X}", "x.codes:2:3: no code is named {TAG_X}"),
        ("tagrig codes 1\n{256}", r"no code is named \{256}"),
        ("tagrig codes 1\n\n{TAG_CR", "x.codes:3:1: a `{` that opens no name"),
        ("tagrig codes 1\ncaf\xe9", "x.codes:2:4: U.00E9"),
        ("tagrig codes 1\n\tindented", "x.codes:2:1: U.0009"),
    ],
)
def test_errors_name_the_place(text, message):
    with pytest.raises(UsageError, match=message):
        parse_codes(text, "x.codes")


def test_a_missing_file(tmp_path):
    with pytest.raises(UsageError, match="cannot read"):
        read_codes(tmp_path / "missing.codes")


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "page.codes").open("wb") as file:
        file.truncate(10**10)
    with pytest.raises(UsageError, match="limit of 256 MB"):
        read_codes(tmp_path / "page.codes")
