"""From timed packets to replies, from those to a case, and what its user should know of it."""

import re
from collections.abc import Collection, Iterator, Sequence

from rig.case import Case
from rig.errors import UsageError
from rig.record.privacy import Mask, known_suffix
from rig.server import Policy
from rig.server.faults.values import LONGEST_TIME
from rig.server.recorded import Packet, RecordedReply, Recording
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


def recorded_case(
    replies: Sequence[RecordedReply], url: str, policy: Policy, kept_headers: Collection[str] = ()
) -> Case:
    """Only the final page stays as it came."""
    for number, reply in enumerate(replies, 1):
        if reply.parsed.error:
            # The parser quotes the bytes that it rejects.
            problem = re.split(r":| b['\"]", reply.parsed.error)[0]
            raise UsageError(
                f"reply {number} is not valid HTTP, so nothing says what its page is: {problem}"
            )
    best, mask = Recording(tuple(replies)).best, Mask(kept_headers)
    if not best.start and any(reply.parsed.is_page for reply in replies):
        raise UsageError("the download resumes a page whose start was not recorded")
    recording = Recording(tuple(mask.reply(reply, best.body) for reply in replies))
    name = "page" + known_suffix(re.sub(r"^\w+://[^/]*|[?#;].*", "", url)).lower()
    return Case(recording.saved_page(name), policy=policy, recording=recording)


def describe(reply: RecordedReply) -> str:
    waits = [packet.wait for packet in reply.packets]
    what = f"HTTP {reply.parsed.status}" if reply.parsed.status else "headers cut short"
    ending = {"close": "closed", "reset": "reset", "hang": "silence"}[reply.ending]
    return (
        f"{what}, {len(reply.data)} bytes in {len(waits)} packet{'s' * (len(waits) != 1)} over "
        f"{sum(waits):.3f} s (longest wait {max(waits, default=0):.3f} s), then {ending}"
    )


def warnings_about(recording: Recording) -> Iterator[str]:
    best, last = recording.best, recording.replies[-1]
    if last.parsed.is_redirect:
        is_secure = last.parsed.fields.get("location", "").lower().startswith("https:")
        yield f"it ends in a redirect {'to HTTPS' if is_secure else 'that was not followed'}"
    if not best.start:
        yield "no reply brought a page, so firmware passes only by giving up"
    elif not best.is_whole:
        yield f"only {len(best.body)} bytes of the page came, so firmware passes only by giving up"
    if best.start and best.start.parsed.is_compressed:
        yield "the page is compressed, as a browser asks for it; record the URL to get it plain"
    yield "URLs, other bodies and most headers are masked; --keep-header NAME keeps a header"
    yield "the file holds the page itself: read it before you share it"
