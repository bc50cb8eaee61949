"""Checking firmware that speaks the serial protocol."""

import contextlib
import hashlib
import secrets
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from ipaddress import IPv4Address

from rig.board.base import CardAccess, HardwareFaults, sparing_quirks, struck_quirks, wall_clock
from rig.drivers.base import Job, Observation
from rig.drivers.protocol_firmware import ProtocolDevice
from rig.board.requests import CardFile, Placement, Target, resolve
from rig.board.statuses import GOOD, status_error
from rig.case import Case, policy_of
from rig.check import notes
from rig.drivers.blame import excuses, ordinary_quirks_met
from rig.check.card_watch import CardWatch
from rig.check.expectations import CannotJudge, make_expectation
from rig.check.expectations.base import Context
from rig.check.expectations.clean import CleanRun
from rig.check.judge import Judge, Passing, delayed, is_skipped
from rig.check.promises import Contract, Rules, check_fresh
from rig.check.request_rules import broken_on_a_calm_line, broken_rules, unsafe_resumes
from rig.console import Console
from rig.errors import BenchError, FirmwareError, RigError, UsageError
from rig.pages import SavedPage, page_from_bytes
from rig.server import Plan, Policy, allowed_outcomes, make_plan, parse_fault
from rig.server.running import Server
from rig.settings import Settings

# Short, so that a bench without a network says so within seconds. A link may come 2 s late.
_TRIAL_POLICY = Policy(idle=3.0, attempts=3)
# After a reset, a switch with spanning tree blocks the board's port for 30 s.
LINK_TIME = 35.0
_ANY_SIZE = 2**31 - 1
# They delay a connection, or hide it from the server.
_UNCALM_FAULTS = ("refuse", "latency", "loss")
_SPOILED_CARD = ("bad_filesystem", "bad_partitions", "bad_file")


class ProtocolJudge(Judge):
    def __init__(self, device: ProtocolDevice, settings: Settings, console: Console) -> None:
        self._device, self._board = device, device.board
        self._settings, self._console = settings, console
        if settings.output == "serial":
            raise UsageError("--output serial is for a --sketch; other firmware gives its file")
        greeting = device.client.greeting
        self.output_name = name = (
            (settings.output or "").removeprefix("card:")
            or (greeting and greeting.file_name)
            or Contract.file_name
        )
        can, promises = device.client.can, device.promises
        self._contract = Contract(
            can("RESUME"), can("STAMP"), promises("atomic"), promises("redirects"), name
        )
        self._clean_run = lru_cache(maxsize=8)(self._run_cleanly)
        context = Context(self._clean_run, console.announce, False, settings.ignore, device.image())
        self._expectation = make_expectation(settings.expect or "codes", context, settings.folder)
        self._server: Server | None = None
        self._restarts_seen = device.restarts
        self._repeats: Counter[bytes] = Counter()
        self._is_clean_run_checked = False
        self._card = CardWatch(self._board, [name.lstrip("/")], self._contract.atomic)
        # Whether the card's image shows the file that the firmware gives; None until it is tried.
        self._image_agrees: bool | None = None

    @property
    def knows_any_page(self) -> bool:
        return not isinstance(self._expectation, CleanRun)

    def start_over(self) -> None:
        self._server = None
        self._repeats.clear()

    def prepare(self, server: Server, first: Case | None, seen: Observation) -> None:
        if self._card.mend():
            self._device.restart()
        if self._server is None:
            self._server = server
            with self._card.watching(seen.warnings):
                self._try_download(server, seen)
        elif self._settings.board_ip and self._restarts_seen != self._device.restarts:
            # An answer of 404 shows the link, and leaves the card as it is.
            with contextlib.suppress(FirmwareError):
                self._await_link(make_plan(b"", faults=[parse_fault("status:404")]), Observation())
        self._restarts_seen = self._device.restarts
        if first and isinstance(self._expectation, CleanRun) and not self._is_clean_run_checked:
            self._expectation.vouch_for(first.page)
            self._is_clean_run_checked = True

    def check(self, server: Server, case: Case, plan: Plan, seen: Observation) -> Passing:
        with self._card.watching(seen.warnings), self._blaming_for_a_spoiled_card():
            return self._check(server, case, plan, seen)

    def _check(self, server: Server, case: Case, plan: Plan, seen: Observation) -> Passing:
        device, contract = self._device, self._contract
        reads_image = self.may_read_image and self._does_image_agree()
        rules = Rules(case, plan, contract, self._expectation)
        seen.placement = self._placement(plan)
        if not contract.stamps:
            self._download_tiny_page(Observation())
        if rules.may_fail and contract.atomic:
            seen.before = self._file_in_image() if reads_image else device.present_output()
        device.download(server, Job(case.page.name, plan, case.policy, rules.time_limit), seen)
        assert seen.reply
        rules = Rules(case, plan, contract, self._expectation, seen.exchanges)
        rules.check_reply(seen)
        # Any other expectation may need a clean run to tell its size, and that replaces the file.
        is_exact = self._settings.expects_codes and case.own_codes() is None
        limit = rules.read_limit(seen) if is_exact else _limit(plan, seen)
        seen.after = self._file_in_image() if reads_image else device.read_output(limit)
        rules.check_card(seen)
        self._check_requests(server, case, seen)
        if is_skipped(case, seen):
            return "skipped"
        return "right" if seen.reply.status in GOOD else "gave-up"

    def fetch(self, target: Target) -> bytes:
        """Let the board download from any server, and return its file."""
        placement = Placement.fresh()
        job = Job("download", make_plan(b""), policy_of(self._settings), float("inf"))
        with wall_clock(self._board):
            reply = self._device.get(target, placement, job)
        if reply.status not in GOOD:
            raise status_error(str(reply.status), reply.http_status)
        if reply.status == "unverified":
            self._console.say("complete but unverified: the response gave no length")
        file = self._device.read_output(reply.file_size or _ANY_SIZE)
        for note in (*reply.warnings, *self._device.take_retries()):
            self._console.say(note)
        return check_fresh(file, reply, placement, self._contract).codes

    def _check_requests(self, server: Server, case: Case, seen: Observation) -> None:
        exchanges = seen.exchanges or []
        if not self._contract.retries:
            seen.warnings += unsafe_resumes(exchanges)
            return
        host = resolve(f"http://{server.host}:{server.port}").host
        found = [*broken_rules(exchanges, host, case.policy)]
        is_calm = isinstance(self._board, HardwareFaults) and not struck_quirks(self._board)
        if is_calm and not any(fault.name in _UNCALM_FAULTS for fault in case.faults):
            found += broken_on_a_calm_line(exchanges, case.policy)
        if found:
            raise FirmwareError(f"the download ended as it should, but {found[0]}")

    @contextlib.contextmanager
    def _blaming_for_a_spoiled_card(self) -> Iterator[None]:
        """A real card cannot be audited, but the first download has shown it to be sound."""
        try:
            yield
        except BenchError as error:
            if error.board_status not in _SPOILED_CARD or isinstance(self._board, CardAccess):
                raise
            raise FirmwareError(
                f"the board reports {error.board_status}, but the card was sound when this run "
                "began, so the firmware has damaged it"
            ) from error

    def _does_image_agree(self) -> bool:
        """Firmware may keep its file elsewhere, or give it in another form."""
        if self._image_agrees is None and (in_image := self._file_in_image()):
            given = self._device.present_output()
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

    def _run_cleanly(self, page: SavedPage, delay: float) -> bytes:
        seen = Observation()
        try:
            self._device.revive()
            if not self._contract.stamps:
                self._download_tiny_page(Observation())
            self._download_quietly(delayed(page, delay).plan(), Policy(), seen)
            assert seen.reply
            file = self._device.read_output(_limit(make_plan(page.body), seen))
            return check_fresh(file, seen.reply, seen.placement, self._contract).codes
        except FirmwareError as error:
            raise CannotJudge(f"the clean run of {page.name} failed: {error}") from error

    def _try_download(self, server: Server, seen: Observation) -> None:
        try:
            self._await_link(_tiny_plan(), seen)
        except FirmwareError as error:
            raise self._blame(error, server.host) from error

    def _await_link(self, plan: Plan, seen: Observation) -> None:
        # An answer to DHCP has shown the link already.
        deadline = self._board.now() + (LINK_TIME if self._settings.board_ip else 0)
        while True:
            try:
                return self._download_quietly(plan, _TRIAL_POLICY, seen)
            except FirmwareError as error:
                if error.board_status != "unreachable" or self._board.now() >= deadline:
                    raise

    def _blame(self, error: FirmwareError, host: str) -> RigError:
        problem, board_ip = f"a first tiny download failed: {error}", self._settings.board_ip
        if struck := struck_quirks(self._board) & excuses(self._board):
            cause = f"The likely cause is the hardware's quirk: {', '.join(sorted(struck))}."
        elif isinstance(self._board, HardwareFaults) or self._device.is_lost:
            cause = f"The likely cause is the firmware.{ordinary_quirks_met(self._board)}"
            return FirmwareError(f"{problem}\n{cause}").named(error.outcome)
        elif board_ip and IPv4Address(host) not in board_ip.network and not self._settings.gateway:
            cause = (
                f"The server is on {host}, outside the board's subnet {board_ip.network}: "
                "correct --board-ip, or give this machine an address there."
            )
        else:
            cause = (
                f"The board ({self._device.address}) must reach the server on {host}. Check the "
                "cable, and that a firewall lets it in: --http-port fixes the port to open."
            )
        return BenchError(f"{problem}\n{cause}")

    def _download_tiny_page(self, seen: Observation) -> None:
        self._download_quietly(_tiny_plan(), _TRIAL_POLICY, seen)

    def _download_quietly(self, plan: Plan, policy: Policy, seen: Observation) -> None:
        """A download of the rig's own. Its output is for checks to judge."""
        assert self._server
        seen.placement = Placement.fresh()
        job = Job("download", plan, policy, allowed_outcomes(plan, policy).time_limit)
        with sparing_quirks(self._board):
            self._device.download(self._server, job, seen)
        assert seen.reply
        if seen.reply.status not in GOOD:
            note = notes.on_error(seen.reply, seen.exchanges or [])
            raise status_error(str(seen.reply.status), seen.reply.http_status, note)


def _tiny_plan() -> Plan:
    """It leaves a file that no check expects. Some parsers wait for the body's tags."""
    page = f"<html><body><p>{secrets.token_hex(8)}</p></body></html>\n"
    return make_plan(page_from_bytes(page.encode()).body)


def _limit(plan: Plan, seen: Observation) -> int:
    """More than any sensible output, so that a file of a wild size is not read for hours."""
    return max(16 * len(plan.body) + 65536, seen.before.size if seen.before else 0)
