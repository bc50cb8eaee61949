"""Errors that say whose fault they are; each carries the command's exit status."""

from collections.abc import Iterable
from typing import Self, TypeVar

NEEDS_WSL = "on Windows it needs WSL 2; see docs/bench.md#parts"
# The worst first.
EXIT_STATUSES = {"error": 3, "failed": 1, "unclear": 2, "passed": 0}
_Verdict = TypeVar("_Verdict", bound=str)


def worst_verdict(verdicts: Iterable[_Verdict]) -> _Verdict:
    return min(verdicts, key=list(EXIT_STATUSES).index)


class RigError(Exception):
    """Something the user is told in one message, without a traceback."""

    exit_status = 3
    # The board's own name for it, if the board reported it.
    board_status: str | None = None
    # What is wrong, as an identifier that stays the same when the message is reworded.
    problem: str | None = None

    def about(self, problem: str | None) -> Self:
        self.problem = problem
        return self


class FirmwareError(RigError):
    """The firmware or the download failed."""

    exit_status = 1
    # What a survey calls it: wrong, hang, crash or gave-up.
    outcome = "wrong"

    def named(self, outcome: str, problem: str | None = None) -> Self:
        self.outcome = outcome
        return self.about(problem)


class UsageError(RigError, ValueError):
    """An option, a setting or an input file is wrong."""

    exit_status = 2


class BenchError(RigError):
    """The tools, the port, the shield, the card or the network are at fault."""

    exit_status = 3


class HardwareSuspected(BenchError):
    """The bench looks faulty through the firmware, which may be what is really broken."""

    def __init__(self, symptom: str, advice: str = "") -> None:
        super().__init__(symptom + advice)
        self.symptom = symptom
