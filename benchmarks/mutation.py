"""How many mechanical mutants of the firmware the board suite catches, and then the fuzzer."""

import argparse
import json
import os
import queue
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

from benchmarks.firmware_mutants import Mutant, built_image, original_image, shuffled_mutants

_ROOT = Path(__file__).parent.parent
_HARMLESS = tomllib.loads(Path(__file__).with_name("harmless_mutants.toml").read_text())
_NEAREST = {
    "tagparse": "markup",
    "storage": "card",
    "net": "ethernet",
    "protocol": "requests",
    "main": "requests",
}
_SUITE_TARGET, _FUZZ_TARGET = 0.9, 0.5

# For each mutant's name: the test that caught it, and the fuzzer's finding. Either may be empty.
Findings = dict[str, dict[str, str]]


def sample(seed: int, count: int, folder: Path) -> Iterator[Mutant]:
    """Mutants that compile, each to an image of its own."""
    images, candidates = {original_image(), None}, iter(shuffled_mutants(seed))
    while len(images) - 2 < count:
        if (image := built_image(mutant := next(candidates), folder)) not in images:
            images.add(image)
            yield mutant


def first_failing_test(project: Path, mutated_file: str) -> str:
    """The nearest tests run first, since most mutants then end within seconds."""
    near = next((test for place, test in _NEAREST.items() if place in mutated_file), "replies")
    first = f"tests/board/test_{near}.py"
    return _failure(project, first) or _failure(project, "tests/board", f"--ignore={first}")


def _failure(project: Path, *tests: str) -> str:
    report = project.with_suffix(".xml")
    command = ["pytest", *tests, "--exitfirst", "-p", "no:cacheprovider"]
    done = _run([*command, f"--tagrig-project={project}", f"--junitxml={report}"])
    for case in ElementTree.parse(report).iter("testcase"):
        for problem in (*case.iter("failure"), *case.iter("error")):
            return f"{case.get('name')}: {problem.get('message', '')[:200]}"
    if done.returncode:
        raise RuntimeError(done.stdout + done.stderr)
    return ""


def fuzzed_failure(project: Path, budget: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        command = ["tagrig", "fuzz", f"--project={project}", f"--budget={budget}"]
        places = [f"--corpus={folder}/corpus", f"--save-in={folder}"]
        done = _run([*command, *places, "--shrink-budget=1s", "--json"])
    if not done.stdout:
        raise RuntimeError(done.stderr)
    failure = json.loads(done.stdout)["failure"]
    return str(failure["message"][:200]) if failure else ""


def _run(command: list[str]) -> subprocess.CompletedProcess[str]:
    program = Path(sys.executable).with_name(command[0])
    return subprocess.run([program, *command[1:]], cwd=_ROOT, capture_output=True, text=True)


def measure(given: argparse.Namespace, folder: Path) -> Findings:
    known: Findings = json.loads(given.results.read_text()) if given.results.exists() else {}
    projects: queue.Queue[Path] = queue.Queue()
    for job in range(given.jobs):
        projects.put(folder / f"job-{job}")

    def judge(mutant: Mutant) -> tuple[Mutant, dict[str, str]]:
        if mutant.name in _HARMLESS:
            return mutant, {"suite": ""}
        found, project = dict(known.get(mutant.name, {})), projects.get()
        try:
            if "suite" not in found:
                mutant.write_project(project)
                found["suite"] = first_failing_test(project, mutant.file)
        finally:
            projects.put(project)
        return mutant, found

    findings: Findings = {}

    def record(mutant: Mutant, found: dict[str, str]) -> None:
        print(f"{_fate(mutant.name, found):9}{mutant.name}", flush=True)
        findings[mutant.name] = found
        given.results.write_text(json.dumps(known | findings, indent=1))

    survivors = []
    with ThreadPoolExecutor(given.jobs) as pool:
        for mutant, found in pool.map(judge, sample(given.seed, given.count, folder / "sample")):
            record(mutant, found)
            if _fate(mutant.name, found) == "missed" and "fuzz" not in found:
                survivors.append(mutant)
    # One at a time, for the fuzzer uses every core.
    for mutant in survivors if given.fuzz else []:
        mutant.write_project(project := folder / "survivor")
        record(mutant, {"suite": "", "fuzz": fuzzed_failure(project, given.fuzz)})
    return findings


def _fate(name: str, found: dict[str, str]) -> str:
    if found["suite"] or found.get("fuzz"):
        return "suite" if found["suite"] else "fuzz"
    return "harmless" if name in _HARMLESS else "missed"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=5)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--fuzz", default="2m", help="for each survivor; '' leaves it out")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--results", type=Path, help="a file to keep them in, and to go on from")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        given.results = given.results or Path(folder, "results.json")
        fates = Counter(_fate(*each) for each in measure(given, Path(folder)).items())
    survivors = fates["fuzz"] + fates["missed"]
    harmful = fates["suite"] + survivors
    print(
        f"{fates.total()} mutants, {fates['harmless']} of them harmless. Of the other {harmful} "
        f"the suite catches {fates['suite']}, and of the remaining {survivors} fuzzing finds "
        f"{fates['fuzz']}."
    )
    sys.exit(fates["suite"] < _SUITE_TARGET * harmful or fates["fuzz"] < _FUZZ_TARGET * survivors)


if __name__ == "__main__":
    main()
