"""The firmware's HTTP parsers, built for the host. Each response is read whole and bytewise."""

import random
import subprocess
from email.utils import formatdate

import pytest
from webencodings.labels import LABELS

from tests.host.build import HOST, HTTP_SOURCES, build
from tests.responses import FRAMINGS, HEADERS, NOW, OK, OLD, REDIRECTS, REFERENCES, VALIDATORS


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
    ("response", "status", "body"), FRAMINGS, ids=lambda value: repr(value[-40:])
)
def test_framing(parse, response, status, body):
    found = parse(response)
    assert (found["status"], found["body"]) == (status, body)


@pytest.mark.parametrize(("header", "field", "value"), HEADERS)
def test_header(parse, header, field, value):
    assert parse(f"{OK}{header}\r\n\r\n")[field] == value


@pytest.mark.parametrize(("location", "result"), REDIRECTS, ids=lambda value: value[:30])
def test_redirect(parse, location, result):
    found = parse(f"HTTP/1.1 302 Found\r\nLocation: {location}\r\n\r\n")
    assert found["url" if found["status"] == "ok" else "status"] == result


@pytest.mark.parametrize(("base", "location", "path"), REFERENCES)
def test_a_reference_is_resolved(parse, base, location, path):
    found = parse(f"HTTP/1.1 302 Found\r\nLocation: {location}\r\n\r\n", base)
    assert (found["status"], found["url"]) == ("ok", f"example.org:8080{path}")


def test_every_charset_label(parse):
    known = {label: name for label, name in LABELS.items() if name in ("utf-8", "windows-1252")}
    others = dict.fromkeys(sorted(LABELS.keys() - known.keys())[::8], "unknown")
    for label, name in (known | others).items():
        response = f"{OK}Content-Type: text/html; charset={label.upper()}\r\n\r\n"
        assert parse(response)["charset"] == name, label


@pytest.mark.parametrize(("headers", "validator"), VALIDATORS)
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
        (OLD, 'ETag: "a"', "different"),
        (OLD, f'ETag: "a"\r\nLast-Modified: {OLD}', "different"),
        (OLD, f'Last-Modified: {OLD}\r\nETag: "a"', "different"),
        ('"a"', 'ETag: "b"\r\nETag: "a"', "different"),
    ],
)
def test_a_partial_response_is_compared(parse, if_range, header, match):
    found = parse(f"HTTP/1.1 206 Partial\r\n{header}\r\n\r\n", if_range=if_range)
    assert (found["match"], found["validator"]) == (match, if_range)


def test_a_redirect_to_an_address_moves_the_connection(parse):
    found = parse("HTTP/1.1 301 Moved\r\nLocation: http://192.0.2.7/\r\n\r\n")
    assert found["address"] == "c0000207:80"
