"""Other spellings of a head, which mean the same. They apply to redirects and errors too."""

import random
from collections.abc import Callable
from functools import partial

from rig.server.behaviour import Behaviour
from rig.server.faults import values
from rig.server.faults.heads import HeadKind
from rig.server.faults.kind import Kind, RandomParts
from rig.server.faults.resuming import date_of
from rig.server.head import Head


def _mixed(name: str) -> str:
    return "".join(letter.upper() if at % 2 else letter.lower() for at, letter in enumerate(name))


class HeaderCase(HeadKind):
    example = "header-case:lower"
    choices = ("lower", "upper", "first", "mixed")
    is_ordinary = True

    def edit(self, head: Head) -> None:
        spellings = {"lower": str.lower, "upper": str.upper, "first": str.capitalize}
        head.spell_name = spellings.get(self.value, _mixed)


class HeaderSpace(HeadKind):
    example = "header-space:none"
    choices = ("none", "tab", "wide", "after")

    def edit(self, head: Head) -> None:
        head.field_line = {
            "none": "{name}:{value}",
            "tab": "{name}:\t{value}",
            "wide": "{name}:" + " " * 60 + "{value}",
            "after": "{name}: {value} \t ",
        }[self.value]


class Folded(HeadKind):
    """RFC 9112 forbids servers to fold a line, and makes clients unfold it."""

    example = "folded"
    weight = 0.5

    def edit(self, head: Head) -> None:
        if "Content-Type" in head.fields:
            head.fields["Content-Type"] = str(head.fields["Content-Type"]).replace("; ", ";\n ", 1)
        head.fields["X-Note"] = "goes on\n\tContent-Length: 1"


class BareLineFeeds(HeadKind):
    example = "bare-lf"

    def edit(self, head: Head) -> None:
        head.line_end = "\n"


class Reason(HeadKind):
    example = "reason:other"
    choices = ("other", "empty", "long", "number")

    def edit(self, head: Head) -> None:
        head.status_line = (
            "HTTP/{version} {status} "
            + {
                "other": "Document follows" if head.status == 200 else "Not OK",
                "empty": "",
                "long": "{reason}" + ", as the server is at pains to say" * 9,
                "number": "was 404" if head.status < 300 else "was 200",
            }[self.value]
        )


class TypeParameters(HeadKind):
    example = "content-type:quoted"
    choices = ("quoted", "tight", "more")

    def edit(self, head: Head) -> None:
        media_type, _, charset = str(head.fields.get("Content-Type", "")).partition("; charset=")
        if charset and not set(charset) & set('";'):
            head.fields["Content-Type"] = {
                "quoted": f'{media_type}; charset="{charset}"',
                "tight": f"{media_type};Charset={charset.upper()}",
                "more": f'{media_type}; note="a;charset=koi8-r,b"; charset={charset}; level=1',
            }[self.value]


class RepeatedLength(HeadKind):
    """Some proxies add the length again. RFC 9110 lets a client refuse that, and few do."""

    example = "repeated-length"
    weight = 0.5

    def edit(self, head: Head) -> None:
        if "Content-Length" in head.fields:
            head.fields["Content-Length"] = (head.fields["Content-Length"],) * 2


class Decoys(HeadKind):
    """A client that searches for a name, or compares only its start, takes these for the real."""

    example = "decoy-headers"
    weight = 2

    def edit(self, head: Head) -> None:
        before = {"X-Original-Content-Length": 7, "Content-Location": "/other", "X-Empty": ""}
        after = {
            "Content-Length-Range": 9,
            "X-Transfer-Encoding": "chunked",
            "X-Content-Encoding-Over-Network": "gzip",
            "Access-Control-Expose-Headers": "Content-Length, Location, ETag",
        }
        head.fields = {**before, **head.fields, **after}


class BothValidators(HeadKind):
    """As nginx and Apache do for a file. A client must go by the ETag."""

    example = "both-validators"
    is_lasting = True
    weight = 2
    is_ordinary = True

    def edit(self, head: Head) -> None:
        if etag := head.fields.get("ETag"):
            head.fields["Last-Modified"] = date_of(str(etag).encode()).value


def _count(text: str) -> int:
    return values.whole_number(text, 1, 10_000)


class ManyHeaders(HeadKind):
    example = "many-headers:300"
    parse_value = _count
    default_value = "40"

    def edit(self, head: Head) -> None:
        head.fields = {**{f"X-{number}": number for number in range(self.value)}, **head.fields}

    @classmethod
    def random_form(cls, parts: RandomParts) -> str:
        return f":{parts.one_of(17, 40, 130, 260)}"


def _shuffle(generators: Callable[[str], random.Random], head: Head) -> None:
    generator = generators("order")
    head.fields = dict(generator.sample(list(head.fields.items()), len(head.fields)))


class HeaderOrder(Kind):
    example = "header-order"
    weight = 2
    is_ordinary = True

    def apply(self, behaviour: Behaviour) -> None:
        behaviour.head_edits.append(partial(_shuffle, behaviour.generator))
