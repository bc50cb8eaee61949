"""The sketches with known verdicts, through the command. The folder's README explains the keys."""

import json
import re
import shlex
import shutil
import tomllib

import pytest

from tests.samples import ROOT
from tests.system.standin import User

KNOWN = ROOT / "tests/sketches/known"
# tests/unit/test_verdicts.py judges saved runs of most others.
QUICK = ("TwoUrls", "Small", "TwoFiles", "Junk", "Reboots", "DebugCount", "LateClose", "GroupMac")
pytestmark = pytest.mark.timeout(400)


def listed(value):
    return value if isinstance(value, list) else [value]


def cases():
    for group in tomllib.loads((KNOWN / "cases.toml").read_text()).values():
        for case in group:
            marks = [] if case["run"].endswith(QUICK) else [pytest.mark.long]
            yield pytest.param(case, marks=marks, id=f"{case['run']} {case.get('bug', '')}".strip())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return shutil.copytree(KNOWN, tmp_path_factory.mktemp("known") / "sketchbook")


def printed(output):
    return json.JSONDecoder().raw_decode(output, output.index("{\n"))[0]


@pytest.mark.parametrize("case", list(cases()))
def test_a_known_verdict(folder, case):
    words = shlex.split(case["run"])
    if "bug" in case:
        name = words[words.index("--sketch") + 1]
        source = folder / name / f"{name}.ino"
        source.write_text(
            re.sub("#define BUG .*", f"#define BUG {case['bug']}", source.read_text())
        )
    done = User(folder).tagrig(*words, "--json")
    if "outcome" in case:
        found = printed(done.output)
        rows = [row for row in found.get("rows", []) if row["plan"] == case.get("row")]
        assert (found.get("results") or rows)[-1]["outcome"] in listed(case["outcome"])
    assert done.status in listed(case.get("exit", [0, 1, 2])), done.output
    assert re.search(case.get("says", ""), done.output, re.IGNORECASE)


@pytest.mark.long
@pytest.mark.parametrize(
    "survey",
    ["--sketch Size16", "--sketch Retry", "--sketch NoChunks", "pages/num.txt --sketch PollValue"],
)
def test_every_replay_ends_as_its_row_did(folder, survey):
    rows = printed(User(folder).tagrig("survey", *survey.split(), "--json").output)["rows"]
    bad = [row for row in rows if not row["passed"]]
    assert bad
    for row in bad:
        again = User(folder).tagrig(*shlex.split(row["replay"])[1:], "--json")
        [result] = printed(again.output)["results"]
        assert (result["outcome"], result["verdict"]) == (row["outcome"], row["result"]["verdict"])


def test_routes_serve_other_files_and_the_requests_are_kept(folder):
    User(folder).write(
        "test_routes.py",
        "def test_it(tagrig):\n"
        "    result = tagrig.check(b'the page itself, at any other path')\n"
        "    assert [each.path for each in result.requests] == ['/a', '/b']\n"
        "    assert result.requests[0].headers['host'] == 'example.com'\n"
        "    assert result.prints.index(b'the page itself') < result.prints.index(b'123456')\n",
    )
    options = "--tagrig-sketch=TwoUrls", "--tagrig-route=/b=pages/num.txt"
    User(folder).pytest("test_routes.py", *options).expect(0, "1 passed")
