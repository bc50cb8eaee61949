"""How long firmware that sends no progress may keep the rig waiting."""

from collections.abc import Callable

from rig.board.protocol import BoardLost
from rig.server import Policy
from rig.server.running import Serving


class Patience:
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
