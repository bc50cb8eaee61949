"""Bugs of clients that copy the page or apply a function of their own."""

import json
import re
import zlib

import pytest

from benchmarks.causes import COVERED, UNCOVERED, trials
from benchmarks.faulty_clients import served
from rig.causes import cause_in_reply, likely_cause, skipped
from rig.pages import load_page
from rig.paths import bundled
from rig.server import make_plan, parse_fault
from tests.samples import ROOT

BODY = b"".join(b"%d: reading %d\n" % (n, n * n) for n in range(300))


def attempts(faults, *firsts, body=BODY):
    plan = make_plan(body, faults=map(parse_fault, faults.split()))
    return [served(plan, number, first) for number, first in enumerate(firsts or [0], 1)]


def packets(size):
    return [BODY[start : start + size] for start in range(0, len(BODY), size)]


def facts(cause):
    """Its id, and the numbers in its text."""
    return cause.id, [int(number) for number in re.findall(r"(?<=[ (])\d+\b", cause.text)]


def checksum(data):
    return b"%08x" % zlib.crc32(data)


@pytest.fixture(params=[bytes, bytes.upper, bytes.hex], ids=["copy", "upper", "hex"])
def cause(request):
    def transform(data):
        return data.hex().encode() if request.param is bytes.hex else request.param(data)

    return lambda exchanges, read: likely_cause(exchanges, BODY, transform(read), transform)


@pytest.mark.parametrize(
    ("read", "name", "numbers"),
    [
        (b"".join(each[1:] for each in packets(700)), "byte-lost", []),
        (b"".join(each + each[-1:] for each in packets(700)), "byte-doubled", []),
        (BODY[:1400] + BODY[1401:], "byte-lost", [1400]),
        (BODY[:700] + BODY[701:2100] + BODY[2101:], "byte-lost", [2, 700]),
        (BODY[:700] + b"\xff" * 90 + BODY[700:], "empty-read-stored", [700]),
        (b"\xff".join(packets(700))[: len(BODY)], "empty-read-stored", []),
        (b"".join(each[:-1] for each in packets(100)), "byte-lost", [100]),
        (BODY[:2100], "cut-short", [2100, 5444]),
        (BODY[:700] + BODY[1400:], "block-missing", [700, 700, 1400]),
        (BODY[2:], "start-lost", [2]),
        (BODY.replace(b"\n", b""), "bytes-dropped", []),
    ],
    ids=range(11),
)
def test_bugs_in_reading(cause, read, name, numbers):
    assert facts(cause(attempts("segment:700"), read)) == (name, numbers)


def test_reads_may_count_from_a_full_ring(cause):
    exchanges = attempts("")
    headers_length = len(exchanges[0].sent) - len(BODY)
    read = bytes(byte for at, byte in enumerate(BODY, headers_length) if at % 2048 % 112)
    assert facts(cause(exchanges, read)) == ("byte-lost", [112])


def test_no_framing_is_blamed_that_the_reply_lacks(cause):
    assert cause(attempts("chunked close@2000"), BODY[:2000]).id == "part-taken-as-whole"


def test_a_length_beside_chunks(cause):
    assert cause(attempts("chunked-length"), BODY[:2722]).id == "length-beside-chunks"


@pytest.mark.parametrize("faults", ["continue", "continue bare-lf"])
def test_headers_left_in(cause, faults):
    [exchange] = exchanges = attempts(faults)
    sent = bytes(exchange.sent)
    assert cause(exchanges, sent).id == "headers-left-in"
    assert cause(exchanges, sent[sent.index(b"HTTP/1.1 200") :]).id == "interim-reply"
    assert cause(exchanges, b"\n" + BODY).id == "headers-end"


def test_a_ring_counts_the_headers_too(cause):
    [exchange] = exchanges = attempts("")
    kept = bytes(byte for at, byte in enumerate(exchange.sent) if at % 2048)
    assert facts(cause(exchanges, kept.split(b"\r\n\r\n")[1])) == ("byte-lost", [2048])


def test_attempts_put_together_wrongly(cause):
    for first, name in ((960, "resume-repeats"), (1010, "resume-skips")):
        assert cause(attempts("reset@1000", 0, first), BODY[:1000] + BODY[first:]).id == name
    assert cause(attempts("reset@1000", 0, 0), BODY[:900] + BODY).id == "attempt-appended"
    assert cause(attempts("close@1000"), BODY[:1000]).id == "part-taken-as-whole"


def test_two_versions_spliced():
    old, new = exchanges = attempts("reset@1000 change/2", 0, 1000)
    assert likely_cause(exchanges, new.page, old.body + new.body).id == "versions-spliced"


def test_the_edge_must_be_a_real_one():
    cause = likely_cause(attempts("segment:700"), BODY, BODY[:1234] + BODY[1235:])
    assert facts(cause) == ("block-missing", [1, 1234, 1235])


def test_a_checksum_names_no_cause():
    actual = checksum(b"".join(each[1:] for each in packets(700)))
    assert likely_cause(attempts("segment:700"), BODY, actual, checksum) is None


def test_an_output_that_any_unusable_input_gives_names_no_cause():
    def last_reading(data):
        return b"89401" if data.endswith(b"89401\n") else b"no reading"

    assert likely_cause(attempts("segment:700"), BODY, b"no reading", last_reading) is None


def test_a_client_that_left_is_not_said_to_have_met_a_broken_connection():
    [exchange] = attempts("close@1000")
    exchange.ending = "gone"
    assert likely_cause([exchange], BODY, BODY[:1000]).id == "cut-short"


def test_a_byte_lost_in_a_run_of_equal_ones_is_traced_to_its_edge():
    body = BODY[:690] + b" " * 60 + BODY[690:]
    actual = (body[:700] + body[701:]).upper()
    cause = likely_cause(attempts("segment:700", body=body), body, actual, bytes.upper)
    assert facts(cause) == ("byte-lost", [700])


def test_a_search_that_is_skipped_calls_no_function():
    with skipped():
        assert likely_cause(attempts(""), BODY, BODY[:1460], pytest.fail) is None


def test_a_function_may_refuse_damaged_input():
    body = json.dumps({"readings": list(range(50))}).encode()

    def total(data):
        return b"%d" % sum(json.loads(data)["readings"])

    assert likely_cause(attempts("segment:20", body=body), body, b"none", total) is None


@pytest.mark.parametrize(
    "actual", [BODY, BODY[::-1], BODY.replace(b"reading", b"riedang")], ids=range(3)
)
def test_no_cause_is_made_up(actual):
    assert likely_cause(attempts("segment:700"), BODY, actual) is None


def test_a_reply_is_copied_with_its_framing():
    [exchange] = attempts("chunked:700")
    edge = exchange.writes[4].on_wire
    output = bytes(exchange.sent[:edge] + b"\xff" + exchange.sent[edge:])
    assert facts(cause_in_reply(exchange, output)) == ("empty-read-stored", [edge])


def test_the_manual_lists_every_id():
    sources = [*(ROOT / "rig/causes").glob("*.py"), *(ROOT / "rig/codes").glob("*.py")]
    text = "".join(path.read_text() for path in sources)
    named = {*re.findall(r'(?:Cause|EdgeBug)\(\s*"([\w-]+)"', text)}
    named |= {name for names, _ in COVERED.values() for name in names.split(" or ")}
    assert named <= {*re.findall(r"`([\w-]+)`", (ROOT / "docs/findings.md").read_text())}


def test_simulated_bugs_are_named_rightly():
    pages = [load_page(bundled(f"fixtures/pages/{name}.html")) for name in ("blog", "manual")]
    verdicts = [each.verdict for each in trials(COVERED, pages, seed=3, count=len(COVERED))]
    assert len(verdicts) >= 32
    assert verdicts.count("right") >= 0.8 * len(verdicts)
    verdicts += [each.verdict for each in trials(UNCOVERED, pages, seed=3, count=3)]
    assert verdicts.count("wrong") < 0.05 * len(verdicts)
