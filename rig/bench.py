"""One check: serve, download, read back, compare. The command and the plugin both come here."""

import contextlib
import math
import secrets
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from ipaddress import IPv4Address
from typing import Any, Self

from rig.board.firmware import BUILD_TIMEOUT
from rig.board.network import facing_address
from rig.board.protocol import Board, CardFile, Progress, read_time, wall_limit
from rig.board.requests import Placement, Reply, Target, get_fields, resolve
from rig.board.station import FLASH_TIME, REVIVE_TIME
from rig.board.statuses import GOOD, status_error
from rig.case import Case, policy_of
from rig.check import notes
from rig.check.hookup import Hookup
from rig.check.judge import Evidence, Judge, WrongCodes, check_fresh
from rig.check.replay import replay_command
from rig.console import Console
from rig.errors import BenchError, FirmwareError, RigError, UsageError
from rig.pages import page_from_bytes
from rig.result import Result
from rig.server import Plan, Policy, allowed_outcomes, make_plan
from rig.server.running import Server
from rig.settings import Settings
from rig.virtual import VirtualBoard

# Short, so that a bench without a network says so within seconds. A link may come 2 s late.
_TRIAL_POLICY = Policy(idle=3.0, attempts=3)
_ANY_SIZE = 2**31 - 1


class Bench:
    """A board with the right firmware, and the server that feeds it. A context manager.

    `allow` is told, before each long step, how many seconds it may take at most.
    """

    def __init__(self, settings: Settings, console: Console | None = None) -> None:
        self.settings = settings
        self.console = console or Console()
        self.allow: Callable[[float], None] = lambda seconds: None
        self.description: dict[str, Any] = {}
        self._resources = contextlib.ExitStack()
        self._server: Server | None = None
        self._lost = False
        self._last_file: CardFile | None = None

    def __enter__(self) -> Self:
        self.allow(BUILD_TIMEOUT + FLASH_TIME)
        with contextlib.ExitStack() as resources:
            hookup = Hookup(self.settings, self.console)
            resources.callback(hookup.close)
            hookup.load_firmware()
            hookup.configure()
            self.use(hookup)
            self._resources = resources.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def use(self, hookup: Hookup) -> None:
        """Work with a board that is already set up."""
        self.settings, self.description = hookup.settings, hookup.describe()
        self._station = hookup.station
        self.board: Board = hookup.station.board
        self.virtual: VirtualBoard | None = hookup.virtual

    def close(self) -> None:
        self._resources.close()

    def ready(self) -> None:
        """Revive a lost board; the first time, start the server and try one tiny download."""
        if self._lost or self.board.greeting is None:
            self.allow(REVIVE_TIME)
            self._station.revive()
            self._lost = False
        if self._server is None:
            host = self._host_address()
            self._server = self._resources.enter_context(Server(host, self.settings.http_port))
            self._try_download(host)

    def restart(self) -> None:
        """Reset the board, and give it its addresses again."""
        self._lost = True
        self.allow(REVIVE_TIME)
        self._station.restart()
        self._lost = False

    def run(self, case: Case, with_replay: bool = True) -> Result:
        """Check one case. Only bad input, or a bench that cannot start it, raises an error."""
        plan = make_plan(case.page.body, case.page.charset, case.rate, case.faults, case.seed)
        self.ready()
        judge = Judge(case, plan, retries=self.board.can("RESUME"))
        seen = Evidence(Placement.fresh())
        problem: FirmwareError | BenchError | None = None
        try:
            if not self.board.can("STAMP"):
                self._download_tiny_page()
            if judge.may_fail:
                seen.before = self._present_file()
            reply = self._download(case, plan, judge.time_limit, seen)
            judge.check_reply(reply, seen.timeline)
            seen.after = self._last_file = self._read(judge.read_limit(seen))
            judge.check_card(seen, stamped=self.board.can("STAMP"))
        except (FirmwareError, BenchError) as error:
            problem = error
        result = self._result(case, plan, seen, problem)
        if result.passed or not with_replay:
            return result
        quirks = [f"--quirk={quirk}" for quirk in self.virtual.quirks] if self.virtual else []
        return replace(result, replay=replay_command(case, [*self.settings.bench_options, *quirks]))

    def fetch(self, target: Target) -> bytes:
        """Let the board download from any server, and return the card's file."""
        if self.virtual:
            # That server runs on the wall clock.
            self.virtual.pace("real")
        seen = Evidence(Placement.fresh())
        with self.console.progress("download", None) as progress:
            reply = self._get(target, seen.placement, policy_of(self.settings), math.inf, progress)
        if reply.status not in GOOD:
            raise status_error(reply.status, reply.http_status)
        if reply.status == "unverified":
            self.console.say("complete but unverified: the response gave no length")
        if self.virtual:
            self.virtual.pace("fast")
        file = self._read(reply.file_size or _ANY_SIZE)
        for retry in self._take_retries():
            self.console.say(retry)
        return check_fresh(file, reply, seen.placement, self.board.can("STAMP")).codes

    def _host_address(self) -> str:
        if self.settings.host_ip:
            return str(self.settings.host_ip)
        if self.virtual:
            return "127.0.0.1"
        if self._station.address is None:
            raise UsageError(
                "this firmware does not tell its address: give --board-ip or --host-ip"
            )
        return facing_address(self._station.address)

    def _try_download(self, host: str) -> None:
        try:
            self._download_tiny_page()
        except FirmwareError as error:
            cause = "; ".join(self._violations()) or self._likely_cause(host)
            raise BenchError(f"a first tiny download failed: {error}\n{cause}") from error

    def _likely_cause(self, host: str) -> str:
        board_ip = self.settings.board_ip
        if self.virtual or self._lost:
            return "The likely cause is the firmware."
        if board_ip and IPv4Address(host) not in board_ip.network and not self.settings.gateway:
            return (
                f"The server is on {host}, outside the board's subnet {board_ip.network}: "
                "correct --board-ip, or give this machine an address there."
            )
        return (
            f"The board ({self._station.address}) must reach the server on {host}. Check the "
            "cable, and that a firewall lets it in: --http-port fixes the port to open."
        )

    def _download_tiny_page(self) -> None:
        """Leave a file on the card that no test expects. Its codes are for tests to judge."""
        case = Case(page_from_bytes(f"<p>{secrets.token_hex(8)}".encode()), policy=_TRIAL_POLICY)
        plan = make_plan(case.page.body)
        limit = allowed_outcomes(plan, case.policy).time_limit
        seen = Evidence(Placement.fresh())
        reply = self._download(case, plan, limit, seen)
        if reply.status not in GOOD:
            note = notes.on_error(reply, seen.timeline)
            raise status_error(reply.status, reply.http_status, note)

    def _download(self, case: Case, plan: Plan, limit: float, seen: Evidence) -> Reply:
        assert self._server
        clock = self.virtual.lock_step() if self.virtual else contextlib.nullcontext()
        playback = None
        try:
            with (
                self.console.progress(case.page.name, len(case.page.body)) as progress,
                clock as stepper,
                self._server.play(plan, stepper) as playback,
            ):
                target = resolve(playback.url)
                seen.reply = self._get(target, seen.placement, case.policy, limit, progress)
        finally:
            seen.timeline = playback.timeline if playback else []
        return seen.reply

    def _get(
        self, target: Target, placement: Placement, policy: Policy, limit: float, progress: Progress
    ) -> Reply:
        fields = get_fields(target, placement) | {
            "IDLE": round(policy.idle * 1000),
            "ATTEMPTS": policy.attempts,
            "TOTAL": policy.total,
        }
        with self._talking(limit):
            try:
                return self.board.download(fields, limit, progress)
            except BaseException:
                # So that a board left alone frees the clusters it has taken.
                self.board.abort()
                raise

    def _present_file(self) -> CardFile | None:
        """The file that a failed download must leave intact."""
        head, last = self._read(0), self._last_file
        if head is None:
            return None
        known = last and last.stamp and (last.stamp, len(last.codes)) == (head.stamp, head.size)
        return last if known else self._read(head.size)

    def _read(self, limit: int) -> CardFile | None:
        with self._talking(read_time(limit)), self.console.progress("card", None) as progress:
            return self.board.read_file(limit, progress)

    @contextlib.contextmanager
    def _talking(self, seconds: float) -> Iterator[None]:
        """Whatever breaks off a request leaves the board in an unknown state."""
        self.allow(wall_limit(seconds))
        self._lost = True
        yield
        self._lost = False

    def _violations(self) -> list[str]:
        found = self.virtual.violations() if self.virtual else []
        return [f"real chips would punish this: {text}" for text in dict.fromkeys(found)]

    def _take_retries(self) -> tuple[str, ...]:
        retries, self.board.retries = self.board.retries, []
        return tuple(retries)

    def _result(self, case: Case, plan: Plan, seen: Evidence, problem: RigError | None) -> Result:
        messages = [*([str(problem)] if problem else []), *self._violations()]
        return Result(
            verdict="error"
            if isinstance(problem, BenchError)
            else "failed"
            if messages
            else "passed",
            message="\n".join(messages),
            page=case.page.name,
            page_bytes=len(case.page.body),
            rate=case.rate,
            faults=tuple(map(str, case.faults)),
            seed=case.seed,
            replay="",
            bench=self.description,
            stamp=seen.placement.stamp,
            start=seen.placement.start,
            **(asdict(seen.reply) if seen.reply else {}),
            mismatch=asdict(problem.mismatch) if isinstance(problem, WrongCodes) else None,
            retries=self._take_retries(),
            warnings=(*case.page.warnings, *plan.warnings),
            codes=seen.after.codes if seen.after else None,
            timeline=seen.timeline,
            serial_log=self.board.link.take_log(),
        )
