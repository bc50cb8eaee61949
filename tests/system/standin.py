"""Stand-ins for a board on a serial port, and the two commands as a user runs them."""

import binascii
import contextlib
import fcntl
import http.client
import math
import os
import select
import signal
import subprocess
import sys
import tempfile
import termios
import threading
import time
import tty
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from rig.board.frames import Decoder, Frame
from rig.build.firmware import build
from rig.build.project import open_project

TAGRIG = [sys.executable, "-c", "from rig.cli import main; main(prog_name='tagrig')"]
# Other people's plugins only cost time here.
PYTEST = [sys.executable, "-m", "pytest", "-p", "no:hypothesispytest", "-p", "no:anyio"]
# Plain text is its own codes, so a board without a parser can pass.
ONE_TEST = "def test_one(tagrig):\n    assert tagrig.check(b'hello').codes == b'hello'\n"


@dataclass(frozen=True)
class Outcome:
    status: int
    output: str

    def expect(self, status, *texts):
        assert self.status == status, self.output
        assert "Traceback" not in self.output, self.output
        assert "INTERNALERROR" not in self.output, self.output
        for text in texts:
            assert text in self.output, self.output
        return self


def environment(**changes):
    """Ours, without the board and the pytest options that this very run was given."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("PYTEST_", "TAGRIG_PORT"))}
    return kept | {"COLUMNS": "200"} | {key: str(value) for key, value in changes.items()}


def run(command, folder, **changes):
    done = subprocess.run(
        list(map(str, command)),
        cwd=folder,
        env=environment(**changes),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    return Outcome(done.returncode, done.stdout)


@dataclass(frozen=True)
class User:
    """Someone who works in `folder`."""

    folder: Path

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def tagrig(self, *arguments, **changes):
        return run([*TAGRIG, *arguments], self.folder, **changes)

    def check(self, board, *arguments):
        """`tagrig check page.html` on a `MinimalBoard`."""
        options = [option.replace("--tagrig-", "--") for option in board.options]
        return self.tagrig("check", "page.html", "--rate=max", *options, *arguments)

    def pytest(self, *arguments, **changes):
        return run([*PYTEST, *arguments], self.folder, **changes)


@contextlib.contextmanager
def started(command, folder=None, **changes):
    """A process that runs until the block ends."""
    with subprocess.Popen(
        list(map(str, command)),
        cwd=folder,
        env=environment(**changes),
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def interrupted(command, sign, saying=None, number=signal.SIGINT, **changes):
    """Press Ctrl-C once the command has made `sign` or said that: the outcome and what lives on."""
    with tempfile.TemporaryFile("w+") as output:

        def is_time():
            return sign.exists() or (saying and saying in os.pread(output.fileno(), 1 << 20, 0))

        process = subprocess.Popen(
            list(map(str, command)),
            cwd=sign.parent,
            env=environment(**changes),
            stdout=output,
            stderr=subprocess.STDOUT,
            # The tools leave the command's process group, but stay in its session.
            start_new_session=True,
            # The tests themselves may run under nohup, or in the background.
            preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
        )
        try:
            while process.poll() is None and not is_time():
                time.sleep(0.05)
            if process.returncode is None:
                assert len(_session_members(process.pid)) > 1
                os.killpg(process.pid, number)
            process.wait()
            # A killed process needs its turn on the CPU to go.
            deadline = time.monotonic() + 30
            while (left := _session_members(process.pid)) and time.monotonic() < deadline:
                time.sleep(0.05)
        finally:
            for pid in _session_members(process.pid):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            process.wait()
        output.seek(0)
        return Outcome(process.returncode, output.read()), list(left.values())


def _session_members(session):
    members = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            name, _, rest = stat.read_text(errors="replace").rpartition(")")
            state, _, _, own_session, *_ = rest.split()
            if int(own_session) == session and state != "Z":
                members[int(stat.parent.name)] = f"{name})"
    return members


@contextlib.contextmanager
def tagrig_virtual(*quirks, blank=False, firmware=None, board="uno"):
    """`tagrig virtual`, as a process with a `port`. Unless blank, it needs no flashing."""
    options = [f"--board={board}", *(f"--quirk={quirk}" for quirk in quirks)]
    options += [] if blank else ["--firmware", firmware or build(open_project()).elf]
    with started([*TAGRIG, "virtual", *options]) as process:
        process.port = process.stdout.readline().strip()
        assert process.port
        yield process


def framed(text, payload=None):
    """A frame as a board sends it, written from docs/protocol.md."""
    crc = binascii.crc_hqx(text.encode(), 0xFFFF)
    block = b"" if payload is None else payload + binascii.crc_hqx(payload, crc).to_bytes(2)
    return f"${text}*{crc:04X}\n".encode() + block


class MinimalBoard:
    """Somebody else's firmware: greeting, download and read, with no optional field.

    It stores the body as it comes, and starts at once, so tests of the host's logic use it.
    """

    greeting = "V=1"

    def __init__(self):
        self.requests, self.file, self._reset_at = [], None, math.inf

    def on_reset(self):
        pass

    def __enter__(self):
        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        # Packet mode shows the flush with which a host opens the port: that is the reset.
        fcntl.ioctl(self._master, termios.TIOCPKT, (1).to_bytes(4, sys.byteorder))
        self.port = os.ttyname(self._slave)
        self._unplugged = threading.Event()
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._unplugged.set()
        self._thread.join()

    @property
    def options(self):
        """For pytest. Without `SET`, the board cannot tell where it is."""
        return [f"--tagrig-port={self.port}", "--tagrig-no-flash", "--tagrig-host-ip=127.0.0.1"]

    def _serve(self):
        decoder, is_greeting = Decoder(), False
        while not self._unplugged.is_set():
            if not select.select([self._master], [], [], 0.05)[0]:
                # A host flushes the port twice for one reset.
                if time.monotonic() > self._reset_at + 0.5:
                    self._reset_at = math.inf
                    self.on_reset()
                if is_greeting and self.greeting:
                    os.write(self._master, framed(f"0000,HELLO,{self.greeting}"))
                continue
            packet = os.read(self._master, 4096)
            if packet[0] & termios.TIOCPKT_FLUSHREAD:
                is_greeting, self._reset_at = True, time.monotonic()
            for frame in decoder.feed(packet[1:]):
                if isinstance(frame, Frame):
                    is_greeting = False
                    self.requests.append(frame.kind)
                    os.write(self._master, self._answer(frame))
        os.close(self._master)
        os.close(self._slave)

    def _answer(self, request):
        request_id, fields = f"{request.id:04X}", {k: unquote(v) for k, v in request.fields.items()}
        if request.kind == "GET":
            os.write(self._master, framed(f"{request_id},PROGRESS"))
            return framed(f"{request_id},RESULT,STATUS={self.download(fields)}")
        if request.kind != "READ":
            return framed(f"{request_id},ERROR,STATUS=bad_request")
        if self.file is None:
            return framed(f"{request_id},ERROR,STATUS=no_file")
        start = int(fields["AT"])
        wanted = self.file[: start + int(fields["N"])]
        blocks = [(at, wanted[at : at + 512]) for at in range(start, len(wanted), 512)]
        data = [framed(f"{request_id},DATA,AT={at},N={len(block)}", block) for at, block in blocks]
        return b"".join([*data, framed(f"{request_id},END,SIZE={len(self.file)}")])

    def download(self, fields):
        server = http.client.HTTPConnection(fields["IP"], int(fields["PORT"]), timeout=10)
        try:
            with contextlib.closing(server):
                server.request("GET", fields["PATH"], headers={"Host": fields["HOST"]})
                self.file = server.getresponse().read()
        except (OSError, http.client.HTTPException):
            return "cut"
        return "ok"
