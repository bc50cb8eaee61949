"""A sketch with the TagRig library: it reports how each download ends, and runs on to the next.

It cannot stamp its file. So after each download it gets a small page, the spacer: then no old
output can pass for the next one, and a sketch that the download has left in a bad state shows it.
"""

import time
from dataclasses import replace

from rig.board.base import sparing_quirks
from rig.board.protocol.requests import Placement
from rig.board.protocol.statuses import GOOD
from rig.case import Case
from rig.case.variants import variants_of
from rig.drivers.base import Setup
from rig.drivers.protocol import LINK_TIME, ReportingDriver, tiny_page
from rig.drivers.protocol_firmware import Job, ProtocolDevice
from rig.drivers.run import Contract, Run
from rig.errors import BenchError, FirmwareError, RigError
from rig.server import allowed_outcomes
from rig.server.sample_page import sample_page

# A few of the libraries' timeouts in a row, beyond the time that the plan itself takes.
_PATIENCES_A_RUN = 4
_PAUSE_FOR_LINK = 0.5


class LibraryDriver(ReportingDriver):
    def __init__(self, setup: Setup, device: ProtocolDevice) -> None:
        atomic = device.promises("atomic")
        contract = Contract(False, False, atomic, False, "output file", succeeds=False)
        super().__init__(setup, device, contract)
        named = (name.removeprefix("card:") for name in setup.settings.output)
        self.file_name = next(named, "output")
        setup.hardware.own([self.file_name])
        self._spacer: Case | None = None
        # The spacer's output, while the file holds it.
        self._held: bytes | None = None
        self._linked_at_restart: int | None = None

    def start_over(self) -> None:
        self._held = None

    def prepare(self, first: Case | None) -> Run | None:
        self.device.revive()
        self._setup.serve(self.device.address)
        if self._setup.hardware.repair_card():
            self.device.restart()
            self._held = None
        if self._spacer or not first:
            return None
        self._setup.hardware.begin()
        # A parser may take no page but one like the user's.
        page = Case(first.page)
        for spacer in (Case(tiny_page()), *variants_of(page), Case(sample_page()), page):
            run = self._run_quietly(spacer)
            if run.error:
                return self._closed(run)
            if (output := _output_of(run)) is not None:
                self._spacer, self._held = spacer, output
                run = self._closed(run)
                return run if run.hardware.damage or run.hardware.broken_rules else None
        error = FirmwareError("it gave up without any fault; if it needs another page, give one")
        return self._closed(replace(run, error=error.named("gave-up")))

    def _run(self, case: Case) -> Run:
        if case.quirks:
            # They may swap the card, and a sketch's libraries mount it only at the start.
            self._held = None
            self.device.restart()
        try:
            return self._run_between_spacers(case)
        finally:
            if case.quirks:
                self.device.is_lost, self._held = True, None

    def _run_between_spacers(self, case: Case) -> Run:
        old, atomic = self._space(), self._contract.atomic
        before = self.device.present_output() if atomic else None
        self._held = None
        run = self._download_and_read(case)
        assert run.report
        if run.error:
            return run
        after, output = run.report.after, _output_of(run)
        if output is None and atomic:
            after = self.device.present_output()
        if output and old and output != old and output.startswith(old):
            added = FirmwareError("it claimed success, but added the page to its old output")
            return replace(run, error=added.named("wrong", "appends"))
        run = self._with_files(_with_servers_counts(run), before, after)
        assert run.report
        return replace(run, report=replace(run.report, aftermath=self._aftermath(output, old)))

    def _space(self) -> bytes:
        """The spacer's output. Where a download without faults fails, the board gets a reset."""
        assert self._spacer
        if self._held is not None and not self.device.is_lost:
            return self._held
        run = self._run_quietly(self._spacer)
        if run.error:
            raise run.error
        if (output := _output_of(run)) is None:
            self.device.is_lost = True
            hardware = self._setup.hardware.look()
            if met := hardware.met & hardware.faults:
                raise BenchError(f"the sketch cannot work with {', '.join(sorted(met))}")
            raise FirmwareError("it gave up on a small page without faults").named("gave-up")
        self._held = output
        return output

    def _aftermath(self, output: bytes | None, spacers: bytes) -> RigError | None:
        """How the next download fails, if it does so only until the board is reset."""
        try:
            if self._space() != output or output == spacers:
                return None
            trouble = FirmwareError("it claimed success and left the old output")
        except FirmwareError as error:
            trouble = error
        self.device.is_lost, self._held = True, None
        self._space()
        text = f"this download leaves the sketch broken until a reset. In the next one, {trouble}"
        return FirmwareError(text).named(trouble.outcome.replace("gave-up", "wrong"), "no-recovery")

    def _download_and_read(self, case: Case) -> Run:
        plan, patience = case.plan(), self._settings.patience
        limit = allowed_outcomes(plan, case.policy).time_limit + _PATIENCES_A_RUN * patience
        job = Job(case.page.name, plan, case.policy, limit, patience)
        run = self._download(case, job, Placement(0, 0))
        assert run.report
        if run.error or not run.report.reply or run.report.reply.status not in GOOD:
            return run
        # More than any sensible output, so that a file of a wild size is not read for hours.
        after = self.device.read_output(16 * len(plan.body) + 65536)
        return replace(run, report=replace(run.report, after=after))

    def _run_quietly(self, case: Case) -> Run:
        """A download of the driver's own. After a reset, it is repeated until the link is up."""
        self.device.revive()
        deadline = self._board.now() + LINK_TIME
        while True:
            with sparing_quirks(self._board):
                run = self._download_and_read(case)
            if run.exchanges:
                self._linked_at_restart = self.device.restarts
            is_linked = self._linked_at_restart == self.device.restarts
            if run.error or is_linked or _output_of(run) is not None:
                return run
            hardware = self._setup.hardware.look()
            may_come = not hardware.is_known or "late-link" in hardware.met
            if self._board.now() > deadline or not may_come:
                return replace(run, error=self._no_request())
            time.sleep(_PAUSE_FOR_LINK)

    def _no_request(self) -> RigError:
        problem = "the sketch gave up, and no request of it reached the server"
        hardware = self._setup.hardware.look()
        if met := ", ".join(sorted(hardware.met & hardware.faults)):
            return BenchError(f"{problem}; the likely cause is the quirk {met}").about("quirk")
        advice = "Its download function must connect to url.ip or url.host, and url.port"
        if hardware.is_known:
            return FirmwareError(f"{problem}. {advice}").named("gave-up", "no-request")
        return BenchError(
            f"{problem} on {self._setup.serve(None).host}. {advice}. Check also the cable, the "
            "board's own address, and the firewall: --http-port fixes the port to open"
        ).about("no-request")


def _output_of(run: Run) -> bytes | None:
    """None if the sketch gave up."""
    report = run.report
    if not (report and report.reply and report.reply.status in GOOD):
        return None
    return report.after.codes if report.after else b""


def _with_servers_counts(run: Run) -> Run:
    """The library cannot see into the download."""
    if not (run.report and (reply := run.report.reply) and run.exchanges):
        return run
    last = run.exchanges[-1]
    reply = replace(reply, http_status=last.status, attempts=last.attempt)
    if reply.status == "ok":
        reply = replace(reply, body_bytes=len(last.page), transfer_time=reply.board_time)
    return replace(run, report=replace(run.report, reply=reply))
