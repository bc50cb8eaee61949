"""The code table of docs/tag-codes.md, format 1, and the hashes of the 2014 firmware."""

from enum import IntEnum


class Code(IntEnum):
    TAG_CR = 14
    TAG_HEADING1 = 15
    TAG_HEADING2 = 16
    TAG_BOLD1 = 17
    TAG_BOLD2 = 18
    TAG_LINK1 = 19
    TAG_LINK2 = 20
    TAG_LINK3 = 21
    TAG_HR = 22
    TAG_LIST = 23
    TAG_PRE = 24
    TAG_PRE2 = 25
    TAG_HTTP = 26
    NBSP = 128
    OTHER = 129


_TAGS_OF_CODE = {
    Code.TAG_CR: "p /p br ul /ul ol /ol /li",
    Code.TAG_HEADING1: "h1 h2 h3 h4 h5 h6",
    Code.TAG_HEADING2: "/h1 /h2 /h3 /h4 /h5 /h6",
    Code.TAG_BOLD1: "b strong",
    Code.TAG_BOLD2: "/b /strong",
    Code.TAG_LINK1: "a",
    Code.TAG_LINK3: "/a",
    Code.TAG_HR: "hr",
    Code.TAG_LIST: "li",
    Code.TAG_PRE: "pre",
    Code.TAG_PRE2: "/pre",
}
_SPACING = "article aside blockquote dd div dt footer header nav option section table td th tr"

TAG_CODES = {name: code for code, names in _TAGS_OF_CODE.items() for name in names.split()}
INLINE_CODES = frozenset({Code.TAG_BOLD1, Code.TAG_BOLD2, Code.TAG_LINK1, Code.TAG_LINK3})
SPACING_TAGS = frozenset(slash + name for name in _SPACING.split() for slash in ("", "/"))
RAW_TEXT_TAGS = frozenset({"script", "style", "title", "textarea", "iframe", "noembed"})

# Any other character above U+007F is Code.OTHER.
CHARACTER_BYTES: dict[str, int] = {
    "\u00a0": Code.NBSP,
    "\u2018": ord("`"),
    "\u2019": ord("'"),
    "\u201c": ord('"'),
    "\u201d": ord('"'),
    "\u2013": ord("-"),
    "\u2014": ord("-"),
}

NAMED_REFERENCES = {
    "amp": "&",
    "lt": "<",
    "gt": ">",
    "quot": '"',
    "nbsp": "\u00a0",
    "apos": "'",
    "lsquo": "\u2018",
    "rsquo": "\u2019",
    "ldquo": "\u201c",
    "rdquo": "\u201d",
    "ndash": "\u2013",
    "mdash": "\u2014",
}


def tag_hash(name: str) -> int:
    """Of a lower-case name, with an end tag's slash."""
    return _hash(name, shift=1)


def reference_hash(name: str) -> int:
    """Of what stands between `&` and `;`."""
    return _hash(name, shift=2)


def _hash(name: str, shift: int) -> int:
    value = 0
    for byte in name.encode(errors="replace")[-16:]:  # Earlier bytes are shifted out.
        value = ((value << shift) + byte - 32) & 0xFFFF
    return value
