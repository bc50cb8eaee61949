"""The firmware's speed and size on the virtual Uno, with a profile, and the rig's own speed.

    TAGRIG_CORPUS=DIR python -m benchmarks.board [PROJECT]

docs/benchmarks.md gives the method. The exit status is 1 if a target is missed.
"""

import os
import re
import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.stack import deepest_chain, depth
from rig.bench import Bench
from rig.build.firmware import build
from rig.build.project import open_project
from rig.case import Case
from rig.drivers.base import Driver
from rig.drivers.protocol import ReportingDriver
from rig.drivers.run import Run
from rig.errors import RigError
from rig.pages import SavedPage, find_pages, load_page, page_from_bytes
from rig.result import Result
from rig.settings import Settings

BENCHMARK_PAGES = (
    "gregoryszorc.com.python3.html",
    "blog.python.org.html",
    "github.blog.spiceland.html",
)
# 3% below 120.3 and 211.5 kB/s.
SPEED_TARGETS = {"w5100": 116.7, "w5500": 205.2}
LINE_RATE = 115_200 / 10
SMALL_TESTS = 21
PROFILE_ROWS = 14
# The compiler's helpers have other callers too, so this errs on the high side.
PARSER = re.compile(r"tagparse::|__tablejump")


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    least: float | None = None
    most: float | None = None

    @property
    def is_missed(self) -> bool:
        too_low = self.least is not None and self.value < self.least
        return too_low or (self.most is not None and self.value > self.most)

    def __str__(self) -> str:
        value = f"{self.value:,}" if isinstance(self.value, int) else f"{self.value:,.1f}"
        target = f"{self.least:,} or more" if self.least else ""
        target = f"{self.most:,} or less" if self.most else target
        return f"{self.name:62}{value:>8}  {target}{'  MISSED' * self.is_missed}".rstrip()


@dataclass
class Downloads:
    """Sums over some downloads, each from the request to the result."""

    results: list[Result] = field(default_factory=list)
    cycles: Counter[str] = field(default_factory=Counter)
    wall_time: float = 0
    cpu_time: float = 0

    @property
    def page_bytes(self) -> int:
        return sum(result.page_bytes for result in self.results)

    @property
    def kilobytes_a_second(self) -> float:
        return self.page_bytes / sum(result.transfer_time or 0 for result in self.results) / 1000

    @property
    def board_time(self) -> float:
        return sum(result.board_time or 0 for result in self.results)

    @property
    def parser_cycles_a_byte(self) -> float:
        return sum(n for name, n in self.cycles.items() if PARSER.match(name)) / self.page_bytes


class MeasuringBench(Bench):
    """Measures the download alone, without the reading back that follows it in a check."""

    _downloads: Downloads | None = None
    _profiling = False

    def check(self, page: SavedPage) -> Result:
        result = self.run(Case(page))
        if not result.passed:
            raise RigError(f"{page.name}: {result.message}")
        return result

    def measure(self, pages: list[SavedPage], *, profile: bool) -> Downloads:
        self.ready()
        downloads = self._downloads = Downloads()
        self._profiling = profile
        downloads.results = [self.check(page) for page in pages]
        self._downloads = None
        return downloads

    def use(self, driver: Driver) -> None:
        super().use(driver)
        assert isinstance(driver, ReportingDriver)
        download = driver.device.download

        def measured(*job: Any) -> Run:
            assert self.virtual
            if self._downloads and self._profiling:
                with self.virtual.profile() as cycles:
                    run = download(*job)
                self._downloads.cycles.update(demangled(cycles))
                return run
            wall, cpu = time.perf_counter(), cpu_clock()
            run = download(*job)
            if self._downloads:
                self._downloads.wall_time += time.perf_counter() - wall
                self._downloads.cpu_time += cpu_clock() - cpu
            return run

        vars(driver.device)["download"] = measured


def cpu_clock() -> float:
    """Seconds of CPU that this process and its child, the virtual board, have had."""
    children = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    nanoseconds = (int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) for pid in children)
    return time.process_time() + sum(nanoseconds) / 1e9


def demangled(cycles: dict[str, int]) -> Counter[str]:
    symbols = "\n".join(symbol.partition(".")[0] for symbol in cycles)
    names = subprocess.check_output(["avr-c++filt", "--no-params"], input=symbols, text=True)
    by_name: Counter[str] = Counter()
    for name, count in zip(names.splitlines(), cycles.values(), strict=True):
        by_name[name.replace("(anonymous namespace)::", "")] += count
    return by_name


def print_profile(shield: str, downloads: Downloads) -> None:
    print(f"\nUno + {shield.upper()}: cycles a byte, from the request to the result")
    rows = downloads.cycles.most_common(PROFILE_ROWS)
    total = downloads.cycles.total()
    for name, cycles in (*rows, ("the rest", total - sum(n for _, n in rows)), ("all", total)):
        print(f"  {name:40}{cycles / downloads.page_bytes:7.1f}")


def size_figures(bench: Bench, project: Path | None) -> Iterator[Figure]:
    elf = build(open_project(project)).elf
    assert bench.virtual and elf
    static = bench.description["static_ram"]
    stack = depth(deepest_chain(elf))
    yield Figure("Uno flash, bytes", bench.description["flash"])
    yield Figure(f"Uno RAM, bytes: {static:,} static + {stack} stack", static + stack)
    yield Figure("  the deepest stack that was seen", bench.virtual.peak_stack, most=stack)


def parser_figures(bench: MeasuringBench, usual: Downloads, corpus: Path) -> Iterator[Figure]:
    yield Figure("parser with its sink, cycles a byte", usual.parser_cycles_a_byte, most=35)
    worst, name = max(
        (bench.measure([load_page(path)], profile=True).parser_cycles_a_byte, path.name)
        for path in find_pages([corpus])
    )
    yield Figure(f"  at worst ({name})", worst, most=60)


def reading_figure(bench: MeasuringBench, page: SavedPage) -> Figure:
    assert bench.virtual
    bench.check(page)
    # Running ahead of the clock, the board would count the host's latency many times over.
    bench.virtual.pace("real")
    start = bench.virtual.now
    file = bench.client.read_file()
    assert file
    share = len(file.codes) / (bench.virtual.now - start) / LINE_RATE
    bench.virtual.pace("fast")
    return Figure("reading the card, % of the line rate", 100 * share, least=90)


def simulator_figures(bench: MeasuringBench, pages: list[SavedPage]) -> Iterator[Figure]:
    downloads = bench.measure(pages, profile=False)
    by_cpu, by_wall = (downloads.board_time / t for t in (downloads.cpu_time, downloads.wall_time))
    yield Figure("virtual board, times real time, by the CPU clock", by_cpu, least=2.5)
    yield Figure("  by the wall clock", by_wall)


def small_test_figures(bench: MeasuringBench) -> Iterator[Figure]:
    page = page_from_bytes(b"<p>A small page")
    wall_times, board_times = [], []
    for _ in range(SMALL_TESTS):
        start = time.perf_counter()
        board_times.append(bench.check(page).board_time or 0)
        wall_times.append(time.perf_counter() - start)
    yield Figure("a small test, ms of wall time", 1000 * statistics.median(wall_times), most=100)
    yield Figure("  its download, ms of board time", 1000 * statistics.median(board_times))


def measure_shield(shield: str, corpus: Path, project: Path | None) -> Iterator[Figure]:
    pages = [load_page(corpus / name) for name in BENCHMARK_PAGES]
    settings = Settings(board="uno", shield=shield, project=project, quirk=("card=fat16",))
    with MeasuringBench(settings) as bench:
        downloads = bench.measure(pages, profile=True)
        print_profile(shield, downloads)
        speed = downloads.kilobytes_a_second
        yield Figure(f"Uno + {shield.upper()}, kB/s", speed, least=SPEED_TARGETS[shield])
        if shield == "w5100":
            yield from parser_figures(bench, downloads, corpus)
            yield reading_figure(bench, pages[0])
            yield from simulator_figures(bench, pages)
            yield from small_test_figures(bench)
            yield from size_figures(bench, project)


def main() -> int:
    if not (corpus := os.environ.get("TAGRIG_CORPUS")):
        print("Skipped: TAGRIG_CORPUS is not set")
        return 0
    project = Path(sys.argv[1]) if sys.argv[1:] else None
    figures = [
        figure
        for shield in reversed(SPEED_TARGETS)
        for figure in measure_shield(shield, Path(corpus, "pages"), project)
    ]
    print("", *figures, sep="\n")
    return 1 if any(figure.is_missed for figure in figures) else 0


if __name__ == "__main__":
    sys.exit(main())
