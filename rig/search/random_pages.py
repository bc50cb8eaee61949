"""Random pages, and random changes to pages: markup, broken markup, and sizes at the edges."""

import string
from collections.abc import Callable, Sequence
from random import Random

from rig.codes.table import (
    CHARACTER_BYTES,
    NAMED_REFERENCES,
    RAW_TEXT_TAGS,
    SPACING_TAGS,
    TAG_CODES,
)
from rig.pages import SavedPage, served_page
from rig.server.sample_page import sample_page

_TAGS = sorted({*TAG_CODES, *SPACING_TAGS, "html", "body", "/body", "img", "span", "/span"})
_MARKS = (
    *("<", ">", "</", "/>", "&", ";", "=", '"', "'", "-", "--", "#", "/", "?", "!", "\0", "\x7f"),
    *("<!--", "-->", "--!>", "<!-->", "<!", "<?", "<![CDATA[", "<!DOCTYPE html>", "\ufeff"),
    *("<script>", "</script>", "</script", "<script ", "<pre>", "</pre>", "href", "&#", "&#x"),
)
_BLANKS = (" ", " ", " ", "  ", "\n", "\r\n", "\r", "\t", "\f", "\x0b", "\x01")
_CHARACTERS = (*CHARACTER_BYTES, "é", "ß", "€", "…", "\u07ff", "\u0800", "\ufffd", "\U0001f600")
_BAD_UTF8 = (b"\x80", b"\xc0\xaf", b"\xc3", b"\xe0\x80", b"\xe2\x80", b"\xed\xa0\x80", b"\xf4\x90")
_NUMBERS = (0, 9, 13, 32, 38, 60, 65, 127, 128, 145, 151, 159, 160, 0x2014, 0x2018, 0x201D)
_LARGE_NUMBERS = (0xD7FF, 0xD800, 0xDFFF, 0xE000, 0x10041, 0x10FFFF, 0x110000, 2**32 + 65)
# Counters of 7, 8, 15 and 16 bits, sectors, and the chips' buffers. Large pages are slow, so rare.
_EDGES = {128: 8, 256: 8, 512: 16, 1024: 8, 1460: 3, 2048: 8, 4096: 3, 8192: 3, 32768: 1, 65536: 1}
# A longer page is seldom worth its time, so most changes start from a part of it.
_USUAL_SIZE = 1500


def random_page(generator: Random) -> SavedPage:
    charset = generator.choice(["utf-8", "utf-8", "utf-8", "windows-1252"])
    body = _parts(generator, generator.choice([0, 2, 5, 20, 20, 60, 150]), charset)
    page = served_page(body, charset, "fuzz.html")
    return changed_page(generator, page, [page]) if generator.random() < 0.3 else page


def changed_page(generator: Random, page: SavedPage, others: Sequence[SavedPage]) -> SavedPage:
    body = page.body
    if len(body) > _USUAL_SIZE and generator.random() < 0.85:
        body = _slice(generator, body)
    for _ in range(generator.randint(1, 3)):
        at, kind = generator.randint(0, len(body)), generator.random()
        if kind < 0.45:
            body = body[:at] + _parts(generator, generator.randint(1, 4), page.charset) + body[at:]
        elif kind < 0.6:
            body = body[:at] + _slice(generator, generator.choice(others).body) + body[at:]
        elif kind < 0.75:
            body = body[:at] + body[at + generator.choice([1, 2, 10, 200, len(body)]) :]
        elif kind < 0.85:
            body = body[:at] + generator.randbytes(1) + body[at + 1 :]
        else:
            return page.with_body(_at_an_edge(generator, body), "fuzz.html")
    return page.with_body(body, "fuzz.html")


def _slice(generator: Random, body: bytes) -> bytes:
    start = generator.randint(0, len(body))
    return body[start : start + generator.randint(0, _USUAL_SIZE)]


def _at_an_edge(generator: Random, body: bytes) -> bytes:
    """Plain padding gives as many codes as bytes, so it puts the output's size at the edge too."""
    [edge] = generator.choices(list(_EDGES), list(_EDGES.values()))
    size = edge + generator.choice([-1, 0, 0, 1, 2])
    if generator.random() < 0.4:
        return "".join(generator.choices(string.ascii_lowercase, k=size)).encode()
    if generator.random() < 0.5:
        # The edge falls inside the page's markup.
        size += generator.randint(0, len(body))
    return (sample_page(size + 512).body + body)[-size:]


def _parts(generator: Random, count: int, charset: str) -> bytes:
    makers = generator.choices(list(_MAKERS), list(_MAKERS.values()), k=count)
    parts = (make(generator).encode(charset, "ignore") for make in makers)
    return b"".join(
        part + generator.choice(_BAD_UTF8) * (generator.random() < 0.01) for part in parts
    )


def _word(generator: Random) -> str:
    length = generator.choice([1, 2, 3, 5, 5, 8, 9, 12, 17, generator.choice([40, 130, 260])])
    return "".join(generator.choices(string.ascii_letters + string.digits, k=length))


def _misspelled(generator: Random, name: str) -> str:
    """Mostly as it is. Near misses try a look-up that trusts a hash or a prefix."""
    at, letter = generator.randrange(len(name)), generator.choice(string.ascii_lowercase)
    near = [name[:at] + letter + name[at + 1 :], name + letter, name[:-1], name[::-1]]
    mixed = "".join(generator.choice([each, each.upper()]) for each in name)
    return generator.choice([*[name] * 12, name.upper(), mixed, *near])


def _attribute(generator: Random, name: str, value: str) -> str:
    quote = generator.choice(['"', '"', "'", ""])
    equals = generator.choice(["=", "=", "=", " = ", "=\n"])
    return generator.choice([" ", " ", "\n", "/", ""]) + generator.choice(
        [name, *[f"{name}{equals}{quote}{value}{quote}"] * 6]
    )


def _attributes(generator: Random) -> str:
    values = (_text(generator) for _ in range(generator.choice([0, 0, 0, 1, 2])))
    return "".join(_attribute(generator, _word(generator), value) for value in values)


def _tag(generator: Random) -> str:
    name, end = _misspelled(generator, generator.choice(_TAGS)), generator.choice(["", "", " /"])
    return f"<{name}{_attributes(generator)}{end}>"


def _link(generator: Random) -> str:
    start = generator.choice(["", "/", "http://", "HTTP://", "https://", "http:/", " http://"])
    href = _attribute(generator, _misspelled(generator, "href"), start + _text(generator))
    return f"<a{_attributes(generator)}{href}{_attributes(generator)}>"


def _raw_text(generator: Random) -> str:
    name = generator.choice(sorted(RAW_TEXT_TAGS) + ["script"] * 4)
    inside = ("<!--", "-->", "--", "<", "</", ">", f"<{name}>", f"<{name} ", f"</{name}x", "<b>a")
    content = "".join(generator.choices(inside, k=generator.randint(0, 6)))
    start = f"<{_misspelled(generator, name)}{_attributes(generator)}{generator.choice('   /')}>"
    return f"{start}{content}</{_misspelled(generator, name)}{generator.choice(['', ' ', '/'])}>"


def _comment(generator: Random) -> str:
    inside = generator.choices(["-", "--", ">", "->", "!", "<!--", "<b>", "a"], k=4)
    return "<!--" + "".join(inside[: generator.randint(0, 4)]) + generator.choice(["-->", "--!>"])


def _reference(generator: Random) -> str:
    number = generator.choice([*_NUMBERS, *_LARGE_NUMBERS, generator.randrange(0x300)])
    named = _misspelled(generator, generator.choice(list(NAMED_REFERENCES)))
    numeric = [f"#{number}", f"#{number:09}", f"#x{number:x}", f"#X{number:X}"]
    name = generator.choice([named, named, named, _word(generator), *numeric])
    return f"&{name}{generator.choice([';', ';', ';', '', '='])}"


def _text(generator: Random) -> str:
    makers = generator.choices([_word, _word, _reference, _character, _blank, _mark], k=4)
    return "".join(make(generator) for make in makers[: generator.randint(0, 4)])


def _character(generator: Random) -> str:
    return generator.choice([*_CHARACTERS, chr(generator.randrange(0x21, 0x100))])


def _blank(generator: Random) -> str:
    return generator.choice(_BLANKS)


def _mark(generator: Random) -> str:
    return generator.choice(_MARKS)


_MAKERS: dict[Callable[[Random], str], int] = {
    _word: 20,
    _blank: 15,
    _tag: 25,
    _link: 8,
    _reference: 12,
    _character: 8,
    _comment: 3,
    _raw_text: 3,
    _mark: 3,
}
