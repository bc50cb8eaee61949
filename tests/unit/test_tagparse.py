"""The firmware's parser, built for the host, against the vectors and the oracle."""

import itertools
import subprocess
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from webencodings.labels import LABELS

from rig.codes import expected_codes
from rig.pages import load_page, served_page, unlabelled_charset
from tests.host.build import HOST, PARSER_SOURCES, build
from tests.markup import CHARACTERS, CONSTRUCTS, DECLARATIONS, ENDINGS, LONG, REFERENCES, TAGS
from tests.samples import each_vector

CHARSETS = ["utf-8", "windows-1252"]
WHOLE = (2**20,)
BYTE_BY_BYTE = (1,)


class HostParser:
    """One process for all pages, so that whatever begin() forgets to reset shows too."""

    def __init__(self, process):
        self.process = process

    def codes(self, body, charset, span_lengths):
        commands = [f"begin {charset}"]
        start = 0
        for length in itertools.cycle(span_lengths):
            commands.append(f"feed {body[start : start + length].hex()}")
            start += length
            if start >= len(body):
                break
        self.process.stdin.write("\n".join([*commands, "finish\n"]))
        self.process.stdin.flush()
        line = self.process.stdout.readline()
        assert line.endswith("\n"), "the parser died; its report is in the captured stderr"
        self.saw_invalid_utf8 = line.endswith(" invalid\n")
        return bytes.fromhex(line.removesuffix(" invalid\n"))

    def check(self, body, charset="utf-8", span_lengths=BYTE_BY_BYTE):
        read_as = unlabelled_charset(body) if charset == "from-page" else charset
        expected = expected_codes(served_page(body, read_as).text)
        assert self.codes(body, charset, WHOLE) == expected, body[:200]
        assert self.codes(body, charset, span_lengths) == expected, body[:200]


@pytest.fixture(scope="module")
def parser(tmp_path_factory):
    sources = [HOST / "parser_main.cpp", *PARSER_SOURCES]
    program = build(tmp_path_factory.mktemp("tagparse") / "parser", sources)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([program], text=True, **pipes) as process:
        yield HostParser(process)
    assert process.returncode == 0


@pytest.mark.parametrize("length", [254, 255, 256, 257, 510, 511, 512, 65_536])
def test_a_span_of_any_length(parser, length):
    parser.check(b"<b>caf\xc3\xa9</b> " * 5000, span_lengths=(length,))


@pytest.mark.parametrize(
    ("body", "charset", "is_invalid"),
    [
        (b"\x93x\x94", "utf-8", True),
        (b"caf\xe9 au lait", "utf-8", True),
        (b"caf\xe9", "utf-8", True),
        (b"<a href='\xe9'>", "utf-8", True),
        (b"\xed\xa0\x80", "utf-8", True),
        ("\ufeffcaf\xe9 \ufffd &#0; &bogus; \U0001f600".encode(), "utf-8", False),
        (b"<!-- \xe9 --><p title='\xe9'>", "utf-8", False),
        (b"\x93x\x94", "windows-1252", False),
        (b"x<meta charset=l1>\x93", "from-page", False),
        (b"\x93<meta charset=l1>", "from-page", True),
        (b"\xc3\xa9 and <meta charset=l1>", "from-page", True),
        (b"\xc3\xa9 and <meta charset=utf8>", "from-page", False),
        (b"<meta charset=koi8-r>\xe9", "from-page", True),
    ],
)
def test_invalid_utf8_is_noticed_where_it_changes_codes(parser, body, charset, is_invalid):
    for spans in (WHOLE, BYTE_BY_BYTE):
        parser.codes(body, charset, spans)
        assert parser.saw_invalid_utf8 == is_invalid


@pytest.mark.parametrize("spans", [WHOLE, BYTE_BY_BYTE], ids=["whole", "byte by byte"])
@each_vector
def test_vector(parser, page, codes, spans):
    assert parser.codes(page.body, page.charset, spans) == codes


def construct(starts, pieces):
    middle = st.lists(st.sampled_from(pieces), max_size=12).map(b"".join)
    return st.tuples(st.sampled_from(starts), middle, st.sampled_from(ENDINGS)).map(b"".join)


markup = st.lists(st.one_of([construct(*each) for each in CONSTRUCTS]), max_size=4).map(b"".join)
cuts = st.lists(st.integers(0, 20), min_size=1, max_size=6).filter(any)


@pytest.mark.parametrize("charset", CHARSETS)
@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(body=markup, span_lengths=cuts)
def test_generated_markup_equals_the_oracle(parser, charset, body, span_lengths):
    parser.check(body, charset, span_lengths)


@pytest.mark.parametrize("charset", CHARSETS)
@pytest.mark.parametrize("start", [b"", b"x<pre>", b"<a href='"])
def test_every_character_and_reference(parser, start, charset):
    for piece in [*CHARACTERS, *REFERENCES, *(bytes([byte]) for byte in range(256))]:
        parser.check(start + piece, charset)
        parser.check(start + piece + b"=" + piece + b"x", charset)


def test_a_meta_names_the_charset(parser):
    labels = [
        (f"<meta charset={label}>".encode(), name in ("windows-1252", "x-user-defined"))
        for label, name in LABELS.items()
    ]
    for start, is_1252 in [*DECLARATIONS, *labels]:
        assert (unlabelled_charset(start) == "windows-1252") == is_1252, start
        for charset in ["from-page", *CHARSETS]:
            parser.check(start + b"\x93x\xe2\x80\x99", charset)


def test_generated_metas_are_read_as_the_rig_reads_them(parser):
    names = b"charset CHARSET content http-equiv name =".split()
    values = b"l1 latin1 content-type charset=l1 charset= charset".split()
    marks = [bytes([byte]) for byte in b" \n=/;>\"'c"]
    random, declared = Random(1), 0

    def noise():
        return b"".join(random.choices(marks, k=random.choice([0, 0, 0, 0, 1, 2])))

    for _ in range(1500):
        body = b"<meta"
        for name in random.choices(names, k=random.randint(1, 4)):
            quote, value = random.choice([b"", b"'", b'"']), random.choice(values)
            parts = [b" ", name, b"=", quote, value, quote]
            body += b"".join(part + noise() for part in parts)
        parser.check(body + b">\x93'\">\x94", "from-page")
        declared += unlabelled_charset(body + b">") != "utf-8"
    assert declared > 50


def test_every_tag(parser):
    for tag in TAGS:
        parser.check(b"a" + tag + b"b " + tag.upper() + b" c")


def test_no_colliding_name_yields_a_code(parser):
    second = b"abcdefghijklmnopqrstuvwxyz0123456789-_:\0"
    for start, first in itertools.product([b"<", b"</"], second[:26]):
        for last in second:
            parser.check(b"x" + start + bytes([first, last]) + b">y")


@pytest.mark.parametrize("body", LONG.values(), ids=list(LONG))
def test_no_counter_wraps_around(parser, body):
    parser.check(body)


def test_any_code_can_fill_the_sector(parser):
    for length in range(490, 513):
        parser.check(b"x" * length + b" y <b>\xc3\xa9 <a href='ht\xc3\xa9z&am", span_lengths=(7,))


def test_corpus_equals_the_oracle(parser, corpus):
    paths = sorted((corpus / "pages").glob("*.html"))
    assert paths
    for page in map(load_page, paths):
        codes = parser.codes(page.body, page.charset, (192, 1, 77))
        assert codes == expected_codes(page.text), page.name
