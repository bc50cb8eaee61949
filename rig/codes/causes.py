"""The likely cause of wrong codes: the bugs of any download, and those of a parser."""

import re
from collections.abc import Sequence
from functools import partial

from rig.causes import edges
from rig.causes.download import Download, SentReply
from rig.causes.edges import EdgeBug, Edit
from rig.causes.models import Budget, common_prefix, may_search
from rig.causes.search import UNKNOWN, Freedom, search
from rig.causes.trial import Cause, Family, in_bytes
from rig.codes.model import PLACE_LOST, RESTART, TAG_LOST, Oracle
from rig.codes.parser_bugs import urls_cut, wrong_charset, wrong_rules
from rig.codes.table_bugs import wrong_rows
from rig.pages import SavedPage

_OPEN_REFERENCE = re.compile(rb"&#?[0-9A-Za-z]*\Z")
_OPEN_URL = re.compile(rb"(?i)<a\s[^>]*href=[\"']?[^\"'>]*\Z")
_LONGEST_REFERENCE, _LONGEST_TAG, _CONVINCING = 12, 2048, 12


def _reference_dropped(data: bytes, edge: int) -> Edit:
    begun = _OPEN_REFERENCE.search(data, max(edge - _LONGEST_REFERENCE, 0), edge)
    return begun.start() if begun else edge, edge, b""


def _reference_and_url_dropped(data: bytes, edge: int) -> Edit:
    start, end, _ = _reference_dropped(data, edge)
    in_url = start < end and _OPEN_URL.search(data, max(start - _LONGEST_TAG, 0), start)
    return start, end, PLACE_LOST if in_url else b""


def _reference_as_typed(data: bytes, edge: int) -> Edit:
    start, end, _ = _reference_dropped(data, edge)
    return start, end, data[start:end].replace(b"&", b"&amp;")


def _character_split(data: bytes, edge: int) -> Edit:
    return edge, edge, b"\1" if b"\x80" <= data[edge : edge + 1] < b"\xc0" else b""


def _tag_lost(data: bytes, edge: int) -> Edit:
    """A character or reference in the text is kept whole."""
    is_inside = _character_split(data, edge)[2] or _reference_dropped(data, edge)[0] < edge
    is_kept = is_inside and data.rfind(b"<", 0, edge) <= data.rfind(b">", 0, edge)
    return edge, edge, b"" if is_kept else TAG_LOST


_CUT = "was it cut between two packets?"
_KEPT = "is the state kept between packets?"
_EDGE_BUGS = (
    EdgeBug(
        "reference-split", f"the start of a reference is dropped {{}}; {_CUT}", _reference_dropped
    ),
    EdgeBug(
        "reference-split",
        f"the start of a reference is dropped {{}}; {_CUT}",
        _reference_and_url_dropped,
    ),
    EdgeBug("reference-split", f"a reference is left as typed {{}}; {_CUT}", _reference_as_typed),
    EdgeBug("character-split", f"a UTF-8 character is misread {{}}; {_CUT}", _character_split),
    EdgeBug(
        "state-lost", f"the parser falls back to text {{}}; {_KEPT}", edges.inserted(PLACE_LOST)
    ),
    EdgeBug("state-lost", f"the parser falls back to text {{}}; {_KEPT}", _tag_lost),
    EdgeBug("state-lost", f"the parser starts afresh {{}}; {_KEPT}", edges.inserted(RESTART)),
)


def likely_cause(
    page: SavedPage, expected: bytes, actual: bytes, exchanges: Sequence[SentReply]
) -> Cause:
    """`expected` is the oracle's."""
    if not may_search(page.body):
        return Cause("unknown", UNKNOWN)
    of_parsers: dict[Freedom, list[Family]] = {
        Freedom.NONE: [
            partial(wrong_charset, page.charset),
            wrong_rules,
            partial(edges.at_all_packets, bugs=_EDGE_BUGS),
        ],
        Freedom.ONE_CHOICE: [
            urls_cut,
            wrong_rows,
            partial(edges.at_some_packets, bugs=_EDGE_BUGS),
        ],
        Freedom.BUFFER_SIZE: [partial(edges.at_all_reads, bugs=_EDGE_BUGS)],
        Freedom.BUFFER_AND_TIMING: [partial(edges.at_some_reads, bugs=_EDGE_BUGS)],
    }
    oracle = Oracle(actual, Budget(page.body), page.charset)
    cause = search(Download(page.body, exchanges), oracle, expected, of_parsers)
    return cause or Cause("unknown", UNKNOWN + _extent(expected, actual))


def _extent(expected: bytes, actual: bytes) -> str:
    """What can be said of the whole difference, without blaming anything."""
    if not actual:
        return "; the file is empty, which many bugs give: was it flushed and closed?"
    if expected.replace(b" ", b"") == actual.replace(b" ", b""):
        return "; only spaces differ"
    start = common_prefix(expected, actual)
    end = common_prefix(expected[start:][::-1], actual[start:][::-1])
    if end < _CONVINCING:
        return ""
    right, wrong = (in_bytes(len(codes) - start - end) for codes in (expected, actual))
    return f"; the output has {wrong} in place of {right}, and then is right to its end"
