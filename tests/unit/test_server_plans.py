"""Plans without I/O: their steps, and the outcomes that they allow."""

import gzip
import http.client
import io
import tracemalloc
from itertools import accumulate, islice
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rig.server import Policy, allowed_outcomes, make_plan, parse_fault
from rig.server.faults.interruptions import DRAIN_GAP
from rig.server.request import Request
from rig.server.responses import respond
from rig.server.steps import steps_of
from tests.samples import numbered_page

PAGE = numbered_page(1000)
HARMLESS = """stall@3:1s stall@head:1s delay:1s jitter:50ms burst:70 segment:1 segment:2-40 split
split@50% chunked chunked:1-9 extensions trailers no-length long-header:50 odd-case
odd-status padded-length charset content-encoding last-modified"""

seeded = settings(max_examples=120, derandomize=True, deadline=None, database=None)
bodies = st.binary(max_size=50) | st.integers(0, 400).map(numbered_page)
rates = st.none() | st.integers(10, 1_000_000)
harmless = st.lists(st.sampled_from(HARMLESS.split()), max_size=5).map(" ".join)


def plan_of(faults="", body=PAGE, rate=None, seed=0):
    return make_plan(body, rate=rate, faults=map(parse_fault, faults.split()), seed=seed)


def response_to(plan, **fields):
    return respond(plan.behaviour(1, Request(fields=fields))[0])


def steps(plan):
    return list(steps_of(response_to(plan), plan.rate))


def wire(steps):
    return b"".join(step.data for step in steps)


def body_in(data):
    """As the standard library's client reads it, which keeps the blanks after a header."""
    stream = io.BytesIO(data.replace(b"CHUNKED ", b"CHUNKED", 1))
    response = http.client.HTTPResponse(SimpleNamespace(makefile=lambda _: stream))
    response.begin()
    return response.read()


@seeded
@given(harmless, bodies, rates, st.integers(0, 99))
def test_the_steps_carry_exactly_the_body(faults, body, rate, seed):
    planned = steps(plan_of(faults, body, rate, seed))
    assert body_in(wire(planned)) == body
    assert (planned[-1].event, planned[-1].offset) == ("done", len(body))
    assert min(step.wait for step in planned) >= 0


@seeded
@given(harmless, st.sampled_from(["reset", "close", "hang"]), st.integers(0, 200), rates)
def test_a_cut_comes_right_after_its_byte(faults, name, offset, rate):
    body = b"\xfe" * 200
    planned = steps(plan_of(f"{faults} {name}@{offset}", body, rate))
    assert wire(planned).count(b"\xfe") == offset
    assert planned[-1][:4] == (name, 0 if name == "hang" else DRAIN_GAP, offset, b"")


def test_a_cut_in_the_headers():
    assert wire(steps(plan_of("close@head+5"))) == b"HTTP/"


def test_offsets_count_from_the_start_of_the_page_on_a_resume():
    response = response_to(plan_of("reset@10 close@600"), range="bytes=500-")
    assert wire(steps_of(response, None)) == response.dated_headers + PAGE[500:600]


@seeded
@given(st.floats(10, 1_000_000))
def test_a_step_is_on_time_and_20_ms_at_most(rate):
    writes = steps(plan_of(body=bytes(int(rate)), rate=rate))[1:-1]
    assert max(len(step.data) for step in writes) <= max(1, rate * 0.02)
    times = list(accumulate(step.wait for step in writes))
    assert times == pytest.approx([step.offset / rate for step in writes])


@pytest.mark.parametrize("faults", ["jitter:50ms", "burst:300", "segment:1-40", "split", "chunked"])
def test_shaping_keeps_the_rate(faults):
    seconds = sum(step.wait for step in steps(plan_of(faults, rate=200)))
    assert seconds == pytest.approx(5, rel=0.011)


def test_split_cuts_every_tag_and_reference():
    pieces = [step.data for step in steps(plan_of("split", b"a<b>cd&amp;ef</b>g"))[1:-1]]
    assert len(pieces) == 4
    assert not any(whole in piece for piece in pieces for whole in (b"<b>", b"&amp;", b"</b>"))


@pytest.mark.parametrize("faults", ["jitter:1s", "segment:1-40", "split", "chunked:1-99"])
def test_the_seed_decides_what_is_random(faults):
    first, again, other = (steps(plan_of(faults, seed=seed)) for seed in (1, 1, 2))
    assert first == again != other


def test_saved_cases_keep_their_cuts_and_pauses():
    """The figures are those of the first release, which sent no Date."""
    faults = "segment:1-90 chunked:1-70 jitter:30ms split stall@head:1s reset@200"
    planned = steps(plan_of(faults, b"<b>x&amp;</b>" * 20, rate=2000, seed=5))
    assert [step.offset for step in planned if step.event == "write"][-6:] == [
        181,
        184,
        187,
        194,
        197,
        200,
    ]
    assert (len(planned), sum(step.wait for step in planned)) == (67, pytest.approx(1.432846))


@pytest.mark.parametrize(
    ("fault", "line"),
    {
        "odd-status": b"HTTP/1.1  200",
        "padded-length": b"Content-Length: 00000000000000001000",
        "content-encoding:UTF-8": b"Content-Encoding: UTF-8",
        "charset:none": b"Content-Type: text/html",
        "charset:UTF8": b"Content-Type: text/html; charset=UTF8",
        "no-content:chunked": b"Transfer-Encoding: chunked",
    }.items(),
)
def test_odd_headers(fault, line):
    assert line in wire(steps(plan_of(fault))).split(b"\r\n")


def test_a_client_that_reads_a_204_until_the_close_is_not_left_hanging():
    last = steps(plan_of("no-content"))[-1]
    assert (last.event, last.wait) == ("done", 45)


@pytest.mark.parametrize("fault", ["charset:none", "charset:utf8", "charset:koi8-r"])
def test_a_charset_that_would_change_the_page_is_skipped(fault):
    plan = make_plan(b"\x93", "windows-1252", faults=[parse_fault(fault)])
    assert b"charset=windows-1252" in wire(steps(plan))
    assert plan.behaviour(1)[1] == plan.faults
    assert [warning.split()[0] for warning in plan.warnings] == [fault]


def test_a_date_resumes_only_its_own_version():
    fields = {
        "range": "bytes=5-",
        "if-range": response_to(plan_of("last-modified")).validator.value,
    }
    same, other = (response_to(plan_of(f"last-modified {f}"), **fields) for f in ("", "change"))
    assert (same.status, other.status, b"ETag" in same.headers) == (206, 200, False)


def test_gzip_is_real():
    assert gzip.decompress(body_in(wire(steps(plan_of("gzip"))))) == PAGE


@pytest.mark.parametrize(("faults", "rate"), [("", 10), ("segment:1", None), ("chunked:1", None)])
def test_a_large_page_costs_only_what_is_sent(faults, rate):
    plan = plan_of(f"{faults} reset@100/all", bytes(1_000_000), rate)
    tracemalloc.start()
    try:
        assert len(list(islice(steps_of(response_to(plan), rate), 50))) == 50
        assert allowed_outcomes(plan, Policy()).errors == {"cut"}
        assert tracemalloc.get_traced_memory()[1] < len(plan.body) / 2
    finally:
        tracemalloc.stop()


WHOLE = {("ok", PAGE)}
OUTCOMES = {
    "stall@500:6s": (WHOLE, set()),
    "hang/1-3": (WHOLE, set()),
    "hang/1-4": (set(), {"timeout"}),
    "delay:10s/all": (WHOLE, {"timeout"}),
    "reset@50%/all": (set(), {"cut"}),
    "close@100%/all": (WHOLE, set()),
    "reset@100%/all": (WHOLE, {"cut"}),
    "chunked/all ignore-range close@100%/all": (set(), {"cut"}),
    "close@1 close@2/2 close@3/3 close@4/4 close@5/5": (WHOLE, set()),
    "refuse:1s": (WHOLE, set()),
    "refuse:60s": (set(), {"refused"}),
    "status:503": (WHOLE, set()),
    "status:404": (set(), {"http_status"}),
    "redirect:5": (WHOLE, set()),
    "redirect:6": (set(), {"too_many_redirects"}),
    "redirect:https": (set(), {"https"}),
    "redirect:elsewhere": (set(), {"bad_redirect"}),
    "redirect:dots": (WHOLE, set()),
    "no-content": ({("ok", b"")}, set()),
    "content-encoding": (WHOLE, set()),
    "last-modified close@50% close@10%/2-9": (WHOLE, {"cut"}),
    "gzip": (set(), {"compressed"}),
    "not-http": (set(), {"bad_response"}),
    "change/2 reset@50%": ({("ok", PAGE.swapcase())}, set()),
    "length:+10": (WHOLE, set()),
    "length:-10": ({("ok", PAGE[:-10])}, set()),
    "no-length close@10": ({("unverified", PAGE[:10])}, set()),
    "no-length reset@10": (WHOLE, set()),
}


@pytest.mark.parametrize("faults", OUTCOMES)
def test_allowed_outcomes(faults):
    allowed = allowed_outcomes(plan_of(faults), Policy())
    assert (allowed.bodies, allowed.errors) == OUTCOMES[faults]


@seeded
@given(harmless, bodies, rates)
def test_harmless_faults_allow_only_the_page(faults, body, rate):
    plan = plan_of(faults, body, rate)
    allowed = allowed_outcomes(plan, Policy())
    assert ({body for _, body in allowed.bodies}, allowed.errors) == ({body}, set())
    assert allowed.time_limit > sum(step.wait for step in steps(plan))
