"""Rows that a parser's tables get wrong: a name gives another's output wherever it stands."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from rig.causes.edges import Edit, edited
from rig.causes.models import Fit
from rig.causes.trial import Cause, Trial
from rig.codes import references
from rig.codes.form import spell
from rig.codes.oracle import browser_nodes, expected_codes, table_name
from rig.codes.parser_bugs import NOTHING
from rig.codes.table import (
    CHARACTER_BYTES,
    NAMED_REFERENCES,
    RAW_TEXT_TAGS,
    SPACING_TAGS,
    TAG_CODES,
    Code,
    reference_hash,
    tag_hash,
)
from rig.lexer import Tag, Text

_MOST_ROWS, _LONGEST_NAME = 6, 24
_REFERENCE_NAMES = [*NAMED_REFERENCES, *(f"#{ord(character)}" for character in CHARACTER_BYTES)]
# In 2014, tags and references shared one table, and a closing slash was part of a name.
_HASHED = [
    *(f"<{name}>" for name in [*TAG_CODES, "br/", *sorted(SPACING_TAGS | RAW_TEXT_TAGS)]),
    *(f"</{name}>" for name in sorted(RAW_TEXT_TAGS)),
    *(f"&{name};" for name in _REFERENCE_NAMES),
]
_ONE_TAG_A_CODE = {code: f"<{name}>" for name, code in TAG_CODES.items()}
_TAG_OUTPUTS = [NOTHING, "<td>", *_ONE_TAG_A_CODE.values()]
_SOURCE_OF_BYTE = {Code.NBSP.value: "&nbsp;", Code.OTHER.value: "&#256;"}


class _Use(NamedTuple):
    start: int
    end: int
    source: str
    """A reference, or a tag without its attributes."""


def wrong_rows(trial: Trial) -> Iterator[Cause]:
    """Each first difference in turn must be explained by one more row."""
    uses = list(_uses(trial.body.decode("latin-1")))
    rows: dict[str, str] = {}
    data, fit, cause = trial.body, trial.first, None
    while sum(not _collide(*row) for row in rows.items()) <= _MOST_ROWS:
        if cause and trial.gives(data):
            more = f", and {len(rows) - 1} more went wrong like it" if len(rows) > 1 else ""
            yield cause._replace(text=cause.text + more)
        if not (found := _next_row(trial, data, fit, _moved(uses, rows, fit))):
            return
        use, rows[use.source] = found
        cause = cause or _cause(use.source, rows[use.source])._replace(offset=use.start)
        data = edited(trial.body, _edits(uses, rows))
        before, fit = fit, trial.model.fit(data, fit)
        if fit.agreed <= before.agreed:
            return


def _uses(text: str) -> Iterator[_Use]:
    for node in browser_nodes(text):
        if isinstance(node, Tag) and node.name not in RAW_TEXT_TAGS:
            name = table_name(node)
            slash = "/" if text.startswith("/>", node.start + 1 + len(name)) else ""
            yield _Use(node.start, node.end, f"<{name}{slash}>")
        elif type(node) is Text:
            for found in references.IN_TEXT.finditer(text, node.start, node.end):
                yield _Use(*found.span(), found[0])


def _edits(uses: list[_Use], rows: dict[str, str]) -> Iterator[Edit]:
    return ((start, end, rows[source].encode()) for start, end, source in uses if source in rows)


def _moved(uses: list[_Use], rows: dict[str, str], fit: Fit) -> list[_Use]:
    """The uses without a row in the fit's window, at their offsets in the rewritten page."""
    near, shift = [], 0
    for start, end, source in uses:
        if start + shift >= fit.end:
            break
        if source in rows:
            shift += len(rows[source]) - (end - start)
        elif start + shift >= fit.start:
            near.append(_Use(start + shift, end + shift, source))
    return near


def _next_row(trial: Trial, data: bytes, fit: Fit, near: list[_Use]) -> tuple[_Use, str] | None:
    best, found = (fit.agreed, True), None
    for use in {each.source: each for each in near}.values():
        for read in _readings(use.source, trial.actual[fit.agreed : fit.agreed + 2]):
            agreed = trial.agreement(edited(data, _edits(near, {use.source: read})), fit)
            if (score := (agreed, _collide(use.source, read))) > best:
                best, found = score, (use, read)
    return found


def _readings(source: str, wrong: bytes) -> Iterator[str]:
    yield from (other for other in _HASHED if _collide(source, other))
    if source.startswith("<"):
        yield from _TAG_OUTPUTS
    else:
        yield from (NOTHING, "&amp;" + source[1:])
        yield from (_SOURCE_OF_BYTE.get(byte, f"&#{byte};") for byte in wrong)


def _name(source: str) -> str:
    return re.sub(r"^[<&]|[>;]$", "", source)


def _hash(source: str) -> int:
    return (tag_hash if source.startswith("<") else reference_hash)(_name(source))


_HASHES = {source: _hash(source) for source in _HASHED}


def _collide(source: str, other: str) -> bool:
    return source != other and other in _HASHES and _HASHES[other] == _hash(source)


def _cause(source: str, read: str) -> Cause:
    name = _name(source)[:_LONGEST_NAME]
    if _collide(source, read):
        text = f"a hash collision: `{name}` hashes to {_hash(source)}, as `{_name(read)}` does"
        return Cause("hash-collision", text)
    shown = name if source.startswith("<") else source[:_LONGEST_NAME]
    if read == "&amp;" + source[1:]:
        return Cause("reference-misread", f"the reference `{shown}` was left as typed")
    return Cause("table-row", f"`{shown}` gave {_output(read)} instead of {_output(source)}")


def _output(source: str) -> str:
    codes = expected_codes(f"a{source}a")[1:-1]
    return "a space" if codes == b" " else spell(codes) or "nothing"
