"""The night's last stage: `tagrig fuzz`, which goes on from the corpus of earlier nights."""

import json
import sys
import time
from pathlib import Path

from rig.errors import BenchError
from rig.nightly.children import end_of, run_child, shared_options
from rig.nightly.folders import CORPUS, FUZZ_LOG, FUZZ_RESULTS
from rig.report.record import Fuzzing, Night, Outcome, from_json
from rig.settings import Settings

# Starting the boards takes a part of it.
_SHORTEST = 30.0
# A failure that is found at the last moment is still shrunk, so the night can overrun by this.
_OVERRUN = 600.0


def run_fuzzing(night: Night, run: Path, settings: Settings, deadline: float) -> None:
    if (seconds := deadline - time.monotonic()) < _SHORTEST:
        night.notes.append("The budget left no time for fuzzing.")
        return
    command = [sys.executable, "-P", "-c", "from rig.cli import main; main()", "fuzz", "--json"]
    command += [f"--budget={seconds:.0f}", f"--seed={night.seed}", *shared_options(settings)]
    command += [f"--corpus={run.parent / CORPUS}", f"--save-in={run / 'fuzz'}"]
    command += ["--", *map(str, settings.pages)]
    status = run_child(command, deadline + _OVERRUN, run / FUZZ_LOG, run / FUZZ_RESULTS)
    try:
        summary = json.loads((run / FUZZ_RESULTS).read_bytes())
    except ValueError:
        ending = "outlasted the budget" if status is None else f"stopped with status {status}"
        raise BenchError(f"the fuzzer {ending}:\n{end_of(run / FUZZ_LOG)}") from None
    night.fuzzing = from_json(Fuzzing, summary)
    if failure := summary["failure"]:
        name, replay = f"fuzz[{Path(failure['case']).name}]", failure["replay"]
        message = failure["message"].replace(f"replay: {replay}", "").strip()
        night.outcomes.append(Outcome(name, "fuzz", "failed", message, replay))
