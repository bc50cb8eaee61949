"""How well findings group and locate bugs: python -m benchmarks.bug_lines [SKETCH or BUG]...

Each bug of bugs.toml is planted alone, and the sketch is surveyed as a user would.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
LIBRARIES = HERE.parents[1] / "tests/sketches/known"


def findings_of(sketch: str, right: str = "", wrong: str = "") -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(HERE / sketch, Path(scratch, sketch))
        source = folder / f"{sketch}.ino"
        assert right in source.read_text(), right
        source.write_text(source.read_text().replace(right, wrong))
        pages = map(str, folder.glob("page.*"))
        done = subprocess.run(
            [
                Path(sys.executable).with_name("tagrig"),
                "survey",
                *pages,
                "--sketch",
                folder,
                "--json",
            ],
            env={"ARDUINO_DIRECTORIES_USER": str(LIBRARIES), **os.environ},
            capture_output=True,
            text=True,
        )
    assert done.stdout, done.stderr
    findings: list[dict[str, Any]] = json.loads(done.stdout)["findings"]
    return findings


def main(*words: str) -> None:
    counts: Counter[str] = Counter()
    for sketch, bugs in tomllib.loads((HERE / "bugs.toml").read_text()).items():
        chosen = [name for name in bugs if not words or {sketch, name} & set(words)]
        # What the sketch fails without the bug is not the bug's doing.
        before = {row for each in findings_of(sketch) for row in each["rows"]} if chosen else set()
        for name in chosen:
            function, right, wrong = bugs[name]
            found = [f for f in findings_of(sketch, right, wrong) if set(f["rows"]) - before]
            named = [each["place"] and each["place"]["function"] for each in found]
            print(f"{sketch} {name}, in {function}: {named}", flush=True)
            counts["found" if found else "not found"] += 1
            if found:
                counts["one finding"] += len(found) == 1
                verdicts = {function: "right function", None: "no line"}
                counts[verdicts.get(named[0], "wrong function")] += 1
    print(", ".join(f"{name}: {count}" for name, count in counts.items()))


main(*sys.argv[1:])
