"""What a sketch shows besides its serial line and its card: pins and displays, as events."""

from collections import defaultdict

from rig.build.models import BoardModel
from rig.virtual.core import Core, Event
from rig.virtual.devices.display import Port
from rig.virtual.devices.pins import CARD_SELECT, WIRINGS, pin_name
from rig.virtual.reports import CPU_HZ

# A display's pins are outputs for a while before they show what they are.
_PROBATION = CPU_HZ // 4
# On the usual backpack.
_READ_NOT_WRITE, _ENABLE = 1, 2


class Outputs:
    def __init__(self, core: Core, model: BoardModel) -> None:
        self._core, self._model = core, model
        # The I2C addresses at which the last sketch has had a display.
        self.display_addresses: set[int] = set()
        self.stop()
        core.hook("pin_share", lambda pin, share, at: self._changes.append((pin, share, at)))
        core.hook("pin_pulse", self._pulse)
        core.hook("expander_write", self._write_expander)

    def start(self) -> None:
        self.stop()
        self.display_addresses.clear()
        for pin in WIRINGS[self._model.mcu].free_pins:
            self._core["output_is_followed"][pin] = self._core["output_pulses_wanted"][pin] = True
        self._core.c.outputs_start()

    def stop(self) -> None:
        self._core.c.outputs_stop()
        self._pins = Port()
        self._expanders: dict[int, Port] = defaultdict(Port)
        self._latches: dict[int, int] = {}
        self._changes: list[tuple[int, float, int]] = []
        self._first_changes: dict[int, int] = {}
        self._has_own_use_for_select = False

    def take_events(self, is_final: bool) -> list[Event]:
        """Each comes once it has lasted, with the time at which it began."""
        self._core.c.outputs_settle(is_final)
        events = self._take_pin_events(is_final) if self._changes else []
        for port in (self._pins, *self._expanders.values()):
            for display in port.displays.values():
                screens = display.take_screens(self._core.cycles, is_final)
                events += [Event(cycle, "display", text.encode()) for cycle, text in screens]
        return events

    def _take_pin_events(self, is_final: bool) -> list[Event]:
        taken, order = set(), self._core["output_order"]
        for enable, display in self._pins.displays.items():
            # R/W is set up between these two.
            between = range(order[display.select] + 1, order[enable])
            taken |= display.pins | {pin for pin, at in enumerate(order) if [at] == [*between]}
        if self._core["card_was_used"].value:
            taken.add(CARD_SELECT)
        changes, self._changes, events = self._changes, [], []
        for pin, share, cycle in changes:
            age = self._core.cycles - self._first_changes.setdefault(pin, cycle)
            if age < _PROBATION and not is_final:
                self._changes.append((pin, share, cycle))
                continue
            self._has_own_use_for_select |= pin == CARD_SELECT and share < 1
            if pin not in taken and (pin != CARD_SELECT or self._has_own_use_for_select):
                events.append(Event(cycle, "pin", b"", pin_name(self._model, pin), round(share, 3)))
        return events

    def _pulse(self, pin: int) -> None:
        core = self._core
        is_wanted = self._pins.pulse(core.cycles, pin, core["output_levels"], core["output_order"])
        core["output_pulses_wanted"][pin] = is_wanted

    def _write_expander(self, address: int, latch: int) -> None:
        before, self._latches[address] = self._latches.get(address, 0), latch
        if not (fallen := before & ~latch):
            return
        port, levels = self._expanders[address], [before >> bit & 1 for bit in range(8)]
        if _ENABLE in port.displays and levels[_READ_NOT_WRITE]:
            return
        for pin in list(port.displays) or range(8):
            if fallen >> pin & 1:
                port.pulse(self._core.cycles, pin, levels, range(1, 9))
        if port.displays:
            self.display_addresses.add(address)
