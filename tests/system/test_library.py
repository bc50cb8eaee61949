"""Sketches with the TagRig library. A letter at the page's start chooses `Linked`'s bug."""

import contextlib
import re

import pytest

from rig.bench import Bench
from rig.build.sketch import build_sketch
from rig.case import Case
from rig.console import QuietConsole
from rig.pages import page_as_it_is
from rig.server import Policy, parse_fault
from rig.settings import load_settings
from tests.samples import ROOT
from tests.system.standin import MinimalBoard, User

LINKED = ROOT / "tests/sketches/Linked"
STAND_INS = ROOT / "tests/sketches/known"


def bench_for(folder, **given):
    return Bench(load_settings({"port": "virtual", "patience": 8} | given, folder), QuietConsole())


@pytest.fixture(scope="module")
def linked(tmp_path_factory):
    with bench_for(tmp_path_factory.mktemp("linked"), sketch=LINKED) as bench:
        yield bench


def run(bench, choice="", faults="", quirks=()):
    page = page_as_it_is(f"!{choice}\n".encode() + bytes(range(256)) * 2)
    planned = tuple(map(parse_fault, faults.split()))
    return bench.run(Case(page, faults=planned, policy=Policy(idle=0.5), quirks=quirks))


@pytest.mark.parametrize(
    ("choice", "faults", "outcome"),
    [
        ("", "", "right"),
        ("", "no-length close@200", "right"),
        ("", "close@200", "gave-up"),
        ("", "redirect", "gave-up"),
        ("", "chunked", "skipped"),
        ("i", "stall@200:1s", "gave-up"),
        ("p", "stall@200:4s/all", "right"),
        ("r", "close@200/1-6", "right"),
    ],
)
def test_a_sound_sketch_need_not_follow_the_bundled_firmwares_rules(
    linked, choice, faults, outcome
):
    result = run(linked, choice, faults)
    assert (result.verdict, result.outcome, result.retries) == ("passed", outcome, ())


@pytest.mark.parametrize(
    ("choice", "faults", "outcome", "words"),
    [
        ("E", "stall@200:1s", "wrong", "stops after 200"),
        ("C", "close@200", "wrong", "a reply that broke off at byte 200"),
        ("F", "", "wrong", "the page"),
        ("T", "hang@200", "hang", "has not returned"),
        ("W", "close@200", "crash", "reset by itself"),
        ("B", "close@200", "wrong", "broken until a reset"),
    ],
)
def test_a_bug_fails_its_own_check_and_not_the_next(linked, choice, faults, outcome, words):
    assert run(linked, choice).passed == (choice != "F")
    result = run(linked, choice, faults)
    assert (result.verdict, result.outcome) == ("failed", outcome)
    assert words in result.message
    assert run(linked).outcome == "right"


def test_the_sketchs_prints_are_kept_and_shown(linked):
    result = run(linked, "C", "close@200")
    assert result.prints == b"asking 127.0.0.1\r\nthat cost $5"
    assert 'printed "that cost $5"' in result.explanation


def test_a_bad_serial_line_is_survived(linked):
    result = run(linked, quirks=("lose-output=450", "damage-input=500"))
    assert result.outcome == "right"
    assert result.retries


class Sketch(MinimalBoard):
    greeting = "V=1,LIBRARY=TagRig,WITHOUT=REDIRECTS+PROGRESS+ATOMIC"

    def download(self, fields):
        old = self.file or b""
        status = super().download(fields)
        if status != "ok" or (output := self.store(self.file, old)) is None:
            self.file = self.after_failure(old)
            return "gave_up"
        self.file = output
        return status

    def store(self, page, old):
        return page

    def after_failure(self, old):
        return b""


@pytest.fixture
def stand_in(tmp_path):
    """A bench whose board is a `Sketch` with these attributes."""
    with contextlib.ExitStack() as stack:

        def start(**attributes):
            board = stack.enter_context(Sketch())
            vars(board).update(attributes)
            return stack.enter_context(bench_for(tmp_path, port=board.port, no_flash=True))

        yield start


def test_a_parser_that_rejects_the_rigs_own_pages_is_judged_by_its_clean_run(stand_in):
    def price(page, old):
        return found[1] if (found := re.match(rb'{"price": (\d+)', page)) else None

    bench, page = stand_in(store=price), page_as_it_is(b'{"price": 1234}')
    assert bench.run(Case(page)).output == b"1234"
    assert bench.run(Case(page, faults=(parse_fault("close@12"),))).outcome == "gave-up"


def test_appending_to_the_old_file_is_wrong(stand_in):
    assert run(stand_in(store=lambda page, old: old + page)).outcome == "wrong"


@pytest.mark.parametrize(
    ("store", "words"),
    [
        (lambda page, old: old or page, "does not depend on the page"),
        (lambda page, old: b"", "does not depend on the page"),
        (lambda page, old: None, "gave up without any fault"),
        (lambda page, old: page if len(page) < 100 else None, "without any fault"),
    ],
    ids=["stores once", "stores nothing", "always gives up", "takes only tiny pages"],
)
def test_a_sketch_that_does_no_work_does_not_pass(stand_in, store, words):
    result = run(stand_in(store=store))
    assert result.verdict == "failed"
    assert words in result.message


@pytest.mark.parametrize(("keeps", "verdict"), [(True, "passed"), (False, "failed")])
def test_a_promise_to_keep_the_old_file_is_checked(stand_in, keeps, verdict):
    bench = stand_in(
        greeting=Sketch.greeting.removesuffix("+ATOMIC"), after_failure=lambda old: old * keeps
    )
    assert run(bench, faults="close@200").verdict == verdict


def test_the_library_is_small(tmp_path):
    user = User(tmp_path)
    user.write(
        "Small.ino",
        """#include <TagRig.h>
        bool download(const TagRig::Url& url) { return url.port + url.ip[0] + *url.path; }
        bool readFile(Print& out) { return out.write(PINB); }
        #if WITH_LIBRARY
        TagRig rig(Serial, download, readFile);
        void loop() { rig.begin(IPAddress(PINB, 2, 3, 4)); rig.poll(); }
        #else
        void loop() {}
        #endif
        void setup() { Serial.begin(9600); }""",
    )
    without, with_it = (build_sketch(tmp_path, macros={"WITH_LIBRARY": on}) for on in "01")
    assert (without.has_tagrig_library, with_it.has_tagrig_library) == (False, True)
    flash, ram = (a - b for a, b in zip(with_it.sizes(), without.sizes(), strict=True))
    print(f"{flash} bytes of flash, {ram} of RAM")
    assert flash < 3072
    assert ram < 256


@pytest.mark.long
def test_the_starter_project_passes_its_own_tests(tmp_path):
    User(tmp_path).tagrig("init", "--library", "mine").expect(0)
    outcome = User(tmp_path / "mine").pytest("-k", "page", ARDUINO_DIRECTORIES_USER=STAND_INS)
    outcome.expect(0, "2 passed")
