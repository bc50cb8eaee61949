"""Every planned fault, with the ending that it must have. `check` itself judges the card."""

import pytest

from rig.codes import expected_codes
from rig.pages import served_page
from rig.server.faults import KINDS, parse_fault
from tests.board.test_servers import ATTEMPTS
from tests.samples import PAGES, numbered_page

PAGE = numbered_page(5000)
IDLE = 1.5

SURVIVED = {
    "stall@2048:800ms": 1,
    "stall@2048:6s": 2,
    "stall@head:6s": 2,
    "reset@50%": 2,
    "reset@0": 2,
    "reset@head": 2,
    "close@1000": 2,
    "close@4999": 2,
    "close@head+5": 2,
    "hang": 2,
    "hang@3000": 2,
    "refuse:1s": 3,
    "reset@100 refuse:1s/2": 3,
    "delay:700ms": 1,
    "jitter:100ms": 1,
    "burst:1500": 1,
    "segment:1-40": 1,
    "split": 1,
    "chunked": 1,
    "chunked:1-9 extensions trailers": 1,
    "chunked:300 segment:7": 1,
    "chunked/all close@2500": 2,
    "chunked close@100%": 3,
    "length:+10": 3,
    "no-length reset@50%": 2,
    "no-length/2 reset@50%": 2,
    "status:503": 2,
    "status:429/1-3": 4,
    "reset@50% status:500/2": 3,
    "close@50% status:429/2": 3,
    "redirect:5": 1,
    "redirect:2/2 reset@50%": 2,
    "ignore-range reset@50%": 2,
    "weak-etag reset@50%": 2,
    "change reset@50%": 2,
    "change/2 reset@30% reset@60%/2": 3,
    "continue long-header odd-case chunked": 1,
    "odd-case/all reset@50%": 2,
    "redirect:dots": 1,
    "redirect:fragment": 1,
    "redirect:tab": 1,
    "content-encoding:none": 1,
    "content-encoding:UTF-8 charset:none": 1,
    "odd-status/all padded-length/all reset@50%": 2,
    "last-modified change/2 reset@50%": 2,
}
REFUSED = {
    "status:404": ("http_status", 1),
    "status:503/all": ("http_status", 2),
    "reset@50%/all": ("cut", 2),
    "hang@50%/all": ("timeout", 2),
    "refuse:60s": ("refused", 2),
    "redirect:6": ("too_many_redirects", 1),
    "redirect:https": ("https", 1),
    "redirect:elsewhere": ("bad_redirect", 1),
    "gzip": ("compressed", 1),
    "not-http": ("bad_response", 1),
}
UNDETECTABLE = {
    "no-length": ("unverified", 5000),
    "no-length close@1000": ("unverified", 1000),
    "length:-1000": ("ok", 4000),
}
EMPTY = ["no-content:length", "no-content:chunked"]


def test_no_fault_is_left_out():
    used = " ".join([*SURVIVED, *REFUSED, *UNDETECTABLE, *EMPTY, *ATTEMPTS]).split()
    assert {parse_fault(text).name for text in used} == set(KINDS)


@pytest.mark.parametrize("faults", SURVIVED)
def test_survived(tagrig, faults):
    result = tagrig.check(PAGE, faults=faults.split(), idle=IDLE)
    assert (result.status, result.attempts) == ("ok", SURVIVED[faults])


@pytest.mark.parametrize("faults", REFUSED)
def test_named_error_keeps_the_old_file(tagrig, faults):
    tagrig.check(b"the old page")
    result = tagrig.check(PAGE, faults=faults.split(), idle=IDLE, attempts=2)
    assert (result.status, result.attempts) == REFUSED[faults]
    assert result.codes == b"the old page"


@pytest.mark.parametrize("faults", UNDETECTABLE)
def test_undetectable_fault_stores_what_was_delivered(tagrig, faults):
    status, delivered = UNDETECTABLE[faults]
    result = tagrig.check(PAGE, faults=faults.split())
    assert (result.status, result.codes) == (status, expected_codes(PAGE[:delivered].decode()))


@pytest.mark.parametrize("fault", EMPTY)
def test_a_204_is_an_empty_page_whatever_it_claims(tagrig, fault):
    result = tagrig.check(PAGE, faults=fault, idle=IDLE)
    assert (result.status, result.attempts, result.codes) == ("ok", 1, b"")


@pytest.mark.parametrize("fault", ["charset:cp1252", "charset:ISO8859-1", "charset"])
def test_any_label_names_the_charset(tagrig, fault):
    assert tagrig.check(served_page(b"\x93x\x94", "windows-1252"), faults=fault).codes == b'"x"'


@pytest.mark.parametrize("fault", ["last-modified", "continue/all"])
def test_a_date_is_enough_to_resume_by_and_a_1xx_is_no_obstacle(tagrig, fault):
    result = tagrig.check(PAGE, faults=[fault, "close@1000"])
    assert [entry["offset"] for entry in result.timeline if entry["event"] == "head"] == [0, 1000]


@pytest.mark.tagrig_fault("segment:1")
def test_byte_by_byte(tagrig):
    result = tagrig.check(PAGES / "style-guide.html", faults="chunked:1-30")
    assert result.faults == ("segment:1", "chunked:1-30")


def test_a_resume_keeps_the_parser_inside_a_reference(tagrig):
    result = tagrig.check(b"<pre>a &amp; b</pre>", faults="reset@10")
    resumed = [entry for entry in result.timeline if entry["attempt"] == 2 and entry["offset"]]
    assert (resumed[0]["offset"], result.codes) == (10, b"\x18a & b\x19")


def test_attempts_count_afresh_on_new_ground(tagrig):
    faults = [f"reset@{attempt}0%/{attempt}" for attempt in range(1, 5)]
    result = tagrig.check(PAGE, faults=faults, attempts=2)
    assert (result.status, result.attempts) == ("ok", 5)


def test_attempts_do_not_count_afresh_on_old_ground(tagrig):
    faults = ["ignore-range", "reset@50%", "reset@10%/2", "reset@20%/3"]
    result = tagrig.check(PAGE, faults=faults, attempts=3)
    assert (result.status, result.attempts) == ("cut", 3)


@pytest.mark.tagrig_virtual
def test_the_total_of_attempts_has_a_cap(tagrig):
    result = tagrig.check(PAGE, faults=[f"close@{n}00/{n}" for n in range(1, 41)])
    assert (result.status, result.attempts) == ("cut", 32)


@pytest.mark.parametrize("rate", ["30k", "50k", "100k"])
def test_tiny_packets_that_never_let_the_chips_size_settle(tagrig, rate):
    assert tagrig.check(numbered_page(2000), rate=rate, faults="chunked:1").attempts == 1


@pytest.mark.tagrig_virtual
@pytest.mark.parametrize(
    ("faults", "attempts"), [("reset@50%/1-4", 5), ("no-length/all reset@100%", 2)]
)
def test_a_slow_card_loses_what_a_reset_finds_unread(tagrig, faults, attempts):
    tagrig.virtual.set_quirks("busy")
    result = tagrig.check(numbered_page(8000), faults=faults.split())
    assert (result.status, result.attempts) == ("ok", attempts)
