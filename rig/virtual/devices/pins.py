"""Pins as Arduino names them, and how each processor is wired to them."""

import math
import random
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rig.build.models import MODELS, BoardModel
from rig.errors import UsageError
from rig.virtual.quirks import Quirks

# A connected board needs the pins' names, but nothing of the simulator.
if TYPE_CHECKING:
    from rig.virtual.core import Core

_SUPPLY = 5.0
CARD_SELECT, CHIP_SELECT = 4, 10
_FULL_SCALE = 1023
_READINGS_BY_DIGITS = range(1, 10), range(10, 100), range(100, 1000), range(1000, 1024)


@dataclass(frozen=True)
class PinChange:
    """From `time` on, the pin is held at `volts`; None releases it."""

    time: float
    pin: str
    volts: float | None


@dataclass(frozen=True)
class Wiring:
    # Each pin's port and bit, in the order of their numbers; `--` for one that is only analog.
    ports: str
    first_analog: int
    # SS, MOSI and SCK.
    spi: tuple[int, int, int]
    miso: int

    @property
    def free_pins(self) -> list[int]:
        """Those that neither the serial port nor the Ethernet chip takes."""
        taken = {0, 1, CHIP_SELECT, self.miso, *self.spi}
        return [n for n, port in enumerate(self.ports.split()) if port != "--" and n not in taken]


WIRINGS = {
    "atmega328p": Wiring(
        "D0 D1 D2 D3 D4 D5 D6 D7 B0 B1 B2 B3 B4 B5 C0 C1 C2 C3 C4 C5 -- --", 14, (10, 11, 13), 12
    ),
    "atmega2560": Wiring(
        "E0 E1 E4 E5 G5 E3 H3 H4 H5 H6 B4 B5 B6 B7 J1 J0 H1 H0 D3 D2 D1 D0 A0 A1 A2 A3 A4 A5 A6 A7 "
        "C7 C6 C5 C4 C3 C2 C1 C0 D7 G2 G1 G0 L7 L6 L5 L4 L3 L2 L1 L0 B3 B2 B1 B0 "
        "F0 F1 F2 F3 F4 F5 F6 F7 K0 K1 K2 K3 K4 K5 K6 K7",
        54,
        (53, 51, 52),
        50,
    ),
}


def wire(core: "Core", model: BoardModel) -> None:
    """Before the core makes its processor."""
    wiring = WIRINGS[model.mcu]
    names = wiring.ports.replace(" ", "").encode()
    core.bytes_of("pin_names")[: len(names)] = names
    core["first_analog_pin"] = wiring.first_analog
    core["spi_pins"][:] = wiring.spi


class AnalogInputs:
    """What the inputs that nobody holds read, under the quirk `analog`."""

    def __init__(self, core: "Core", quirks: Quirks) -> None:
        self._core, self._quirks, self._turn = core, quirks, 0

    def restart(self) -> None:
        self._turn = 0
        self.advance()

    def advance(self) -> None:
        """Any four turns in a row give each input readings of one to four digits."""
        analog, millivolts = self._quirks.get("analog"), self._core["analog_millivolts"]
        for channel in range(len(millivolts) if analog else 0):
            if (reading := analog.reading) is None:
                first = random.Random(f"{analog.seed} {channel}").randrange(4)
                choices = _READINGS_BY_DIGITS[(first + self._turn) % 4]
                reading = random.Random(f"{analog.seed} {channel} {self._turn}").choice(choices)
            millivolts[channel] = math.ceil(reading * _SUPPLY * 1000 / _FULL_SCALE)
        self._turn += 1


def pin_name(model: BoardModel, number: int) -> str:
    first_analog = WIRINGS[model.mcu].first_analog
    return str(number) if number < first_analog else f"A{number - first_analog}"


def check_pin(model: BoardModel | str, pin: str, volts: float | None = None) -> int:
    """The pin's number, if the board has such a pin and it can bear the voltage."""
    model = MODELS[model] if isinstance(model, str) else model
    first_analog = WIRINGS[model.mcu].first_analog
    numbers = {f"A{channel}": first_analog + channel for channel in range(model.analog_pins)}
    numbers |= {str(number): number for number in range(first_analog + model.analog_pins)}
    numbers |= {f"D{number}": number for number in range(first_analog)}
    if pin.upper() not in numbers:
        raise UsageError(
            f"the {model.name} has no pin {pin!r}: "
            f"it has 0 to {first_analog - 1} and A0 to A{model.analog_pins - 1}"
        )
    if volts is not None and not 0 <= volts <= _SUPPLY:
        raise UsageError(f"pin {pin} takes 0 to {_SUPPLY:g} V, not {volts:g}")
    return numbers[pin.upper()]
