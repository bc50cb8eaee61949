"""An HD44780 character display, and how it is found on pins whose wiring nobody has given."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rig.virtual.reports import CPU_HZ

_CLEAR, _HOME, _ENTRY_MODE, _CONTROL, _SHIFT, _FUNCTION, _PATTERN, _ADDRESS = (
    1 << bit for bit in range(8)
)
_ON, _FORWARD, _EIGHT_BITS, _TWO_LINES = 0x04, 0x02, 0x10, 0x08
_SECOND_LINE, _LINE_LENGTH, _FOUR_ROW_WIDTH = 0x40, 40, 20
_BLANK = b" " * 0x80
_TEXT = range(0x20, 0x7F)
_GLYPHS = [chr(code) if code in _TEXT else f"\\x{code:02X}" for code in range(256)]
_GLYPHS[0xDF], _GLYPHS[0xFF] = "°", "█"
# A driver's start takes about 12 pulses. The choice of RS is final after that many bytes.
_MOST_START_PULSES, _MOST_MOVING_PINS, _TRIAL_BYTES = 40, 6, 400
# A screen counts once it has lasted; one that is redrawn without a pause, at intervals.
_HOLD, _REDRAW = CPU_HZ // 20, CPU_HZ // 4

# By each pin's number: 1, 0, or -1 if it is not driven.
Levels = Sequence[int]


class Screen(NamedTuple):
    cycle: int
    text: str


class Controller:
    """`oddities` counts the bytes that would make more sense with RS at its other level."""

    def __init__(self) -> None:
        self.memory = bytearray(_BLANK)
        self.function, self.is_on, self.has_four_rows = _EIGHT_BITS, False, False
        self.oddities = self._address = 0
        self._step, self._writes_patterns = 1, False
        self._high_nibble: int | None = None

    def strobe(self, is_data: bool, bus: int) -> int | None:
        """Returns the byte that is now whole."""
        if not self.function & _EIGHT_BITS:
            if self._high_nibble is None:
                self._high_nibble = bus & 0xF0
                return None
            bus, self._high_nibble = self._high_nibble | bus >> 4, None
        if not is_data:
            self.oddities += bus in _TEXT and bus % 8 > 0
            self._obey(bus)
        elif not self._writes_patterns:
            self.oddities += bus not in _TEXT
            self.memory[self._address] = bus
            self._move(self._step)
        return bus

    def rows(self, memory: bytes) -> str:
        """The width cannot be seen on the pins, so a line is given whole."""
        if not self.function & _TWO_LINES:
            rows = [memory[: 2 * _LINE_LENGTH]]
        else:
            width = _FOUR_ROW_WIDTH if self.has_four_rows else _LINE_LENGTH
            starts = itertools.product(range(0, _LINE_LENGTH, width), (0, _SECOND_LINE))
            rows = [memory[column + line :][:width] for column, line in starts]
        return "\n".join("".join(_GLYPHS[c] for c in row).rstrip() for row in rows).rstrip()

    def _obey(self, command: int) -> None:
        kind = 1 << command.bit_length() >> 1
        if kind in (_CLEAR, _HOME, _ADDRESS, _PATTERN):
            self._writes_patterns = kind == _PATTERN
            self._address = command - _ADDRESS if kind == _ADDRESS else 0
            self.has_four_rows |= self._address % _SECOND_LINE >= _FOUR_ROW_WIDTH
        if kind == _CLEAR:
            self.memory[:], self._step = _BLANK, 1
        elif kind == _ENTRY_MODE:
            self._step = 1 if command & _FORWARD else -1
        elif kind == _CONTROL:
            self.is_on = bool(command & _ON)
        elif kind == _SHIFT and not command & 0x08:
            self._move(1 if command & 0x04 else -1)
        elif kind == _FUNCTION:
            self.function = command

    def _move(self, step: int) -> None:
        if self.function & _TWO_LINES:
            line, column = divmod(self._address, _SECOND_LINE)
            line, column = divmod(line * _LINE_LENGTH + column + step, _LINE_LENGTH)
            self._address = line % 2 * _SECOND_LINE + column
        else:
            self._address = (self._address + step) % (2 * _LINE_LENGTH)


class Display:
    """A display whose data pins are known. Each pin that may be its RS has a controller."""

    def __init__(self, enable: int, data: Sequence[int], selects: Sequence[int]) -> None:
        self._enable, self._data = enable, data
        self._controllers = {pin: Controller() for pin in selects}
        self._bytes = 0
        self._shown, self._changed_at, self._reported = _BLANK, 0, ""
        # The fullest screen since the last one that lasted, and when that ended.
        self._fullest, self._redrawn_from = (0, _BLANK), 0
        self._screens: list[Screen] = []

    @property
    def select(self) -> int:
        return min(self._controllers, key=lambda pin: self._controllers[pin].oddities)

    @property
    def pins(self) -> set[int]:
        return {self._enable, self.select, *self._data}

    def pulse(self, cycle: int, levels: Levels) -> None:
        if levels[self._data[-1]] < 0:
            # The driver is reading the busy flag.
            return
        bus = _bus(levels, self._data)
        taken = [each.strobe(levels[pin] > 0, bus) for pin, each in self._controllers.items()]
        if taken.count(None) == len(taken):
            return
        controller = self._controllers[self.select]
        self._bytes += 1
        if self._bytes == _TRIAL_BYTES:
            self._controllers = {self.select: controller}
        if (shown := bytes(controller.memory) if controller.is_on else _BLANK) != self._shown:
            self._follow(cycle)
            self._shown, self._changed_at = shown, cycle

    def take_screens(self, cycle: int, is_final: bool) -> list[Screen]:
        if is_final or cycle - self._changed_at >= _HOLD:
            self._report(self._changed_at, self._shown)
        screens, self._screens = self._screens, []
        return screens

    def _follow(self, cycle: int) -> None:
        """The screen is about to change."""
        if self._shown.count(b" ") <= self._fullest[1].count(b" "):
            self._fullest = self._changed_at, self._shown
        if cycle - self._changed_at >= _HOLD:
            self._report(self._changed_at, self._shown)
        elif cycle - self._redrawn_from >= _REDRAW:
            self._report(*self._fullest)
        else:
            return
        self._fullest, self._redrawn_from = (cycle, _BLANK), cycle

    def _report(self, cycle: int, memory: bytes) -> None:
        if (text := self._controllers[self.select].rows(memory)) != self._reported:
            self._reported = text
            self._screens.append(Screen(cycle, text))


class Port:
    """Some pins, of the processor or of an expander, on which displays may turn up."""

    def __init__(self) -> None:
        self.displays: dict[int, Display] = {}
        self._starts: dict[int, list[Levels]] = {}

    def pulse(self, cycle: int, pin: int, levels: Levels, order: Sequence[int]) -> bool:
        """The pin has fallen. False once it is known to be no display's enable pin.

        `order` has each pin's rank in becoming an output, or 0.
        """
        if display := self.displays.get(pin):
            display.pulse(cycle, levels)
            return True
        if len(pulses := self._starts.setdefault(pin, [])) == _MOST_START_PULSES:
            return False
        pulses.append(levels[:])
        outputs = sorted((n for n, rank in enumerate(order) if rank), key=order.__getitem__)
        others = [each for each in outputs if each != pin]
        if data := next((d for d in _wirings(pulses, others) if _is_start(pulses, d)), None):
            low = [n for n in others if n not in data and all(each[n] == 0 for each in pulses)]
            # Drivers set up RS just before the enable pin.
            low.sort(key=lambda n: abs(order[n] - order[pin] + 1.4))
            if low:
                self.displays[pin] = display = Display(pin, data, low)
                for earlier in pulses:
                    display.pulse(cycle, earlier)
        return True


def _bus(levels: Levels, data: Sequence[int]) -> int:
    bus = 0
    for pin in data:
        bus = bus >> 1 | (levels[pin] > 0) << 7
    return bus


def _wirings(pulses: Sequence[Levels], outputs: Sequence[int]) -> Iterator[Sequence[int]]:
    """The start moves all of four data pins, but not of eight: those are taken in their order."""
    moving = [pin for pin in outputs if len({levels[pin] for levels in pulses}) > 1]
    for first in range(len(outputs) - 7):
        yield outputs[first : first + 8]
    if len(moving) <= _MOST_MOVING_PINS:
        yield from itertools.permutations(moving, 4)


def _is_start(pulses: Sequence[Levels], data: Sequence[int]) -> bool:
    """Whether on these pins a display was set up, switched on and cleared, and nothing else."""
    controller, commands = Controller(), set()
    for levels in pulses:
        commands.add(command := controller.strobe(False, _bus(levels, data)) or 0)
        if command >= _PATTERN or _SHIFT <= command < _FUNCTION:
            return False
    width = 8 if controller.function & _EIGHT_BITS else 4
    is_set_up = controller.function >= _FUNCTION and width == len(data)
    return is_set_up and controller.is_on and {_CLEAR, _ENTRY_MODE | _FORWARD} <= commands
