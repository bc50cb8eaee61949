"""Buffers and counts that are too small for a link's URL."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from rig.causes.trial import Cause, Trial
from rig.codes.oracle import HTTP, table_name
from rig.codes.parser_bugs import Misreading, rewritten
from rig.codes.table import Code
from rig.lexer import Node, Tag

_URL = re.compile(b"(?<=%c)([^%c]*)" % (Code.TAG_LINK1, Code.TAG_LINK2))
_LONGEST_REFERENCE = len("&amp;")


def urls_cut(trial: Trial) -> Iterator[Cause]:
    right, wrong = _URL.split(trial.expected), _URL.split(trial.actual)
    if right[::2] != wrong[::2]:
        return
    cut = [(url, kept) for url, kept in zip(right[1::2], wrong[1::2], strict=True) if kept != url]
    url, kept = cut[0]

    def gives(change: Callable[[bytes], bytes]) -> bool:
        return _URL.sub(lambda found: change(found[0]), trial.expected) == trial.actual

    text = f"a URL of {len(url)} bytes was " + (f"cut after {len(kept)}" if kept else "lost")
    wrapped, shortest = f"{text}; did a count wrap at 8 bits?", min(len(each) for each, _ in cut)
    if gives(lambda each: each[: len(each) % 256]):
        yield Cause(wrapped)
    elif gives(lambda each: each if len(each) < shortest else b""):
        yield Cause(f"{text}, as is every URL of {shortest} bytes or more")
    # A single URL that lacks its last byte is no sign of a limit.
    elif kept and (len(cut) > 1 or len(url) - len(kept) > 1):
        # The code for the scheme counts as nothing, as a byte, or as it was typed.
        limits = (partial(_cut_like, kept, weight) for weight in (0, 1, len(HTTP)))
        if any(map(gives, limits)) or _is_cut_as_typed(trial, kept):
            yield Cause(wrapped if len(kept) in (255, 256) else text)


def _cut_like(kept: bytes, scheme_weight: int, url: bytes) -> bytes:
    def surplus(each: bytes) -> int:
        return scheme_weight - 1 if each.startswith(bytes([Code.TAG_HTTP])) else 0

    return url[: len(kept) + surplus(kept) - surplus(url)]


def _is_cut_as_typed(trial: Trial, kept: bytes) -> bool:
    """A buffer that is filled before references are resolved."""
    text = trial.body.decode("latin-1")
    most = len(kept) + len(HTTP) + _LONGEST_REFERENCE * (kept.count(b"&") + 1)
    rules = (partial(_href_cut, limit) for limit in range(len(kept), most))
    return any(trial.gives(rewritten(text, rule)) for rule in rules)


def _href_cut(limit: int, node: Node) -> Misreading | None:
    href = isinstance(node, Tag) and table_name(node) == "a" and node.attribute("href")
    if href and href.value_start and href.value_end and href.value_end > href.value_start + limit:
        text, cut = node.page.text, href.value_start + limit
        return cut, text[node.start : cut] + text[href.value_end : node.end], node.end
    return None
