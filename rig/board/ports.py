"""Finding a board's serial port, and keeping other runs off it."""

import contextlib
import fcntl
import hashlib
import os
import re
import tempfile
from pathlib import Path
from typing import BinaryIO

from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from rig.build.models import MODELS
from rig.errors import BenchError, UsageError

DOCTOR_HINT = " (`tagrig doctor` looks for the cause)"
# Clones carry these, and so do many things that are no Arduino: they never tell the model.
_BRIDGES = {
    "1A86:7523": "CH340",
    "0403:6001": "FT232R",
    "0403:6015": "FT231X",
    "10C4:EA60": "CP210x",
}
# What adapters carry when their maker has not given each its own.
_FACTORY_SERIAL_NUMBER = re.compile(r"0*1?|0123456789.*|A50285BI")


class PortTaken(BenchError):
    """Another run has the board."""


class PortMissing(BenchError):
    """No board is plugged in there."""


def find_port(asked: str, model: str | None = None) -> str:
    """The port to open for `auto`, a device, a link to one, or a URL."""
    if is_remote(asked):
        if not re.fullmatch(r"(socket|rfc2217)://[^/?]+:\d{1,5}/?(\?.*)?", asked):
            raise UsageError(f"bad port {asked!r}: give socket://HOST:PORT or rfc2217://HOST:PORT")
        return asked
    if asked != "auto":
        if not Path(asked).exists():
            raise PortMissing(f"there is no serial port {asked}; {_seen(_candidates(None))}")
        return asked
    candidates = _candidates(model)
    if len(candidates) == 1:
        return next(iter(candidates))
    if not candidates:
        raise PortMissing(f"--port auto found no {model or 'board'}; {_seen(_candidates(None))}")
    raise BenchError(f"--port auto does not guess, so name a port; {_seen(candidates)}")


def is_remote(port: str) -> bool:
    return "://" in port


def is_pseudo_terminal(port: str) -> bool:
    """As `tagrig virtual` makes."""
    return os.path.realpath(port).startswith("/dev/pts/")


def model_on(port: str) -> str | None:
    """The model that the port's USB id names, if it names one."""
    info = _info(port)
    return _model(info) if info else None


def identity(port: str) -> str:
    """What tells this board from the others on this machine, also after a reboot."""
    if is_remote(port):
        return port.partition("?")[0].rstrip("/")
    info = _info(port)
    return (info and (_own_serial_number(info) or info.location)) or os.path.realpath(port)


def lasting_identity(port: str) -> str:
    """As `identity`, but never another board's later: pseudo-terminals' names are used again."""
    born = Path(port).stat().st_ctime_ns if is_pseudo_terminal(port) else ""
    return f"{identity(port)}{born}"


def lock_port(port: str) -> BinaryIO:
    """Take the board until the file is closed, which the system does when the process ends."""
    # Not TMPDIR where it can be helped: that differs between users and services.
    folder = "/run/lock" if os.access("/run/lock", os.W_OK) else tempfile.gettempdir()
    path = Path(folder, f"tagrig-{hashlib.sha256(identity(port).encode()).hexdigest()[:16]}.lock")
    # Not filelock: it refuses a file that another user has made, and users share a bench.
    with contextlib.ExitStack() as resources:
        try:
            with contextlib.suppress(FileExistsError), path.open("xb") as made:
                os.fchmod(made.fileno(), 0o644)
            lock = resources.enter_context(path.open("rb"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise PortTaken(f"the board on {port} is in use by another run") from None
        except OSError as error:
            raise BenchError(f"cannot lock the board on {port}: {error}") from error
        resources.pop_all()
    return lock


def _candidates(model: str | None) -> dict[str, str]:
    found = {}
    for info in sorted(list_ports.comports()):
        named = _model(info)
        if _usb_id(info) in _BRIDGES or (named and model in (None, named)):
            kind = named or f"{_BRIDGES[_usb_id(info)]} bridge"
            found[info.device] = f"{kind}, USB id {_usb_id(info)}"
    return found


def _seen(candidates: dict[str, str]) -> str:
    if not candidates:
        return f"no Arduino is on USB{DOCTOR_HINT}"
    return "these are connected:" + "".join(f"\n  {p} ({what})" for p, what in candidates.items())


def _info(port: str) -> ListPortInfo | None:
    device = os.path.realpath(port)
    return next((i for i in list_ports.comports() if os.path.realpath(i.device) == device), None)


def _own_serial_number(info: ListPortInfo) -> str | None:
    number = info.serial_number or ""
    holders = sum(other.serial_number == number for other in list_ports.comports())
    return None if holders > 1 or _FACTORY_SERIAL_NUMBER.fullmatch(number) else number


def _usb_id(info: ListPortInfo) -> str:
    return f"{info.vid or 0:04X}:{info.pid or 0:04X}"


def _model(info: ListPortInfo) -> str | None:
    return next((model.name for model in MODELS.values() if _usb_id(info) in model.usb_ids), None)
