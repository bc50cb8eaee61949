"""From a planted bug to a saved case: explore, replay, shrink, and test again."""

import re
import shlex

import pytest

from rig.case import load_case
from tests.mutants.variants import broken_project
from tests.samples import numbered_page
from tests.system.standin import User


@pytest.mark.timeout(400)
@pytest.mark.long
def test_a_bug_that_needs_a_cut_reference_is_found_and_shrunk(tmp_path):
    user = User(tmp_path)
    broken = ["--project", broken_project("reference-cut", tmp_path / "broken")]
    cache = {"TAGRIG_CACHE": tmp_path / "cache"}
    # Only a cut inside the one reference shows the bug, and a plain download has none.
    lines = numbered_page(3000).decode().replace("&amp;", "and")
    user.write("pages/list.html", f"<h1>Fish &amp; chips</h1>{lines}")
    user.tagrig("check", "pages", "--rate", "max", *broken, **cache).expect(0, "flashing build")

    found = user.tagrig("check", "pages", "--explore", 100, "--shrink", *broken, **cache)
    found.expect(1, "list.html:1:10", "shrunk to")
    replay = shlex.split(re.search("^replay: tagrig (.*)", found.output, re.MULTILINE)[1])
    user.tagrig(*replay, **cache).expect(1, "list.html:1:10")

    (saved,) = tmp_path.glob("pages/*.case")
    case = load_case(saved)
    assert case.page.body.strip() == b"&amp;"
    assert [fault.name for fault in case.faults] == ["split"]

    user.write("test_mine.py", "def test_page(tagrig, tagrig_case):\n    tagrig.check(tagrig_case)")
    mine = ["--tagrig-pages=pages", "--tagrig-rate=max"]
    failing = user.pytest(*mine, "--tagrig-project=broken", **cache)
    failing.expect(1, f"test_page[{saved.name}]", "1 failed, 1 passed")
    user.pytest(*mine).expect(0, "2 passed")
