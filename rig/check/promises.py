"""What firmware that reports its result has promised, beyond the right output."""

from collections.abc import Iterator
from dataclasses import replace

from rig.board.protocol.requests import CardFile, Reply
from rig.board.protocol.statuses import GOOD
from rig.check.request_rules import broken_on_a_calm_network, broken_rules
from rig.drivers.rounds import bodies_of
from rig.drivers.run import Run, Timeline
from rig.errors import FirmwareError, RigError
from rig.server import allowed_outcomes

# They delay a connection, or hide it from the server.
_UNCALM_FAULTS = ("refuse", "latency", "loss")


class Promises:
    """The endings that the plan allows firmware which made this run's requests."""

    def __init__(self, run: Run) -> None:
        assert run.report
        assert run.report.reply
        self._run, self._report, self._reply = run, run.report, run.report.reply
        case, contract, plan = run.case, run.report.contract, run.case.plan()
        allowed = allowed_outcomes(plan, case.policy, list(run.exchanges) or None)
        self.errors = set(allowed.errors)
        self._endings = sorted(allowed.bodies, reverse=True)
        if not contract.retries:
            # Its requests need not follow the retry rules: it may give up sooner, or wait longer.
            for policy in (case.policy, replace(case.policy, total=1)):
                self.errors |= allowed_outcomes(plan, policy).errors
            delivered = (body for each in reversed(run.exchanges) for body in bodies_of(each))
            self._endings = [("ok", body) for body in dict.fromkeys(delivered)]
        is_redirected = any(fault.name == "redirect" for fault in case.faults)
        self._may_give_up = (
            not contract.succeeds
            or (bool(self.errors) and not contract.retries)
            or (is_redirected and not contract.redirects)
        )

    @property
    def bodies(self) -> list[bytes]:
        return [body for _, body in self._endings]

    def broken_by_the_ending(self) -> Iterator[RigError]:
        """What makes it needless to look at the output."""
        reply, report = self._reply, self._report
        if reply.status in GOOD:
            if uncommitted := report.uncommitted():
                yield uncommitted
            if not self._endings and report.contract.retries:
                text = f"the board reports {reply.status} after {reply.body_bytes} bytes"
                yield FirmwareError(f"{text}; {self._allows()}").named("wrong", "false-success")
            return
        if reply.status not in self.errors and not self._may_give_up:
            error, _, note = str(self._run.reported_error()).partition("\n")
            where = f" at byte {reply.body_bytes}" if reply.body_bytes is not None else ""
            tries = f" after {reply.attempts} attempts" if (reply.attempts or 0) > 1 else ""
            text = f"{error}{where}{tries}; {self._allows()}\n{note}".rstrip()
            yield FirmwareError(text).named("gave-up", "gave-up")
        if report.contract.atomic and report.after != report.before:
            yield FirmwareError(
                f"the download ended in {reply.status} and must leave {report.contract.file_name} "
                f"as it was ({_describe(report.before)}), but the card now holds "
                f"{_describe(report.after)}. If the firmware does not promise that, give "
                "--without atomic"
            ).named("wrong", "not-atomic")

    def broken_otherwise(self, matching: list[bytes]) -> Iterator[RigError]:
        """`matching` are the bodies for which the output is right."""
        reply, report, run = self._reply, self._report, self._run
        statuses = {status for status, body in self._endings if body in matching}
        if reply.status in GOOD and report.contract.retries and reply.status not in statuses:
            text = f"the board reports {reply.status}; {self._allows()}"
            yield FirmwareError(text).named("wrong", "wrong-status")
        sizes = [len(body) for body in matching]
        # A sketch counts nothing itself.
        if sizes and report.contract.succeeds:
            size = reply.body_bytes if reply.body_bytes in sizes else sizes[0]
            if wrong := _wrong_counts(reply, size, report.after):
                yield FirmwareError("; ".join(wrong)).named("wrong", "wrong-count")
        if report.aftermath:
            yield report.aftermath
        if report.contract.retries:
            found = [*broken_rules(run.exchanges, report.host, run.case.policy)]
            is_calm = run.hardware.is_known and not run.hardware.met
            if is_calm and not any(fault.name in _UNCALM_FAULTS for fault in run.case.faults):
                found += broken_on_a_calm_network(run.exchanges, run.case.policy)
            if found:
                text = f"the download ended as it should, but {found[0]}"
                yield FirmwareError(text).named("wrong", "retry-rule")

    def notes_on_wrong_output(self) -> list[str]:
        """What the board's own counts and the server's timeline add to it."""
        after = self._report.after
        if not (self._report.contract.succeeds and after and self.bodies):
            return []
        size = min(
            map(len, self.bodies), key=lambda each: abs(each - (self._reply.body_bytes or 0))
        )
        return [*_wrong_counts(self._reply, size, after), *_last_retry(self._run.timeline)]

    def _allows(self) -> str:
        endings = sorted({status for status, _ in self._endings} | self.errors)
        faults = " ".join(map(str, self._run.case.faults))
        return f"the plan{f' ({faults})' * bool(faults)} allows only: {', '.join(endings)}"


def _describe(file: CardFile | None) -> str:
    return f"{file.size} bytes, stamp {file.stamp}" if file else "no such file"


def _wrong_counts(reply: Reply, body_size: int, file: CardFile | None) -> list[str]:
    counts = (
        (reply.body_bytes, "body bytes, but the body", body_size),
        (reply.file_size, "bytes stored, but its card", file.size if file else 0),
    )
    return [
        f"the board reports {reported} {what} has {true}{_wrapped(reported, true)}"
        for reported, what, true in counts
        if reported is not None and reported != true
    ]


def _wrapped(one: int, other: int) -> str:
    low, high = sorted((one, other))
    bits = next((bits for bits in (16, 8) if low == high % 2**bits), None)
    return f": a count kept in {bits} bits" if bits else ""


def _last_retry(timeline: Timeline) -> list[str]:
    if not timeline or timeline[0]["attempt"] == timeline[-1]["attempt"]:
        return []
    number = timeline[-1]["attempt"]
    last = (entry for entry in timeline if entry["attempt"] == number)
    earlier = (entry for entry in reversed(timeline) if entry["attempt"] != number)
    start = next((entry["offset"] for entry in last if entry["event"] == "head"), 0)
    delivered = next((entry["acked"] for entry in earlier if entry["acked"]), 0)
    how = f"resumed at byte {start}" if start else "started over"
    return [f"attempt {number} {how}, after {delivered} bytes had been delivered"]
