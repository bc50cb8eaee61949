"""Servers that break rules, and headers in other spellings."""

import random

import h11
import pytest

from rig.server import Policy, allowed_outcomes, random_fault
from rig.server.faults import KINDS
from rig.server.steps import steps_of
from tests.unit.test_server_outcomes import endings
from tests.unit.test_server_plans import PAGE, plan_of, response_to, steps, wire

SPELLINGS = [
    f"{name}:{choice}" if choice else name
    for name, kind in KINDS.items()
    if kind.__module__.endswith("spelling") or name in ("http-10", "keep-open", "chunked-length")
    for choice in kind.choices or [None]
]


def read(data):
    client = h11.Connection(h11.CLIENT)
    client.receive_data(data)
    response, body = client.next_event(), b""
    while isinstance(event := client.next_event(), h11.Data):
        body += event.data
    assert isinstance(event, h11.EndOfMessage)
    return response.status_code, dict(response.headers), body


@pytest.mark.parametrize("fault", SPELLINGS)
def test_another_parser_reads_the_same_page(fault):
    data = wire(steps(plan_of(fault)))
    status, fields, body = read(data)
    assert data != wire(steps(plan_of()))
    assert (status, body, fields[b"date"][:3]) == (200, PAGE, b"Thu")
    assert allowed_outcomes(plan_of(fault), Policy()).bodies == {("ok", PAGE)}


@pytest.mark.parametrize("seed", range(20))
def test_spellings_combine(seed):
    faults = " ".join(random.Random(seed).sample([*SPELLINGS, "odd-case", "padded-length"], 6))
    assert read(wire(steps(plan_of(faults))))[2] == PAGE


def test_every_spelling_is_among_the_random_faults():
    generator = random.Random(1)
    faults = [random_fault(generator, 1000, 10) for _ in range(4000)]
    drawn = {fault.name for fault in faults} | {f"{f.name}:{f.argument}" for f in faults}
    assert drawn > set(SPELLINGS)


@pytest.mark.parametrize(
    ("faults", "status", "part", "etag"),
    [
        ("", 206, PAGE[400:], "same"),
        ("change", 200, PAGE.swapcase(), "other"),
        ("change ignore-if-range", 206, PAGE.swapcase()[400:], "other"),
        ("range-from-zero", 206, PAGE, "same"),
        ("short-range", 206, PAGE[400:700], "same"),
        ("bare-range", 206, PAGE[400:], None),
        ("unstable-etag", 200, PAGE, "other"),
        ("no-validator", 200, PAGE, None),
    ],
    ids=lambda value: str(value)[:24],
)
def test_the_answer_to_a_resume(faults, status, part, etag):
    had = response_to(plan_of()).validator.value
    response = response_to(plan_of(faults), **{"range": "bytes=400-", "if-range": had})
    planned = list(steps_of(response, None))
    code, fields, body = read(wire(planned))
    told = fields.get(b"etag") and ("same" if fields[b"etag"] == had.encode() else "other")
    assert (code, body, told) == (status, part, etag)
    assert planned[-1].is_whole == (faults != "short-range")


@pytest.mark.parametrize(
    ("faults", "attempts", "allowed"),
    [
        ("ignore-if-range", 2, "ok"),
        ("ignore-if-range change", 2, "bad_response"),
        ("ignore-if-range change", 3, "ok"),
        ("range-from-zero", 2, "bad_response"),
        ("short-range", 2, "bad_response"),
        ("bare-range", 2, "bad_response"),
        ("bare-range last-modified", 2, "ok"),
        ("unstable-etag", 2, "ok"),
        ("no-validator change", 2, "ok"),
        ("odd-etag range-from-zero", 2, "ok bad_response"),
    ],
)
def test_a_bad_resume_costs_an_attempt_and_never_splices(faults, attempts, allowed):
    outcomes = allowed_outcomes(plan_of(f"{faults} close@400"), Policy(attempts=attempts))
    assert endings(outcomes) == set(allowed.split())
    assert {body for _, body in outcomes.bodies} <= {PAGE}


def test_an_error_page_is_not_the_page():
    plan = plan_of("status:404 error-page")
    assert read(wire(steps(plan)))[2].startswith(b"<html>")
    assert endings(allowed_outcomes(plan, Policy())) == {"http_status"}
