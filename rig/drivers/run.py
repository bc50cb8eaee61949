"""The record of one run. Drivers write it, and the judge reads nothing else."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from rig.board.protocol.requests import CardFile, Placement, Reply
from rig.board.protocol.statuses import GOOD, status_error
from rig.case import Case
from rig.errors import FirmwareError, RigError
from rig.server import Exchange
from rig.server.lock_step import BoardEvent
from rig.symbols.places import Transfer
from rig.virtual.reports import Whereabouts

Timeline = list[dict[str, Any]]
# Why the driver stopped watching: the firmware had finished, had begun a further round, kept the
# rig waiting, gave output or requests without end, will never do anything again, or crashed.
Stop = Literal["finished", "next-round", "patience", "flood", "circles", "halt", "crash"]


class Contract(NamedTuple):
    """What firmware that reports its own result has promised.

    Without `retries` it may give up, under any status, where one attempt cannot succeed; without
    `succeeds`, on any download that is not ordinary.
    """

    retries: bool = True
    stamps: bool = True
    atomic: bool = True
    redirects: bool = True
    file_name: str = "PAGE.TAG"
    succeeds: bool = True


@dataclass(frozen=True)
class Report:
    """What firmware with the serial protocol or the TagRig library said of its download."""

    contract: Contract
    # None if it never answered.
    reply: Reply | None = None
    placement: Placement = field(default_factory=lambda: Placement(0, 0))
    before: CardFile | None = None
    after: CardFile | None = None
    # The name that it was given for the server.
    host: str = ""
    # How the download after this one failed, if a reset then cured that.
    aftermath: RigError | None = None

    def uncommitted(self) -> FirmwareError | None:
        """Why the file is not that of the download which was reported as good."""
        name, status = self.contract.file_name, self.reply and self.reply.status
        if self.after is None:
            text = f"the card has no {name}: nothing was committed"
        elif self.contract.stamps and self.after.stamp != self.placement.stamp:
            text = (
                f"{name} is an earlier download's (stamp {self.after.stamp}, not "
                f"{self.placement.stamp}): the new file was never committed"
            )
        else:
            return None
        return FirmwareError(f"the board reports {status}, but {text}").named("wrong", "no-commit")


@dataclass(frozen=True)
class Hardware:
    """What is known of the hardware. Of a connected board, that is nothing."""

    # Sound but for its quirks.
    is_known: bool = False
    quirks: tuple[str, ...] = ()
    # The names of the quirks that sound firmware need not survive, and of all that it has met.
    faults: frozenset[str] = frozenset()
    met: frozenset[str] = frozenset()
    has_unused_card: bool = False
    # Damage to the card, and rules of the chips that this firmware is held to and has broken.
    damage: str | None = None
    broken_rules: tuple[str, ...] = ()


class Earlier(NamedTuple):
    """What came before this part of a run that is too long to be held whole."""

    rounds: int = 0
    # Those of them in which the server got a request.
    served_rounds: int = 0
    # The last state of each file, pin and display.
    states: tuple[BoardEvent, ...] = ()


@dataclass(frozen=True)
class Run:
    """All times are seconds on one clock."""

    case: Case
    exchanges: tuple[Exchange, ...] = ()
    events: tuple[BoardEvent, ...] = field(default=(), repr=False)
    stop: Stop = "finished"
    end: float = 0.0
    # At the end: since the server's last act, and whether the firmware still held a connection.
    waited: float = 0.0
    holds_connection: bool = False
    # Whether connections, files and resets are among the events, and not only prints.
    sees_inside: bool = False
    reads_analog_inputs: bool = False
    # When it last asked the chip about a connection, and last read an input, if that can be seen.
    polled_at: float | None = None
    input_read_at: float | None = None
    earlier: Earlier = field(default_factory=Earlier, repr=False)
    report: Report | None = None
    hardware: Hardware = field(default_factory=Hardware)
    # What kept the driver from seeing the run to its end.
    error: RigError | None = None
    warnings: tuple[str, ...] = ()
    timeline: Timeline = field(default_factory=list, repr=False)
    # How often each branch was taken, if that was asked for, and the calls that used the network.
    branches: Mapping[int, int] = field(default_factory=dict, repr=False)
    transfers: tuple[Transfer, ...] = field(default=(), repr=False)
    # With the branches: where the firmware crashed, spent its last seconds, or filled memory.
    whereabouts: Whereabouts | None = field(default=None, repr=False)

    def is_recent(self, time: float | None) -> bool:
        """Whether that lies in the second half of the wait with which the run ended."""
        return time is not None and self.end - time < self.waited / 2

    def reported_error(self) -> RigError | None:
        """The error that the firmware has named, with what the server adds to it."""
        reply = self.report.reply if self.report else None
        if reply is None or reply.status in GOOD:
            return None
        last, note = self.exchanges[-1] if self.exchanges else None, ""
        if last and last.refusal:
            note = f"\n  note: the server refused the request: {last.refusal}"
        elif reply.status == "cut" and last and last.looks_complete and last.ending == "done":
            note = (
                "\n  note: the chip acknowledged the whole response before the server closed; "
                "was unread data dropped in CLOSE_WAIT?"
            )
        return status_error(str(reply.status), reply.http_status, note)

    @property
    def prints(self) -> bytes:
        return b"".join(event.data for event in self.events if event.kind == "serial")
