"""How long it takes to find a bug: python -m benchmarks.finding [SKETCH]

SKETCH is a folder whose sketch saves the page as DATA.TXT, with `libraries` beside it; by default
the tutorial's.

docs/benchmarks.md gives the method. The exit status is 1 if a target is missed.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.board import Figure, MeasuringBench
from rig.pages import load_page
from rig.paths import bundled
from rig.settings import Settings

_EXPLORED, _EDITS, _DOWNLOADS = 300, 3, 5
_SIZE, _SIZE_IN_16_BITS = "entry->size = size;", "entry->size = static_cast<uint16_t>(size);"


def seconds_of(folder: Path, *arguments: object, statuses: tuple[int, ...] = (0,)) -> float:
    """Wall time of a whole command, as its user waits for it."""
    command = list(map(str, [Path(sys.executable).with_name("tagrig"), *arguments]))
    started = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode not in statuses:
        raise RuntimeError(done.stdout + done.stderr)
    return time.perf_counter() - started


def sketch_figures(folder: Path, original: Path) -> Iterator[Figure]:
    shutil.copytree(original.parent / "libraries", folder / "libraries")
    sketch = shutil.copytree(original, folder / original.name)
    options = ["--sketch", sketch, "--output=card:DATA.TXT"]
    survey = seconds_of(folder, "survey", *options, statuses=(0, 1))
    yield Figure("a survey with its first build, s", survey, most=120)
    times = []
    for edit in range(_EDITS):
        with (sketch / f"{sketch.name}.ino").open("a") as source:
            source.write(f"\nvolatile char edit{edit} __attribute__((used));\n")
        times.append(seconds_of(folder, "check", "sample:3000", "--rate=max", *options))
    yield Figure("from a one-line edit to the verdict, s", statistics.median(times), most=5)


def exploring_figure(folder: Path) -> Figure:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        seconds = seconds_of(folder, "check", "--explore", _EXPLORED)
    finally:
        os.sched_setaffinity(0, cores)
    return Figure("explored plans a second, on one core", _EXPLORED / seconds, least=10)


def shrinking_figure(folder: Path) -> Figure:
    project = shutil.copytree(bundled("arduino"), folder / "size-16-bit")
    writer = project / "src/storage/page_writer.cpp"
    writer.write_text(writer.read_text().replace(_SIZE, _SIZE_IN_16_BITS))
    (folder / "large.html").write_text("<p>" + "A line of text. " * 12_000)
    command = ["check", "large.html", "--rate=max", "--project", project, "--shrink"]
    seconds = seconds_of(folder, *command, "--shrink-budget=10m", statuses=(1,))
    return Figure("shrinking a bug that needs 65,536 bytes, s", seconds, most=120)


def coverage_figure(folder: Path) -> Figure:
    page = load_page(bundled("fixtures/pages/encyclopedia.html"))
    with (
        MeasuringBench(Settings()) as plain,
        MeasuringBench(Settings(coverage=folder / "coverage")) as covered,
    ):
        ratios = [
            covered.measure([page], profile=False).wall_time
            / plain.measure([page], profile=False).wall_time
            for _ in range(_DOWNLOADS)
        ]
    return Figure("coverage slows a download by, %", 100 * (statistics.median(ratios) - 1), most=30)


def main() -> int:
    sketch = Path(sys.argv[1]).resolve() if sys.argv[1:] else bundled("examples/Logger")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        others = coverage_figure, exploring_figure, shrinking_figure
        figures = [*sketch_figures(folder, sketch), *(measure(folder) for measure in others)]
    print(*figures, sep="\n")
    return 1 if any(figure.is_missed for figure in figures) else 0


if __name__ == "__main__":
    sys.exit(main())
