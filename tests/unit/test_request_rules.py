"""What firmware sends and when, on exchanges that are made up from the server's own responses."""

import pytest

from rig.check.request_rules import broken_on_a_calm_network, broken_rules, unsafe_resumes
from rig.server import Exchange, Policy, make_plan, parse_fault
from rig.server.exchange import Write
from rig.server.request import Request
from rig.server.responses import respond

PAGE, HOST = b"x" * 100, "10.0.0.1:8000"
ETAG = respond(make_plan(PAGE).behaviour(1)[0]).validator.value


def exchanges(*attempts):
    """Each is its start, its ending, the offset that it reaches, and what else differs."""
    made = []
    for number, (start, ending, reached, more) in enumerate(attempts, 1):
        fields = {"host": HOST} | more.get("fields", {})
        faults = [parse_fault(f"status:{more['status']}/all")] if "status" in more else []
        behaviour, _ = make_plan(PAGE, faults=faults).behaviour(number, Request(fields=fields))
        response = respond(behaviour)
        exchange = Exchange(start, more.get("raw", b"GET / HTTP/1.1\r\n\r\n"), number)
        exchange.response, exchange.status, exchange.ending = response, response.status, ending
        exchange.writes, exchange.ended_at = [Write(start, 0, reached)], more.get("end", start)
        made.append(exchange)
    return made


def resume(offset, validator=ETAG):
    condition = {"if-range": validator} if validator else {}
    return {"fields": {"range": f"bytes={offset}-", **condition}}


def findings(*attempts):
    seen = exchanges(*attempts)
    return "\n".join(
        [*broken_rules(seen, HOST, Policy()), *broken_on_a_calm_network(seen, Policy())]
    )


BUSY, CUT = {"status": 503}, (0, "close", 40, {})


@pytest.mark.parametrize(
    "attempts",
    [
        [CUT, (0.5, "done", 100, resume(40))],
        [
            (0, "done", 0, BUSY),
            (0.5, "done", 0, BUSY),
            (1.5, "done", 0, BUSY),
            (3.5, "done", 9, {}),
        ],
        [CUT, (0.5, "done", 0, BUSY | resume(40)), (1.5, "done", 100, resume(40))],
        [CUT, (0.5, "done", 0, {"status": 416} | resume(40)), (1.5, "done", 100, {})],
        [(0, "hang", 40, {}), (10.5, "done", 100, resume(40))],
        [(0, "gone", 40, {"end": 10}), (10.5, "done", 100, resume(40))],
        [(0, "reset", 40, {}), (0.5, "done", 100, {})],
    ],
)
def test_the_retry_rules_raise_no_objection(attempts):
    assert findings(*attempts) == ""


@pytest.mark.parametrize(
    ("words", "attempts"),
    [
        ("Host is '10.0.0.1'", [(0, "done", 100, {"fields": {"host": "10.0.0.1"}})]),
        ("not CRLF lines", [(0, "done", 100, {"raw": b"GET / HTTP/1.1\nA: b\r\n\r\n"})]),
        ("not CRLF lines", [(0, "done", 100, {"raw": b"GET / HTTP/1.1\r\n\r\n\0"})]),
        ("without If-Range", [CUT, (0.5, "done", 100, resume(40, None))]),
        ("not from a reply", [CUT, (0.5, "done", 100, resume(40, '"old"'))]),
        ("sent only 40", [CUT, (0.5, "done", 100, resume(41))]),
        ("started over", [CUT, (0.5, "done", 100, {})]),
        ("started over", [CUT, (0.5, "done", 0, BUSY | resume(40)), (1.5, "done", 100, {})]),
        ("pause is 0.5 s", [CUT, (0.1, "done", 100, resume(40))]),
        ("pause is 1 s", [(0, "done", 0, BUSY), (0.5, "done", 0, BUSY), (1, "done", 9, {})]),
        ("after 4.0 s, not 0.5 s", [CUT, (4, "done", 100, resume(40))]),
        ("HTTP 404, which is final", [(0, "done", 0, {"status": 404}), (0.5, "done", 9, {})]),
        ("4 failures in a row", [(at, "done", 0, BUSY) for at in (0, 0.5, 1.5, 3.5, 7.5)]),
        ("5.00 s of silence", [(0, "gone", 40, {"end": 5}), (5.5, "done", 100, resume(40))]),
        ("20.00 s of silence", [(0, "gone", 40, {"end": 20}), (20.5, "done", 100, resume(40))]),
    ],
)
def test_a_broken_rule_is_named(words, attempts):
    assert words in findings(*attempts)


def test_starting_over_is_safe_for_any_client():
    assert list(unsafe_resumes(exchanges(CUT, (0, "done", 100, {})))) == []
