"""Faults that stand in the way of resuming: ranges, validators, and a page that changes.

A wrong answer to a resume leaves a sign in its headers, so a careful client never joins what does
not fit.
"""

import re
import zlib
from collections.abc import Callable
from email.utils import formatdate, parsedate_to_datetime
from functools import partial

from rig.server.behaviour import (
    DATE,
    NO_VALIDATOR,
    Behaviour,
    ReplyHeaders,
    Validator,
    fixed_validator,
    strong_etag,
)
from rig.server.faults.kind import Kind

_DAY, _YEAR = 86_400, 365 * 86_400
_OTHER_DATE = "Wed, 17 Nov 2027 13:47:38 GMT"
_OTHER_HEX = str.maketrans("0123456789abcdef", "123456789abcdef0")
# No zero is made or lost, so that numbers stay well formed.
_OTHER_DIGITS = bytes.maketrans(b"123456789", b"234567891")
_JSON_TOKEN = re.compile(rb'("(?:[^"\\]|\\.)*+"?)(\s*+:)?|[0-9]+', re.DOTALL)
_ESCAPE_OR_TEXT = re.compile(rb"\\u.{4}|\\.|([^\\]+)", re.DOTALL)


class _RangeKind(Kind):
    is_lasting = True


class IgnoreRange(_RangeKind):
    example = "ignore-range"
    weight = 2
    is_ordinary = True

    def apply(self, behaviour: Behaviour) -> None:
        behaviour.honours_range = False


class IgnoreIfRange(_RangeKind):
    example = "ignore-if-range"
    weight = 3

    def apply(self, behaviour: Behaviour) -> None:
        behaviour.honours_if_range = False


class RangeFromZero(_RangeKind):
    example = "range-from-zero"

    def apply(self, behaviour: Behaviour) -> None:
        behaviour.range_edits.append(self._edit)

    def _edit(self, part: range) -> range:
        return range(part.stop)


class ShortRange(_RangeKind):
    """Caches and media servers send only so much at a time."""

    example = "short-range"

    def apply(self, behaviour: Behaviour) -> None:
        behaviour.range_edits.append(self._edit)
        behaviour.resume_edges += (len(behaviour.page) - 1,)

    def _edit(self, part: range) -> range:
        return part[: (len(part) + 1) // 2]


class BareRange(_RangeKind):
    """A date is kept: a client may do without it, and could then not notice a change."""

    example = "bare-range"

    def apply(self, behaviour: Behaviour) -> None:
        behaviour.repeats_etag = False


class WeakEtag(Kind):
    example = "weak-etag"
    is_lasting = True
    weight = 0.7
    is_ordinary = True

    def apply(self, behaviour: Behaviour) -> None:
        behaviour.validator = self._etag

    def _etag(self, body: bytes) -> Validator:
        return Validator("ETag", f"W/{strong_etag(body).value}", False)


class OddEtag(Kind):
    """A client may resume by it, and need not."""

    example = "odd-etag:unquoted"
    choices = ("unquoted", "long")
    is_lasting = True

    def apply(self, behaviour: Behaviour) -> None:
        behaviour.validator, behaviour.may_start_over = self._etag, True

    def _etag(self, body: bytes) -> Validator:
        # Versions differ only at the end, which a small buffer loses.
        digest = strong_etag(body).value.strip('"')
        return Validator("ETag", digest if self.value == "unquoted" else f'"{digest:0>100}"')


class UnstableEtag(Kind):
    """As from several machines behind one address, each of which makes its own."""

    example = "unstable-etag"
    is_lasting = True

    def apply(self, behaviour: Behaviour) -> None:
        salt = behaviour.generator("etag").randbytes(8)
        behaviour.validator = partial(self._etag, salt)

    def _etag(self, salt: bytes, body: bytes) -> Validator:
        return strong_etag(salt + body)


class NoValidator(Kind):
    example = "no-validator"
    is_lasting = True
    is_ordinary = True

    def apply(self, behaviour: Behaviour) -> None:
        behaviour.validator = partial(fixed_validator, NO_VALIDATOR)


class LastModified(Kind):
    example = "last-modified"
    is_lasting = True
    weight = 2
    is_ordinary = True

    def apply(self, behaviour: Behaviour) -> None:
        # RFC 9110 lets a client resume by a date, and does not make it.
        behaviour.validator, behaviour.may_start_over = date_of, True


def date_of(body: bytes) -> Validator:
    """Each version has its own, so long before the Date that a client may rely on it."""
    age = _DAY + zlib.crc32(body) % (10 * _YEAR)
    time = parsedate_to_datetime(DATE).timestamp() - age
    return Validator("Last-Modified", formatdate(time, usegmt=True))


class OtherHeaders(Kind):
    """For control runs, which find the outputs that follow the headers and not the page."""

    example = "other-headers"
    is_lasting = True
    is_ordinary = True
    weight = 0

    def apply(self, behaviour: Behaviour) -> None:
        behaviour.validator = partial(_other_etag, behaviour.validator)
        behaviour.header_edits.append(self._edit)

    def _edit(self, headers: ReplyHeaders) -> None:
        headers.date, headers.fields["Server"] = _OTHER_DATE, "tagrig"


def _other_etag(validator_of: Callable[[bytes], Validator], body: bytes) -> Validator:
    own = validator_of(body)
    return own._replace(value=own.value.translate(_OTHER_HEX)) if own.name == "ETag" else own


class ChangedPage(Kind):
    """The other version is as long, and text stays valid, so only its validator gives it away."""

    example = "change"
    oldest_http = "0.9"
    weight = 3
    is_habit = False

    def apply(self, behaviour: Behaviour) -> None:
        page = behaviour.page
        if behaviour.is_markup:
            behaviour.page = page.swapcase()
        elif "json" in behaviour.media_type.lower():
            behaviour.page = _JSON_TOKEN.sub(_other_json_value, page)
        elif behaviour.media_type.lower().startswith("text/"):
            behaviour.page = _other_text(page)
        else:
            behaviour.page = page.translate(bytes(byte ^ 1 for byte in range(256)))


def _other_text(text: bytes) -> bytes:
    return text.swapcase().translate(_OTHER_DIGITS)


def _other_json_value(token: re.Match[bytes]) -> bytes:
    """Keys and escapes stay."""
    if token[2]:
        return token[0]
    return _ESCAPE_OR_TEXT.sub(lambda part: _other_text(part[0]) if part[1] else part[0], token[0])
