"""The boards that the rig knows."""

from dataclasses import dataclass


@dataclass(frozen=True)
class BoardModel:
    name: str
    platformio_board: str
    # Empty where the USB adapter is a common one, which says nothing of the board behind it.
    usb_ids: frozenset[str] = frozenset()
    mcu: str = "atmega328p"
    bootloader: str = "optiboot"
    upload_speed: int = 115200
    max_program_size: int = 32256
    analog_pins: int = 6


MODELS = {
    model.name: model
    for model in (
        BoardModel(
            "uno",
            "uno",
            frozenset({"2341:0043", "2341:0001", "2341:0243", "2341:006A", "2A03:0043"}),
        ),
        BoardModel(
            "mega",
            "megaatmega2560",
            frozenset(
                {"2341:0042", "2341:0010", "2341:0242", "2341:0210", "2A03:0042", "2A03:0010"}
            ),
            mcu="atmega2560",
            bootloader="stk500v2",
            max_program_size=253952,
            analog_pins=16,
        ),
        BoardModel("nano", "nanoatmega328new", max_program_size=30720, analog_pins=8),
        BoardModel(
            "nano-old",
            "nanoatmega328",
            bootloader="ATmegaBOOT",
            upload_speed=57600,
            max_program_size=30720,
            analog_pins=8,
        ),
    )
}
SHIELDS = ("w5100", "w5100s", "w5500")
# TAGRIG_HOST on the virtual board. It is reserved for documentation, so it names no real host.
VIRTUAL_SERVER = "203.0.113.80"
