"""A survey as a team runs it: with a baseline, in CI, and as pytest's tests."""

import json
import shutil
from xml.etree import ElementTree

import pytest

from tests.samples import ROOT
from tests.system.standin import User

BREAK = "if (count > 0 && !client.available()) break;"
ROWS = ["--only=clean", "--only=rate 2k", "--only=status:503"]
ROW_TEST = "def test_survey(tagrig, tagrig_row):\n    tagrig.check_row(tagrig_row)\n"


@pytest.fixture
def user(tmp_path):
    user = User(shutil.copytree(ROOT / "examples", tmp_path / "mine"))
    user.write("tagrig.toml", 'sketch = "Logger"\nbaseline = "known.toml"\n')
    return user


def edit(user, old, new):
    source = user.folder / "Logger/Logger.ino"
    assert old in source.read_text()
    source.write_text(source.read_text().replace(old, new))


@pytest.mark.timeout(400)
def test_a_baseline_lets_only_new_findings_fail(user):
    user.tagrig("survey", *ROWS, "--update-baseline").expect(0, "known: ")
    written = (user.folder / "known.toml").read_text()
    edit(user, BREAK, "")
    edit(user, "if (atoi(line + 9) != 200)", "\n\n  if (atoi(line + 9) < 200)")
    github = {"GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": str(user.folder.parent)}
    done = user.tagrig("survey", *ROWS, "--json", "--junit=out/junit.xml", **github)
    done.expect(1, "file=mine/Logger/Logger.ino,line=37::")
    printed = json.JSONDecoder().raw_decode(done.output, done.output.index("{\n"))[0]
    [finding] = printed["findings"]
    assert (finding["rows"], finding["known"]) == (["status:503"], False)
    assert (finding["place"]["function"], finding["place"]["line"]) == ("download", 37)
    assert [list(each["rows"]) for each in printed["fixed"]] == [["rate 2k"]]
    [suite] = ElementTree.parse(user.folder / "out/junit.xml").getroot()
    assert (suite.get("tests"), suite.get("failures")) == ("3", "1")
    assert (user.folder / "known.toml").read_text() == written


@pytest.mark.timeout(400)
def test_each_row_is_a_test(user):
    user.write("test_it.py", ROW_TEST)
    user.write("known.toml", 'version = 1\n[[finding]]\nrows-wrong-output = ["rate 2k"]\n')
    user.pytest("-v", "-k", "clean or rate_2k] or segment or millis_wraps").expect(
        1,
        "test_survey[clean] PASSED",
        "test_survey[rate_2k] XFAIL",
        "test_survey[segment:1] FAILED",
        "test_survey[millis_wraps] SKIPPED",
        "in download",
    )
