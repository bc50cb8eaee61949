"""Pins as Arduino names them, and how each processor is wired to them."""

from dataclasses import dataclass

from rig.build.models import MODELS, Model
from rig.errors import UsageError
from rig.virtual.core import Core

_SUPPLY = 5.0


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


WIRINGS = {
    "atmega328p": Wiring(
        "D0 D1 D2 D3 D4 D5 D6 D7 B0 B1 B2 B3 B4 B5 C0 C1 C2 C3 C4 C5 -- --", 14, (10, 11, 13)
    ),
    "atmega2560": Wiring(
        "E0 E1 E4 E5 G5 E3 H3 H4 H5 H6 B4 B5 B6 B7 J1 J0 H1 H0 D3 D2 D1 D0 A0 A1 A2 A3 A4 A5 A6 A7 "
        "C7 C6 C5 C4 C3 C2 C1 C0 D7 G2 G1 G0 L7 L6 L5 L4 L3 L2 L1 L0 B3 B2 B1 B0 "
        "F0 F1 F2 F3 F4 F5 F6 F7 K0 K1 K2 K3 K4 K5 K6 K7",
        54,
        (53, 51, 52),
    ),
}


def wire(core: Core, model: Model) -> None:
    """Before the core makes its processor."""
    wiring = WIRINGS[model.mcu]
    names = wiring.ports.replace(" ", "").encode()
    core.bytes_of("pin_names")[: len(names)] = names
    core["first_analog_pin"] = wiring.first_analog
    core["spi_pins"][:] = wiring.spi


def check_pin(model: Model | str, pin: str, volts: float | None = None) -> int:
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
