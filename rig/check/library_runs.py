"""Downloads by a sketch with the TagRig library, which runs on from one to the next."""

import time

from rig.board.base import HardwareFaults, sparing_quirks, struck_quirks
from rig.drivers.base import Job, Observation
from rig.drivers.protocol_firmware import ProtocolDevice
from rig.board.statuses import GOOD
from rig.case import Case
from rig.drivers.protocol import LINK_TIME
from rig.errors import BenchError, FirmwareError, RigError
from rig.server import Plan, allowed_outcomes
from rig.server.running import Server

# A few of the libraries' time-outs in a row, beyond the time that the plan itself takes.
_PATIENCES_A_RUN = 4
_PAUSE_FOR_LINK = 0.5


class LibraryRuns:
    def __init__(self, device: ProtocolDevice, server: Server, patience: float) -> None:
        self._device, self._board = device, device.board
        self._server, self._patience = server, patience
        self._linked_at_restart: int | None = None

    def run(self, case: Case, plan: Plan, seen: Observation) -> bytes | None:
        """The output, or None if the sketch gave up."""
        limit = allowed_outcomes(plan, case.policy).time_limit + _PATIENCES_A_RUN * self._patience
        job = Job(case.page.name, plan, case.policy, limit, self._patience)
        self._device.download(self._server, job, seen)
        assert seen.reply
        if seen.reply.status not in GOOD:
            return None
        # More than any sensible output, so that a file of a wild size is not read for hours.
        seen.after = self._device.read_output(16 * len(plan.body) + 65536)
        return seen.after.codes if seen.after else b""

    def run_quietly(self, case: Case, seen: Observation | None = None) -> bytes | None:
        """A download of the rig's own. After a reset, it is repeated until the link is up."""
        seen = seen or Observation()
        self._device.revive()
        deadline = self._board.now() + LINK_TIME
        while True:
            vars(seen).update(vars(Observation()))
            with sparing_quirks(self._board):
                output = self.run(case, case.plan(), seen)
            if seen.exchanges:
                self._linked_at_restart = self._device.restarts
            if output is not None or self._linked_at_restart == self._device.restarts:
                return output
            if self._board.now() > deadline or not self._link_may_come():
                raise self._no_request()
            time.sleep(_PAUSE_FOR_LINK)

    def _link_may_come(self) -> bool:
        return not isinstance(self._board, HardwareFaults) or "late-link" in struck_quirks(
            self._board
        )

    def _no_request(self) -> RigError:
        problem = "the sketch gave up, and no request of it reached the server"
        if struck := struck_quirks(self._board):
            return BenchError(
                f"{problem}; the likely cause is the quirk {', '.join(sorted(struck))}"
            )
        advice = "Its download function must connect to url.ip or url.host, and url.port"
        if isinstance(self._board, HardwareFaults):
            return FirmwareError(f"{problem}. {advice}").named("gave-up")
        return BenchError(
            f"{problem} on {self._server.host}. {advice}. Check also the cable, the board's own "
            "address, and that a firewall lets it in: --http-port fixes the port to open"
        )
