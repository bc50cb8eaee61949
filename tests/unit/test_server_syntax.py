"""How rates and faults are written, and the manual page that says so."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rig.errors import UsageError
from rig.server import format_rate, make_plan, parse_fault, parse_rate, parse_time
from rig.server.faults import KINDS
from tests.samples import ROOT

seeded = settings(max_examples=200, derandomize=True, deadline=None, database=None)
MANUAL = ROOT / "docs/faults.md"


@pytest.mark.parametrize(
    ("text", "rate"),
    {"10": 10, "2k": 2000, "1.5kB/s": 1500, ".3K": 300, " 1 MB ": 1e6, "MAX": None}.items(),
)
def test_rate(text, rate):
    assert parse_rate(text) == rate


@pytest.mark.parametrize(
    "text", ["", "0", "9.9", "1.1M", "-20", "nan", "1e3", "8kb", "２０", "2\nk"]
)
def test_bad_rate(text):
    with pytest.raises(UsageError, match=rf"\Abad rate {re.escape(repr(text))}: .*max\Z"):
        parse_rate(text)


@seeded
@given(st.none() | st.integers(1000, 10**8).map(lambda hundredths: hundredths / 100))
def test_rate_round_trip(rate):
    assert parse_rate(format_rate(rate)) == rate


def test_time():
    assert [parse_time(text) for text in ("6s", " 250ms", ".5s")] == [6, 0.25, 0.5]
    with pytest.raises(UsageError, match="'6'"):
        parse_time("6")


@pytest.mark.parametrize("attempts", ["", "/2", "/1-3,7", "/all"])
def test_fault_round_trip(attempts):
    texts = [kind.example + attempts for kind in KINDS.values()]
    assert [str(parse_fault(text)) for text in texts] == texts


@pytest.mark.parametrize(
    ("text", "complaint"),
    {
        "": "known: stall, reset",
        "Stal@5": "did you mean stall@2048:6s?",
        "reset": "needs a place",
        "gzip@5": "takes no place",
        "reset@101%": "a place is",
        "reset@-1": "a place is",
        "reset@": "none may be empty",
        "stall:1s@5": "needs a place",
        "stall@5": "needs a value",
        "reset@5:1s": "takes no value",
        "delay:6": "like 250ms, 6s",
        "delay:25h": "a day at most",
        "segment:0": "from 1 to",
        "segment:9-3": "smaller size comes first",
        "length:10": "with its sign",
        "status:200": "from 400 to 599",
        "redirect:ftp": "https or elsewhere",
        "gzip/0": "attempts are",
        "gzip/3-1": "attempts are",
    }.items(),
)
def test_bad_fault(text, complaint):
    with pytest.raises(UsageError, match=re.escape(complaint)):
        parse_fault(text)


@seeded
@given(st.sampled_from(list(KINDS)), st.text("@:/%+-.,0159ms\n²", max_size=8))
def test_any_text_is_a_fault_or_one_line_of_complaint(name, rest):
    try:
        assert str(parse_fault(name + rest)) == (name + rest).strip()
    except UsageError as error:
        assert repr(name + rest) in str(error)
        assert "\n" not in str(error)


@pytest.mark.parametrize(
    ("where", "offset"),
    {"7": 7, "0.57%": 57, "100.0%": 10_000, "head": 5000, "head+3": 3, "head+99999": 9999}.items(),
)
def test_offset(where, offset):
    assert parse_fault(f"reset@{where}").offset(10_000) == offset


@pytest.mark.parametrize(
    ("text", "injected"),
    {"gzip": "1", "gzip/2-3,5": "235", "gzip/all": "12345", "weak-etag": "12345"}.items(),
)
def test_attempts(text, injected):
    assert "".join(n for n in "12345" if parse_fault(text).is_on(int(n))) == injected


def test_a_fault_past_the_end_gets_a_warning():
    plan = make_plan(b"abc", faults=map(parse_fault, ["reset@3", "close@4", "hang@head+9"]))
    assert [warning.split()[0] for warning in plan.warnings] == ["close@4"]


@pytest.mark.parametrize(
    ("pattern", "parse", "show"),
    [
        (r"""(?:-fault |fault\("|`(?=[a-z-]+[@:/]\S*`))([^\s`"]+)""", parse_fault, str),
        (r"--rate ([^\s`]+)", parse_rate, format_rate),
    ],
)
def test_the_examples_in_the_manual_parse(pattern, parse, show):
    examples = re.findall(pattern, MANUAL.read_text())
    assert examples
    assert [show(parse(text)) for text in examples] == examples
