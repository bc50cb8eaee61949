"""The tutorial's commands, in its order, print the lines that it shows."""

import os
import re
import sys
from pathlib import Path

import pytest

from tests.samples import ROOT
from tests.system.standin import run

STEP = re.compile(r"^    \$ (.*)\n((?:    (?!\$).*\n)*)", re.MULTILINE)


def plain(text):
    """Columns, times and the number of rows may move."""
    return re.sub(r"\d+\.\d+ s|\d+ more", "", " ".join(text.split()))


@pytest.mark.timeout(400)
def test_the_tutorial(tmp_path):
    (tmp_path / "examples").mkdir()
    run(["cp", "-r", f"{ROOT}/examples/.", "examples"], tmp_path).expect(0)
    folder, path = tmp_path, f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    steps = STEP.findall((ROOT / "docs/tutorial.md").read_text())
    assert sum(command.startswith("tagrig") for command, _ in steps) >= 3
    for command, shown in steps:
        if command.startswith("cd "):
            folder /= command.removeprefix("cd ")
            continue
        fails = any(word in shown for word in ("wrong", "failed", "shrunk"))
        output = run(["sh", "-c", command], folder, PATH=path).expect(int(fails)).output
        if command.startswith("tagrig survey"):
            assert len(output.splitlines()) <= 30
            assert "1 finding in" in output, output
        for line in set(map(plain, shown.splitlines())) - {"..."}:
            assert line.strip() in plain(output), output
