"""Coverage-guided fuzzing under sanitizers: `tox -e fuzz`. TAGRIG_FUZZ_SECONDS sets the time."""

import os
import subprocess

import pytest

from tests.host.build import HTTP_SOURCES, PARSER_SOURCES, build
from tests.markup import DECLARATIONS
from tests.samples import PAGES, ROOT

RESPONSES = [
    b'HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 2\r\nETag: "a"\r\n\r\nhi',
    b"HTTP/1.0 200\nTransfer-Encoding: identity, chunked\n\n2;a\r\nhi\r\n0\r\n\r\n",
    b'HTTP/1.1 206 \r\nContent-Range: bytes 1-2/3\r\nETag: "a"\r\nContent-Encoding: br\r\n\r\n',
    b'HTTP/1.1 200 OK\r\nContent-Type: text/html;\r\n charset="latin1"\r\n\r\n',
    b"HTTP/1.1 302 Found\r\nLocation: http://127.0.0.1:81/a?b#c\r\n\r\n",
    b"HTTP/1.1 200\nLast-Modified: Sun, 06 Nov 1994 08:49:37 GMT\n"
    b"Date: Tue, 29 Feb 2000 00:00:00 GMT\n\n",
    b"HTTP/1.1 307 x\r\nLocation: //example.org/\r\nLocation: .././../x\r\n\r\n",
]
SMALL_PAGES = [page.read_bytes() for page in PAGES.glob("*.html") if page.stat().st_size < 2000]
# The first byte leaves the charset to the page.
DECLARING = [b"\2\0" + start + b"\x93" for start, _ in DECLARATIONS]


@pytest.mark.long
@pytest.mark.timeout(0)
@pytest.mark.parametrize(
    ("name", "sources", "seeds"),
    [("parser", PARSER_SOURCES, SMALL_PAGES + DECLARING), ("http", HTTP_SOURCES, RESPONSES)],
    ids=["parser", "http"],
)
def test_fuzzing_finds_nothing(tmp_path, name, sources, seeds):
    entry = ROOT / f"tests/fuzz/{name}_fuzz.cpp"
    fuzzer = build(
        tmp_path / name, [entry, *sources], flags=["-fsanitize=fuzzer"], compiler="clang++"
    )
    (inputs := tmp_path / "inputs").mkdir()
    for number, seed in enumerate(seeds):
        (inputs / str(number)).write_bytes(seed)
    seconds = os.environ.get("TAGRIG_FUZZ_SECONDS", "300")
    command = [fuzzer, inputs, f"-max_total_time={seconds}", "-max_len=1024", "-timeout=10"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, f"the input is in {tmp_path}\n{done.stderr[-4000:]}"
    print(done.stderr.splitlines()[-1])
