"""The experiments that show how to read firmware, and keeping them with the image."""

import contextlib
import hashlib
import pickle
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path

import rig
from rig.atomic import write_atomically
from rig.case import Case
from rig.case.variants import variants_of
from rig.check.learning.inference import learn
from rig.check.reference import ControlRuns, Options, Reference
from rig.drivers.base import Waiting
from rig.drivers.run import Run
from rig.paths import cache_folder, remove
from rig.server import parse_fault
from rig.server.sample_page import grown, sample_page

CLEAN_ROUNDS = 3
# The first shows a count of whole seconds; the second is for firmware that does not wait so long.
_DELAYS = ("1.37s", "137ms")
_REFRAMINGS = ("no-length", "chunked:7-40", "segment:20-60")
_SHORT_PAGE, _LARGEST_REFRAMED, _PADDING = 200, 20_000, 64
# For a pin that goes to a safe state only after some rounds without a server.
_REFUSED_ROUNDS, _LONGEST_REFUSAL, _SHORTEST_REFUSAL = 200, 1260.0, 8.0
_KEPT = 200
Runner = Callable[[Case, Waiting], Run]


def run_controls(run: Runner, case: Case, options: Options, exploring: Waiting) -> ControlRuns:
    """`case` has no faults. Each experiment is left out where it could show nothing."""
    runs = ControlRuns(run(case, exploring))
    reference = learn(runs, options)
    if reference.is_broken:
        return runs

    def under(*faults: str) -> Run:
        faulty = replace(case, faults=tuple(map(parse_fault, faults)))
        return run(faulty, reference.waiting_for(faulty, is_control=True))

    for variant in variants_of(case):
        runs = replace(
            runs,
            other_pages=(*runs.other_pages, run(variant, reference.waiting_for(variant, True))),
        )
        if len(case.page.body) > _SHORT_PAGE and learn(runs, options).only_copies:
            break
    if not runs.clean.report:
        runs = _with_failures(runs, reference, run, under)
    elif learn(runs, options).only_copies:
        return runs
    for delay in _DELAYS:
        later = under(f"delay:{delay}/all", "other-headers")
        runs = replace(runs, later=(*runs.later, later))
        if (reference := learn(runs, options)).has_taught(later):
            break
    if reference.follows_page and reference.claims and reference.claims.successes:
        runs = replace(runs, paused=under("stall@0:600ms/all"))
    if reference.has_details and len(case.page.body) <= _LARGEST_REFRAMED:
        runs = replace(runs, reframed=tuple(under(f"{each}/all") for each in _REFRAMINGS))
    if not reference.is_exact and grown(case.page, size := len(case.page.body) + _PADDING):
        runs = replace(
            runs, padded=run(replace(case, size=size), reference.waiting_for(case, True))
        )
    if not reference.outputs:
        other = replace(case, page=sample_page(300 if len(case.page.body) != 300 else 400))
        runs = replace(runs, sample=run(other, reference.waiting_for(other, True)))
    return runs


def _with_failures(
    runs: ControlRuns, reference: Reference, run: Runner, under: Callable[..., Run]
) -> ControlRuns:
    """A sketch that repeats meets each failure after a good round, when it has state to lose."""
    rhythm, case = reference.rhythm, runs.clean.case
    number = 2 if rhythm.gaps else 1
    attempts = [rhythm.attempt(number, request + 1) for request in range(rhythm.requests)]
    has_state = any(event.kind in ("pin", "display") for event in runs.clean.events)
    rounds = _REFUSED_ROUNDS if has_state else 1.5
    length = max(
        min(rounds * rhythm.period, _LONGEST_REFUSAL), 1.5 * rhythm.period, _SHORTEST_REFUSAL
    )
    refused = []
    for attempt in dict.fromkeys((1, attempts[0])):
        refusing = replace(case, faults=(parse_fault(f"refuse:24h/{attempt}"),))
        until = (
            rhythm.first_at
            + (length if attempt > 1 else 0)
            + max(reference.linger, _SHORTEST_REFUSAL)
        )
        refused.append(run(refusing, replace(reference.waiting_for(refusing, True), until=until)))
    return replace(
        runs,
        refused=tuple(refused),
        closed=tuple(under(f"close@head+0/{attempt}") for attempt in attempts[:4]),
        error=under(f"status:404/{attempts[0]}", "error-page"),
    )


def cached(key: Iterable[object], make: Callable[[], ControlRuns], options: Options) -> Reference:
    """`key` is all that the runs depend on, but the rig. Only those that went well are kept."""
    digest = hashlib.sha256(pickle.dumps((_rigs_version(), *map(repr, key)))).hexdigest()[:24]
    path = cache_folder("controls") / digest
    with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
        return learn(pickle.loads(path.read_bytes()), options)
    reference = learn(runs := make(), options)
    if not (reference.is_broken or reference.flaw or any(run.error for run in runs)):
        with contextlib.suppress(OSError):
            write_atomically(path, pickle.dumps(runs))
            for old in sorted(path.parent.iterdir(), key=lambda p: -p.stat().st_mtime)[_KEPT:]:
                remove(old)
    return reference


@cache
def _rigs_version() -> list[tuple[int, int]]:
    sources = sorted(Path(rig.__file__).parent.rglob("*.[pc]*"))
    stats = (path.stat() for path in sources if path.suffix in (".py", ".c"))
    return [(stat.st_size, stat.st_mtime_ns) for stat in stats]
