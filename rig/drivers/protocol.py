"""Firmware that speaks the serial protocol: it is told to download, and reports how it fared."""

import contextlib
import hashlib
import secrets
from abc import abstractmethod
from collections import Counter
from dataclasses import replace
from ipaddress import IPv4Address

from rig.board.base import CardAccess, HardwareFaults, sparing_quirks, wall_clock, with_quirks
from rig.board.protocol.requests import CardFile, Placement, Target
from rig.board.protocol.statuses import GOOD, status_error
from rig.case import Case, policy_of
from rig.drivers.base import Driver, Setup, Waiting
from rig.drivers.hardware import ordinary_quirks_met
from rig.drivers.protocol_firmware import Job, ProtocolDevice
from rig.drivers.run import Contract, Report, Run
from rig.errors import BenchError, FirmwareError, RigError, UsageError
from rig.pages import SavedPage, page_from_bytes
from rig.server import Plan, Policy, allowed_outcomes, make_plan, parse_fault
from rig.server.lock_step import BoardEvent

# Short, so that a bench without a network says so within seconds. A link may come 2 s late.
_TRIAL_POLICY = Policy(idle=3.0, attempts=3)
# After a reset, a switch with spanning tree blocks the board's port for 30 s.
LINK_TIME = 35.0
_ANY_SIZE = 2**31 - 1
_SPOILED_CARD = ("bad_filesystem", "bad_partitions", "bad_file")


class ReportingDriver(Driver):
    """What the drivers of the protocol and of the TagRig library share."""

    def __init__(self, setup: Setup, device: ProtocolDevice, contract: Contract) -> None:
        self._setup, self._board, self._settings = setup, setup.board, setup.settings
        self.device, self._contract, self.firmware = device, contract, device.firmware
        if any(not name.startswith("card:") for name in self._settings.output):
            raise UsageError(
                "firmware with the serial protocol or the TagRig library gives its own file, so "
                "--output can only be card:NAME"
            )

    @property
    def build_id(self) -> str | None:
        return self.device.build_id

    @property
    def chip(self) -> str | None:
        return self.device.chip

    def restart(self) -> None:
        self.device.restart()

    def take_retries(self) -> tuple[str, ...]:
        return self.device.take_retries()

    def run(self, case: Case, waiting: Waiting, is_control: bool = False) -> Run:
        hardware = self._setup.hardware
        with contextlib.ExitStack() as quirks:
            quirks.enter_context(with_quirks(self._board, case.quirks))
            if is_control:
                self.device.revive()
                quirks.enter_context(sparing_quirks(self._board))
            hardware.begin()
            self._with_branches(Run(case))
            try:
                run = self._run(case)
            except (FirmwareError, BenchError) as error:
                run = Run(case, report=Report(self._contract), error=error)
            return self._closed(self._with_branches(run))

    @abstractmethod
    def _run(self, case: Case) -> Run: ...

    def _closed(self, run: Run) -> Run:
        """With what the hardware has to tell."""
        hardware = self._setup.hardware
        is_tidy = self._contract.atomic and self._contract.succeeds
        damage = hardware.audit_card(run.error is None, is_tidy)
        seen = replace(hardware.look(), damage=damage)
        return replace(run, hardware=seen, warnings=(*run.warnings, *hardware.take_warnings()))

    def _download(self, case: Case, job: Job, placement: Placement) -> Run:
        server = self._setup.serve(self.device.address)
        return self.device.download(server, case, job, Report(self._contract, placement=placement))

    def _with_files(self, run: Run, before: CardFile | None, after: CardFile | None) -> Run:
        """A file that the firmware has stored is an event, as a sketch's is."""
        assert run.report and self.file_name
        events = run.events
        if after and run.report.reply and run.report.reply.status in GOOD:
            events += (BoardEvent(run.end + 1e-6, "file", after.codes, self.file_name),)
        return replace(run, events=events, report=replace(run.report, before=before, after=after))


class ProtocolDriver(ReportingDriver):
    gives_codes = True

    def __init__(self, setup: Setup, device: ProtocolDevice) -> None:
        greeting, can, promises = device.client.greeting, device.client.can, device.promises
        named = (name.removeprefix("card:") for name in setup.settings.output)
        name = next(named, None) or (greeting and greeting.file_name) or "PAGE.TAG"
        contract = Contract(
            can("RESUME"), can("STAMP"), promises("atomic"), promises("redirects"), name
        )
        super().__init__(setup, device, contract)
        self.file_name = name
        setup.hardware.own([name])
        self._is_tried = False
        self._restarts_seen = device.restarts
        self._repeats: Counter[bytes] = Counter()
        # Whether the card's image shows the file that the firmware gives; None until it is tried.
        self._image_agrees: bool | None = None

    def start_over(self) -> None:
        self._is_tried = False
        self._repeats.clear()

    def prepare(self, first: Case | None) -> Run | None:
        self.device.revive()
        self._setup.serve(self.device.address)
        if self._setup.hardware.repair_card():
            self.device.restart()
        has_restarted, self._restarts_seen = (
            self._restarts_seen != self.device.restarts,
            self.device.restarts,
        )
        if not self._is_tried:
            self._is_tried = True
            self._setup.hardware.begin()
            trial = self._closed(self._await_link(tiny_page()))
            if isinstance(trial.error, FirmwareError):
                return replace(trial, error=self._blame(trial.error, trial))
            is_bad = trial.error or trial.hardware.damage or trial.hardware.broken_rules
            return trial if is_bad else None
        if self._settings.board_ip and has_restarted:
            # An answer of 404 shows the link, and leaves the card as it is.
            self._await_link(tiny_page(), "status:404")
        return None

    def fetch(self, target: Target) -> bytes:
        """Let the board download from any server, and return its file."""
        placement, say = Placement.fresh(), self._setup.console.say
        job = Job("download", make_plan(b""), policy_of(self._settings), float("inf"))
        with wall_clock(self._board):
            reply = self.device.get(target, placement, job)
        if reply.status not in GOOD:
            raise status_error(str(reply.status), reply.http_status)
        if reply.status == "unverified":
            say("complete but unverified: the response gave no length")
        file = self.device.read_output(reply.file_size or _ANY_SIZE)
        for note in (*reply.warnings, *self.take_retries()):
            say(note)
        if error := Report(self._contract, reply, placement, after=file).uncommitted():
            raise error
        assert file
        return file.codes

    def _run(self, case: Case) -> Run:
        device, contract, plan = self.device, self._contract, case.plan()
        if "gateway" in case.quirks and isinstance(self._board, HardwareFaults):
            # Firmware learns of a gateway when it starts.
            device.restart()
        reads_image = self.may_read_image and self._does_image_agree()
        allowed, placement, before = (
            allowed_outcomes(plan, case.policy),
            self._placement(plan),
            None,
        )
        if not contract.stamps and (other := self._download_quietly(tiny_page())).error:
            return replace(other, case=case)
        if contract.atomic and (allowed.errors or not (contract.retries and contract.redirects)):
            before = self._file_in_image() if reads_image else device.present_output()
        job = Job(case.page.name, plan, case.policy, allowed.time_limit)
        run = self._download(case, job, placement)
        try:
            if run.error:
                raise run.error
            # More than any sensible output, so that a file of a wild size is not read for hours.
            factor = 4 if self._settings.expects_codes else 16
            limit = max(factor * (len(plan.body) + 1024 * factor), before.size if before else 0)
            limit = max(limit, 2 * len(case.own_codes() or b""))
            after = self._file_in_image() if reads_image else device.read_output(limit)
        except (FirmwareError, BenchError) as error:
            return replace(run, error=self._for_a_spoiled_card(error))
        return self._with_files(run, before, after)

    def _for_a_spoiled_card(self, error: RigError) -> RigError:
        """A real card cannot be audited, but the first download has shown it to be sound."""
        if error.board_status not in _SPOILED_CARD or isinstance(self._board, CardAccess):
            return error
        return FirmwareError(
            f"the board reports {error.board_status}, but the card was sound when this run "
            "began, so the firmware has damaged it"
        ).named("wrong", "card-damage")

    def _does_image_agree(self) -> bool:
        """Firmware may keep its file elsewhere, or give it in another form."""
        if self._image_agrees is None and (in_image := self._file_in_image()):
            given = self.device.present_output()
            self._image_agrees = given is not None and given.codes == in_image.codes
            self._image_agrees &= not self._contract.stamps or given == in_image
        return bool(self._image_agrees)

    def _file_in_image(self) -> CardFile | None:
        if not isinstance(self._board, CardAccess):
            return None
        file = self._board.card_file(self._contract.file_name.lstrip("/"))
        return file if self._contract.stamps else file and replace(file, stamp=None)

    def _placement(self, plan: Plan) -> Placement:
        placement = Placement.fresh()
        if not isinstance(self._board, CardAccess):
            return placement
        # On a card that starts empty, the plan can choose the clusters, so a replay gets the same.
        digest = hashlib.sha256(repr(plan).encode() + plan.body).digest()
        self._repeats[digest] += 1
        start = int.from_bytes(digest[:4]) + self._repeats[digest] * 0x9E3779B1
        return replace(placement, start=start % 2**31)

    def _await_link(self, page: SavedPage, *faults: str) -> Run:
        # An answer to DHCP has shown the link already.
        deadline = self._board.now() + (LINK_TIME if self._settings.board_ip else 0)
        while True:
            run = self._download_quietly(page, *faults)
            is_down = run.error and run.error.board_status == "unreachable"
            if not is_down or self._board.now() >= deadline:
                return run

    def _blame(self, error: FirmwareError, trial: Run) -> RigError:
        problem, board_ip = f"a first tiny download failed: {error}", self._settings.board_ip
        host, hardware = self._setup.serve(None).host, trial.hardware
        if met := hardware.met & hardware.faults:
            cause = f"The likely cause is the hardware's quirk: {', '.join(sorted(met))}."
        elif hardware.is_known or self.device.is_lost:
            cause = f"The likely cause is the firmware.{ordinary_quirks_met(hardware)}"
            return FirmwareError(f"{problem}\n{cause}").named(error.outcome, error.problem)
        elif board_ip and IPv4Address(host) not in board_ip.network and not self._settings.gateway:
            cause = (
                f"The server is on {host}, outside the board's subnet {board_ip.network}: "
                "correct --board-ip, or give this machine an address there."
            )
        else:
            cause = (
                f"The board ({self.device.address}) must reach the server on {host}. Check the "
                "cable, and that a firewall lets it in: --http-port fixes the port to open."
            )
        return BenchError(f"{problem}\n{cause}").about("no-network")

    def _download_quietly(self, page: SavedPage, *faults: str) -> Run:
        """A download of the driver's own, which must succeed. Its output is for checks to judge."""
        case = Case(page, faults=tuple(map(parse_fault, faults)), policy=_TRIAL_POLICY)
        plan = case.plan()
        job = Job("download", plan, case.policy, allowed_outcomes(plan, case.policy).time_limit)
        with sparing_quirks(self._board):
            run = self._download(case, job, Placement.fresh())
        return replace(run, error=run.error or run.reported_error())


def tiny_page() -> SavedPage:
    """It leaves a file that no check expects. Some parsers wait for the body's tags."""
    page = f"<html><body><p>{secrets.token_hex(8)}</p></body></html>\n"
    return page_from_bytes(page.encode(), "the first download")
