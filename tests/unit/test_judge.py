"""The verdict on replies and cards that good firmware never produces."""

from pathlib import Path

import pytest

from rig.drivers.base import Observation
from rig.board.requests import CardFile, Placement, Reply
from rig.case import Case
from rig.check.expectations import Context, make_expectation
from rig.check.promises import Contract, Rules
from rig.errors import BenchError, FirmwareError
from rig.pages import page_from_bytes
from rig.server import Exchange, parse_fault
from tests.samples import plain_page

BODY = plain_page(300)
OK = Reply("ok", body_bytes=300, file_size=300)
OLD = CardFile(b"old", 3, stamp=1)


def new_file(codes=BODY, stamp=2):
    return CardFile(codes, len(codes), stamp)


def verdict(faults, reply, after, timeline=(), exchanges=None, **promises):
    case = Case(page_from_bytes(BODY), faults=tuple(map(parse_fault, faults.split())))
    codes = make_expectation("codes", Context(clean_run=None, say=print), Path())
    rules = Rules(case, case.plan(), Contract(**promises), codes)
    seen = Observation(Placement(stamp=2, start=0), OLD, reply, after, timeline, exchanges)
    try:
        rules.check_reply(seen)
        rules.check_card(seen)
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
        ("", Reply("ok", file_size=301), new_file(), "301 bytes stored, but its card has 300"),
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
    whole, broken = (Exchange(0, ending="done", looks_complete=is_whole) for is_whole in (1, 0))
    assert "dropped in CLOSE_WAIT" in verdict("", Reply("cut"), OLD, exchanges=[whole])
    assert "CLOSE_WAIT" not in verdict("", Reply("cut"), OLD, exchanges=[broken])


def test_firmware_is_not_held_to_what_it_does_not_promise():
    lost_file = "reset@50%/all", Reply("cut"), new_file(BODY[:100])
    assert "--without atomic" in verdict(*lost_file)
    assert verdict(*lost_file, atomic=False) == "passed"
    not_followed = "redirect", Reply("http_status", 302), OLD
    assert "allows only: ok" in verdict(*not_followed)
    assert verdict(*not_followed, redirects=False) == "passed"
    assert "allows only" in verdict("", Reply("http_status", 302), OLD, redirects=False)


def test_a_message_names_the_firmwares_own_file():
    assert "the card has no LOG.TXT" in verdict("", OK, None, file_name="LOG.TXT")


@pytest.mark.parametrize(("start", "words"), [(128, "resumed at byte 128"), (0, "started over")])
def test_a_mismatch_says_where_the_last_attempt_began(start, words):
    timeline = events((1, "reset", 150, 150), (2, "request", 0, 0), (2, "head", start, 0))
    message = verdict("reset@50%", OK, new_file(BODY[:150] + BODY[start:]), timeline=timeline)
    assert f"attempt 2 {words}, after 150 bytes had been delivered" in message


def test_a_size_that_wrapped_on_the_card_is_named():
    assert "its card has 44: a count kept in 8 bits" in verdict("", OK, new_file(BODY[:44]))
