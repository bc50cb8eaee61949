"""Rows become findings, are held against a baseline, and are written for people and for CI."""

import html
import re
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from click import unstyle

from rig.case import Case
from rig.commands.reporting import Reports, for_output
from rig.console import QuietConsole
from rig.errors import UsageError
from rig.findings import Finding, Review, SourceLine, ci, review, text, update_baseline
from rig.findings.baseline import Baseline, load_baseline
from rig.findings.grouping import Observed, group_rows
from rig.findings.kinds import KINDS, kinds_of
from rig.findings.program import CodeSite
from rig.findings.spectrum import Trace
from rig.result import Result
from rig.search.survey import Row
from rig.server.faults.table import KINDS as FAULTS
from rig.server.recorded import Packet, RecordedReply, Recording
from rig.settings import Settings

BENCH = {"virtual": True, "board": "uno"}
VERDICTS = {"right": "passed", "gave-up": "passed", "unclear": "unclear", "error": "error"}


def row(plan, what="right", message="it went wrong", **fields):
    """`what` is the outcome of a row that has not failed, and else its problem."""
    verdict = VERDICTS.get(what, "failed")
    faults = () if plan == "clean" or plan.endswith("bytes") else tuple(plan.split())
    values = {"page": "page", "page_bytes": 3000, "rate": None, "seed": 0, "stamp": 0, "start": 0}
    values |= {"verdict": verdict, "faults": faults, "bench": BENCH, "replay": ascii(plan)}
    if verdict == "failed":
        values |= {"outcome": "wrong", "problem": what}
    values |= {"message": message * (verdict != "passed")}
    return Row(plan, plan, Result(**{"outcome": what} | values | fields))


def timed(speed):
    return row("clean", body_bytes=speed, transfer_time=1.0)


def plans(findings):
    return [[each.plan for each in finding.rows] for finding in findings]


@pytest.fixture
def bench(tmp_path):
    settings = Settings(baseline=tmp_path / "baseline.toml")
    return SimpleNamespace(
        settings=settings, is_stuck=False, console=QuietConsole(), firmware=None, reading=None
    )


def test_every_fault_has_one_kind():
    listed = [name for kind in KINDS.values() for name in kind.faults.split()]
    assert len(listed) == len(set(listed))
    assert set(FAULTS) <= set(listed)


def test_without_coverage_rows_group_by_problem_and_kind_of_fault(bench):
    rows = [
        row("clean"),
        row("hang@50%", "hang"),
        row("chunked close@50%", "false-success"),
        row("status:404", "false-success"),
        row("close@50%", "wrong-output"),
        row("status:503", "false-success"),
    ]
    found = review(bench, rows).findings
    assert plans(found) == [
        ["close@50%", "chunked close@50%"],
        ["status:404", "status:503"],
        ["hang@50%"],
    ]
    assert [each.place for each in found] == [None] * 3


def test_a_claim_that_needs_no_connection_is_one_finding(bench):
    rows = [row(plan, "false-success") for plan in ("refuse:8s", "status:503", "close@5")]
    [finding] = review(bench, [row("clean"), *rows]).findings
    assert (finding.kind, len(finding.rows)) == ("unchecked", 3)


def test_a_bug_that_needs_no_fault_is_one_finding(bench):
    rows = [row(plan, "wrong-output") for plan in ("chunked", "clean", "close@5")]
    [finding] = review(bench, rows).findings
    assert (finding.kind, finding.replay) == ("always", ascii("clean"))


def test_a_recorded_reply_is_not_a_download_without_a_fault():
    recording = Recording((RecordedReply((Packet(0.4, b"HTTP/1.0 200 OK\r\n\r\npage"),)),))
    case = Case(recording.saved_page("page"), recording=recording)
    failed = row("clean", "wrong-output", run=SimpleNamespace(case=case))
    assert kinds_of(failed.result) == {"recorded"}


class Program:
    """Edge N is on line N, and each ten lines are a function. It stops reading at line 90."""

    def branch(self, edge):
        return CodeSite(Path("a.ino"), edge, f"f{edge // 10}")

    def is_own_branch(self, edge):
        return True

    def is_helper(self, function):
        return False

    def is_near_reading(self, function, transfers):
        return function != "f8"

    def site_of(self, part, transfers):
        return self.branch(90)

    def line_with(self, sign):
        return None


def ran(plan, what, *edges, **fields):
    made = row(plan, what, **fields)
    return Observed(made, Trace(dict.fromkeys((1, *edges), 1), (), made.outcome == "gave-up"))


PASSING = [
    *(ran(plan, "right", 2) for plan in ["clean", *KINDS["headers"].faults.split()]),
    *(ran(plan, "gave-up", 3) for plan in ("refuse", "gzip", "not-http")),
]


def located(*failing, passing=PASSING):
    found = group_rows(failing, passing, (), Program())
    return {(each.place.number, each.place.evidence): len(each.rows) for each in found}


def test_a_branch_that_only_failing_runs_take_joins_their_kinds():
    failing = [ran(plan, "wrong-output", 40, 2) for plan in ("split", "close@9", "chunked")]
    assert located(*failing) == {(40, "branch"): 3}


def test_two_bugs_keep_their_own_lines():
    failing = ran("split", "wrong-output", 40, 2), ran("chunked", "wrong-output", 50, 2)
    assert located(*failing) == {(40, "branch"): 1, (50, "branch"): 1}


def test_a_missing_check_is_placed_where_it_stopped_reading():
    assert located(ran("close@9", "false-success", 2)) == {(90, "end"): 1}


def test_giving_up_is_placed_at_its_first_cause_and_not_at_its_report():
    failing = ran("stall@9:300ms", "gave-up", 70, 20, 3, verdict="failed", problem="gave-up")
    assert located(failing) == {(70, "branch"): 1}


def test_a_parser_that_notices_damage_is_not_blamed_for_it():
    noticed = ran("segment:1", "gave-up", 80, 3, verdict="failed", problem="gave-up")
    assert located(noticed) == {(90, "end"): 1}
    assert located(noticed, ran("split", "wrong-output", 2)) == {(90, "end"): 2}


def test_few_passing_runs_single_out_no_branch():
    assert located(ran("split", "wrong-output", 40), passing=PASSING[:3]) == {(90, "end"): 1}


KNOWN = [row("clean"), row("close@1", "false-success"), row("close@2", "false-success")]


def test_only_an_update_writes_the_baseline(bench):
    assert review(bench, KNOWN).exit_status == 1
    assert not bench.settings.baseline.exists()
    update_baseline(bench, KNOWN)
    written = bench.settings.baseline.read_text()
    reviewed = review(bench, KNOWN)
    assert (reviewed.exit_status, reviewed.new, len(reviewed.findings)) == (0, [], 1)
    update_baseline(bench, KNOWN[::-1])
    assert bench.settings.baseline.read_text() == written


@pytest.mark.parametrize(
    ("worse", "problem"),
    [
        (row("close@3", "false-success"), "false-success"),
        (row("close@2", "crash"), "crash"),
        (row("clean", "gave-up"), "gave-up"),
    ],
    ids=["another row", "another problem", "no longer right"],
)
def test_a_new_bug_does_not_hide_behind_a_known_one(bench, worse, problem):
    update_baseline(bench, KNOWN)
    reviewed = review(bench, [*(each for each in KNOWN if each.plan != worse.plan), worse])
    assert (plans(reviewed.new), reviewed.new[0].problem) == ([[worse.plan]], problem)
    assert reviewed.exit_status == 1


@pytest.mark.parametrize(
    ("number", "function", "code", "has_moved"),
    [
        (99, "f", "x();", False),
        (7, "g", "  x();", False),
        (7, "f", "y();", False),
        (7, "g", "y();", True),
    ],
)
def test_a_known_finding_follows_its_code(tmp_path, number, function, code, has_moved):
    finding = Finding(tuple(KNOWN[1:]), "cut", SourceLine(Path("a.ino"), 7, "f", "end", "x();"))
    Baseline().updated(KNOWN, [finding], True).save(tmp_path / "b")
    later = replace(finding, place=SourceLine(Path("b.ino"), number, function, "end", code))
    assert load_baseline(tmp_path / "b").has_moved(later) == has_moved


def test_a_finding_is_fixed_once_all_its_rows_pass(bench):
    update_baseline(bench, KNOWN)
    fixed = [row("clean"), row("close@1", "gave-up"), row("close@2", "gave-up")]
    assert not review(bench, fixed[:2]).fixed
    assert not review(bench, [*fixed[:2], KNOWN[2]], is_survey=True).fixed
    assert len(review(bench, fixed).fixed) == 1
    update_baseline(bench, fixed)
    assert review(bench, KNOWN).exit_status == 1


def test_an_update_from_some_rows_keeps_the_others(bench):
    update_baseline(bench, KNOWN)
    update_baseline(bench, [row("close@1", "gave-up")])
    baseline = load_baseline(bench.settings.baseline)
    assert ([each.rows for each in baseline.findings], baseline.right) == (
        [{"close@2": "false-success"}],
        {"clean"},
    )


def test_a_broken_bench_leaves_the_baseline_alone(bench):
    update_baseline(bench, [*KNOWN, row("split", "error")])
    assert not bench.settings.baseline.exists()


def test_the_baseline_holds_the_speed_of_each_bench(bench):
    update_baseline(bench, [timed(50_000)])
    assert review(bench, [timed(47_000)]).exit_status == 0
    assert [each.problem for each in review(bench, [timed(7000)]).new] == ["slower"]
    elsewhere = row("clean", body_bytes=7000, transfer_time=1.0, bench={"board": "mega"})
    assert review(bench, [elsewhere]).exit_status == 0


def test_known_findings_do_not_hide_a_doubt_or_a_broken_bench(bench):
    update_baseline(bench, [*KNOWN, row("split", "unclear")])
    assert review(bench, [*KNOWN, row("split", "unclear")]).exit_status == 2
    assert review(bench, [row("split", "unclear"), row("gzip", "crash")]).exit_status == 1
    assert review(bench, [row("split", "error"), row("gzip", "crash")]).exit_status == 3


@pytest.mark.parametrize(
    "content",
    [
        b"\xff",
        b"version = 2",
        b'sketch = "Logger"',
        b"version = 1\nright = 3",
        b"version = 1\nspeed = {uno = 3}",
        b'version = 1\nspeed = {uno = {clean = "3"}}',
        b"version = 1\nfinding = [{rows-hang = [1]}]",
        b"version = 1\nfinding = [{row = []}]",
    ],
)
def test_a_bad_baseline_is_refused_and_kept(bench, content):
    bench.settings.baseline.write_bytes(content)
    with pytest.raises(UsageError, match="baseline"):
        update_baseline(bench, KNOWN)
    assert bench.settings.baseline.read_bytes() == content


NASTY = "<b>&</b> ]]> ``` %0A, \x00\x1b[31m\udc80 ##[error]x"


@pytest.fixture
def nasty(tmp_path):
    bad = row(f"close@1 {NASTY}", "wrong-output", f"{NASTY}\n::warning::x\n````\n# y")
    place = SourceLine(tmp_path / "a,b:c.ino", 7, "f", "branch", 'if (a<b) x("```");')
    return Review((row("clean"), bad, row("split", "unclear")), (Finding((bad,), "cut", place),))


def test_any_row_name_survives_the_baseline(bench, nasty):
    update_baseline(bench, nasty.rows[:2])
    assert review(bench, nasty.rows[:2]).exit_status == 0


def test_junit_has_a_test_for_each_row(nasty):
    [suite] = ElementTree.fromstring(ci.junit(nasty, "survey").encode())
    assert (suite.get("tests"), suite.get("failures")) == ("3", "2")
    assert (suite[1].get("line"), suite[1][0].get("type")) == ("7", "wrong-output")
    assert "<b>&</b> ]]>" in suite[1][0].text


def test_markdown_keeps_foreign_text_in_its_block(nasty):
    outside = re.sub(r"(?ms)^(`{3,})text$.*?^ {0,3}\1`*$", "", ci.markdown(nasty, "survey"))
    assert all(line.startswith("##") for line in outside.splitlines() if line)
    assert "<" not in outside


def test_an_annotation_is_one_line_on_the_findings_line(nasty, tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    first, _ = ci.annotations(nasty)
    assert re.match(r"::error title=[^:,]*,file=a%2Cb%3Ac.ino,line=7::", first)
    assert first.isprintable()
    assert "%250A" in first


def test_a_sketch_cannot_give_commands_to_githubs_runner(nasty, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    assert not re.search(r"(?m)^\s*::|##\[", for_output(text.report(nasty)))


@pytest.mark.parametrize(("is_terminal", "no_color"), [(True, ""), (True, "1"), (False, "")])
def test_colour_is_for_terminals_that_want_it(nasty, monkeypatch, is_terminal, no_color):
    monkeypatch.setattr("sys.stdout.isatty", lambda: is_terminal)
    monkeypatch.setenv("NO_COLOR", no_color)
    output = for_output(text.report(nasty))
    assert ("\x1b" in output) == (is_terminal and not no_color)
    assert all(line.isprintable() for line in unstyle(output).splitlines())


def test_reports_are_replaced_and_other_files_are_not(nasty, tmp_path):
    reports = Reports(*(tmp_path / "new" / name for name in "abc"), update_baseline=False)
    reports.write(nasty, "survey")
    reports.refuse_bad_input(Settings())
    page = reports.html.read_text()
    assert "<b>&</b>" not in page
    assert "<b>&</b>" in html.unescape(page)
    reports.html.write_text("<p>The page to serve")
    with pytest.raises(UsageError, match="would replace"):
        reports.refuse_bad_input(Settings())
