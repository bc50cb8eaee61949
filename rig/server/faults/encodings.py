"""Faults in how the body is encoded, or is said to be."""

import gzip
from functools import partial

import webencodings

from rig.pages import unlabelled_charset
from rig.server.behaviour import Behaviour
from rig.server.faults.kind import Kind, RandomParts


class Gzip(Kind):
    example = "gzip"
    weight = 0.7

    def apply(self, behaviour: Behaviour) -> None:
        behaviour.content_encoding, behaviour.compress = "gzip", partial(gzip.compress, mtime=0)
        behaviour.page_error = "compressed"


class HarmlessEncoding(Kind):
    """Misconfigured servers send these, and browsers ignore them."""

    example = "content-encoding:none"
    choices = ("none", "identity", "UTF-8")

    def apply(self, behaviour: Behaviour) -> None:
        behaviour.content_encoding = self.value


def _label(text: str) -> str:
    is_label = text.isascii() and text.lower() in webencodings.LABELS
    if not is_label and text not in ("other", "none"):
        raise ValueError("expected the label of a charset, other or none")
    return text


class Charset(Kind):
    """It never lies: a label under which the page would read differently does not apply."""

    example = "charset:utf8"
    parse_value = _label
    default_value = "other"

    def applies_to(self, behaviour: Behaviour) -> bool:
        if not (behaviour.charset and super().applies_to(behaviour)):
            return False
        if self.value == "other":
            return bool(_encoding_of(behaviour.charset))
        if self.value == "none" and unlabelled_charset(behaviour.page) != "utf-8":
            # Firmware that reads <meta> would differ from firmware that does not.
            return behaviour.page.isascii()
        named = "utf-8" if self.value == "none" else _encoding_of(self.value)
        return named == _encoding_of(behaviour.charset) or (
            named in ("utf-8", "windows-1252") and behaviour.page.isascii()
        )

    def apply(self, behaviour: Behaviour) -> None:
        if self.value != "other":
            behaviour.charset = None if self.value == "none" else self.value
            return
        own = _encoding_of(behaviour.charset or "")
        labels = sorted(label for label, name in webencodings.LABELS.items() if name == own)
        others = [label for label in labels if label != own] or labels
        behaviour.charset = behaviour.generator("charset").choice(others)

    @classmethod
    def random_form(cls, parts: RandomParts) -> str:
        return parts.one_of("", "", ":none")


def _encoding_of(label: str) -> str | None:
    encoding = webencodings.lookup(label)
    return encoding.name if encoding else None
