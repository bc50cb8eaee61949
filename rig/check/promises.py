"""The verdict on one download: the board's reply and its file against what the plan allows."""

from dataclasses import dataclass, replace

from rig.drivers.base import Observation
from rig.board.requests import CardFile, Placement, Reply
from rig.board.statuses import GOOD, status_error
from rig.case import Case
from rig.check import notes
from rig.check.deliveries import circumstances, delivered_bodies, excuse_unseen_reset
from rig.check.expectations import Expectation, WrongOutput, delivery_of
from rig.errors import BenchError, FirmwareError
from rig.server import Exchange, Plan, allowed_outcomes

# A file that is too long is read up to twice the right size and this much, to find the cause.
_EXCESS = 4096


@dataclass(frozen=True)
class Contract:
    """What the firmware promises. Without `retries` it may give up, under any status, where one
    attempt cannot succeed; without `succeeds`, anywhere.
    """

    retries: bool = True
    stamps: bool = True
    atomic: bool = True
    redirects: bool = True
    file_name: str = "PAGE.TAG"
    succeeds: bool = True


class Rules:
    """What the plan allows any sound board; given `exchanges`, one that made those requests."""

    def __init__(
        self,
        case: Case,
        plan: Plan,
        contract: Contract,
        expectation: Expectation,
        exchanges: list[Exchange] | None = None,
    ) -> None:
        self._contract, self._expectation = contract, expectation
        self._faults = " ".join(map(str, case.faults))
        allowed = allowed_outcomes(plan, case.policy, exchanges)
        self.time_limit, self._errors = allowed.time_limit, allowed.errors
        if not contract.retries:
            # Its requests need not follow the retry rules, so they can only add to what it may do.
            for policy in (case.policy, replace(case.policy, total=1)):
                unseen = allowed_outcomes(plan, policy)
                self._errors |= unseen.errors
                allowed.bodies |= unseen.bodies
        bodies = sorted(allowed.bodies, reverse=True)
        if exchanges is not None and not contract.retries:
            # It may wait longer, or try more often, than those rules would.
            bodies = [("ok", body) for body in delivered_bodies(exchanges)]
        is_redirected = any(fault.name == "redirect" for fault in case.faults)
        self._may_give_up = (
            not contract.succeeds
            or (bool(self._errors) and not contract.retries)
            or (is_redirected and not contract.redirects)
        )
        self._deliveries = [
            (status, delivery_of(case, body, exchanges or [])) for status, body in bodies
        ]

    @property
    def may_fail(self) -> bool:
        return bool(self._errors) or self._may_give_up

    def check_reply(self, seen: Observation) -> None:
        reply = seen.reply
        assert reply
        if reply.status in GOOD:
            return
        error = status_error(str(reply.status), reply.http_status)
        if isinstance(error, BenchError):
            raise error
        if reply.status not in self._errors and not self._may_give_up:
            where = f" at byte {reply.body_bytes}" if reply.body_bytes is not None else ""
            tries = f" after {reply.attempts} attempts" if (reply.attempts or 0) > 1 else ""
            note = notes.on_error(reply, seen.exchanges or [])
            raise FirmwareError(f"{error}{where}{tries}; {self._allows()}{note}").named("gave-up")

    def read_limit(self, seen: Observation) -> int:
        is_good = seen.reply is not None and seen.reply.status in GOOD
        sizes = [self._expectation.size(each) for _, each in self._deliveries if is_good]
        return 2 * max([*sizes, seen.before.size if seen.before else 0]) + _EXCESS

    def check_card(self, seen: Observation) -> None:
        assert seen.reply
        contract = self._contract
        if seen.reply.status in GOOD:
            self._check_new_file(
                check_fresh(seen.after, seen.reply, seen.placement, contract), seen
            )
        elif contract.atomic and seen.after != seen.before:
            raise FirmwareError(
                f"the download ended in {seen.reply.status} and must leave {contract.file_name} as "
                f"it was ({_describe(seen.before)}), but the card now holds "
                f"{_describe(seen.after)}. If the firmware does not promise that, give --without "
                "atomic"
            )

    def _check_new_file(self, file: CardFile, seen: Observation) -> None:
        reply = seen.reply
        assert reply
        if not self._deliveries and seen.exchanges is not None and not self._contract.retries:
            raise FirmwareError(f"it claimed success{circumstances(seen.exchanges)}")
        if not self._deliveries:
            raise FirmwareError(
                f"the board reports {reply.status} after {reply.body_bytes} bytes; {self._allows()}"
            )
        accepts = self._expectation.accepts
        matching = [
            (status, each) for status, each in self._deliveries if accepts(each, file.codes)
        ]
        if not matching:
            if not self._contract.succeeds:
                excuse_unseen_reset(seen.exchanges or ())
            raise self._wrong_output(reply, file, seen)
        if self._contract.retries and reply.status not in {status for status, _ in matching}:
            raise FirmwareError(f"the board reports {reply.status}; {self._allows()}")
        if not self._contract.succeeds:
            # A sketch counts nothing itself.
            return
        sizes = [len(each.page.body) for _, each in matching]
        body_size = reply.body_bytes if reply.body_bytes in sizes else sizes[0]
        if wrong := notes.on_counts(reply, body_size, file.size):
            raise FirmwareError("; ".join(wrong))

    def _wrong_output(self, reply: Reply, file: CardFile, seen: Observation) -> WrongOutput:
        size = self._expectation.size
        nearest = min((d for _, d in self._deliveries), key=lambda d: abs(size(d) - file.size))
        try:
            self._expectation.check(nearest, file.codes)
        except WrongOutput as wrong:
            mismatch = wrong.mismatch and replace(wrong.mismatch, actual_length=file.size)
            found = notes.on_wrong_codes(reply, len(nearest.page.body), file.size, seen.timeline)
            text = "\n  note: ".join([str(mismatch or wrong), *found])
            if not self._contract.succeeds:
                claim = f"it claimed success{circumstances(seen.exchanges or ())}"
                text = claim + (":\n" if mismatch else ", but ") + str(mismatch or wrong)
            return WrongOutput(text, mismatch)
        raise AssertionError("an expectation must reject what it does not accept")

    def _allows(self) -> str:
        endings = sorted({status for status, _ in self._deliveries} | self._errors)
        plan = f"the plan ({self._faults})" if self._faults else "the plan"
        return f"{plan} allows only: {', '.join(endings)}"


def check_fresh(
    file: CardFile | None, reply: Reply, placement: Placement, contract: Contract
) -> CardFile:
    """The file of a download that was reported as good, unless it is an earlier one's."""
    name = contract.file_name
    if file is None:
        raise FirmwareError(
            f"the board reports {reply.status}, but the card has no {name}: nothing was committed"
        )
    if contract.stamps and file.stamp != placement.stamp:
        raise FirmwareError(
            f"the board reports {reply.status}, but {name} is an earlier download's (stamp "
            f"{file.stamp}, not {placement.stamp}): the new file was never committed"
        )
    return file


def _describe(file: CardFile | None) -> str:
    return f"{file.size} bytes, stamp {file.stamp}" if file else "no such file"
