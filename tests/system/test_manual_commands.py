"""The commands behind a `$` in the manual end as it says, and print the lines that it shows."""

import contextlib
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from tests.samples import ROOT
from tests.system.standin import TAGRIG, run, started, tagrig_virtual

# A command with its output, or a file for the reader to save.
STEP = re.compile(
    r"^    \$ (?P<command>.*)\n(?P<shown>(?:    (?!\$).*\n)*)"
    r"|^Save this test as `(?P<name>.*?)`[^:]*:\n\n```\w+\n(?P<text>(?s:.*?))```",
    re.MULTILINE,
)
PAGES = {
    path.stem: list(STEP.finditer(text))
    for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if "\n    $ " in (text := path.read_text())
}
# Only the long run has these, so no later command may need what they leave.
SLOW = re.compile(
    r"tagrig (soak|fuzz|nightly|doctor|survey (?!--sketch Logger|.*--only))"
    r"|--over latency|--tagrig-sketch"
)
POLLER = ROOT / "benchmarks/bug_lines/Poller"
# The reader's own sketch, on pages that need another than the poller.
SKETCHES = {"speed": ROOT / "tests/sketches/known/Prices", "field": ROOT / "examples/Logger"}


def plain(text):
    return " ".join(text.split())


def make_readers_folder(page, folder):
    shutil.copytree(ROOT / "examples", folder / "examples")
    for libraries in ("examples/libraries", "tests/sketches/known/libraries"):
        shutil.copytree(ROOT / libraries, folder / "libraries", dirs_exist_ok=True)
    shutil.copy(POLLER / "page.json", folder)
    shutil.copy(ROOT / "tests/data/nginx.pcap", folder / "capture.pcap")
    [sketch] = SKETCHES.get(page, POLLER).glob("*.ino")
    aimed = sketch.read_text().replace('"weather.example.com", 80', "TAGRIG_HOST, TAGRIG_PORT")
    (folder / "MySketch").mkdir()
    (folder / "MySketch/MySketch.ino").write_text(aimed)
    run(["git", "init", "-q"], folder).expect(0)


def on_loopback(commands, folder, resources):
    """What plays the reader's connected board, and the server in the field."""
    stand_ins = {}
    if "port auto" in commands:
        board = resources.enter_context(tagrig_virtual())
        stand_ins["port auto"] = f"port {board.port}"
    if "http://example.org/page.json" in commands:
        serve = [*TAGRIG, "serve", "page.json", "--rate=100", "--listen=127.0.0.1:0"]
        server = resources.enter_context(started(serve, folder))
        url = re.search(r"http://127\.0\.0\.1:\S+", server.stdout.readline())[0]
        stand_ins["http://example.org/page.json"] = url
    return stand_ins


def runs():
    for page, steps in PAGES.items():
        is_slow = [bool(SLOW.search(step["command"] or "")) for step in steps]
        if not all(is_slow):
            quick = [step for step, slow in zip(steps, is_slow, strict=True) if not slow]
            yield pytest.param(page, quick, id=page)
        if any(is_slow):
            yield pytest.param(page, steps, id=f"{page}-whole", marks=pytest.mark.long)


@pytest.mark.timeout(1200)
@pytest.mark.parametrize(("page", "steps"), list(runs()))
def test_the_commands_of_a_page(page, steps, tmp_path):
    make_readers_folder(page, tmp_path)
    folder, path = tmp_path, f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    with contextlib.ExitStack() as resources:
        stand_ins = on_loopback("".join(step[0] for step in steps), folder, resources)
        for step in steps:
            command = step["command"]
            if not command:
                (folder / step["name"]).write_text(step["text"])
                continue
            if command.startswith("cd "):
                folder /= command.removeprefix("cd ")
                continue
            for written, played in stand_ins.items():
                command = command.replace(written, played)
            status = int(command.partition("# exit status ")[2] or 0)
            output = run(["sh", "-c", command], folder, PATH=path).expect(status).output
            if command.startswith("tagrig survey"):
                assert len(output.splitlines()) <= 30, output
            for line in step["shown"].splitlines():
                assert plain(line.removesuffix("...")) in plain(output), output


def test_every_job_has_commands():
    assert set(PAGES) >= {"README", "tutorial", "sketches", "connected", "speed", "ci", "field"}
