"""Saved pages: finding them, their encoding, and the bytes that the server sends for them."""

import codecs
import itertools
import mimetypes
import re
import stat
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import webencodings

from rig.errors import UsageError
from rig.lexer import Lexer, Page, Tag

__all__ = [
    "MAX_PAGE_SIZE",
    "SavedPage",
    "codes_path",
    "find_pages",
    "list_nodes",
    "load_file",
    "load_page",
    "page_as_it_is",
    "page_from_bytes",
    "served_page",
    "unlabelled_charset",
]

MAX_PAGE_SIZE = 64_000_000
_SUFFIXES = (".html", ".htm")
CASE_SUFFIX, _CODES_SUFFIX = ".case", ".codes"
_CODES_SPELLINGS = [
    "." + "".join(each) for each in itertools.product(*zip("codes", "CODES", strict=True))
]
_BOARD_CHARSETS = ("utf-8", "windows-1252")

# Python's codec leaves five bytes undefined; on the web they are the code points of their number.
_WINDOWS_1252 = "".join(
    bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256)
)

# WHATWG: a <meta> that could be read as ASCII was not written in these.
_MEANT_BY_META = {"utf-16le": "utf-8", "utf-16be": "utf-8", "x-user-defined": "windows-1252"}
_CHARSET_IN_CONTENT = re.compile(
    r"""charset\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s;"'][^\s;]*))?""", re.ASCII | re.IGNORECASE
)


@dataclass(frozen=True)
class SavedPage:
    name: str
    path: Path | None
    """None for a page made in memory."""
    text: str = field(repr=False)
    """`body` as the board decodes it."""
    body: bytes = field(repr=False)
    """What the server sends."""
    charset: str
    """Of `body`: `utf-8` or `windows-1252`."""
    warnings: tuple[str, ...] = ()
    content_type: str | None = None
    """None for HTML in `charset`."""
    codes: bytes | None = field(default=None, repr=False)
    """The expected codes of a saved case that has its own."""

    def with_body(self, body: bytes, name: str | None = None) -> "SavedPage":
        """Other bytes, served in the same way."""
        page = served_page(body, self.charset, name or self.name)
        return replace(page, content_type=self.content_type)


def load_page(path: Path) -> SavedPage:
    page = replace(page_from_bytes(_read(path), path.name), path=path)
    if page.text:
        return page
    # A failed save leaves such a file, and almost any firmware passes on it.
    return replace(page, warnings=(printable(f"{path.name}: is empty, so it gives no codes"),))


def load_file(path: Path) -> SavedPage:
    """Any file, to be served byte for byte."""
    return replace(page_as_it_is(_read(path), path.name), path=path)


def page_as_it_is(data: bytes, name: str = "page.html") -> SavedPage:
    _check_size(len(data), name)
    # A new table, since the system's own would make a plan depend on the machine.
    kind, coding = mimetypes.MimeTypes().guess_type(name)
    if kind == "text/html" and not coding:
        page = page_from_bytes(data, name)
        if page.body == data:
            return replace(page, warnings=())
    content_type = (not coding and kind) or "application/octet-stream"
    return replace(served_page(data, "utf-8", name), content_type=content_type)


def _read(path: Path) -> bytes:
    if path.suffix.lower() == CASE_SUFFIX:
        raise UsageError(f"{path} is a saved case, not a page")
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise UsageError(f"{path} is a folder, not a page")
        _check_size(status.st_size, str(path))
        with path.open("rb") as file:
            return file.read(MAX_PAGE_SIZE + 1)  # A pipe has no size to check beforehand.
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error


def page_from_bytes(data: bytes, name: str = "page.html") -> SavedPage:
    """A page as it was saved: in its byte order mark's encoding, else its <meta>'s, else UTF-8."""
    _check_size(len(data), name)
    declared, problems = _declared_encoding(data)
    text, encoding = webencodings.decode(data, declared or webencodings.UTF8)
    if encoding.name in _BOARD_CHARSETS:
        page = served_page(data, encoding.name, name)
    else:
        page = served_page(text.encode(), "utf-8", name)
    if "\ufffd" in page.text:
        problems += _invalid_bytes(data, encoding, declared is not None)
    if "\0" in page.text[:4]:
        problems.append("begins with NUL bytes, as UTF-16 without a byte order mark does")
    return replace(page, warnings=tuple(printable(f"{name}: {each}") for each in problems))


def served_page(body: bytes, charset: str, name: str = "page.html") -> SavedPage:
    """A page of exactly these bytes, read as the board reads them under this `charset`."""
    encoding = webencodings.lookup(charset)
    if not encoding or encoding.name not in _BOARD_CHARSETS:
        raise UsageError(f"the board reads {' and '.join(_BOARD_CHARSETS)}, not {charset!r}")
    return SavedPage(name, None, decode_served(body, encoding.name), body, encoding.name)


def unlabelled_charset(body: bytes) -> str:
    """The charset in which a page is read if its headers name none."""
    declared = None if body.startswith(codecs.BOM_UTF8) else _declared_encoding(body)[0]
    return declared.name if declared and declared.name in _BOARD_CHARSETS else "utf-8"


def decode_served(body: bytes, charset: str) -> str:
    if charset == "windows-1252":
        return codecs.charmap_decode(body, "strict", _WINDOWS_1252)[0]
    return body.decode("utf-8-sig", "replace")


def find_pages(paths: Iterable[Path]) -> list[Path]:
    """The files named, and the pages directly in the folders named; each once."""
    page_of_codes: dict[Path, Path] = {}
    for path in paths:
        for page in _pages_at(path):
            first = page_of_codes.setdefault(page.parent.resolve() / codes_path(page).name, page)
            if first.name != page.name:
                raise UsageError(
                    f"{first} and {page} would share {codes_path(page).name}; rename one of them"
                )
    return list(page_of_codes.values())


def files_in(folder: Path) -> list[Path]:
    """Without the hidden ones, which include the `._NAME` that macOS leaves on shared drives."""
    try:
        return [
            each for each in sorted(folder.iterdir()) if each.name[0] != "." and not each.is_dir()
        ]
    except OSError as error:
        raise UsageError(f"cannot read {folder}: {error.strerror}") from error


def is_html(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES


def codes_path(page_path: Path) -> Path:
    """Where a page's expected codes are kept, whether or not that file exists."""
    spellings = map(page_path.with_suffix, _CODES_SPELLINGS)
    return next(filter(Path.exists, spellings), page_path.with_suffix(_CODES_SUFFIX))


def list_nodes(page: SavedPage) -> Iterator[dict[str, str | int]]:
    """The nodes of `page.text` as plain data, with the content of scripts and the like as text."""
    for node in Lexer(page.text).with_raw_text():
        yield {key: getattr(node, key) for key in ("kind", "start", "end", "row", "column")}


def printable(text: str) -> str:
    """`text` with escapes for whatever could steer a terminal or break a line."""
    return "".join(
        each
        if each.isprintable() or unicodedata.category(each) == "Zs"
        else each.encode("unicode_escape").decode()
        for each in text
    )


def _check_size(size: int, name: str) -> None:
    if size > MAX_PAGE_SIZE:
        raise UsageError(f"{name} is above the limit of {MAX_PAGE_SIZE // 10**6} MB for a page")


def _pages_at(path: Path) -> list[Path]:
    try:
        if not stat.S_ISDIR(path.stat().st_mode):
            if path.suffix.lower() == _CODES_SUFFIX:
                raise UsageError(f"{path} holds a page's codes; name the page itself")
            return [path]
        pages = [each for each in files_in(path) if is_html(each)]
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error
    if not pages:
        raise UsageError(f"{path} holds no {' or '.join(_SUFFIXES)} file")
    return pages


def _declared_encoding(data: bytes) -> tuple[webencodings.Encoding | None, list[str]]:
    """The encoding of the first <meta> that names a known one, and a complaint if none does."""
    problems: list[str] = []
    last_meta = data.lower().rfind(b"<meta")
    for node in Lexer(data.decode("latin-1"), jsp=False).with_raw_text():
        if node.start > last_meta:
            break
        if isinstance(node, Tag) and (label := _meta_label(node)):
            if encoding := webencodings.lookup(label):
                return webencodings.lookup(_MEANT_BY_META.get(encoding.name, label)), []
            problems = [f"its <meta> names an unknown encoding, {label[:40]!r}, which is ignored"]
    return None, problems


def _meta_label(tag: Tag) -> str:
    def value(name: str) -> str:
        attribute = tag.attribute(name)
        return (attribute and attribute.value) or ""

    if tag.name != "meta" or tag.is_end_tag or not tag.is_terminated:
        return ""
    if tag.attribute("charset"):
        return value("charset")
    found = _CHARSET_IN_CONTENT.search(value("content"))
    if found and value("http-equiv").lower() == "content-type":
        return "".join(found.groups(""))
    return ""


def _invalid_bytes(data: bytes, encoding: webencodings.Encoding, declared: bool) -> list[str]:
    try:
        webencodings.decode(data, encoding, "strict")
    except UnicodeDecodeError as error:
        good, _ = encoding.codec_info.decode(error.object[: error.start], "replace")
        advice = "" if declared else "; if it is in another encoding, name that in a <meta charset>"
        return [
            f"has bytes that are invalid in {encoding.name}, the first (0x"
            f"{error.object[error.start]:02X}) on line {Page(good).row(len(good)) + 1}; "
            f"they are read as U+FFFD{advice}"
        ]
    return []
