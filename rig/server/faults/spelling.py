"""Other spellings of the headers, which mean the same. They apply to redirects and errors too."""

import random
from collections.abc import Callable
from functools import partial

from rig.server.behaviour import Behaviour, ReplyHeaders
from rig.server.faults import values
from rig.server.faults.kind import HeaderKind, Kind, RandomParts
from rig.server.faults.resuming import date_of


def _mixed(name: str) -> str:
    return "".join(letter.upper() if at % 2 else letter.lower() for at, letter in enumerate(name))


class HeaderCase(HeaderKind):
    example = "header-case:lower"
    choices = ("lower", "upper", "first", "mixed")
    is_ordinary = True

    def edit(self, headers: ReplyHeaders) -> None:
        spellings = {"lower": str.lower, "upper": str.upper, "first": str.capitalize}
        headers.spell_name = spellings.get(self.value, _mixed)


class HeaderSpace(HeaderKind):
    example = "header-space:none"
    choices = ("none", "tab", "wide", "after")

    def edit(self, headers: ReplyHeaders) -> None:
        headers.field_line = {
            "none": "{name}:{value}",
            "tab": "{name}:\t{value}",
            "wide": "{name}:" + " " * 60 + "{value}",
            "after": "{name}: {value} \t ",
        }[self.value]


class Folded(HeaderKind):
    """RFC 9112 forbids servers to fold a line, and makes clients unfold it."""

    example = "folded"
    weight = 0.5

    def edit(self, headers: ReplyHeaders) -> None:
        if "Content-Type" in headers.fields:
            headers.fields["Content-Type"] = str(headers.fields["Content-Type"]).replace(
                "; ", ";\n ", 1
            )
        headers.fields["X-Note"] = "goes on\n\tContent-Length: 1"


class BareLineFeeds(HeaderKind):
    example = "bare-lf"

    def edit(self, headers: ReplyHeaders) -> None:
        headers.line_end = "\n"


class Reason(HeaderKind):
    example = "reason:other"
    choices = ("other", "empty", "long", "number")

    def edit(self, headers: ReplyHeaders) -> None:
        headers.status_line = (
            "HTTP/{version} {status} "
            + {
                "other": "Document follows" if headers.status == 200 else "Not OK",
                "empty": "",
                "long": "{reason}" + ", as the server is at pains to say" * 9,
                "number": "was 404" if headers.status < 300 else "was 200",
            }[self.value]
        )


class TypeParameters(HeaderKind):
    example = "content-type:quoted"
    choices = ("quoted", "tight", "more")

    def edit(self, headers: ReplyHeaders) -> None:
        media_type, _, charset = str(headers.fields.get("Content-Type", "")).partition("; charset=")
        if charset and not set(charset) & set('";'):
            headers.fields["Content-Type"] = {
                "quoted": f'{media_type}; charset="{charset}"',
                "tight": f"{media_type};Charset={charset.upper()}",
                "more": f'{media_type}; note="a;charset=koi8-r,b"; charset={charset}; level=1',
            }[self.value]


class RepeatedLength(HeaderKind):
    """Some proxies add the length again. RFC 9110 lets a client refuse that, and few do."""

    example = "repeated-length"
    weight = 0.5

    def edit(self, headers: ReplyHeaders) -> None:
        if "Content-Length" in headers.fields:
            headers.fields["Content-Length"] = (headers.fields["Content-Length"],) * 2


class Decoys(HeaderKind):
    """A client that searches for a name, or compares only its start, takes these for the real."""

    example = "decoy-headers"
    weight = 2

    def edit(self, headers: ReplyHeaders) -> None:
        before = {"X-Original-Content-Length": 7, "Content-Location": "/other", "X-Empty": ""}
        after = {
            "Content-Length-Range": 9,
            "X-Transfer-Encoding": "chunked",
            "X-Content-Encoding-Over-Network": "gzip",
            "Access-Control-Expose-Headers": "Content-Length, Location, ETag",
        }
        headers.fields = {**before, **headers.fields, **after}


class BothValidators(HeaderKind):
    """As nginx and Apache do for a file. A client must go by the ETag."""

    example = "both-validators"
    is_lasting = True
    weight = 2
    is_ordinary = True

    def edit(self, headers: ReplyHeaders) -> None:
        if etag := headers.fields.get("ETag"):
            headers.fields["Last-Modified"] = date_of(str(etag).encode()).value


def _count(text: str) -> int:
    return values.whole_number(text, 1, 10_000)


class ManyHeaders(HeaderKind):
    example = "many-headers:300"
    parse_value = _count
    default_value = "40"

    def edit(self, headers: ReplyHeaders) -> None:
        headers.fields = {
            **{f"X-{number}": number for number in range(self.value)},
            **headers.fields,
        }

    @classmethod
    def random_form(cls, parts: RandomParts) -> str:
        return f":{parts.one_of(17, 40, 130, 260)}"


def _shuffle(generators: Callable[[str], random.Random], headers: ReplyHeaders) -> None:
    generator = generators("order")
    headers.fields = dict(generator.sample(list(headers.fields.items()), len(headers.fields)))


class HeaderOrder(Kind):
    example = "header-order"
    weight = 2
    is_ordinary = True

    def apply(self, behaviour: Behaviour) -> None:
        behaviour.header_edits.append(partial(_shuffle, behaviour.generator))
