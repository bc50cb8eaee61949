"""How many of the bugs in benchmarks/planted a survey with no options finds, and at which line.

The sketches need the stock Ethernet, SD and LiquidCrystal libraries in the sketchbook.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

_PLANTED = Path(__file__).with_name("planted")


def survey(name: str, patch: Path | None, kept: Path) -> dict[str, Any]:
    """The survey's JSON, which is kept so that a run can be continued."""
    saved = kept / f"{patch.stem if patch else name}.json"
    if not saved.exists():
        with tempfile.TemporaryDirectory() as folder:
            sketch = shutil.copytree(_PLANTED / name, Path(folder, name))
            if patch:
                subprocess.run(["patch", "--quiet", "--input", patch], cwd=sketch, check=True)
            tagrig = Path(sys.executable).with_name("tagrig")
            pages = map(str, sketch.glob("page.*"))
            command = [str(tagrig), "survey", *pages, f"--sketch={sketch}", "--json"]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if not done.stdout:
            raise RuntimeError(done.stderr)
        saved.write_text(done.stdout)
    return dict(json.loads(saved.read_text()))


def failures(surveyed: dict[str, Any], known: set[str]) -> list[dict[str, Any]]:
    """Its findings that have a failing row which the sound sketch has not."""
    failing = {row["plan"] for row in surveyed["rows"] if row["result"]["verdict"] == "failed"}
    return [each for each in surveyed["findings"] if (failing - known) & set(each["rows"])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, help="a folder to keep them in, and to go on from")
    given = parser.parse_args()
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        (kept := given.results or Path(folder)).mkdir(exist_ok=True)
        for name in ("Saver", "Poller", "Uploader"):
            known = {row["plan"] for row in survey(name, None, kept)["rows"] if not row["passed"]}
            print(f"{name}: {', '.join(sorted(known)) or 'no row'} does not pass", flush=True)
            for patch in sorted(_PLANTED.glob(f"bugs/{name}*.patch")):
                functions = patch.read_text().splitlines()[1].split()[1:]
                found = failures(survey(name, patch.absolute(), kept), known)
                named = found[0]["place"]["function"] if found and found[0]["place"] else None
                counts.update(bugs=1, found=int(bool(found)), single=int(len(found) == 1))
                counts.update(["right" if named in functions else "wrong"] if named else [])
                print(f"{patch.stem}: {len(found)} findings, the first in {named}", flush=True)
    print(
        f"Of {counts['bugs']} bugs {counts['found']} are found, {counts['single']} as one finding. "
        f"The first finding names the right function for {counts['right']}, and a wrong one for "
        f"{counts['wrong']}."
    )


if __name__ == "__main__":
    main()
