"""The virtual board as a `Board`: one on a serial port that has all the optional protocols."""

import contextlib
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from rig.board.base import BrokenRule, CardChanges, RunningSketch, Say
from rig.board.connected import ConnectedBoard
from rig.board.flashing import UploadMark
from rig.board.inputs import Inputs
from rig.board.protocol.requests import CardFile
from rig.build.firmware import Firmware
from rig.errors import BenchError
from rig.server import Plan
from rig.server.lock_step import Stepper
from rig.server.running import Server
from rig.symbols.debug_info import debug_info
from rig.symbols.overruns import find_overrun
from rig.symbols.places import describe_place
from rig.virtual.board import VirtualBoard
from rig.virtual.card.fat.audit import audit
from rig.virtual.card.fat.directory import read_files
from rig.virtual.card.fresh_cards import fresh_card
from rig.virtual.card.used_card import OTHER_FILES
from rig.virtual.debugging.inspection import Inspection
from rig.virtual.no_request import Obstacle
from rig.virtual.quirks import Quirks
from rig.virtual.reports import SocketStatus, Whereabouts
from rig.virtual.stepped_sketch import SteppedSketch


class SimulatedBoard(ConnectedBoard):
    """`flash_name` stands for the flash memory, which outlives the board's process and port."""

    def __init__(
        self,
        simulator: VirtualBoard,
        flash_name: str,
        baud: int,
        power_cycle: str | None,
        say: Say,
        inspection: Inspection,
    ) -> None:
        super().__init__(simulator.port, baud, power_cycle, say)
        self.simulator = simulator
        self._upload_mark = UploadMark(flash_name)
        self._inspection, self.link.clock = inspection, inspection.clock
        self.link.holding_reset = simulator.holding_reset
        self._firmware: Firmware | None = None
        self._is_own_download = False
        self._unused_card: Path | None = simulator.card
        # How the board stood when the present download failed, if that was noted.
        self._noted: tuple[list[SocketStatus], Whereabouts] | None = None
        self._last_sketch_run: tuple[Server, Plan, Inputs] | None = None

    def holds(self, firmware: Firmware) -> bool:
        """Nobody uploads to it but to try its bootloader."""
        return False

    def load_directly(self, firmware: Firmware) -> None:
        self.simulator.load(firmware.image)
        self.simulator.pause()
        self._upload_mark.clear()
        # Only avrdude needs real time.
        self.simulator.pace("fast")

    def note_running(self, firmware: Firmware | None) -> None:
        self._firmware = firmware
        self._inspection.use(firmware)
        self.simulator.pace("fast")
        if firmware and firmware.elf:
            self.simulator.use_symbols(firmware.elf)

    def now(self) -> float:
        return self.simulator.now

    @contextlib.contextmanager
    def server_clock(self) -> Iterator[Stepper]:
        with self.simulator.lock_step() as stepper, self._download():
            yield stepper

    def _download(self) -> AbstractContextManager[None]:
        if not self._is_own_download:
            self._noted = None
            self._unused_card = None
        return self._inspection.download(is_check=not self._is_own_download)

    @contextlib.contextmanager
    def wall_clock(self) -> Iterator[None]:
        self.simulator.pace("real")
        yield
        self.simulator.pace("fast")

    def host_address(self, board_address: str | None) -> str:
        return "127.0.0.1"

    @contextlib.contextmanager
    def start_sketch(self, server: Server, plan: Plan, inputs: Inputs) -> Iterator[RunningSketch]:
        if not inputs.keeps_card:
            self.simulator.fresh_card(inputs.card_files)
        self._last_sketch_run = server, plan, inputs
        sketch = SteppedSketch(self.simulator)
        with sketch.powered(server, inputs), self._download(), sketch.served(server, plan):
            yield sketch

    def card_files(self) -> dict[str, bytes]:
        files = read_files(self.simulator.card).items()
        return {path: file.codes for path, file in files if path not in OTHER_FILES}

    def card_file(self, path: str) -> CardFile | None:
        return next(iter(read_files(self.simulator.card, path).values()), None)

    def take_card_changes(self) -> CardChanges:
        return audit(self.simulator.card, self.simulator.take_overwritten())

    def has_unused_card(self) -> bool:
        return self.simulator.card == self._unused_card

    def renew_card(self) -> None:
        card, layout = self.simulator.card, Quirks(self.simulator.quirks).get("card", "fat32")
        self.simulator.insert_card(fresh_card(card.parent, layout, (), card))
        self._unused_card = card

    def take_violations(self) -> list[BrokenRule]:
        return [
            BrokenRule(each.text, each.is_forgiven, each.id)
            for each in self.simulator.take_violations()
        ]

    def why_no_request(self) -> Obstacle:
        return self.simulator.why_no_request(
            self._firmware.project.folder if self._firmware else None
        )

    def time_since_polls(self) -> tuple[float, float]:
        connection, pin = self.simulator.channel.call("time_since_polls")
        return connection, pin

    def reads_analog_inputs(self) -> bool:
        return bool(self.simulator.analog_inputs_read())

    def take_branches(self) -> dict[int, int]:
        return dict(self.simulator.channel.call("take_recent_edges"))

    def take_transfers(self) -> tuple[Any, ...]:
        return self.simulator.take_transfers()

    def whereabouts(self) -> Whereabouts:
        found: Whereabouts = self.simulator.channel.call("whereabouts")
        return found

    def note_failure(self) -> None:
        self._inspection.note_failure()
        # A board that has stopped has its own error on the way.
        with contextlib.suppress(BenchError):
            self._noted = self.simulator.socket_states(), self.whereabouts()

    def describe_state(self, outcome: str | None) -> list[str]:
        if not self._noted:
            self.note_failure()
        if not self._noted:
            return []
        (sockets, whereabouts), self._noted = self._noted, None
        lines = [
            f"has a socket in {each.state} with {each.unread} bytes unread" for each in sockets
        ]
        # A sketch that makes no request is not blamed, but it is waiting somewhere.
        if outcome in ("hang", "crash") or (outcome is None and self._last_sketch_run):
            lines += self._place(whereabouts, outcome)
        self._inspection.keep_trace()
        if self._inspection.awaits_check and self._last_sketch_run:
            # No check will come to be debugged, so the clean run that failed is repeated.
            end = self.now()
            self.run_sketch(*self._last_sketch_run, lambda now, *_: now >= end)
        return lines

    def _place(self, whereabouts: Whereabouts, outcome: str | None) -> list[str]:
        firmware = self._firmware
        info = (
            debug_info(firmware.elf, firmware.project.folder) if firmware and firmware.elf else None
        )
        overrun = find_overrun(info, whereabouts.writes) if info else None
        lines = [str(overrun)] if overrun else []
        if whereabouts.mishap:
            lines.append(describe_place(info, whereabouts.mishap, [whereabouts.chain]))
        elif whereabouts.samples and outcome != "crash":
            lines.append(describe_place(info, "spends its time", whereabouts.samples))
        return lines

    def with_quirks(self, quirks: Sequence[str]) -> AbstractContextManager[None]:
        if not quirks:
            return contextlib.nullcontext()
        return self.only_quirks((*self.simulator.remaining_quirks(), *quirks))

    @contextlib.contextmanager
    def only_quirks(self, quirks: Sequence[str]) -> Iterator[None]:
        before = self.simulator.remaining_quirks()
        self.simulator.set_quirks(*quirks)
        yield
        self.simulator.set_quirks(*before)

    @contextlib.contextmanager
    def sparing_quirks(self) -> Iterator[None]:
        self._is_own_download = True
        try:
            with self.simulator.uncounted():
                yield
        finally:
            self._is_own_download = False

    def coming_quirks(self) -> tuple[str, ...]:
        return self.simulator.remaining_quirks()

    def injected_quirks(self) -> set[str]:
        return self.simulator.injected()
