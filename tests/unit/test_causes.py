"""Slips of clients that copy the page or apply a function of their own."""

import json
import zlib
from binascii import hexlify
from pathlib import Path

import pytest

from benchmarks.causes import COVERED, UNCOVERED, trials
from benchmarks.faulty_clients import served
from rig.case import Case
from rig.causes import UNKNOWN, likely_cause, skipped
from rig.check.expectations import Context, Delivery, WrongOutput, make_expectation
from rig.pages import load_page, page_from_bytes
from rig.paths import bundled
from rig.server import make_plan, parse_fault

BODY = b"".join(b"%d: reading %d\n" % (n, n * n) for n in range(300))


def attempts(faults, *firsts, body=BODY):
    plan = make_plan(body, faults=map(parse_fault, faults.split()))
    return [served(plan, number, first) for number, first in enumerate(firsts or [0], 1)]


def packets(size):
    return [BODY[start : start + size] for start in range(0, len(BODY), size)]


def checksum(data):
    return b"%08x" % zlib.crc32(data)


@pytest.fixture(params=[bytes, bytes.upper, bytes.hex], ids=["copy", "upper", "hex"])
def cause(request):
    def transform(data):
        return data.hex().encode() if request.param is bytes.hex else request.param(data)

    return lambda exchanges, read: likely_cause(exchanges, BODY, transform(read), transform)


@pytest.mark.parametrize(
    ("read", "words"),
    [
        (b"".join(each[1:] for each in packets(700)), "a byte is lost at every packet edge"),
        (b"".join(each + each[-1:] for each in packets(700)), "a byte is doubled at every packet"),
        (BODY[:1400] + BODY[1401:], "a byte is lost at the packet edge at byte 1400"),
        (BODY[:700] + BODY[701:2100] + BODY[2101:], "lost at 2 or more packet edges"),
        (BODY[:700] + b"\xff" * 90 + BODY[700:], "0xFF is stored at the packet edge at byte 700"),
        (b"\xff".join(packets(700))[: len(BODY)], "0xFF is stored at every packet edge"),
        (b"".join(each[:-1] for each in packets(100)), "at the edge of every read of 100 bytes"),
        (BODY[:2100], "cut short after 2100 of the page's 5444 bytes, at a packet edge"),
        (BODY[:700] + BODY[1400:], "a block of 700 bytes is missing: bytes 700 to 1400"),
        (BODY[2:], "the body's start (2 bytes) is missing"),
        (BODY.replace(b"\n", b""), "every LF is dropped"),
    ],
    ids=range(11),
)
def test_slips_in_reading(cause, read, words):
    assert words in cause(attempts("segment:700"), read)


def test_reads_may_count_from_a_full_ring(cause):
    exchanges = attempts("")
    head = len(exchanges[0].sent) - len(BODY)
    read = bytes(byte for at, byte in enumerate(BODY, head) if at % 2048 % 112)
    assert "at the edge of every read of 112 bytes" in cause(exchanges, read)


def test_no_framing_is_blamed_that_the_reply_lacks(cause):
    assert "Or, " not in cause(attempts("chunked close@2000"), BODY[:2000])


def test_a_length_beside_chunks(cause):
    assert "`Content-Length` was trusted" in cause(attempts("chunked-length"), BODY[:2722])


@pytest.mark.parametrize("faults", ["continue", "continue bare-lf"])
def test_heads_left_in(cause, faults):
    [exchange] = exchanges = attempts(faults)
    sent = bytes(exchange.sent)
    assert "the HTTP headers were left in" in cause(exchanges, sent)
    assert "a 1xx reply" in cause(exchanges, sent[sent.index(b"HTTP/1.1 200") :])
    assert "the end of the HTTP headers (1 byte)" in cause(exchanges, b"\n" + BODY)


def test_a_ring_counts_the_head_too(cause):
    [exchange] = exchanges = attempts("")
    kept = bytes(byte for at, byte in enumerate(exchange.sent) if at % 2048)
    assert "every 2048 bytes of the connection" in cause(exchanges, kept.split(b"\r\n\r\n")[1])


def test_attempts_put_together_wrongly(cause):
    for first, words in ((960, "40 bytes is repeated"), (1010, "10 bytes is missing")):
        assert words in cause(attempts("reset@1000", 0, first), BODY[:1000] + BODY[first:])
    assert "appended to the first 900" in cause(attempts("reset@1000", 0, 0), BODY[:900] + BODY)
    assert "the connection ended there" in cause(attempts("close@1000"), BODY[:1000])


def test_two_versions_spliced():
    old, new = exchanges = attempts("reset@1000 change/2", 0, 1000)
    assert "spliced at byte 1000" in likely_cause(exchanges, new.page, old.body + new.body)


def test_the_edge_must_be_a_real_one():
    cause = likely_cause(attempts("segment:700"), BODY, BODY[:1234] + BODY[1235:])
    assert cause == "a block of 1 byte is missing: bytes 1234 to 1235 of the page"


def test_a_checksum_is_enough_to_confirm_a_slip():
    actual = checksum(b"".join(each[1:] for each in packets(700)))
    assert "lost at every packet" in likely_cause(attempts("segment:700"), BODY, actual, checksum)


def test_an_output_that_any_unusable_input_gives_names_no_cause():
    def last_reading(data):
        return b"89401" if data.endswith(b"89401\n") else b"no reading"

    assert likely_cause(attempts("segment:700"), BODY, b"no reading", last_reading) is None


def test_a_client_that_left_is_not_said_to_have_met_a_broken_connection():
    [exchange] = attempts("close@1000")
    exchange.ending = "gone"
    assert "empty receive buffer" in likely_cause([exchange], BODY, BODY[:1000])


def test_a_byte_lost_in_a_run_of_equal_ones_is_traced_to_its_edge():
    body = BODY[:690] + b" " * 60 + BODY[690:]
    actual = (body[:700] + body[701:]).upper()
    cause = likely_cause(attempts("segment:700", body=body), body, actual, bytes.upper)
    assert "at the packet edge at byte 700" in cause


def test_a_cut_raises_only_the_questions_that_apply():
    assert "chunk" in likely_cause(attempts("chunked:700"), BODY, BODY[:700])
    assert "chunk" not in likely_cause(attempts("segment:700"), BODY, BODY[:700])
    assert "empty" not in likely_cause(attempts("segment:700"), BODY, BODY[:777])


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


IMAGE = b"\x0c\x94connecting\0\x01all done\0took \0"


def message(expect, exchanges, output, firmware=bytes, **context):
    runs = []

    def clean_run(page, _delay):
        runs.append(page.body)
        return firmware(page.body)

    expectation = make_expectation(expect, Context(clean_run, print, **context), Path())
    page = page_from_bytes(BODY)
    delivery = Delivery(Case(page), page, exchanges)
    assert not expectation.accepts(delivery, output)
    runs.clear()
    with pytest.raises(WrongOutput) as wrong:
        expectation.check(delivery, output)
    assert len(set(runs) - {BODY}) <= 5, "each is a run of the firmware"
    return str(wrong.value)


@pytest.mark.parametrize("expect", ["copy", "codes", "clean", "binascii:hexlify"])
def test_every_expectation_recognises_headers(expect):
    [exchange] = exchanges = attempts("")
    transform = {"codes": lambda data: b" ".join(data.split()), "binascii:hexlify": hexlify}
    output = transform.get(expect, bytes)(bytes(exchange.sent))
    assert "HTTP headers were left in" in message(expect, exchanges, output)


@pytest.mark.parametrize("before", [b"", b"connecting\r\n...\r\n", b"connecting"])
@pytest.mark.parametrize("after", [b"", b"all done\r\n", b"\r\ntook 12\r\nall done\r\n"])
def test_messages_around_a_serial_output_hide_no_cause(before, after):
    exchanges = attempts("segment:700")
    for read, words in (
        (BODY[:1400] + BODY[1401:], "edge at byte 1400"),
        (BODY[:700], "after 700"),
    ):
        text = message("copy", exchanges, before + read + after, is_serial=True, image=IMAGE)
        assert words in text.partition("likely cause")[2]


def test_ignored_lines_hide_no_cause():
    output = BODY[:2100] + BODY[2101:] + b"debug: 3\n"
    text = message("copy", attempts("segment:700"), output, ignore=["debug", "^1.:"])
    assert "lost at the packet edge at byte 2100" in text


def test_a_reply_is_copied_with_its_framing():
    [exchange] = exchanges = attempts("chunked:700")
    edge = exchange.writes[4].on_wire
    output = bytes(exchange.sent[:edge] + b"\xff" + exchange.sent[edge:])
    assert f"0xFF is stored at the packet edge at byte {edge}" in message(
        "reply", exchanges, output
    )


def test_firmware_that_is_judged_by_its_clean_run_plays_the_slip_itself():
    [exchange] = exchanges = attempts("chunked:700")
    chunks = bytes(exchange.sent).partition(b"\r\n\r\n")[2]
    assert "chunk size" in message("clean", exchanges, checksum(chunks), checksum)
    assert UNKNOWN in message("clean", exchanges, checksum(b"other"), checksum)


def test_simulated_bugs_are_named_rightly():
    pages = [load_page(bundled(f"fixtures/pages/{name}.html")) for name in ("blog", "manual")]
    verdicts = [each.verdict for each in trials(COVERED, pages, seed=3, count=len(COVERED))]
    assert len(verdicts) >= 35
    assert verdicts.count("right") >= 0.8 * len(verdicts)
    verdicts += [each.verdict for each in trials(UNCOVERED, pages, seed=3, count=3)]
    assert verdicts.count("wrong") < 0.05 * len(verdicts)
