"""How long users wait: python -m benchmarks.long_runs [soak[=HOURS[=WAYS]]] [survey] [edit]

It runs the real commands. Their CPU seconds include the compiler and the virtual boards; the wall
time counts only on a quiet machine. It uses the sketchbook in ARDUINO_DIRECTORIES_USER, or else
the tests' stand-in libraries. It needs Linux.
"""

import contextlib
import json
import os
import random
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
SKETCHES = HERE.parent / "tests" / "sketches"
WAYS = {"d": "delay()", "m": "millis()", "p": "millis(), maintain() and server.available()"}
PAGES = {"Saver": [], "Poller": ["Poller/page.json"], "Uploader": []}
_TAGRIG = [sys.executable, "-c", "from rig.cli import main; main()"]


def measure(label: str, folder: Path, *words: str) -> tuple[Any, list[int]]:
    """The command's JSON, and the resident kilobytes of it and its board, once a second."""
    start, cpu, memory = time.monotonic(), _cpu_seconds(), []
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        command = [*_TAGRIG, *words, "--port=virtual", "--json"]
        with subprocess.Popen(command, cwd=folder, stdout=output, stderr=errors) as process:
            while process.returncode is None:
                memory.append(_resident(process.pid))
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(1)
        output.seek(0)
        errors.seek(0)
        printed = output.read() or sys.exit(errors.read().decode())
    figures = f"{_cpu_seconds() - cpu:7.1f} CPU s {time.monotonic() - start:7.1f} s"
    print(f"{figures}  exit {process.returncode}  {label}", flush=True)
    return json.loads(printed), memory


def soak(folder: Path, hours: str = "24", ways: str = "".join(WAYS)) -> None:
    (folder / "value.txt").write_text("{1234}\n")
    sketch = f"--sketch={SKETCHES / 'Veteran'}"
    for way in ways:
        words = ["soak", "value.txt", sketch, f"--send={way}60@0.1s", f"--for={hours}h"]
        printed, memory = measure(f"{hours} h of a round a minute, in {WAYS[way]}", folder, *words)
        half, end = (memory[int(share * len(memory))] / 1024 for share in (0.5, 0.9))
        print(f"{'':27}{printed['rounds']}; {half:.1f} MB halfway, {end:.1f} MB near the end")


def survey(folder: Path) -> None:
    for name, page in PAGES.items():
        words = ["survey", *page, f"--sketch={_edited(folder, name)}"]
        printed, _ = measure(f"a survey of the {name.lower()}, with its build", folder, *words)
        print(f"{'':27}{len(printed['rows'])} rows")


def edit(folder: Path) -> None:
    words = ["check", *PAGES["Poller"], "--rate=max", "--fault=close@50%", "--sketch=Poller"]
    for label in ("a first check", "a check after an edit"):
        _edited(folder, "Poller")
        measure(label, folder, *words)
    measure("the same check again", folder, *words)


def _edited(folder: Path, name: str) -> str:
    """A copy with another MAC address, so that neither its image nor its control runs are kept."""
    shutil.copytree(HERE / "bug_lines" / name, folder / name, dirs_exist_ok=True)
    source = folder / name / f"{name}.ino"
    mac = f"mac[] = {{2, {', '.join(map(str, random.randbytes(5)))}}}"
    source.write_text(re.sub(r"mac\[\] = \{.*\}", mac, source.read_text()))
    return name


def _cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _resident(pid: int) -> int:
    try:
        tasks = Path(f"/proc/{pid}/task").glob("*/children")
        children = [int(child) for task in tasks for child in task.read_text().split()]
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    except OSError:
        return 0
    return pages * resource.getpagesize() // 1024 + sum(map(_resident, children))


def main(*parts: str) -> None:
    os.environ.setdefault("ARDUINO_DIRECTORIES_USER", str(SKETCHES / "known"))
    parts_by_name: dict[str, Callable[..., None]] = {"soak": soak, "survey": survey, "edit": edit}
    with tempfile.TemporaryDirectory() as folder:
        for part in parts or ("soak", "survey", "edit"):
            name, *values = part.split("=")
            parts_by_name[name](Path(folder), *values)


if __name__ == "__main__":
    main(*sys.argv[1:])
