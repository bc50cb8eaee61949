"""The host's side of the serial protocol (docs/protocol.md)."""

import contextlib
import math
import random
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from rig.board.frames import Frame
from rig.board.link import Link
from rig.board.protocol.requests import CardFile, Reply
from rig.board.protocol.statuses import status_error
from rig.errors import BenchError, FirmwareError, HardwareSuspected

VERSION = 1
# The slowest bootloader starts the sketch after 1.4 s; the rest is for a lost greeting.
GREETING_TIME = 4.0
# A working board speaks at least once a second.
SILENCE = 2.0
TRIES = 4
# DHCP may take 80 s.
SET_UP_TIME = 120.0
# For a sketch's `setup`, in which the stock library waits 60 s for DHCP.
START_TIME = 70.0
_ENQUIRY_TIME = 1.0

Progress = Callable[[int], None]
# What the protocol expects of firmware unless it, or the user, says otherwise.
PROMISES = ("atomic", "redirects", "progress")


class BoardLost(FirmwareError):
    """The board hung or reset by itself."""

    outcome = "hang"


class BoardReset(BoardLost):
    """The board greeted in the middle of a request."""

    outcome = "crash"


class Silent(HardwareSuspected):
    """No greeting follows a reset."""


@dataclass(frozen=True)
class Greeting:
    version: str
    build_id: str
    capabilities: frozenset[str]
    without: frozenset[str] = frozenset()
    file_name: str | None = None
    # Set if the firmware is a sketch with the TagRig library.
    library: str | None = None

    @classmethod
    def from_frame(cls, frame: Frame) -> "Greeting":
        field = frame.fields.get
        return cls(
            field("V", ""),
            field("BUILD", ""),
            frozenset(field("CAN", "").split("+")),
            frozenset(field("WITHOUT", "").lower().split("+")),
            field("FILE"),
            field("LIBRARY"),
        )


class ProtocolClient:
    """A board on a serial port. `retries` lists each request that had to be repeated."""

    def __init__(self, link: Link, first_id: int | None = None) -> None:
        self.link = link
        self.greeting: Greeting | None = None
        self.retries: list[str] = []
        self._id = first_id or random.SystemRandom().randrange(0xFFFF)
        self._has_answered = False

    def can(self, capability: str) -> bool:
        return self.greeting is not None and capability in self.greeting.capabilities

    def reset(self, start_time: float = 0) -> Greeting | None:
        """Reset the board and wait for its greeting, `start_time` longer than usual."""
        self.greeting, self._has_answered = None, False
        self.link.reset()
        self._await_greeting(GREETING_TIME)
        for _ in range(1 + math.ceil(start_time / _ENQUIRY_TIME)):
            if self.greeting is None:
                # No bootloader waits this long, so the board may have run on without a reset.
                self.link.ask_for_greeting()
                self._await_greeting(_ENQUIRY_TIME)
        return self.greeting

    def _await_greeting(self, seconds: float) -> None:
        deadline = self.link.clock() + seconds
        while self.link.clock() < deadline and (frame := self.link.receive(deadline)):
            if frame.kind == "HELLO":
                self.greeting = Greeting.from_frame(frame)
                return

    def ask(self, kind: str, **fields: object) -> Mapping[str, str]:
        """Send a request that is safe to repeat, such as SET or CARD; return its answer."""
        return self._ask(kind, fields, self._tries(kind))

    def hold(self) -> Mapping[str, str]:
        """Have a sketch set its own work aside. It answers only once its `loop` comes round."""
        try:
            return self._ask("HOLD", {}, range(math.ceil(START_TIME / SILENCE)))
        except BoardLost as error:
            raise BoardLost(
                f"the sketch greeted, but then did not call poll() for {START_TIME:g} s"
            ) from error

    def _ask(
        self, kind: str, fields: Mapping[str, object], tries: Iterable[int]
    ) -> Mapping[str, str]:
        deadline = self.link.clock() + SET_UP_TIME
        for _ in tries:
            for frame in self._answers(self._request(kind, fields), deadline):
                if frame.kind == "ERROR":
                    raise status_error(frame.fields.get("STATUS", ""))
                if frame.kind == "OK":
                    return frame.fields
        raise _hung(kind)

    def download(
        self,
        fields: Mapping[str, object],
        limit: float = math.inf,
        progress: Progress | None = None,
        may_wait: Callable[[], bool] | None = None,
    ) -> Reply:
        """Run a GET. Past `limit` seconds of the board's own time it counts as a hang.

        Silence is no hang for as long as `may_wait` says that the board can have a reason for it.
        """
        request = self._request("GET", fields)
        # For a board whose clock stands still.
        deadline = self.link.clock() + wall_limit(limit)
        silences, resent, started, waited = 0, 0, False, 0.0
        while silences < TRIES and resent < TRIES:
            lost = False
            for frame in self._answers(request, deadline):
                if lost := frame.fields.get("STATUS") == "unknown_id":
                    break
                silences, started = 0, True
                if frame.kind in ("RESULT", "ERROR"):
                    return Reply.from_frame(frame)
                offset = frame.optional("BYTES") or 0
                if progress:
                    progress(offset)
                if (frame.optional("MS") or 0) > limit * 1000:
                    raise BoardLost(
                        f"the board hangs: after {limit:.0f} s of its time the download "
                        f"has not ended, and stands at byte {offset}"
                    )
            if not lost and may_wait and may_wait() and self.link.clock() < deadline:
                # Its result may have been lost on the port, and asking is harmless while it works.
                if self.can("AGAIN"):
                    self._send(request, "AGAIN", {})
                waited += SILENCE
                continue
            silences += not lost
            if lost or not (started or self.can("AGAIN")):
                resent += 1
                self.retries.append("GET did not reach the board and was sent again")
                self._send(request, "GET", fields)
            elif self.can("AGAIN"):
                self.retries.append("the board fell silent and was asked for its result")
                self._send(request, "AGAIN", {})
        if waited:
            raise BoardLost(f"the board hangs: no result within {limit:.0f} s of its time")
        raise _hung("GET", ". If its firmware sends no PROGRESS, give --without progress")

    def abort(self) -> None:
        """Ask the board to drop the running download, without waiting for it."""
        if self.can("ABORT"):
            with contextlib.suppress(BenchError):
                self._send(self._id, "ABORT", {})

    def read_file(
        self, limit: int = 2**31 - 1, progress: Progress | None = None
    ) -> CardFile | None:
        """The first `limit` bytes of the firmware's file, or None if there is no such file."""
        blocks: dict[int, bytes] = {}
        codes = bytearray()
        identity: tuple[int, int | None] | None = None
        fruitless = 0
        while identity is None or len(codes) < min(identity[0], limit):
            have = len(codes)
            end = self._read_range(have, min(blocks, default=limit) - have, blocks, progress)
            if end and end.kind == "ERROR":
                if end.fields.get("STATUS") == "no_file":
                    return None
                raise status_error(end.fields.get("STATUS", ""))
            if end:
                found = end.number("SIZE"), end.optional("STAMP")
                if identity not in (None, found):
                    raise FirmwareError("the file changed on the card while it was being read")
                identity = found
            while block := blocks.pop(len(codes), None):
                codes += block
            blocks = {at: block for at, block in blocks.items() if at > len(codes)}
            if identity is None or len(codes) < min(identity[0], limit):
                self.retries.append(f"the card's file was read again from byte {len(codes)}")
                fruitless = 0 if len(codes) > have else fruitless + (1 if end else TRIES)
                if fruitless >= TRIES * TRIES:
                    raise self._unreadable(len(codes), answered=end is not None)
        return CardFile(bytes(codes), *identity)

    def _read_range(
        self, offset: int, length: int, blocks: dict[int, bytes], progress: Progress | None
    ) -> Frame | None:
        """Add a range's sound blocks to `blocks`; return the closing frame if it came."""
        request = self._request("READ", {"AT": offset, "N": length})
        deadline = self.link.clock() + wall_limit(read_time(length, self.link.baud))
        for frame in self._answers(request, deadline):
            if frame.kind in ("END", "ERROR"):
                return frame
            if frame.kind == "DATA" and frame.payload:
                blocks[frame.number("AT")] = frame.payload
                if progress:
                    progress(frame.number("AT") + len(frame.payload))
        return None

    @staticmethod
    def _unreadable(offset: int, answered: bool) -> Exception:
        if not answered:
            return _hung("READ")
        return HardwareSuspected(
            f"byte {offset} of the card's file never arrives sound", "; check the USB cable"
        )

    def _tries(self, kind: str) -> Iterator[int]:
        for number in range(TRIES):
            if number:
                self.retries.append(f"{kind} got no answer and was sent again")
            yield number

    def _request(self, kind: str, fields: Mapping[str, object]) -> int:
        self._id = self._id % 0xFFFF + 1
        self._send(self._id, kind, fields)
        return self._id

    def _send(self, request: int, kind: str, fields: Mapping[str, object]) -> None:
        # Whatever is sent before the greeting goes to the bootloader.
        if self.greeting is None:
            raise BoardLost("the board has not greeted since its last reset")
        self.link.send(request, kind, fields)

    def _answers(self, request: int, deadline: float) -> Iterator[Frame]:
        """The frames that answer `request`, until the board falls silent about it."""
        silent_at = self.link.clock() + SILENCE
        while frame := self.link.receive(silent_at):
            if frame.kind == "HELLO" and self._has_answered:
                self.greeting = None
                raise BoardReset("the board reset by itself: a crash, a watchdog or weak power")
            if self.link.clock() > deadline:
                raise BoardLost("the board hangs: it keeps talking but never finishes")
            if frame.id == request:
                self._has_answered = True
                yield frame
                silent_at = self.link.clock() + SILENCE
            elif self.link.clock() > silent_at:
                return


def read_time(size: int, baud: int) -> float:
    """Seconds to read `size` bytes of the card over the serial line, with room to spare."""
    return size / min(baud / 14.4, 8000)


def wall_limit(board_seconds: float) -> float:
    """Wall seconds within which that much board time has surely passed."""
    return 2 * board_seconds + 30


def _hung(kind: str, advice: str = "") -> BoardLost:
    return BoardLost(f"the board hangs: silent for {SILENCE * TRIES:g} s during {kind}{advice}")
