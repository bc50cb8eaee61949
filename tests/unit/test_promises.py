"""The verdict on replies and cards that good firmware with the protocol never produces."""

import pytest

from rig.board.protocol.requests import CardFile, Placement, Reply
from rig.case import Case
from rig.check.judge import judge
from rig.check.learning.inference import by_expectation
from rig.check.reference import Options
from rig.drivers.run import Contract, Report, Run
from rig.outputs.base import Context
from rig.outputs.expectations import CODES
from rig.outputs.lines import OwnWords
from rig.pages import page_from_bytes
from rig.server import Exchange, parse_fault
from rig.server.lock_step import BoardEvent
from tests.samples import plain_page

BODY = plain_page(300)
OK = Reply("ok", body_bytes=300, file_size=300)
OLD = CardFile(b"old", 3, stamp=1)


def new_file(codes=BODY, stamp=2):
    return CardFile(codes, len(codes), stamp)


def verdict(faults, reply, after, timeline=(), exchanges=(), **promises):
    case = Case(page_from_bytes(BODY), faults=tuple(map(parse_fault, faults.split())))
    contract = Contract(**promises)
    report = Report(contract, reply, Placement(stamp=2, start=0), OLD, after)
    is_stored = after and reply.status in ("ok", "unverified")
    stored = (BoardEvent(1, "file", after.codes, contract.file_name),) if is_stored else ()
    run = Run(case, tuple(exchanges), stored, report=report, timeline=list(timeline))
    options = Options(Context(OwnWords(b""), replaces_file=True), expectation=CODES)
    return judge(run, by_expectation(contract.file_name, options))


@pytest.mark.parametrize(
    ("faults", "reply", "after", "outcome"),
    [
        ("", OK, new_file(), "right"),
        ("", Reply("ok"), new_file(), "right"),
        ("reset@50%", OK, new_file(), "right"),
        ("reset@50%/all", Reply("cut"), OLD, "gave-up"),
        ("status:404", Reply("http_status", 404), OLD, "gave-up"),
        ("no-length close@100", Reply("unverified"), new_file(BODY[:100]), "right"),
    ],
)
def test_allowed_endings_pass(faults, reply, after, outcome):
    found = verdict(faults, reply, after)
    assert (found.kind, found.outcome) == ("passed", outcome)


@pytest.mark.parametrize(
    ("faults", "reply", "after", "problem"),
    [
        ("", OK, None, "no-commit"),
        ("", OK, new_file(stamp=1), "no-commit"),
        ("", OK, new_file(BODY[:256]), "wrong-output"),
        ("", Reply("ok", body_bytes=44), new_file(), "wrong-count"),
        ("", Reply("ok", file_size=301), new_file(), "wrong-count"),
        ("", Reply("unverified"), new_file(), "wrong-status"),
        ("no-length", OK, new_file(), "wrong-status"),
        ("reset@50%", Reply("cut", body_bytes=150), OLD, "gave-up"),
        ("reset@50%/all", OK, new_file(), "false-success"),
        ("reset@50%/all", Reply("timeout"), OLD, "gave-up"),
        ("reset@50%/all", Reply("cut"), None, "not-atomic"),
        ("reset@50%/all", Reply("cut"), CardFile(b"olD", 3, 1), "not-atomic"),
        ("change reset@50%", OK, new_file(BODY[:150].swapcase() + BODY[150:]), "wrong-output"),
    ],
)
def test_other_endings_fail_with_their_cause(faults, reply, after, problem):
    found = verdict(faults, reply, after)
    assert (found.kind, found.problem) == ("failed", problem)


def test_wrong_codes_are_traced_to_their_place_in_the_page():
    mismatch = verdict("", OK, new_file(BODY[:256])).mismatch
    assert (mismatch.line, mismatch.column) == (1, 257)


def test_firmware_without_retries_may_give_up_on_a_fault_but_not_without_one():
    assert verdict("reset@50%", Reply("my_error"), OLD, retries=False).kind == "passed"
    assert verdict("", Reply("my_error"), OLD, retries=False).problem == "gave-up"


def test_a_cut_after_a_whole_response_points_at_close_wait():
    whole, broken = (Exchange(0, ending="done", looks_complete=is_whole) for is_whole in (1, 0))
    assert "CLOSE_WAIT" in verdict("", Reply("cut"), OLD, exchanges=[whole]).message
    assert "CLOSE_WAIT" not in verdict("", Reply("cut"), OLD, exchanges=[broken]).message


def test_firmware_is_not_held_to_what_it_does_not_promise():
    lost_file = "reset@50%/all", Reply("cut"), new_file(BODY[:100])
    assert "--without atomic" in verdict(*lost_file).message
    assert verdict(*lost_file, atomic=False).kind == "passed"
    not_followed = "redirect", Reply("http_status", 302), OLD
    assert verdict(*not_followed).problem == "gave-up"
    assert verdict(*not_followed, redirects=False).kind == "passed"
    assert verdict("", Reply("http_status", 302), OLD, redirects=False).problem == "gave-up"


def test_a_message_names_the_firmwares_own_file():
    assert "LOG.TXT" in verdict("", OK, None, file_name="LOG.TXT").message


def events(*rows):
    return [dict(zip(("attempt", "event", "offset", "acked"), row, strict=True)) for row in rows]


@pytest.mark.parametrize(("start", "words"), [(128, "resumed at byte 128"), (0, "started over")])
def test_a_mismatch_says_where_the_last_attempt_began(start, words):
    timeline = events((1, "reset", 150, 150), (2, "request", 0, 0), (2, "head", start, 0))
    found = verdict("reset@50%", OK, new_file(BODY[:140] + BODY[start:]), timeline=timeline)
    assert f"attempt 2 {words}" in found.message


def test_a_size_that_wrapped_on_the_card_is_named():
    assert "8 bits" in verdict("", OK, new_file(BODY[:44])).message
