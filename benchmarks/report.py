"""How long the report takes on a year of made-up nights: python -m benchmarks.report"""

import argparse
import json
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from rig.console import Console
from rig.report import write_report
from rig.report.record import NAME_FORMAT, BenchFacts, Night, Outcome, SweepPoint, save_night

_TIMELINE = [
    {"time": n / 50, "attempt": 1, "event": event, "offset": 512 * n, "acked": 512 * n}
    for n, event in enumerate(["request", *["write"] * 100, "stall", *["write"] * 100, "done"])
]


def write_night(folder: Path, day: int, tests: int, failures: int) -> None:
    started = datetime(2025, 1, 1, 2, tzinfo=UTC) + timedelta(days=day)
    run = folder / started.strftime(NAME_FORMAT)
    (run / "check").mkdir(parents=True)
    (run / "check/timeline.json").write_text(json.dumps(_TIMELINE))
    bench = BenchFacts(board="uno", build_id=f"{day:08x}", flash=20_000 + day, static_ram=900)
    night = Night(started, day, 7200, f"{day:040x}", bench, finished=True, top_rate=90e3 + day)
    night.sweep = [SweepPoint("big.html", 1e4 * n, min(1e4 * n, 9e4), True) for n in range(1, 31)]
    for number in range(tests):
        name = f"tests/board/test_pages.py::test_page[page{number}.html-20k]"
        outcome = Outcome(name, "suite", "passed", check="check")
        if (number + day * failures) % tests < failures:
            outcome.verdict, outcome.message = "failed", "the download timed out"
        night.outcomes.append(outcome)
    save_night(night, run)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nights", type=int, default=365)
    parser.add_argument("--tests", type=int, default=400)
    parser.add_argument("--failures", type=int, default=5, help="a night")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for day in range(given.nights):
            write_night(folder, day, given.tests, given.failures)
        start, processor = time.perf_counter(), time.process_time()
        write_report(folder, folder / "report.html", Console())
        wall, processor = time.perf_counter() - start, time.process_time() - processor
        print(
            f"{given.nights} nights of {given.tests} tests, {given.failures} failing: "
            f"{wall:.1f} s ({processor:.1f} s of CPU), "
            f"{(folder / 'report.html').stat().st_size / 1e6:.1f} MB"
        )


if __name__ == "__main__":
    main()
