"""What a plan allows a board with a slow card, and how the server's record narrows that."""

import random

import pytest

from rig.server import (
    Exchange,
    Plan,
    Policy,
    allowed_outcomes,
    make_plan,
    parse_fault,
    random_fault,
)
from rig.server.request import Request
from rig.server.responses import respond
from rig.server.steps import steps_of
from tests.samples import numbered_page

PAGE = numbered_page(40_000)


def plan_of(faults, size=8000):
    return make_plan(PAGE[:size], faults=map(parse_fault, faults.split()))


def exchanges_of(plan, offsets):
    """Those of a client that asks for the page from each offset in turn, and never leaves."""
    for attempt, offset in enumerate(offsets, 1):
        request = Request(fields={"range": f"bytes={offset}-"} if offset else {})
        response = respond(plan.behaviour(attempt, request)[0])
        steps = list(steps_of(response, plan.rate))
        sent = bytearray().join(step.data for step in steps)
        yield Exchange(0, attempt=attempt, sent=sent, ending=steps[-1].event, response=response)


def endings(outcomes):
    return {status for status, _ in outcomes.bodies} | outcomes.errors


@pytest.mark.parametrize(
    ("faults", "size", "allowed"),
    [
        ("reset@50%", 8000, "ok"),
        ("reset@50%/1-3", 8000, "ok"),
        ("reset@50%/1-4", 8000, "ok cut"),
        ("close@50%/1-4", 8000, "cut"),
        ("no-length/all reset@100%", 8000, "ok unverified"),
        ("status:404 reset@0", 8000, "ok http_status"),
        ("gzip reset@head", 8000, "ok"),
        ("reset@20000 close@3000/2-9", 40_000, "ok"),
        ("reset@19000 close@3000/2-9", 40_000, "ok cut"),
        ("stall@4000:30s/all ignore-range", 8000, "ok timeout"),
        ("stall@4000:100s/all", 8000, "timeout"),
        ("close@4000 refuse:30s/2", 8000, "ok refused"),
        ("close@4000 refuse:200s/2", 8000, "refused"),
    ],
)
def test_a_card_may_be_slow_at_any_time(faults, size, allowed):
    assert endings(allowed_outcomes(plan_of(faults, size), Policy())) == set(allowed.split())


def test_the_time_limit_allows_a_slow_card_for_every_start():
    plan = plan_of("ignore-range close@39000/1-3", 40_000)
    assert allowed_outcomes(plan, Policy()).time_limit > 0.9 * (3 * 39_000 + 40_000) / 512


@pytest.mark.parametrize(
    ("faults", "offsets", "allowed"),
    [
        ("reset@50%/1-4", [0, 4000, 4000, 4000], "cut"),
        ("reset@50%/1-4", [0, 512, 1024, 1536, 2048], "ok"),
        # It gained ground, so it may not give up; it gained none, so it must.
        ("reset@50%/1-4", [0, 512, 1024, 1536], "ok"),
        ("reset@50%/1-4", [0, 4000, 4000, 4000, 4000], "cut"),
        ("no-length/all reset@100%", [0, 512], "ok"),
        ("no-length/all reset@100%", [0, 8000, 0], "unverified"),
        ("status:404 reset@0", [0], "http_status"),
        ("close@4000 refuse:30s/2", [0], "refused"),
        ("close@4000 refuse:30s/2", [0, 4000], "ok"),
        ("close@4000 refuse:1s/2", [0], "ok"),
        # Starting over where it must resume earns it no other ending.
        ("close@50% close@10%/2-9", [0, 0, 0, 0], "ok"),
    ],
)
def test_the_requests_narrow_the_outcomes(faults, offsets, allowed):
    plan = plan_of(faults)
    narrowed = allowed_outcomes(plan, Policy(), exchanges_of(plan, offsets))
    assert endings(narrowed) == set(allowed.split())


def test_if_range_tells_which_version_the_board_holds():
    plan = plan_of("change close@4000 reset@4000/2-3 ignore-range/2")
    seen = list(exchanges_of(plan, [0, 4000, 4000]))
    seen[2].response.behaviour.request.fields["if-range"] = seen[1].response.validator.value
    assert endings(allowed_outcomes(plan, Policy(attempts=3), seen)) == {"cut"}


@pytest.mark.parametrize("faults", ["reset@50%/all", "no-length/all reset@50%/1-4", "hang/all"])
@pytest.mark.parametrize("tries", [0, 1, 3])
def test_giving_up_early_or_storing_a_cut_page_is_never_allowed(faults, tries):
    plan = plan_of(faults)
    narrowed = allowed_outcomes(plan, Policy(), exchanges_of(plan, [0] * tries))
    assert not narrowed.errors
    assert {body for _, body in narrowed.bodies} <= {plan.body}


def test_random_faults_follow_the_seed_and_always_allow_an_ending():
    def faults_of(seed):
        generator = random.Random(seed)
        return [random_fault(generator, 300, 2.0) for _ in range(4)]

    for seed in range(100):
        assert faults_of(seed) == faults_of(seed) != faults_of(seed + 1)
        assert endings(allowed_outcomes(make_plan(PAGE[:300], faults=faults_of(seed)), Policy(2.0)))


def test_a_board_that_may_time_out_at_every_window_has_few_states(monkeypatch):
    faults = "latency:294ms window:512 loss:10% jitter:30ms/all"
    followed, respond_to = [], Plan.respond
    monkeypatch.setattr(Plan, "respond", lambda *given: followed.append(1) or respond_to(*given))
    assert endings(allowed_outcomes(plan_of(faults, 20_000), Policy(0.5))) == {"ok", "timeout"}
    assert len(followed) < 1000
