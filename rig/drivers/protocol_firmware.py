"""Firmware that speaks the serial protocol: flashed when need be, addressed, and revived."""

import contextlib
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace

from rig.board.base import Board, Inspectable, note_running, server_clock, take_violations
from rig.board.connected import POWER_CYCLE_TIME
from rig.board.network import mac_address
from rig.board.ports import is_pseudo_terminal
from rig.board.protocol import (
    GREETING_TIME,
    SET_UP_TIME,
    START_TIME,
    VERSION,
    BoardLost,
    Greeting,
    ProtocolClient,
    Silent,
    read_time,
    wall_limit,
)
from rig.board.protocol.requests import CardFile, Placement, Reply, Target, get_fields, resolve
from rig.build.firmware import Firmware
from rig.case import Case
from rig.console import Console
from rig.drivers.run import Report, Run
from rig.errors import BenchError, FirmwareError, RigError
from rig.server import Plan, Policy
from rig.server.lock_step import BoardEvent
from rig.server.running import Server, Serving

REVIVE_TIME = POWER_CYCLE_TIME + 2 * (2 * GREETING_TIME + START_TIME + SET_UP_TIME)


@dataclass(frozen=True)
class Job:
    """One download. Past `time_limit` seconds of the board's own time it counts as a hang.

    With `patience`, so does a silence of that many seconds after the server's last act.
    """

    name: str
    plan: Plan
    policy: Policy
    time_limit: float
    patience: float | None = None


class ProtocolDevice:
    """`addresses` are the fields of SET, and `without` the `PROMISES` that the user waives."""

    def __init__(
        self,
        board: Board,
        allow: Callable[[float], None],
        console: Console,
        addresses: Mapping[str, object],
        without: Collection[str] = (),
    ) -> None:
        self.board, self._allow = board, allow
        self.firmware: Firmware | None = None
        self.chip: str | None = None
        self.client = ProtocolClient(board.link)
        self.address = str(addresses["IP"]) if addresses else None
        self.is_lost, self.restarts = False, 0
        self._console, self._without = console, without
        self._set_fields = {"MAC": mac_address(board.identity), **addresses}
        self._given_up: BenchError | None = None
        self._last_file: CardFile | None = None
        # How much later than other firmware this one may greet.
        self.start_time = 0.0

    @property
    def build_id(self) -> str | None:
        greeting = self.client.greeting
        known = self.firmware or greeting
        return known.build_id if known else None

    def promises(self, promise: str) -> bool:
        waived = self.client.greeting.without if self.client.greeting else ()
        return promise not in (*self._without, *waived)

    def install(self, firmware: Firmware | None, through_bootloader: bool = False) -> None:
        self.firmware = firmware
        try:
            self._install(firmware, through_bootloader)
        except Silent:
            # Its symbols tell where it is stuck.
            note_running(self.board, firmware)
            raise
        note_running(self.board, firmware)

    def _install(self, firmware: Firmware | None, through_bootloader: bool) -> None:
        if firmware is None:
            self._wake()
        elif not through_bootloader and isinstance(self.board, Inspectable):
            self.board.load_directly(firmware)
            self._console.say(f"flashing build {firmware.build_id} without the bootloader")
            self.greet()
        elif why := self._reason_to_flash(firmware):
            self._console.say(f"the board {why}: flashing build {firmware.build_id}")
            self.upload(firmware)
        else:
            self._console.say(f"the board has build {firmware.build_id}: flashing skipped")

    def upload(self, firmware: Firmware) -> None:
        self.board.upload(firmware)
        # They are the previous firmware's.
        take_violations(self.board)
        if (build_id := self.greet().build_id) not in ("", firmware.build_id):
            self._console.say(
                f"the firmware greets with BUILD={build_id}, not with TAGRIG_BUILD_ID, "
                "so every run will flash it"
            )

    def greet(self) -> Greeting:
        if greeting := self.client.reset(self.start_time):
            return greeting
        raise self._silent()

    def configure(self) -> None:
        """Give the board its addresses, or let it ask DHCP."""
        if self.client.greeting and self.client.greeting.version != str(VERSION):
            raise BenchError(
                f"the firmware speaks protocol version {self.client.greeting.version!r}, "
                f"and this tagrig speaks {VERSION}"
            )
        if self.client.can("HOLD"):
            self.start_time, own_address = START_TIME, self.client.hold().get("IP")
            # The virtual board reaches loopback, whatever address its sketch has taken.
            if not is_pseudo_terminal(self.board.port):
                self.address = own_address or self.address
        if self.client.can("SET"):
            answer = self.client.ask("SET", **self._set_fields)
            self.address, self.chip = answer.get("IP", self.address), answer.get("CHIP")

    def restart(self) -> None:
        self.is_lost, self.restarts = True, self.restarts + 1
        self._allow(REVIVE_TIME)
        self.greet()
        self.configure()
        self.is_lost = False

    def revive(self) -> None:
        """Reset the board; failing that, cycle its power; failing that, give it up for good."""
        if self._given_up:
            raise self._given_up
        if self.client.greeting and not self.is_lost:
            return
        remedies = [("resetting it", self.restart)]
        if self.board.can_cycle_power:
            remedies.append(("cycling its power", self._restart_by_power))
        for name, remedy in remedies:
            # A reset follows from the failure just shown; more than that is news.
            say = self._console.say if remedy == self.restart else self._console.announce
            say(f"the board on {self.board.port} is in an unknown state: {name}")
            try:
                remedy()
            except RigError as error:
                tried = " and ".join(name for name, _ in remedies)
                failure = BenchError(f"the board was given up after {tried}: {error}")
            else:
                return
        self._given_up = failure
        raise failure

    def download(self, server: Server, case: Case, job: Job, report: Report) -> Run:
        """Have the plan served, start the download, and wait for its end."""
        prints: list[tuple[float, bytes]] = []
        error: RigError | None = None
        with contextlib.ExitStack() as running:
            stepper = running.enter_context(server_clock(self.board))
            # Before the server, which keeps a virtual board waiting for the request.
            started = self.board.now()
            playing = running.enter_context(server.play(job.plan, stepper))

            def clock() -> float:
                return self.board.now() - started

            def may_wait() -> bool:
                # A fault can keep firmware inside a library's timeout, where it says nothing.
                is_disturbed = bool(job.plan.faults and playing.timeline)
                return (is_disturbed or not self.promises("progress")) and clock() < job.time_limit

            waiting = _Patience(playing, clock, job.patience).wait_on if job.patience else may_wait
            report = replace(report, host=(target := resolve(playing.url)).host)
            try:
                with self.board.link.keeping_prints(prints, clock):
                    report = replace(report, reply=self.get(target, report.placement, job, waiting))
            except (FirmwareError, BenchError) as failure:
                error = failure
        events = tuple(BoardEvent(time, "serial", text) for time, text in prints)
        run = Run(
            case,
            tuple(playing.exchanges),
            events,
            end=max([0.0, *(time for time, _ in prints[-1:])]),
            report=report,
            warnings=tuple(playing.warnings),
            timeline=playing.timeline,
        )
        # What the firmware says of its hardware leaves no download to judge.
        reported = run.reported_error()
        return replace(run, error=error or (reported if isinstance(reported, BenchError) else None))

    def get(
        self,
        target: Target,
        placement: Placement,
        job: Job,
        may_wait: Callable[[], bool] | None = None,
    ) -> Reply:
        fields = get_fields(target, placement) | _retry_fields(job.policy)
        size = len(job.plan.body) or None
        with self._talking(job.time_limit), self._console.progress(job.name, size) as progress:
            try:
                return self.client.download(fields, job.time_limit, progress, may_wait)
            except BaseException:
                # So that a board left alone frees the clusters it has taken.
                self.client.abort()
                raise

    def read_output(self, limit: int) -> CardFile | None:
        """The first `limit` bytes of the file that the firmware stores."""
        seconds = read_time(limit, self.board.link.baud)
        with self._talking(seconds), self._console.progress("card", None) as progress:
            file = self.client.read_file(limit, progress)
        self._last_file = file if limit else self._last_file
        return file

    def present_output(self) -> CardFile | None:
        """The whole file, which is not read again if its stamp shows that it is known."""
        listed, last = self.read_output(0), self._last_file
        if listed is None:
            return None
        known = last and last.stamp and (last.stamp, len(last.codes)) == (listed.stamp, listed.size)
        return last if known else self.read_output(listed.size)

    def take_retries(self) -> tuple[str, ...]:
        retries, self.client.retries = self.client.retries, []
        return tuple(retries)

    @contextlib.contextmanager
    def _talking(self, seconds: float) -> Iterator[None]:
        """Whatever breaks off a request leaves the board in an unknown state."""
        self._allow(wall_limit(seconds))
        self.is_lost = True
        yield
        self.is_lost = False

    def _wake(self) -> None:
        if self.board.has_half_an_image():
            raise BenchError(
                f"the last upload to {self.board.port} was broken off, so its firmware may be "
                "half-written; run once without --no-flash"
            )
        if self._first_greeting(self.start_time) is None:
            raise self._silent()

    def _reason_to_flash(self, firmware: Firmware) -> str | None:
        if isinstance(self.board, Inspectable):
            return "is to go through its bootloader"
        greeting = self._first_greeting(self.start_time)
        if self.board.has_half_an_image():
            return "had its last upload broken off"
        if greeting is None:
            return "gave no greeting"
        is_current = greeting.build_id == firmware.build_id
        return None if is_current else f"has build {greeting.build_id or 'unknown'}"

    def _first_greeting(self, start_time: float = 0) -> Greeting | None:
        # An earlier run may have left the board locked up, and then its bootloader is deaf too.
        if self.client.reset(start_time) is None and self.board.can_cycle_power:
            self._console.say(f"the board on {self.board.port} gave no greeting: cycling its power")
            self.board.cycle_power()
            self.client.reset(start_time)
        return self.client.greeting

    def _silent(self) -> BenchError:
        link = self.board.link
        limit = "" if link.can_reset else " A socket:// port cannot reset the board."
        advice = (
            f"The sketch must get through setup() and call poll(), at {link.baud} baud (--baud)."
            if self.start_time
            else f"Its firmware must speak tagrig's serial protocol at {link.baud} baud (--baud); "
            "name any other, and a slow starter with the TagRig library, with --sketch."
        )
        last_line = link.last_prints.strip().rpartition(b"\n")[2].decode("latin-1")
        # With --no-flash, the board may hold no firmware at all.
        return (Silent if self.firmware else BenchError)(
            f"the board on {link.port} is silent: no greeting within "
            f"{GREETING_TIME + self.start_time:g} s of a reset.{limit} {advice}"
            + (f" It last printed {last_line!a}." if last_line else "")
        )

    def _restart_by_power(self) -> None:
        self.board.cycle_power()
        self.restart()


class _Patience:
    """`seconds` count on the board's `clock`, from the server's last act."""

    def __init__(self, serving: Serving, clock: Callable[[], float], seconds: float) -> None:
        self._serving, self._clock, self._seconds = serving, clock, seconds
        self._state, self._last_act = self._server_state(), clock()

    def wait_on(self) -> bool:
        """True, or else the board hangs."""
        state, now, exchanges = self._server_state(), self._clock(), self._serving.exchanges
        if state != self._state or self._serving.is_busy:
            self._state, self._last_act = state, now
        if exchanges and exchanges[-1].attempt > Policy.total:
            raise BoardLost(f"it never ends: it was still asking after {Policy.total} attempts")
        if now - self._last_act > self._seconds:
            raise BoardLost(
                f"it never ends: {self._seconds:g} s after the server's last act (--patience) its "
                "download function has not returned"
            )
        return True

    def _server_state(self) -> list[tuple[int, int, str | None]]:
        return [(len(e.sent), e.acknowledged, e.ending) for e in list(self._serving.exchanges)]


def _retry_fields(policy: Policy) -> dict[str, object]:
    return {"IDLE": round(policy.idle * 1000), "ATTEMPTS": policy.attempts, "TOTAL": policy.total}
