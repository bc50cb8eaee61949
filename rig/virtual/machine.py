"""The whole board: processor, shield, card and port, wired together."""

import ctypes
from collections.abc import Iterable, Sequence
from pathlib import Path

from rig.board.models import Model
from rig.virtual.card import Card
from rig.virtual.chip import Chip
from rig.virtual.core import CPU_HZ, Core
from rig.virtual.lan import Lan
from rig.virtual.programs import Segment
from rig.virtual.quirks import Quirks
from rig.virtual.terminal import Terminal


class Machine:
    def __init__(
        self,
        library: Path,
        model: Model,
        bootloader: Sequence[Segment],
        shield: str,
        quirks: Iterable[str],
    ) -> None:
        self.core, self._quirks = Core(library), Quirks(quirks)
        self._bootloader_start = bootloader[0][0]
        flash = self.core.c.machine_create(model.mcu.encode(), self._bootloader_start)
        flash_size = self.core.c.machine_flash_size()
        self._flash = memoryview((ctypes.c_uint8 * flash_size).from_address(flash)).cast("B")
        self._write_flash(bootloader)
        self.lan = Lan(self.core, self._quirks, self._connected)
        self.chip = Chip(self.core, self._quirks, self.lan, shield)
        self.card = Card(self.core, self._quirks, self.power_cycle)
        self.terminal = Terminal(self.core, self._quirks)
        self._is_locked_up = False
        self.power_cycle()

    @property
    def in_firmware(self) -> bool:
        return bool(self.core.c.machine_program_counter() < self._bootloader_start)

    def load(self, program: Sequence[Segment], data_end: int) -> None:
        self._flash[: self._bootloader_start] = b"\xff" * self._bootloader_start
        self._write_flash(program)
        self.watch_stack(data_end)
        self.core.violations.clear()
        self.power_cycle()

    def _write_flash(self, program: Sequence[Segment]) -> None:
        for address, data in program:
            self._flash[address : address + len(data)] = data

    def firmware(self) -> bytes:
        return bytes(self._flash[: self._bootloader_start]).rstrip(b"\xff")

    def reset(self) -> None:
        self.core["machine_frozen"] = self._is_locked_up
        self.core.c.machine_reset(False)
        self.chip.hard_reset()

    def power_cycle(self) -> None:
        self.core["machine_frozen"] = self._is_locked_up = False
        self.core.c.machine_reset(True)
        self.chip.hard_reset()
        self.card.power_on()

    def set_quirks(self, quirks: Iterable[str]) -> None:
        self._quirks.set(quirks)
        self.lan.used_ports.clear()
        self.chip.refresh()

    def remaining_quirks(self) -> tuple[str, ...]:
        return self._quirks.remaining()

    def count_occasions(self, is_on: bool) -> None:
        self._quirks.is_counting = is_on

    def struck(self) -> set[str]:
        return self._quirks.struck

    def insert_card(self, image: Path) -> None:
        self.card.insert(image)

    def written_sectors(self) -> list[int]:
        return self.card.written_sectors

    def seconds(self) -> float:
        return self.core.cycles / CPU_HZ

    def take_violations(self) -> list[str]:
        found, self.core.violations = list(self.core.violations), {}
        tolerated = self._quirks.get("tolerate", [])
        return [text for text in found if not any(phrase in text for phrase in tolerated)]

    def watch_stack(self, floor: int) -> None:
        self.core["stack_floor"] = floor

    def peak_stack(self) -> int:
        return int(self.core.c.machine_peak_stack())

    def start_profile(self) -> None:
        ctypes.memset(self.core["profile_cycles"], 0, ctypes.sizeof(self.core["profile_cycles"]))
        self.core["profile_asleep"] = 0
        self.core["profiling"] = True

    def stop_profile(self) -> tuple[list[int], int]:
        """Cycles by word address, and those asleep."""
        self.core["profiling"] = False
        return list(self.core["profile_cycles"]), self.core["profile_asleep"].value

    def _connected(self) -> None:
        if self._quirks.strikes("reset"):
            self.core.after(0.01, self.reset)
        self._is_locked_up = self._quirks.strikes("lock-up")
        if self._quirks.strikes("freeze") or self._is_locked_up:
            self.core["machine_frozen"] = True
