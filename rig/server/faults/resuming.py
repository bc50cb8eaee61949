"""Faults that stand in the way of resuming: validators, and a page that changes."""

import re
import zlib
from collections.abc import Callable
from email.utils import formatdate, parsedate_to_datetime
from functools import partial

from rig.server.behaviour import NO_VALIDATOR, Behaviour, Validator, fixed_validator, strong_etag
from rig.server.faults.kind import Kind
from rig.server.head import DATE, Head

_DAY, _YEAR = 86_400, 365 * 86_400
_OTHER_DATE = "Wed, 17 Nov 2027 13:47:38 GMT"
_OTHER_HEX = str.maketrans("0123456789abcdef", "123456789abcdef0")
# No zero is made or lost, so that numbers stay well formed.
_OTHER_DIGITS = bytes.maketrans(b"123456789", b"234567891")
_JSON_TOKEN = re.compile(rb'("(?:[^"\\]|\\.)*+"?)(\s*+:)?|[0-9]+', re.DOTALL)
_ESCAPE_OR_TEXT = re.compile(rb"\\u.{4}|\\.|([^\\]+)", re.DOTALL)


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
        behaviour.head_edits.append(self._edit)

    def _edit(self, head: Head) -> None:
        head.date, head.fields["Server"] = _OTHER_DATE, "tagrig"


def _other_etag(validator_of: Callable[[bytes], Validator], body: bytes) -> Validator:
    own = validator_of(body)
    return own._replace(value=own.value.translate(_OTHER_HEX)) if own.name == "ETag" else own


class Change(Kind):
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
