"""The result of one check: the one record behind every output."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from pathlib import Path, PurePath
from typing import Any, Literal

from rig.board.protocol.requests import Reply
from rig.case import Case
from rig.drivers.run import Run
from rig.errors import EXIT_STATUSES, worst_verdict
from rig.server import Request

VERSION = 1
Verdict = Literal["passed", "failed", "unclear", "error"]
_NOT_IN_JSON = ("codes", "timeline", "serial_log", "prints", "case", "run")


@dataclass(frozen=True)
class _Check:
    verdict: Verdict
    message: str
    # What was asked.
    page: str
    page_bytes: int
    rate: float | None
    faults: tuple[str, ...]
    seed: int
    replay: str
    # On which bench: name, port, virtual, board, shield, build_id, flash, static_ram.
    bench: dict[str, Any]
    stamp: int
    start: int


@dataclass(frozen=True)
class Result(Reply, _Check):
    """What was asked, what the board replied, and what the rig saw. docs/pytest.md has each."""

    mismatch: dict[str, Any] | None = None
    retries: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    codes: bytes | None = field(default=None, repr=False)
    timeline: list[dict[str, Any]] = field(default_factory=list, repr=False)
    serial_log: str = field(default="", repr=False)
    outcome: str | None = None
    # What is wrong, as an identifier that stays the same when the message is reworded.
    problem: str | None = None
    # The round of a sketch that the verdict rests on.
    round: int | None = None
    quirks: tuple[str, ...] = ()
    # The output's file on the card; None for the serial line.
    output_name: str | None = "PAGE.TAG"
    story: tuple[str, ...] = field(default=(), repr=False)
    prints: bytes = field(default=b"", repr=False)
    # What `replay` runs.
    case: Case | None = field(default=None, repr=False)
    run: Run | None = field(default=None, repr=False, compare=False)

    @property
    def requests(self) -> list[Request]:
        """What the firmware asked of the server, as aiohttp parsed it."""
        return [each.parsed for each in (self.run.exchanges if self.run else ()) if each.parsed]

    @property
    def output(self) -> bytes | None:
        return self.codes

    @property
    def explanation(self) -> str:
        """All that is shown of a failure."""
        story = ["  what happened:", *(f"  {line}" for line in self.story)] if self.story else []
        return "\n".join([self.message, *story, *([f"replay: {self.replay}"] * bool(self.replay))])

    @property
    def passed(self) -> bool:
        return self.verdict == "passed"

    @property
    def throughput(self) -> float | None:
        """Body bytes a second of board time, from the first byte received to the commit."""
        if self.body_bytes is None or not self.transfer_time:
            return None
        return self.body_bytes / self.transfer_time

    @property
    def exit_status(self) -> int:
        return EXIT_STATUSES[self.verdict]

    def to_json(self) -> dict[str, Any]:
        """All but the output, the timeline, the serial log and the prints."""
        plain = {f.name: getattr(self, f.name) for f in fields(self) if f.name not in _NOT_IN_JSON}
        return {"version": VERSION, **plain, "throughput": self.throughput}

    def save(self, folder: Path) -> None:
        """Write result.json, timeline.json, serial.log, any prints, and the output."""
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "result.json").write_text(json.dumps(self.to_json(), indent=1) + "\n")
        (folder / "timeline.json").write_text(json.dumps(self.timeline) + "\n")
        (folder / "serial.log").write_text(self.serial_log, encoding="utf-8")
        output = PurePath(self.output_name or "output.txt").name
        for name, content in (("prints.txt", self.prints or None), (output, self.codes)):
            if content is None:
                (folder / name).unlink(missing_ok=True)
            else:
                (folder / name).write_bytes(content)


def exit_status(results: Iterable[Result]) -> int:
    """A broken bench outranks a failure, and a failure outranks a verdict that needs an option."""
    return EXIT_STATUSES[worst_verdict(["passed", *(result.verdict for result in results)])]
