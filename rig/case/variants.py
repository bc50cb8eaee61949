"""Pages that are like another but for its values, to show which outputs follow the page."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from rig.case.model import Case

_NEXT_DIGITS = bytes.maketrans(b"0123456789", b"1234567891")
_NEXT_LETTERS = bytes.maketrans(
    b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ",
    b"bcdefghijklmnopqrstuvwxyzaBCDEFGHIJKLMNOPQRSTUVWXYZA",
)
_PAIRS = b"0/1 on/off true/false yes/no high/low open/closed"
_OPPOSITES = {
    one: other
    for pair in _PAIRS.split()
    for one, other in (pair.split(b"/"), reversed(pair.split(b"/")))
}
# Firmware finds its way by tags' names, references and keys, so those stay.
_KEYS = rb"</?[A-Za-z][\w:.-]*|&#?\w{1,8};|\\.|\"[^\"\n]{1,64}\"\s*:|[A-Za-z][\w-]*(?=\s*=)"
_NUMBER = re.compile(rb"(%s|[A-Za-z]\w*)|\d+" % _KEYS)
_WORD = re.compile(rb"(%s|true\b|false\b|null\b|\d\w*)|[A-Za-z]+" % _KEYS)
_TOKEN = re.compile(rb"(%s)|\w+" % _KEYS)


def _changing(pattern: re.Pattern[bytes], change: Callable[[bytes], bytes]) -> Callable[..., bytes]:
    return lambda body: pattern.sub(lambda found: found[1] or change(found[0]), body)


def _opposite(word: bytes) -> bytes:
    other = _OPPOSITES.get(word.lower(), word)
    return other.upper() if word.isupper() else other.title() if word.istitle() else other


# The last two cross any threshold. A page of other bytes gets them all changed.
_CHANGES = (
    _changing(_NUMBER, lambda digits: digits.translate(_NEXT_DIGITS)),
    _changing(_WORD, lambda word: word.translate(_NEXT_LETTERS)),
    _changing(_TOKEN, _opposite),
    _changing(_NUMBER, lambda digits: b"9" * (len(digits) + 1)),
    _changing(_NUMBER, lambda digits: b"0"),
)


def variants_of(case: Case) -> Iterator[Case]:
    """The case with its page and its routes changed in each of their values."""
    seen = {_bodies(case)}
    for change in _CHANGES:
        if _bodies(other := _changed(case, change)) not in seen:
            seen.add(_bodies(other))
            yield other
    if len(seen) == 1:
        yield _changed(case, lambda body: bytes(byte ^ 1 for byte in body) or b"1")


def _changed(case: Case, change: Callable[[bytes], bytes]) -> Case:
    routes = tuple((path, page.with_body(change(page.body))) for path, page in case.routes)
    return replace(case, page=case.page.with_body(change(case.page.body)), routes=routes)


def _bodies(case: Case) -> tuple[bytes, ...]:
    return case.page.body, *(page.body for _, page in case.routes)
