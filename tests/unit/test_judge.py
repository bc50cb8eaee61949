"""The verdict on replies and cards that good firmware never produces."""

import pytest

from rig.board.protocol import CardFile
from rig.board.requests import Placement, Reply
from rig.case import Case
from rig.check.judge import Evidence, Judge
from rig.errors import BenchError, FirmwareError
from rig.pages import page_from_bytes
from rig.server import make_plan, parse_fault
from tests.samples import plain_page

BODY = plain_page(300)
OK = Reply("ok", body_bytes=300, file_size=300)
OLD = CardFile(b"old", 3, stamp=1)


def new_file(codes=BODY, stamp=2):
    return CardFile(codes, len(codes), stamp)


def verdict(faults, reply, after, retries=True, timeline=()):
    case = Case(page_from_bytes(BODY), faults=tuple(map(parse_fault, faults.split())))
    judge = Judge(case, make_plan(BODY, faults=case.faults), retries)
    try:
        judge.check_reply(reply, timeline)
        judge.check_card(
            Evidence(Placement(stamp=2, start=0), OLD, reply, after, timeline), stamped=True
        )
    except FirmwareError as error:
        return str(error)
    return "passed"


@pytest.mark.parametrize(
    ("faults", "reply", "after"),
    [
        ("", OK, new_file()),
        ("", Reply("ok"), new_file()),
        ("reset@50%", OK, new_file()),
        ("reset@50%/all", Reply("cut"), OLD),
        ("status:404", Reply("http_status", 404), OLD),
        ("no-length close@100", Reply("unverified"), new_file(BODY[:100])),
    ],
)
def test_allowed_endings_pass(faults, reply, after):
    assert verdict(faults, reply, after) == "passed"


@pytest.mark.parametrize(
    ("faults", "reply", "after", "message"),
    [
        ("", OK, None, "nothing was committed"),
        ("", OK, new_file(stamp=1), "an earlier download's"),
        ("", OK, new_file(BODY[:256]), "page.html:1:257"),
        ("", Reply("ok", body_bytes=44), new_file(), "a count kept in 8 bits"),
        ("", Reply("ok", file_size=301), new_file(), "301 bytes of codes, but its card has 300"),
        ("", Reply("unverified"), new_file(), "the plan allows only: ok"),
        ("no-length", OK, new_file(), "the plan (no-length) allows only: unverified"),
        ("reset@50%", Reply("cut", body_bytes=150), OLD, "at byte 150; the plan (reset@50%)"),
        ("reset@50%/all", OK, new_file(), "allows only: cut"),
        ("reset@50%/all", Reply("timeout"), OLD, "allows only: cut"),
        ("reset@50%/all", Reply("cut"), None, "must leave PAGE.TAG as it was"),
        ("reset@50%/all", Reply("cut"), CardFile(b"olD", 3, 1), "must leave PAGE.TAG as it was"),
        ("change reset@50%", OK, new_file(BODY[:150].swapcase() + BODY[150:]), "page.html"),
    ],
)
def test_other_endings_fail_with_their_cause(faults, reply, after, message):
    assert message in verdict(faults, reply, after)


def test_firmware_without_retries_may_give_up_on_a_fault_but_not_without_one():
    assert verdict("reset@50%", Reply("my_error"), OLD, retries=False) == "passed"
    assert "allows only: ok" in verdict("", Reply("my_error"), OLD, retries=False)


def test_a_missing_card_is_the_benchs_fault():
    with pytest.raises(BenchError, match="no SD card answers"):
        verdict("reset@50%/all", Reply("no_card"), None)


def events(*rows):
    return [dict(zip(("attempt", "event", "offset", "acked"), row, strict=True)) for row in rows]


def test_a_cut_after_a_whole_response_points_at_close_wait():
    whole, broken = events((1, "done", 300, 300)), events((1, "gone", 100, 100))
    assert "dropped in CLOSE_WAIT" in verdict("", Reply("cut"), OLD, timeline=whole)
    assert "CLOSE_WAIT" not in verdict("", Reply("cut"), OLD, timeline=broken)


@pytest.mark.parametrize(("start", "words"), [(128, "resumed at byte 128"), (0, "started over")])
def test_a_mismatch_says_where_the_last_attempt_began(start, words):
    timeline = events((1, "reset", 150, 150), (2, "request", 0, 0), (2, "head", start, 0))
    message = verdict("reset@50%", OK, new_file(BODY[:150] + BODY[start:]), timeline=timeline)
    assert f"attempt 2 {words}, after 150 bytes had been delivered" in message


def test_a_size_that_wrapped_on_the_card_is_named():
    assert "its card has 44: a count kept in 8 bits" in verdict("", OK, new_file(BODY[:44]))
