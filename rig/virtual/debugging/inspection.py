"""What --coverage, --profile, --trace and --gdb do during a run, and at its end."""

import contextlib
import shlex
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from rig.board.base import Say
from rig.build.firmware import Firmware
from rig.errors import BenchError, UsageError
from rig.symbols.coverage import add_coverage, covering
from rig.symbols.debug_info import HOW_TO_GET_LINES, debug_info
from rig.symbols.places import describe_profile
from rig.virtual.board import VirtualBoard
from rig.virtual.debugging.waveforms import write_waveforms
from rig.virtual.reports import SignalTrace


class Wanted(NamedTuple):
    """By the options' names."""

    coverage: Path | None = None
    profile: bool = False
    trace: Path | None = None
    gdb: bool = False


class Inspection:
    """Coverage counts all that the board runs. The others are for the checks' own downloads."""

    def __init__(self, board: VirtualBoard, wanted: Wanted, say: Say) -> None:
        self._board, self._call, self._wanted, self._say = board, board.channel.call, wanted, say
        self._elf: Path | None = None
        self._folder = Path()
        self._has_checked = self._is_trace_kept = False
        # The one to be written, the last download's, and that of the last one that has failed.
        self._trace: SignalTrace | None = None
        self._last_trace: SignalTrace | None = None
        self._failed_trace: SignalTrace | None = None
        self._cycles: Counter[int] = Counter()
        self._asleep = 0

    def use(self, firmware: Firmware | None) -> None:
        given = [name for name in ("coverage", "profile", "gdb") if getattr(self._wanted, name)]
        if not given:
            return
        if not (firmware and firmware.elf):
            raise UsageError(
                f"--{given[0]} needs the firmware's symbols: give its source or its .elf, "
                "not a .hex or --no-flash"
            )
        self._elf, self._folder = firmware.elf, firmware.project.folder
        if self._wanted.coverage and not debug_info(self._elf, self._folder).lines:
            raise UsageError(f"--coverage finds no line numbers in the image: {HOW_TO_GET_LINES}")

    def clock(self) -> float:
        """Wall time, less that in which gdb has held the board."""
        return float(self._call("unheld_time")) if self._wanted.gdb else time.monotonic()

    @property
    def awaits_check(self) -> bool:
        """Whether gdb has yet to be offered a download."""
        return self._wanted.gdb and not self._has_checked

    @contextlib.contextmanager
    def download(self, is_check: bool) -> Iterator[None]:
        wanted = self._wanted
        if is_check and self.awaits_check:
            target = f"target remote 127.0.0.1:{self._call('hold_for_gdb')}"
            command = shlex.join(["avr-gdb", str(self._elf), "-ex", target])
            self._say(f"the board is held at the download's start. In another terminal: {command}")
        self._has_checked |= is_check
        if wanted.gdb:
            self._call("heed_breakpoints", is_check)
        with contextlib.ExitStack() as afterwards:
            if wanted.trace and not self._is_trace_kept:
                self._call("start_trace")
                afterwards.callback(self._stop_trace, is_check or not self._has_checked)
            if wanted.profile and is_check:
                self._call("start_profile")
                afterwards.callback(self._stop_profile)
            yield

    def note_failure(self) -> None:
        """The last download may have failed, be it a check or a control run."""
        self._failed_trace = self._last_trace

    def keep_trace(self) -> None:
        """The download that was noted has failed, so no later one replaces its trace."""
        if not self._is_trace_kept:
            self._trace, self._is_trace_kept = self._failed_trace, True

    def finish(self) -> None:
        wanted = self._wanted
        if wanted.trace and self._trace:
            with wanted.trace.open("w") as file:
                seconds = write_waveforms(self._trace, file)
            cut = ", where it reached its limit" if self._trace.is_cut else ""
            self._say(f"{wanted.trace} holds {seconds:.3f} s of the download{cut}")
        if self._elf and self._cycles:
            info = debug_info(self._elf, self._folder)
            self._say(describe_profile(info, self._cycles, self._asleep))
        # A board that has stopped has its own error on the way.
        with contextlib.suppress(BenchError):
            if wanted.gdb:
                self._call("dismiss_gdb")
            if wanted.coverage and self._elf:
                add_coverage(wanted.coverage, self._board.take_counts(), self._folder)

    def _stop_trace(self, is_wanted: bool) -> None:
        self._last_trace = self._call("stop_trace")
        if is_wanted:
            self._trace = self._last_trace

    def _stop_profile(self) -> None:
        by_word, asleep = self._call("stop_profile")
        self._cycles.update({2 * word: cycles for word, cycles in enumerate(by_word) if cycles})
        self._asleep += asleep


@contextlib.contextmanager
def inspecting(board: VirtualBoard, wanted: Wanted, say: Say) -> Iterator[Inspection]:
    """The results are written on leaving, also after a failure."""
    with contextlib.ExitStack() as afterwards:
        if wanted.trace:
            _check_trace_file(wanted.trace)
        if wanted.coverage:
            afterwards.enter_context(covering(wanted.coverage, say))
            board.record_branches()
        inspection = Inspection(board, wanted, say)
        afterwards.callback(inspection.finish)
        yield inspection


def _check_trace_file(path: Path) -> None:
    # `--trace page.html`, with the file's name forgotten, must not overwrite the page.
    if path.suffix.lower() != ".vcd":
        raise UsageError(f"--trace writes a file whose name ends in .vcd, not {path}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.open("a").close()
    except OSError as error:
        raise UsageError(f"--trace cannot write {path}: {error.strerror}") from error
