"""Unmodified sketches on the virtual board. Letters that are typed to `Fetcher` choose its bugs."""

import contextlib
import re
import shlex
import shutil
from pathlib import Path

import pytest

from rig.bench import Bench
from rig.build.sketch import build_sketch
from rig.case import Case, open_page
from rig.console import Console
from rig.errors import UsageError
from rig.search.survey import run_survey
from rig.server import parse_fault, parse_rate
from rig.server.sample_page import sample_page
from rig.settings import load_settings
from tests.samples import ROOT
from tests.system.standin import User

FETCHER = ROOT / "tests/sketches/Fetcher"
PAGE = sample_page(600)
pytestmark = pytest.mark.timeout(400)


class Listener(Console):
    def __init__(self):
        self.said = []
        self.say = self.said.append


@pytest.fixture(scope="module")
def image():
    return build_sketch(FETCHER).image


@pytest.fixture
def fetcher(image, tmp_path):
    with contextlib.ExitStack() as benches:

        def start(choices, **options):
            given = {"sketch": image, "port": "virtual", "send": f"{choices}@0.7s", "patience": 9}
            bench = Bench(load_settings(given | options, tmp_path), Listener())
            return benches.enter_context(bench)

        yield start


def run(bench, faults="", page=PAGE, rate="max"):
    return bench.run(Case(page, parse_rate(rate), tuple(map(parse_fault, faults.split()))))


def outcomes(bench, *plans):
    return [run(bench, faults).outcome for faults in plans]


def said(bench):
    return "\n".join(bench.console.said)


def test_a_sound_sketch_is_blamed_in_no_row_of_the_survey(fetcher):
    rows = list(run_survey(fetcher("c")))
    assert [(row.plan, row.sentence) for row in rows if not row.result.passed] == []
    by_plan = {row.plan: row.outcome for row in rows}
    assert {by_plan[plan] for plan in ("clean", "65537 bytes", "extensions", "length:-10")} == {
        "right"
    }
    assert {by_plan[plan] for plan in ("close@50%", "hang@50%", "redirect")} == {"gave-up"}


@pytest.mark.parametrize("choices", ["c", "", "st", "ut", "cua", "cq", "cp"])
def test_habits_are_not_blamed(fetcher, choices):
    plans = "stall@300:1s chunked:50", "no-length close@200", "close@200/all"
    assert outcomes(fetcher(choices), *plans) == ["right", "right", "gave-up"]


def test_it_says_how_the_sketch_was_read_and_which_option_overrides_that(fetcher):
    run(bench := fetcher("cpt"))
    for words in ("GET /data.*every 2.*--rounds", "DATA.TXT.*--expect", "finished.*--done", "took"):
        assert re.search(words, said(bench))


@pytest.mark.parametrize("choices", ["cr", "r", "crq", "sr"])
def test_a_retry_that_succeeds_is_right(fetcher, choices):
    assert (
        outcomes(fetcher(choices), "close@200", "status:503", "change reset@200") == ["right"] * 3
    )


def test_a_sketch_that_echoes_headers_must_show_the_whole_reply(fetcher):
    assert outcomes(fetcher("h"), "chunked", "close@200") == ["right", "gave-up"]
    assert outcomes(fetcher("hE"), "stall@200:1s") == ["wrong"]


@pytest.mark.parametrize(
    ("choices", "faults", "outcome", "problem"),
    [
        ("cE", "stall@200:1s", "wrong", "wrong-output"),
        ("cEq", "stall@200:1s", "wrong", "wrong-output"),
        ("uE", "stall@200:1s", "wrong", "wrong-output"),
        ("stC", "close@200", "wrong", "false-success"),
        ("cT", "hang@200", "hang", "hang"),
        ("cX", "close@200", "hang", "endless-output"),
        ("X", "close@200", "hang", "endless-output"),
        ("cR", "close@200", "crash", "crash"),
    ],
)
def test_a_bug_is_found_and_told(fetcher, choices, faults, outcome, problem):
    result = run(fetcher(choices), faults)
    assert (result.verdict, result.outcome, result.problem) == ("failed", outcome, problem)
    assert "GET /data HTTP/1.1" in "\n".join(result.story)


def test_a_watchdog_that_ends_a_stuck_download_is_no_crash(fetcher):
    assert outcomes(fetcher("cW"), "close@200") == ["gave-up"]


def test_a_bug_of_large_pages_does_not_pass_although_their_clean_run_has_it_too(fetcher):
    assert run(fetcher("cL"), page=sample_page(65_836)).problem == "nearly-the-page"
    assert fetcher("cL").run(Case(PAGE, size=65_836)).outcome == "wrong"


def test_a_page_that_holds_the_sketchs_own_words_does_not_end_it(fetcher, tmp_path):
    page = open_page(
        b"a\nfinished\ndownload failed\n" + b"and more\n" * 20, (bench := fetcher("")).settings
    )
    assert run(bench, "stall@30:2s", page).outcome == "right"


def test_http_1_0_skips_chunks_and_bare_lfs_get_a_warning(fetcher):
    assert outcomes(fetcher("co"), "chunked", "chunked stall@9:1s") == ["skipped", "right"]
    assert "bare LF" in "".join(run(fetcher("cl")).warnings)


def test_giving_up_fails_only_if_it_must_succeed(fetcher):
    result = run(fetcher("c", must_succeed=True), "close@200")
    assert (result.verdict, result.outcome) == ("failed", "gave-up")


def test_given_endings_replace_guessing(fetcher):
    # It signs off after its complaint, and the user has said that this means success.
    assert outcomes(fetcher("ca", done="finished"), "close@200") == ["wrong"]
    assert outcomes(fetcher("ca", gave_up="failed"), "close@200") == ["gave-up"]


def test_any_file_is_a_page(fetcher, tmp_path):
    (tmp_path / "dot.png").write_bytes(content := bytes(range(256)) * 3)
    bench = fetcher("c")
    assert run(bench, "split", open_page(tmp_path / "dot.png", bench.settings)).output == content


def test_the_users_own_function_and_ignored_lines(fetcher, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("my_parser.py").write_text("upper = bytes.upper\nfirst = lambda page: page[:1] + 1")
    assert outcomes(fetcher("cu", expect="my_parser:upper"), "chunked") == ["right"]
    assert outcomes(fetcher("c", expect="my_parser:upper"), "") == ["wrong"]
    assert outcomes(fetcher("c", expect="my_parser:upper", ignore="[a-zA-Z]"), "") == ["right"]
    with pytest.raises(UsageError, match=r"my_parser.py:2: TypeError"):
        run(fetcher("c", expect="my_parser:first"))


@pytest.mark.parametrize(
    ("choices", "options", "problem", "advice"),
    [
        ("n", {}, "no-output", "--output request"),
        ("c", {"output": "card:OTHER.TXT"}, "no-output", "--output card:DATA.TXT"),
        ("b", {}, "pin", "--pin"),
    ],
)
def test_what_cannot_be_judged_is_unclear(fetcher, choices, options, problem, advice):
    result = run(fetcher(choices, **options))
    assert (result.outcome, result.exit_status, result.problem) == ("unclear", 2, problem)
    assert advice in result.message


def test_a_fault_of_the_hardware_is_no_part_of_the_reference(fetcher):
    assert run(fetcher("c", quirk="no-arp")).outcome == "gave-up"


def test_a_request_that_the_server_refuses_is_said_to_be_so(fetcher):
    result = run(fetcher("B"))
    assert result.verdict == "failed"
    assert "GET /a b c" in result.message


def test_a_button(fetcher):
    assert run(fetcher("cb", pin="2=press@2s")).outcome == "right"


def test_a_hex_file(fetcher, image):
    assert outcomes(fetcher("cE", sketch=image.with_suffix(".hex")), "", "stall@9:1s") == [
        "right",
        "wrong",
    ]


@pytest.mark.long
def test_pytest_takes_the_sketch_from_the_settings_file(tmp_path, image):
    user = User(tmp_path)
    shutil.copy(image, tmp_path / "mine.elf")
    user.write("tagrig.toml", 'sketch = "mine.elf"\nsend = "cC"\npatience = "9s"\nrate = "max"')
    user.write("test_it.py", "def test_it(tagrig):\n    tagrig.survey()\n")
    output = user.pytest().expect(1, "close@50%").output
    replay = shlex.split(re.search("replay: tagrig (.*)", output)[1])
    user.tagrig(*replay).expect(1, ": wrong")
