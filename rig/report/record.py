"""The nights of a folder, and each one's `results.json`."""

import functools
import json
import re
import types
import typing
from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, field, fields, is_dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from rig.atomic import write_atomically
from rig.codes import Mismatch
from rig.console import counted
from rig.errors import EXIT_STATUSES, UsageError, worst_verdict

VERSION = 1
RESULTS = "results.json"
StageName = Literal["suite", "survey", "sweep", "latency", "soak", "explore", "fuzz", "night"]
# A failure is `known` if the baseline lists it.
NightVerdict = Literal["passed", "failed", "unclear", "error", "skipped", "known"]
NAME_FORMAT = "%Y-%m-%dT%H%M%SZ"
RUN_NAME = re.compile(r"(\d{4}-\d\d-\d\dT\d{6}Z)(?:-(\d+))?")

# Those after the suite, which can be left out.
LATER_STAGES = typing.get_args(StageName)[1:-1]


class DamagedRecord(ValueError):
    """Its text completes a sentence about the run folder."""


@dataclass
class Outcome:
    """A test, a check of a later stage, or (stage `night`) a step that could not run."""

    id: str
    stage: StageName
    verdict: NightVerdict
    message: str = ""
    replay: str = ""
    mismatch: Mismatch | None = None
    # The saved check that tells most about it, relative to the run folder.
    check: str | None = None
    # What has become worse than is usual on this bench, in a few words.
    regression: str = ""
    # The title of the survey's finding. Rows that share it fail for one reason.
    finding: str = ""
    # The firmware got the page. Giving up can pass too.
    is_right: bool = False

    def __post_init__(self) -> None:
        if self.check and (self.check.startswith("/") or ".." in self.check.split("/")):
            raise DamagedRecord(f"{self.check!r} is outside the run folder")

    def add_evidence(self, check: Mapping[str, Any]) -> None:
        """Take the replay command and the diff from the result of the failed check behind it."""
        told = [f"replay: {check['replay']}", check["replay"]] if check["replay"] else []
        self.replay = check["replay"] or self.replay
        if check["mismatch"]:
            self.mismatch = from_json(Mismatch, check["mismatch"])
            told.append(str(self.mismatch))
        # The message keeps only what these fields do not say.
        for text in told:
            self.message = self.message.replace(text, "")
        self.message = self.message.strip()


@dataclass
class SweepPoint:
    page: str
    offered: float | None
    achieved: float | None
    passed: bool
    # From the slowest repeat to the fastest, as a share of their median.
    spread: float | None = None
    page_bytes: int | None = None


@dataclass
class UsualSpeed:
    """Of one page at one offered rate, on the last nights that were no regression."""

    page: str
    offered: float | None
    nights: list[float]
    spreads: list[float] = field(default_factory=list)
    best: float = 0.0
    page_bytes: int | None = None

    def __post_init__(self) -> None:
        if not (self.nights and all(self.nights)):
            raise DamagedRecord(f"{self.page!r:.40} has no usual speed")


@dataclass
class Usual:
    # The ids of the outcomes that have been right.
    right: list[str] = field(default_factory=list)
    speeds: list[UsualSpeed] = field(default_factory=list)
    # What the baseline file held, so that a change in it shows.
    baseline_right: list[str] = field(default_factory=list)
    baseline_speed: float = 0.0


@dataclass
class LatencyPoint:
    """`window` is in bytes, and `latency` is the round trip in seconds."""

    window: int | None
    latency: float
    achieved: float | None
    passed: bool


@dataclass
class CoveredFile:
    name: str
    lines_run: int
    lines: int
    # The user's code, not a library's. The first nights did not say.
    is_own: bool | None = None


@dataclass
class Fuzzing:
    cases: int
    branches: int
    # The cases of the corpus that reach them.
    kept: int


@dataclass
class ResourcePoint:
    """As a round of the soak connects. Sizes are bytes."""

    round: int
    time: float
    heap_used: int
    largest_free_block: int
    stack_peak: int
    sockets: int


@dataclass
class RoundCount:
    outcome: str
    rounds: int


@dataclass
class Soaking:
    """Times are seconds on the board's clock."""

    seconds: float
    rounds: list[RoundCount]
    faults: int
    outages: int
    resets: int
    trend: list[ResourcePoint]
    warnings: list[str] = field(default_factory=list)


@dataclass
class SurveyRow:
    plan: str
    outcome: str
    passed: bool


@dataclass
class BenchFacts:
    name: str | None = None
    port: str | None = None
    virtual: bool = False
    board: str | None = None
    shield: str | None = None
    build_id: str | None = None
    flash: int | None = None
    static_ram: int | None = None

    @property
    def label(self) -> str:
        """Nights are compared only if this is the same."""
        kind = ", ".join(part for part in (self.board, self.shield) if part) or "board"
        kind = f"virtual {kind}" if self.virtual else kind
        return f"{self.name} ({kind})" if self.name else kind


@dataclass
class Night:
    started: datetime
    seed: int
    budget: float
    commit: str | None = None
    bench: BenchFacts | None = None
    finished: bool = False
    seconds: float = 0.0
    outcomes: list[Outcome] = field(default_factory=list)
    # Explored plans that pass are only counted: a night has thousands.
    explored: int = 0
    sweep: list[SweepPoint] = field(default_factory=list)
    saturates_at: float | None = None
    top_rate: float | None = None
    peak_stack: int | None = None
    notes: list[str] = field(default_factory=list)
    survey: list[SurveyRow] = field(default_factory=list)
    latency: list[LatencyPoint] = field(default_factory=list)
    coverage: list[CoveredFile] = field(default_factory=list)
    fuzzing: Fuzzing | None = None
    soak: Soaking | None = None
    # What this night was compared with.
    usual: Usual | None = None

    def __post_init__(self) -> None:
        # The first nights counted a skipped row as passed, and all source files alike.
        skipped = {f"survey[{row.plan}]" for row in self.survey if row.outcome == "skipped"}
        for outcome in self.outcomes:
            if outcome.verdict == "passed" and outcome.id in skipped:
                outcome.verdict = "skipped"
        is_sketch = any(file.name.endswith(".ino") for file in self.coverage)
        for file in self.coverage:
            if file.is_own is None:
                file.is_own = file.name.endswith(".ino") or not is_sketch

    @property
    def percent_covered(self) -> float | None:
        """Of the user's own code."""
        own = [file for file in self.coverage if file.is_own]
        lines = sum(file.lines for file in own)
        return 100 * sum(file.lines_run for file in own) / lines if lines else None

    @property
    def regressions(self) -> list[Outcome]:
        """Those of speed first."""
        found = (outcome for outcome in self.having("failed") if outcome.regression)
        return sorted(
            found, key=lambda outcome: not outcome.is_right and not outcome.id.startswith("speed[")
        )

    def note_stack(self, peak: int | None) -> None:
        self.peak_stack = max(filter(None, (self.peak_stack, peak)), default=None)

    def having(self, verdict: NightVerdict) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.verdict == verdict]

    @property
    def verdict(self) -> NightVerdict:
        judged = (each.verdict for each in self.outcomes if each.verdict in EXIT_STATUSES)
        return worst_verdict(["passed" if self.finished else "error", *judged])

    @property
    def exit_status(self) -> int:
        return EXIT_STATUSES[self.verdict]

    @property
    def headline(self) -> str:
        parts = ["did not finish"] * (not self.finished)
        if errors := len(self.having("error")):
            parts.append(counted(errors, "bench error"))
        if regressions := len(self.regressions):
            parts.append(counted(regressions, "regression"))
        others = [each for each in self.having("failed") if not each.regression]
        if failures := len({each.finding or id(each) for each in others}):
            parts.append(counted(failures, "firmware failure"))
        if unclear := len(self.having("unclear")):
            parts.append(counted(unclear, "unclear verdict"))
        if known := len({each.finding or id(each) for each in self.having("known")}):
            parts = [*(parts or ["passed"]), counted(known, "known failure")]
        return ", ".join(parts) or "passed"


def save_night(night: Night, run: Path) -> None:
    record = {"version": VERSION, "verdict": night.verdict, **vars(night)}
    write_atomically(run / RESULTS, json.dumps(record, indent=1, default=_plain) + "\n")


def load_night(run: Path) -> Night:
    try:
        record = json.loads((run / RESULTS).read_bytes())
    except OSError as error:
        raise DamagedRecord(f"cannot read {RESULTS}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise DamagedRecord(f"{RESULTS} is not JSON: {error}") from error
    version = record.get("version") if isinstance(record, dict) else None
    if version != VERSION:
        raise DamagedRecord(f"{RESULTS} has version {version!r}; this tagrig reads {VERSION}")
    try:
        return from_json(Night, record)
    except DamagedRecord as error:
        raise DamagedRecord(f"{RESULTS}: {error}") from error


_T = typing.TypeVar("_T")


def from_json(kind: type[_T], value: object) -> _T:
    """`value` as `kind`, checked throughout, so that no damage gets as far as a chart."""
    return typing.cast(_T, _reader(typing.cast(Any, kind))(value))


def _plain(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, Outcome):
        return {key: item for key, item in vars(value).items() if item}
    return vars(value)


@functools.cache
def _reader(kind: Any) -> Callable[[Any], Any]:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is types.UnionType:
        present = _reader(arguments[0])
        return lambda value: None if value is None else present(value)
    if origin is list:
        item, whole = _reader(arguments[0]), _reader(list)
        return lambda value: [item(each) for each in whole(value)]
    if origin is Literal:
        return _accepting(lambda value: value in arguments, " or ".join(arguments))
    if is_dataclass(kind):
        return _dataclass_reader(kind)
    if kind is datetime:
        return _read_time
    if kind in (int, float):
        return _accepting(
            lambda value: type(value) in (int, kind) and 0 <= value < 2**64, "a number"
        )
    return _accepting(lambda value: type(value) is kind, f"a {kind.__name__}")


def _accepting(fits: Callable[[Any], bool], wanted: str) -> Callable[[Any], Any]:
    def read(value: Any) -> Any:
        if not fits(value):
            raise DamagedRecord(f"expected {wanted}, not {value!r:.40}")
        return value

    return read


def _dataclass_reader(kind: Any) -> Callable[[Any], Any]:
    readers = {each.name: _reader(typing.cast(Any, each.type)) for each in fields(kind)}
    needed = {each.name for each in fields(kind) if each.default is each.default_factory is MISSING}
    table = _reader(dict)

    def read(value: Any) -> Any:
        if missing := needed - table(value).keys():
            raise DamagedRecord(f"{min(missing)!r} is missing")
        # Unknown keys are a later tagrig's.
        return kind(**{key: readers[key](item) for key, item in value.items() if key in readers})

    return read


def _read_time(value: Any) -> datetime:
    try:
        time = datetime.fromisoformat(value)
        if time.tzinfo and 1970 <= time.year < 9000:
            return time
    except (TypeError, ValueError):
        pass
    raise DamagedRecord(f"expected a time with its zone, not {value!r:.40}")


@dataclass(frozen=True)
class SavedNight:
    folder: Path
    night: Night


def load_runs(folder: Path) -> tuple[list[SavedNight], dict[str, str]]:
    """The readable runs, oldest first, and what is wrong with each of the others."""
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise UsageError(f"cannot read the nightly folder {folder}: {error.strerror}") from error
    runs, damaged = [], {}
    for path in filter(_is_run, paths):
        try:
            runs.append(SavedNight(path, load_night(path)))
        except DamagedRecord as error:
            damaged[path.name] = str(error)
    return sorted(runs, key=lambda run: run.night.started), damaged


def _is_run(path: Path) -> bool:
    try:
        return bool(RUN_NAME.fullmatch(path.name) and path.is_dir()) or (path / RESULTS).exists()
    except OSError:
        # Such as lost+found.
        return False
