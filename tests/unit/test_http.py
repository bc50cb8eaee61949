"""The firmware's HTTP parsers, built for the host. Each response is read whole and bytewise."""

import random
import subprocess
from email.utils import formatdate

import pytest
from webencodings.labels import LABELS

from tests.host.build import HOST, HTTP_SOURCES, build

OK = "HTTP/1.1 200 OK\r\n"
CHUNKED = OK + "Transfer-Encoding: chunked\r\n\r\n"


@pytest.fixture(scope="module")
def parse(tmp_path_factory):
    program = build(
        tmp_path_factory.mktemp("http") / "http", [HOST / "http_main.cpp", *HTTP_SOURCES]
    )

    def parse(response, path="/dir/sub/page?old", if_range=""):
        whole, bytewise = (
            subprocess.check_output(
                [program, span, path, if_range], input=response.encode("latin-1")
            )
            for span in ("255", "1")
        )
        assert whole == bytewise
        fields, _, body = whole.decode("latin-1").partition("\n\n")
        return dict(line.split("=", 1) for line in fields.split("\n")) | {"body": body}

    return parse


@pytest.mark.parametrize(
    ("response", "status", "body"),
    [
        (OK + "Content-Length: 2\r\n\r\nhi there", "ok", "hi"),
        (OK + "cONTENT-lENGTH:\t002 \r\n\r\nhi", "ok", "hi"),
        ("HTTP/1.0 200\ncontent-length:2\n\nhi", "ok", "hi"),
        (OK + "Content-Length: 0\r\n\r\n", "ok", ""),
        (OK + "Content-Length: 2, 2\r\n\r\nhi", "ok", "hi"),
        (OK + "Content-Length: 65538\r\n\r\nhi", "cut", "hi"),
        (OK + "Content-Length: 4294967298\r\n\r\nhi", "bad_response", ""),
        (OK + "Content-Length: 2\r\nContent-Length: 3\r\n\r\nhi", "bad_response", ""),
        (OK + "Content-Length: -2\r\n\r\nhi", "bad_response", ""),
        (OK + "X-Content-Length: 1\r\nContent-Lengthy: 1\r\n\r\nhi", "unverified", "hi"),
        (OK + "X: " + "y" * 70_000 + "\r\n Content-Length: 1\r\n\r\nhi", "unverified", "hi"),
        ("HTTP/1.1 103 Hints\r\nContent-Length: 1\r\n\r\n" + OK + "\r\nhi", "unverified", "hi"),
        (CHUNKED + '2;a="b"\r\nhi\r\nA\r\n0123456789\r\n0\r\nX: y\r\n\r\n', "ok", "hi0123456789"),
        (
            OK + "Content-Length: 1\r\nTRANSFER-ENCODING: Chunked\r\n\r\n2\r\nhi\r\n0\r\n",
            "ok",
            "hi",
        ),
        (CHUNKED + "2\r\nhi\r\n", "cut", "hi"),
        (CHUNKED + "2\r\nhi!\r\n0\r\n\r\n", "bad_response", "hi"),
        (CHUNKED + "100000002\r\nhi\r\n0\r\n\r\n", "bad_response", ""),
        (CHUNKED + "\r\n", "bad_response", ""),
        (CHUNKED + "2x\r\nhi", "bad_response", ""),
        ("HTTP/1.1  200  OK\r\nContent-Length: 2\r\n\r\nhi", "ok", "hi"),
        ("HTTP/1.1\t200\tOK\r\nContent-Length: 2\r\n\r\nhi", "ok", "hi"),
        (OK + f"Content-Length: {2:020}\r\n\r\nhi", "ok", "hi"),
        (OK + f"Content-Length: {10:0300}\r\n\r\n0123456789+", "ok", "0123456789"),
        (OK + f"Content-Length: {0:0300}\r\n\r\nhi", "ok", ""),
        (OK + "Content-Length: 1 2\r\n\r\nhi", "bad_response", ""),
        (OK + "Content-Length: 4294967296\r\n\r\nhi", "bad_response", ""),
        (CHUNKED + f"{2:020}\r\nhi\r\n0\r\n\r\n", "ok", "hi"),
        *(
            (f"HTTP/1.1 {code} None\r\n{header}\r\n\r\n", "ok", "")
            for code in (204, 304)
            for header in (
                "X: y",
                "Content-Length: 5",
                "Content-Length: x",
                "Transfer-Encoding: chunked",
            )
        ),
        ("HTTP/1.1 \r\n\r\n", "bad_response", ""),
        ("<html>no head at all", "bad_response", ""),
        ("HTTP/2 200\r\n\r\n", "bad_response", ""),
        ("HTTP/1.1 20 OK\r\n\r\n", "bad_response", ""),
    ],
    ids=lambda value: repr(value[-40:]),
)
def test_framing(parse, response, status, body):
    found = parse(response)
    assert (found["status"], found["body"]) == (status, body)


@pytest.mark.parametrize(
    ("header", "field", "value"),
    [
        ("Content-Type: text/html; charset=ISO-8859-1", "charset", "windows-1252"),
        ('Content-Type: text/html;CHARSET="windows-1252"', "charset", "windows-1252"),
        ("Content-Type: text/html;\r\n\tcharset=us-ascii", "charset", "windows-1252"),
        ("Content-Type: text/html; charset=iso-8859-15", "charset", "unknown"),
        ("Content-Type: text/html; x=latin1; charset=utf-8", "charset", "utf-8"),
        ("Content-Type: text/html", "charset", "none"),
        ("Content-Type: text/html; charset=; x=latin1", "charset", "none"),
        ('Content-Type: text/html; x="; charset=latin1"', "charset", "none"),
        ("Content-Type: text/html; charset=latin1; charset=utf-8", "charset", "windows-1252"),
        ("Content-Type: text/html; charset=KOI8-R", "label", "koi8-r"),
        ('Content-Type: text/html; charset="a,b*$= \xe9"', "label", "a_b_____"),
        (f"Content-Type: text/html; charset={'x' * 300}", "label", "x" * 15),
        *(
            (f"Content-Encoding: {c}", "compressed", "1")
            for c in ("GZIP", "x-gzip", "deflate", "zstd", "compress", "none, br")
        ),
        *(
            (f"Content-Encoding: {c}", "compressed", "0")
            for c in ("none", "UTF-8", "8bit", "text/html", "")
        ),
        ("Content-Range: bytes 10-19/20", "range", "1 10 19 20"),
        (f"Content-Range: bytes {100:030}-{200:030}/{201:030}", "range", "1 100 200 201"),
        ("Content-Range: bytes */20", "range", "0 20 0 0"),
        ("Content-Encoding: br", "compressed", "1"),
        ("Content-Encoding: Identity", "compressed", "0"),
        ("Transfer-Encoding: gzip, chunked", "compressed", "1"),
        ('ETag:  "Ab, c" ', "validator", '"Ab, c"'),
        ('ETag: W/"a"', "validator", ""),
        (f'ETag: "{"a" * 100}"', "validator", ""),
    ],
)
def test_header(parse, header, field, value):
    assert parse(f"{OK}{header}\r\n\r\n")[field] == value


@pytest.mark.parametrize(
    ("location", "result"),
    [
        ("/a?b#c", "example.org:8080/a?b"),
        ("next", "example.org:8080/dir/sub/next"),
        ("./next", "example.org:8080/dir/sub/next"),
        ("../../../up", "example.org:8080/up"),
        ("?new", "example.org:8080/dir/sub/page?new"),
        ("/p#" + "f" * 3000, "example.org:8080/p"),
        ("#top", "example.org:8080/dir/sub/page?old"),
        ("\t /p \t", "example.org:8080/p"),
        ("/p" + " " * 600, "example.org:8080/p"),
        ("/" + "a" * 200 + "/b/../../c", "example.org:8080/c"),
        ("/" + "a" * 200 + "/b/..", "url_too_long"),
        ("http://example.org/a/./b/../../../c", "example.org/c"),
        ("/a b\xe9", "example.org:8080/a%20b%E9"),
        ("HTTP://Example.ORG", "Example.ORG/"),
        ("//example.org:81?q", "example.org:81/?q"),
        ("http://192.0.2.7:81/x", "192.0.2.7:81/x"),
        ("/" + "a" * 143, "example.org:8080/" + "a" * 143),
        ("/" + "a" * 144, "url_too_long"),
        ("/" + "a" * 1000, "url_too_long"),
        ("HTTPS://example.org/", "https"),
        ("http://example.org.example.net/", "bad_redirect"),
        ("http://example.org@example.net/", "bad_redirect"),
        ("http://192.0.2.256/", "bad_redirect"),
        ("http://192.0.2.7:65536/", "bad_redirect"),
        ("http://192.0.2.7:65535/", "192.0.2.7:65535/"),
        ("http://192.0.2.7:65617/", "bad_redirect"),
        ("http://192.0.2.7:655370/", "bad_redirect"),
        ("http://192.0.2.7:/", "bad_redirect"),
        ("http://192.0.2/", "bad_redirect"),
        ("http://example/", "bad_redirect"),
        ("ftp://example.org/", "bad_redirect"),
        ("", "bad_redirect"),
    ],
    ids=lambda value: value[:30],
)
def test_redirect(parse, location, result):
    found = parse(f"HTTP/1.1 302 Found\r\nLocation: {location}\r\n\r\n")
    assert found["url" if found["status"] == "ok" else "status"] == result


# RFC 3986, 5.4.
RESOLVED = {
    "g": "/b/c/g",
    "./g": "/b/c/g",
    "g/": "/b/c/g/",
    "/g": "/g",
    "?y": "/b/c/d;p?y",
    "g?y": "/b/c/g?y",
    "#s": "/b/c/d;p?q",
    "g#s": "/b/c/g",
    ";x": "/b/c/;x",
    ".": "/b/c/",
    "./": "/b/c/",
    "..": "/b/",
    "../": "/b/",
    "../g": "/b/g",
    "../..": "/",
    "../../g": "/g",
    "../../../../g": "/g",
    "/./g": "/g",
    "/../g": "/g",
    "g.": "/b/c/g.",
    ".g": "/b/c/.g",
    "g..": "/b/c/g..",
    "..g": "/b/c/..g",
    "./../g": "/b/g",
    "./g/.": "/b/c/g/",
    "g/./h": "/b/c/g/h",
    "g/../h": "/b/c/h",
    "g;x=1/../y": "/b/c/y",
    "g?y/../x": "/b/c/g?y/../x",
    "g#s/../x": "/b/c/g",
}


@pytest.mark.parametrize(
    ("base", "location", "path"),
    [
        *(("/b/c/d;p?q", *pair) for pair in RESOLVED.items()),
        ("/a/b/p", "x/../c", "/a/b/c"),
        ("/a/b/p", "..", "/a/"),
        ("/a/b/p", "x//../y", "/a/b/x/y"),
        ("/a/b/p", "x//y", "/a/b/x//y"),
        ("/a/b/../c/./p?/q/", "../x", "/a/x"),
    ],
)
def test_a_reference_is_resolved(parse, base, location, path):
    found = parse(f"HTTP/1.1 302 Found\r\nLocation: {location}\r\n\r\n", base)
    assert (found["status"], found["url"]) == ("ok", f"example.org:8080{path}")


def test_every_charset_label(parse):
    known = {label: name for label, name in LABELS.items() if name in ("utf-8", "windows-1252")}
    others = dict.fromkeys(sorted(LABELS.keys() - known.keys())[::8], "unknown")
    for label, name in (known | others).items():
        response = f"{OK}Content-Type: text/html; charset={label.upper()}\r\n\r\n"
        assert parse(response)["charset"] == name, label


OLD, NOW = "Sun, 06 Nov 1994 08:49:37 GMT", "Sat, 01 Jan 2000 00:00:00 GMT"


@pytest.mark.parametrize(
    ("headers", "validator"),
    [
        ([f"Last-Modified: {OLD}", f"Date: {NOW}"], OLD),
        ([f"Last-Modified: {OLD}"], ""),
        ([f"Last-Modified: {NOW}", f"Date: {NOW}"], ""),
        ([f"Last-Modified: {NOW}", f"Date: {OLD}"], ""),
        (["Last-Modified: yesterday", f"Date: {NOW}"], ""),
        (['Last-Modified: "a"', f"Date: {NOW}"], ""),
        ([f"Last-Modified: {OLD}", f"Date: {NOW}", 'ETag: "a"'], '"a"'),
        ([f"Last-Modified: {OLD}", f"Date: {NOW}", 'ETag: W/"a"'], ""),
        ([f"Last-Modified: {OLD}", f"Date: {NOW}", f'ETag: "{"a" * 46}"'], ""),
    ],
)
def test_what_a_download_may_resume_by(parse, headers, validator):
    for order in (headers, headers[::-1]):
        assert parse(OK + "\r\n".join(order) + "\r\n\r\n")["validator"] == validator


def test_a_date_is_strong_once_it_is_a_minute_old(parse):
    new_year = 1704067200
    for sent in [new_year, *random.Random(1).sample(range(10**9, 4 * 10**9), 8)]:
        for age in (59, 60):
            modified, date = (formatdate(each, usegmt=True) for each in (sent - age, sent))
            found = parse(f"{OK}Last-Modified: {modified}\r\nDate: {date}\r\n\r\n")
            assert found["validator"] == (modified if age == 60 else ""), date


@pytest.mark.parametrize(
    ("if_range", "header", "match"),
    [
        ('"a"', 'ETag:  "a"\t', "same"),
        ('"a"', 'ETag: "A"', "different"),
        ('"a"', 'ETag: W/"a"', "different"),
        ('"a"', f"Last-Modified: {OLD}", "absent"),
        (OLD, f"Last-Modified: {OLD}", "same"),
        (OLD, f"Last-Modified: {NOW}", "different"),
    ],
)
def test_a_partial_response_is_compared(parse, if_range, header, match):
    found = parse(f"HTTP/1.1 206 Partial\r\n{header}\r\n\r\n", if_range=if_range)
    assert (found["match"], found["validator"]) == (match, if_range)


def test_a_redirect_to_an_address_moves_the_connection(parse):
    found = parse("HTTP/1.1 301 Moved\r\nLocation: http://192.0.2.7/\r\n\r\n")
    assert found["address"] == "c0000207:80"
