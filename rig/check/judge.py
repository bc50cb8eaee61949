"""The verdict on one download: the board's reply and its card against what the plan allows."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from rig.board.protocol import CardFile
from rig.board.requests import Placement, Reply
from rig.board.statuses import GOOD, status_error
from rig.case import Case
from rig.check import notes
from rig.codes import Mismatch, expected_codes, explain
from rig.errors import BenchError, FirmwareError
from rig.pages import SavedPage, served_page
from rig.server import Plan, allowed_outcomes

# How much of a file that is too long is read, to show what is in it.
_EXCESS = 4096


class WrongCodes(FirmwareError):
    def __init__(self, mismatch: Mismatch, notes: Iterable[str] = ()) -> None:
        super().__init__("\n  note: ".join([str(mismatch), *notes]))
        self.mismatch = mismatch


@dataclass
class Evidence:
    placement: Placement
    before: CardFile | None = None
    reply: Reply | None = None
    after: CardFile | None = None
    timeline: notes.Timeline = field(default_factory=list)


@dataclass(frozen=True)
class _Version:
    status: str
    page: SavedPage
    codes: bytes


class Judge:
    """Firmware that does not promise `retries` may also give up, under any name."""

    def __init__(self, case: Case, plan: Plan, retries: bool) -> None:
        self._retries, self._faults = retries, " ".join(map(str, case.faults))
        allowed = allowed_outcomes(plan, case.policy)
        self.time_limit, self._errors = allowed.time_limit, allowed.errors
        if not retries:
            self._errors |= allowed_outcomes(plan, replace(case.policy, total=1)).errors
        self._versions = [_version(case, *each) for each in sorted(allowed.bodies, reverse=True)]

    @property
    def may_fail(self) -> bool:
        return bool(self._errors)

    def check_reply(self, reply: Reply, timeline: notes.Timeline) -> None:
        if reply.status in GOOD:
            return
        error = status_error(reply.status, reply.http_status)
        is_allowed = reply.status in self._errors or (self.may_fail and not self._retries)
        if isinstance(error, BenchError):
            raise error
        if not is_allowed:
            where = f" at byte {reply.body_bytes}" if reply.body_bytes is not None else ""
            tries = f" after {reply.attempts} attempts" if (reply.attempts or 0) > 1 else ""
            note = notes.on_error(reply, timeline)
            raise FirmwareError(f"{error}{where}{tries}; {self._allows()}{note}")

    def read_limit(self, seen: Evidence) -> int:
        sizes = [len(version.codes) for version in self._versions]
        return max([*sizes, seen.before.size if seen.before else 0]) + _EXCESS

    def check_card(self, seen: Evidence, stamped: bool) -> None:
        assert seen.reply
        if seen.reply.status in GOOD:
            self._check_new_file(check_fresh(seen.after, seen.reply, seen.placement, stamped), seen)
        elif seen.after != seen.before:
            raise FirmwareError(
                f"the download ended in {seen.reply.status} and must leave PAGE.TAG as it was "
                f"({_describe(seen.before)}), but the card now holds {_describe(seen.after)}"
            )

    def _check_new_file(self, file: CardFile, seen: Evidence) -> None:
        reply = seen.reply
        assert reply
        if not self._versions:
            raise FirmwareError(
                f"the board reports {reply.status} after {reply.body_bytes} bytes; {self._allows()}"
            )
        matching = [version for version in self._versions if version.codes == file.codes]
        if not matching:
            nearest = min(self._versions, key=lambda version: abs(len(version.codes) - file.size))
            mismatch = explain(nearest.page, nearest.codes, file.codes)
            found = notes.on_wrong_codes(reply, len(nearest.page.body), file.size, seen.timeline)
            raise WrongCodes(replace(mismatch, actual_length=file.size), found)
        if self._retries and reply.status not in {version.status for version in matching}:
            raise FirmwareError(f"the board reports {reply.status}; {self._allows()}")
        sizes = [len(version.page.body) for version in matching]
        body_size = reply.body_bytes if reply.body_bytes in sizes else sizes[0]
        if wrong := notes.on_counts(reply, body_size, file.size):
            raise FirmwareError("; ".join(wrong))

    def _allows(self) -> str:
        endings = sorted({version.status for version in self._versions} | self._errors)
        plan = f"the plan ({self._faults})" if self._faults else "the plan"
        return f"{plan} allows only: {', '.join(endings)}"


def check_fresh(
    file: CardFile | None, reply: Reply, placement: Placement, stamped: bool
) -> CardFile:
    """The file of a download that was reported as good, unless it is an earlier one's."""
    if file is None:
        raise FirmwareError(
            f"the board reports {reply.status}, but the card has no PAGE.TAG: nothing was committed"
        )
    if stamped and file.stamp != placement.stamp:
        raise FirmwareError(
            f"the board reports {reply.status}, but PAGE.TAG is an earlier download's (stamp "
            f"{file.stamp}, not {placement.stamp}): the new file was never committed"
        )
    return file


def _version(case: Case, status: str, body: bytes) -> _Version:
    if body == case.page.body:
        return _Version(status, case.page, case.expected())
    page = served_page(body, case.page.charset, f"{case.page.name} (as delivered)")
    return _Version(status, page, expected_codes(page.text))


def _describe(file: CardFile | None) -> str:
    return f"{file.size} bytes, stamp {file.stamp}" if file else "no such file"
