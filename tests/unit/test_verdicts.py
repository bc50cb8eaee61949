"""The judge on saved runs of the known sketches. No board runs here."""

from dataclasses import replace
from functools import cache

import pytest

from rig.check.claims import GivenTexts
from rig.check.judge import judge
from rig.check.learning.inference import learn
from rig.check.reference import Options
from rig.check.rounds import TABLE
from rig.outputs.base import Context
from rig.outputs.expectations import COPY
from rig.outputs.lines import OwnWords
from tests import saved_runs

load = cache(saved_runs.load)


def reference_for(sketch, ignore=(), **options):
    words, controls, _ = load(sketch)
    return learn(controls, Options(Context(OwnWords(words), ignore), **options))


def verdict(sketch, plan, **options):
    found = judge(load(sketch)[2][plan], reference_for(sketch, **options))
    return found.kind, found.outcome, found.problem


RIGHT, GAVE_UP = ("passed", "right", None), ("passed", "gave-up", None)
SKIPPED = ("passed", "skipped", None)
FALSE_SUCCESS, WRONG = ("failed", "wrong", "false-success"), ("failed", "wrong", "wrong-output")


@pytest.mark.parametrize(
    ("sketch", "plan", "expected"),
    [
        ("PollValue", "", RIGHT),
        ("PollValue", "delay:200ms", RIGHT),
        ("PollValue", "close@50%", FALSE_SUCCESS),
        ("PollValue", "close@50%/2", FALSE_SUCCESS),
        ("PollValue", "status:503", FALSE_SUCCESS),
        ("PollHang", "hang@50%", ("failed", "hang", "hang")),
        # It only passes the reply on.
        ("PollHang", "status:404 error-page", RIGHT),
        ("PollHang", "close@50%", RIGHT),
        ("AlwaysSuccess", "", RIGHT),
        ("AlwaysSuccess", "status:500", ("unclear", "unclear", "unclear-claim")),
        ("Status", "", RIGHT),
        ("Status", "status:404 error-page", FALSE_SUCCESS),
        ("Status", "close@50%", GAVE_UP),
        ("Retry", "close@50%", WRONG),
        ("Retry", "status:503", RIGHT),
        ("Retry", "status:503/all", GAVE_UP),
        ("Heater", "stall@15:300ms", WRONG),
        ("Heater", "close@15", GAVE_UP),
        ("Heater", "no-length", RIGHT),
        ("Drop", "", ("unclear", "unclear", "nearly-the-page")),
        ("Code", "close@50%", GAVE_UP),
        # No client can tell that cut.
        ("Code", "no-length close@50%", RIGHT),
        ("NoChunks", "chunked:20/all", ("failed", "gave-up", "gave-up")),
        ("NoChunks", "chunked:20", RIGHT),
        ("NoChunks", "close@50%/all", GAVE_UP),
        ("RelayOnly", "", SKIPPED),
        ("RelayOnly", "status:404/2 error-page", FALSE_SUCCESS),
        ("RelayOnly", "status:404", GAVE_UP),
        ("RelayOnly", "refuse:15s/2", GAVE_UP),
        ("EchoThenDecide", "close@head", GAVE_UP),
    ],
)
def test_with_no_options(sketch, plan, expected):
    assert verdict(sketch, plan) == expected


@pytest.mark.parametrize(
    ("sketch", "plan", "options", "expected"),
    [
        ("AlwaysSuccess", "status:500", {"texts": GivenTexts(done=b"succeeded")}, FALSE_SUCCESS),
        ("AlwaysSuccess", "status:500", {"ignore": ["succeeded"]}, GAVE_UP),
        ("Drop", "", {"has_expectation": True, "expectation": COPY}, WRONG),
        ("Drop", "", {"has_expectation": True}, SKIPPED),
        ("Code", "close@50%", {"must_succeed": True}, ("failed", "gave-up", "must-succeed")),
        ("Status", "", {"outputs": ["card:OTHER.TXT"]}, ("unclear", "unclear", "no-output")),
    ],
)
def test_an_option_settles_it(sketch, plan, options, expected):
    assert verdict(sketch, plan, **options) == expected


def translated(run, words):
    def said(data):
        for english, other in words.items():
            data = data.replace(english, other)
        return data

    events = (e._replace(data=said(e.data)) if e.kind == "serial" else e for e in run.events)
    return replace(run, events=tuple(events))


@pytest.mark.parametrize(
    "words",
    [
        {b"Saved.": "Записано".encode(), b"The download failed.": "Не вышло".encode()},
        {b"Saved.": b"No error at all", b"The download failed.": b"Better luck next time"},
    ],
)
@pytest.mark.parametrize(
    ("plan", "outcome"), [("status:404 error-page", "wrong"), ("close@50%", "gave-up")]
)
def test_the_language_of_a_sketch_changes_no_verdict(words, plan, outcome):
    flash, controls, runs = load("Status")

    def each(value):
        if isinstance(value, tuple):
            return tuple(translated(run, words) for run in value)
        return value and translated(value, words)

    controls = replace(controls, **{name: each(value) for name, value in vars(controls).items()})
    options = Options(Context(OwnWords(b"\0".join([flash, *words.values()]))))
    assert judge(translated(runs[plan], words), learn(controls, options)).outcome == outcome


def test_the_rhythm_is_learned():
    assert reference_for("Status").rhythm.gaps is None
    assert reference_for("RelayOnly").rhythm.period == pytest.approx(10, abs=0.1)
    assert reference_for("RelayOnly", rounds=1).rhythm.gaps is None


def test_judging_changes_nothing():
    reference, run = reference_for("PollValue"), load("PollValue")[2]["close@50%/2"]
    assert judge(run, reference) == judge(run, reference)
    assert judge(run, reference).judged.round.number == 2


def test_the_manual_shows_the_table():
    manual = (saved_runs.ROOT / "docs/verdicts.md").read_text()
    for shown, outcomes in TABLE.items():
        assert f"| {shown} | {' | '.join(outcomes.values())} |" in manual


def test_a_value_that_changes_from_round_to_round_is_not_taken_to_vary():
    words, controls, runs = load("PollValue")
    start = controls.clean.exchanges[1].requested_at
    events = (
        e._replace(data=e.data.replace(b"123456", b"0")) if e.time > start else e
        for e in controls.clean.events
    )
    controls = replace(controls, clean=replace(controls.clean, events=tuple(events)))
    reference = learn(controls, Options(Context(OwnWords(words))))
    assert judge(runs[""], reference).problem == "unsteady-value"
