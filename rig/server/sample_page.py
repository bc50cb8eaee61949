"""The rig's own pages, named `sample:...`, and a user's page grown to another size."""

import itertools
import json
import random
import re
import statistics
from codecs import BOM_UTF8
from dataclasses import replace
from pathlib import PurePath

from rig.errors import UsageError
from rig.pages import MAX_PAGE_SIZE, SavedPage, served_page

SAMPLE_SIZE = 3000
_START = b"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>Readings 17</title>
<style>body { margin: 2em; font-family: serif }</style>
</head>
<body>Station 4
<h1>Readings</h1>
"""
_END = b"</body>\n</html>\n"
_ROWS = (
    "<p>Sensor {0} reads <b>{1}.{2}</b> &amp; holds.</p>\n",
    '<p>See <a href="/log/{1}">entry {0}</a> of day {2}.</p>\n',
    "<ul><li>Level {1}</li><li>Step {0} &lt; {1}{2}</li></ul>\n",
)
_EVERY_BYTE = bytes(range(256)) + bytes(number * 167 % 256 for number in range(1, 345))
_NAMED = {
    "sample:id": (b"17", "text/plain"),
    "sample:bytes": (_EVERY_BYTE, "application/octet-stream"),
}
_DOCUMENT_START = re.compile(
    rb"\s*(?:<\?xml[^>]*\?>|<!doctype\s+html[^>]*>|(?=<html[\s>]))", re.IGNORECASE
)
_LINE_WIDTH, _FEWEST_TEXT_LINES = 40, 5


def sample_page(size: int = SAMPLE_SIZE) -> SavedPage:
    """HTML of any size, with no stretch that repeats."""
    if not (smallest := len(_START + _END)) <= size <= MAX_PAGE_SIZE:
        raise UsageError(f"the sample page has {smallest} to {MAX_PAGE_SIZE} bytes, not {size}")
    body = bytearray(_START)
    for number, form in enumerate(itertools.cycle(_ROWS), 1):
        row = form.format(number, 100 + number * 37 % 900, number % 10).encode()
        if len(body) + len(row) + len(_END) > size:
            break
        body += row
    body = body.ljust(size - len(_END), b"x") + _END
    return served_page(bytes(body), "utf-8", f"sample:{size}")


def sample_named(name: str) -> SavedPage | None:
    if name in _NAMED:
        body, content_type = _NAMED[name]
        return replace(served_page(body, "utf-8", name), content_type=content_type)
    match = re.fullmatch(r"sample:(\d{1,12})", name, re.ASCII)
    return sample_page(int(match[1])) if match else None


def grown(page: SavedPage, size: int) -> SavedPage | None:
    """The page in exactly `size` bytes and with the same values, if its format allows that.

    The padding comes early, so that a client must read past it. A sample becomes another sample.
    """
    if page.name == f"sample:{len(page.body)}" and page.body.startswith(_START):
        return sample_page(size) if len(_START + _END) <= size <= MAX_PAGE_SIZE else None
    if not len(page.body) < size <= MAX_PAGE_SIZE:
        return page if len(page.body) == size else None
    body = page.body.removeprefix(BOM_UTF8)
    media_type = (page.content_type or "text/html").partition(";")[0].strip().lower()
    if not (found := _padding(body, media_type, size - len(page.body))):
        return None
    at, name = found[0] + len(page.body) - len(body), PurePath(page.name)
    padded = page.body[:at] + found[1] + page.body[at:]
    return page.with_body(padded, f"{name.stem}-{size}{name.suffix}")


def _padding(body: bytes, media_type: str, size: int) -> tuple[int, bytes] | None:
    """Where it goes, and its bytes."""
    if _is_json(body, media_type):
        return 0, _noise(body, b" \t", size)
    start = _DOCUMENT_START.match(body)
    if start or (media_type.endswith("xml") and body.lstrip().startswith(b"<")):
        # A client cannot be searching for what the page does not hold.
        unused = bytes(byte for byte in b"~^_|`qzjx" if byte not in body)
        room, at = size - len(b"<!---->"), start.end() if start else 0
        if room < 0 or len(unused) < 2:
            return at, _noise(body, b" \t", size)
        return at, b"<!--" + _noise(body, unused, room) + b"-->"
    is_table = media_type.endswith(("csv", "tab-separated-values"))
    # NUL bytes tell of UTF-16, where one byte is no blank.
    if (is_table or media_type == "text/plain") and b"\0" not in body:
        return _more_rows(body, size, is_table)
    return None


def _is_json(body: bytes, media_type: str) -> bool:
    try:
        value = json.loads(body.decode("latin-1"))
    except (ValueError, RecursionError):
        return False
    return isinstance(value, dict | list) or media_type.endswith("json")


def _noise(body: bytes, alphabet: bytes, size: int) -> bytes:
    """In lines only if the page has them: a client may take a page of one line as one."""
    noise = bytearray(random.Random(size).randbytes(size).translate((alphabet * 256)[:256]))
    if line_end := re.search(rb"\r?\n", body.strip()):
        for end in range(_LINE_WIDTH, size, _LINE_WIDTH):
            noise[end - len(line_end[0]) : end] = line_end[0]
    return bytes(noise)


def _more_rows(body: bytes, size: int, is_table: bool) -> tuple[int, bytes] | None:
    """Repeats rows in a random order, behind the first. Blanks at their ends make it exact."""
    lines = body.splitlines(keepends=True)
    # An open quote is a field that goes on in the next line.
    if any(line.count(b'"') % 2 for line in lines):
        return None
    numbers = [at for at, line in enumerate(lines) if at and line.strip(b" ,;\t\r\n")]
    if is_table and numbers:
        # Titles and headings have other fields than the rows, or have no digits in them.
        usual = statistics.mode(_shape(lines[at]) for at in numbers[len(numbers) // 2 :])
        numbers = [at for at in numbers if _shape(lines[at]) == usual]
    # The last line may be a total.
    rows = [lines[at] for at in numbers[:-1] or numbers if lines[at].endswith(b"\n")]
    if not is_table and len(numbers) + 1 < _FEWEST_TEXT_LINES:
        return None
    generator, added = random.Random(size), []
    while rows:
        if len(row := generator.choice(rows)) > size:
            rows = [row for row in rows if len(row) <= size]
        else:
            added.append(row)
            size -= len(row)
    if not added:
        return None
    each, more = divmod(size, len(added))
    for number, row in enumerate(added):
        text = row.rstrip(b"\r\n")
        added[number] = text + b" " * (each + (number < more)) + row[len(text) :]
    return sum(map(len, lines[: numbers[0] + 1])), b"".join(added)


def _shape(row: bytes) -> tuple[bool, ...]:
    return tuple(bool(re.search(rb"[0-9]", field)) for field in re.split(rb"[,;\t]", row))
