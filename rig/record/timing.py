"""Collecting the packets of a reply, with the waits between them."""

from rig.errors import UsageError
from rig.server.faults.values import LONGEST_TIME
from rig.server.recorded import Packet, RecordedReply
from rig.server.recorded.recording import LARGEST_RECORDING
from rig.server.recorded.reply import ConnectionEnding


class Allowance:
    """What is left of the size limit, for all the replies of one download."""

    def __init__(self) -> None:
        self._left = LARGEST_RECORDING

    def spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            limit = LARGEST_RECORDING // 10**6
            raise UsageError(f"the download is above the limit of {limit} MB for a recording")


class ReplyTimer:
    def __init__(self, allowance: Allowance) -> None:
        self._allowance, self._packets, self._time = allowance, list[Packet](), 0.0

    def start(self, time: float) -> None:
        self._time = time

    def add(self, time: float, data: bytes) -> None:
        self._allowance.spend(len(data))
        self._packets.append(Packet(self._wait_until(time), data))

    def finish(self, ending: ConnectionEnding, time: float) -> RecordedReply:
        wait = 0 if ending == "hang" else self._wait_until(time)
        return RecordedReply(tuple(self._packets), ending, wait)

    def _wait_until(self, time: float) -> float:
        """The times in a capture can go back a little."""
        before, self._time = self._time, max(self._time, time)
        return min(round(self._time - before, 6), LONGEST_TIME)
