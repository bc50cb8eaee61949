"""The stages that run as processes of their own: how to start one, and the fuzzer."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from rig import options
from rig.errors import BenchError
from rig.nightly.checks import StageWork
from rig.nightly.folders import CORPUS, FUZZ_LOG, FUZZ_RESULTS
from rig.report.record import Fuzzing, Outcome, from_json
from rig.settings import Settings

# For an interrupted child to release the board and write its results.
_GRACE = 30.0
_LOG_LINES = 15
# Starting the boards takes a part of it.
_SHORTEST = 30.0
# A failure that is found at the last moment is still shrunk, so the night can overrun by this.
_OVERRUN = 600.0


def shared_options(settings: Settings, prefix: str = "--") -> list[str]:
    """The options that give a child the same bench and retries."""
    takes_value = {f"--{option.name}": bool(option.metavar) for option in options.ALL}
    words, given = [], iter(settings.bench_options)
    for name in given:
        # Joined, or pytest would take a value that is a path for a test.
        words.append(name[2:] + (f"={next(given)}" if takes_value[name] else ""))
    words += [f"quirk={quirk}" for quirk in settings.quirk]
    words += [
        f"{option.name}={value}"
        for option in options.RETRIES
        if (value := getattr(settings, option.key)) != getattr(Settings, option.key)
    ]
    return [prefix + word for word in words]


def run_child(
    command: Sequence[str],
    deadline: float,
    log: Path,
    results: Path | None = None,
    variables: Mapping[str, str] | None = None,
) -> int | None:
    """Its exit status, or None if the deadline came first. `results` gets its standard output."""
    with contextlib.ExitStack() as files:
        errors = files.enter_context(log.open("wb"))
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=files.enter_context(results.open("wb")) if results else errors,
            stderr=errors,
            env={**os.environ, **(variables or {}), "PYTHONUNBUFFERED": "1"},
            # Or Ctrl-C would reach it twice, the second time while it writes its results.
            process_group=0,
        )
    try:
        return process.wait(max(0, deadline - time.monotonic()))
    except subprocess.TimeoutExpired:
        return None
    finally:
        _stop(process)


def end_of(log: Path) -> str:
    return "\n".join(log.read_text(errors="replace").strip().splitlines()[-_LOG_LINES:])


def _stop(process: subprocess.Popen[bytes]) -> None:
    try:
        process.send_signal(signal.SIGINT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_GRACE)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def run_fuzzing(work: StageWork) -> None:
    """`tagrig fuzz`, which goes on from the corpus of earlier nights."""
    night, run, settings, deadline = work.night, work.run, work.settings, work.deadline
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
        night.outcomes.append(Outcome(name, "fuzz", summary["verdict"], message, replay))
    elif unclear := summary["unclear"]:
        message, replay = unclear["message"], unclear["replay"]
        night.outcomes.append(Outcome("fuzz[unclear]", "fuzz", "unclear", message, replay))
