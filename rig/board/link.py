"""The serial line to a board: frames in, frames out, and a log of both."""

import contextlib
import errno
import re
import termios
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager

import serial

from rig.board import frames
from rig.board.frames import Frame
from rig.errors import BenchError, UsageError

BAUD = 115200
_LOG_LINES = 5000
_MOST_PRINTS, _LAST_PRINTS = 20_000, 200
# ENQ, outside any frame, asks a running board to greet again.
_ENQUIRY = b"\x05"
_TEXT_LINE, _NO_TEXT = (
    re.compile(rb"[ -~]{4}\r\n"),
    re.compile("[\0-\b\v\f\x0e-\x1f\x7f-\x9f\ufffd]"),
)
_PIECE = 8


def is_garbage(printed: bytes, served: Iterable[bytes]) -> bool:
    """Whether this may have been read at a wrong speed: it is no text, and no part of a reply."""
    text = printed.decode(errors="replace")
    if len(_NO_TEXT.findall(text)) <= len(text) // 20 or _TEXT_LINE.search(printed):
        return False
    pieces = (printed[at : at + _PIECE] for at in range(0, min(len(printed), 4096), _PIECE))
    telling = [piece for piece in pieces if len(set(piece)) > _PIECE // 2]
    return not any(piece in reply for reply in served for piece in telling)


class Link:
    def __init__(self, port: str, baud: int = BAUD) -> None:
        self.port = port
        try:
            self._serial = serial.serial_for_url(
                port, baudrate=baud, timeout=0.01, exclusive=True, do_not_open=True
            )
        except ValueError as error:
            raise UsageError(f"bad port {port!r}: {error}") from error
        if not port.startswith("rfc2217://"):
            self._serial.write_timeout = 5
        self.can_reset = not port.startswith("socket://")
        # The end of what came outside the frames since the last reset.
        self.last_prints = b""
        # For timeouts. It stands still while a debugger holds the virtual board.
        self.clock: Callable[[], float] = time.monotonic
        # Stands for DTR on a port that has none: inside, the board is kept from starting.
        self.holding_reset: Callable[[], AbstractContextManager[None]] = contextlib.nullcontext
        # On that clock.
        self.reset_at = 0.0
        self._return_deadline = 0.0
        self._keep_print: Callable[[bytes], None] = lambda text: None
        self._decoder = frames.Decoder()
        self._received: deque[Frame] = deque()
        self._log: deque[str] = deque(maxlen=_LOG_LINES)
        self._log_start = time.monotonic()

    @property
    def baud(self) -> int:
        return int(self._serial.baudrate)

    @baud.setter
    def baud(self, baud: int) -> None:
        with self._port_errors():
            self._serial.baudrate = baud

    def reset(self) -> None:
        self._pulse_reset()
        self.reset_at = self.clock()
        self._decoder, self.last_prints = frames.Decoder(), b""
        self._received.clear()
        self._note("* reset")

    def _pulse_reset(self) -> None:
        """Open the port afresh, which resets the board."""
        self.close()
        with self.holding_reset(), self._port_errors():
            self._open()
            # Opening alone gives no pulse where DTR stayed up. A pseudo-terminal has no DTR.
            with contextlib.suppress(OSError):
                self._serial.dtr = False
                time.sleep(0.25)
            with contextlib.suppress(OSError):
                self._serial.dtr = True
            self._serial.reset_input_buffer()

    def expect_return(self, seconds: float) -> None:
        """The port may be away, or dead, for this long."""
        self._return_deadline = time.monotonic() + seconds

    def close(self) -> None:
        self._serial.close()

    def ask_for_greeting(self) -> None:
        self._note("> ENQ")
        self.write(_ENQUIRY)

    def write(self, data: bytes) -> None:
        with self._port_errors():
            self._serial.write(data)

    def read(self) -> bytes:
        """What has arrived, after a short wait if nothing has."""
        # Input that is flushed just as it is read looks like an unplugged board, but only once.
        with contextlib.suppress(OSError):
            return self._serial.read(self._serial.in_waiting or 1)
        with self._port_errors():
            return self._serial.read(self._serial.in_waiting or 1)

    @contextlib.contextmanager
    def keeping_prints(
        self, prints: list[tuple[float, bytes]], clock: Callable[[], float]
    ) -> Iterator[None]:
        """Inside, whatever arrives between the frames is added to `prints`."""

        def keep(text: bytes) -> None:
            prints.append((clock(), text))
            if len(prints) > 2 * _MOST_PRINTS:
                del prints[:_MOST_PRINTS]

        self._keep_print = keep
        try:
            yield
        finally:
            self._keep_print = lambda text: None

    def send(self, request_id: int, kind: str, fields: Mapping[str, object]) -> None:
        data = frames.encode(request_id, kind, fields)
        self._note(f"> {data[1:-6].decode()}")
        self.write(data)

    def receive(self, deadline: float) -> Frame | None:
        """The next sound frame, or None if none comes before `deadline` on `clock`."""
        while not self._received:
            self._take(self._decoder.feed(self.read()))
            if not self._received and self.clock() >= deadline:
                self._take(self._decoder.flush())
                break
        return self._received.popleft() if self._received else None

    def take_log(self) -> str:
        """What crossed the line since the last call: `>` sent, `<` received, `?` no frame."""
        text = "".join(self._log)
        self._log.clear()
        self._log_start = time.monotonic()
        return text

    def _take(self, items: list[Frame | bytes]) -> None:
        for item in items:
            if isinstance(item, Frame):
                self._received.append(item)
                self._note(f"< {item}")
            else:
                self._keep_print(item)
                self.last_prints = (self.last_prints + item)[-_LAST_PRINTS:]
                self._note(f"? {item[:200]!r}")

    def _open(self) -> None:
        while True:
            try:
                with self._port_errors():
                    self._serial.open()
                return
            except BenchError:
                # A device node can be there, and not work or not yet belong to its group.
                if time.monotonic() >= self._return_deadline:
                    raise
                time.sleep(0.2)

    def _note(self, text: str) -> None:
        self._log.append(f"{time.monotonic() - self._log_start:8.3f} {text}\n")

    @contextlib.contextmanager
    def _port_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, termios.error, ValueError) as error:
            hints = {
                errno.EACCES: "; join the port's group (dialout on Debian) and log in again",
                errno.EBUSY: "; another program has it open",
                errno.EAGAIN: "; another program has it open",
                errno.EIO: "; was the board unplugged?",
            }
            hint = hints.get(error.args[0] if error.args else 0, "")
            raise BenchError(f"cannot use the serial port {self.port}: {error}{hint}") from error
