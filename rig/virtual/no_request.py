"""Why a sketch has made no request: the signs that the board has, and what they point to."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from rig.symbols.debug_info import DebugInfo, origin_of
from rig.symbols.places import describe_place
from rig.virtual.devices.pins import CARD_SELECT, CHIP_SELECT
from rig.virtual.reports import Signs, Whereabouts

_ELSEWHERE = "the virtual board does not simulate. A connected board works: give --port"
# Classes, as they stand in mangled names.
_DRIVERS = {
    "an ENC28J60": rb"\d(ENC28J60|Enc28J60Network|EtherCard|UIPEthernetClass)",
    "a WiFi module": rb"\d(WiFi(Esp)?(Class|Client)|(WiFi|Spi|Esp|EspAt)Drv|Adafruit_CC3000)",
}
_JUMP_TO_ITSELF = b"\xff\xcf"
_SERIAL_FUNCTION = re.compile(r"HardwareSerial::(available|read|peek)\b")
_SERIAL_CALL = re.compile(r"\bSerial\s*\.\s*(available\s*\(|read|parse|find)|\bserialEvent\b")
_OTHER_SERIAL_CALL = re.compile(r"\b(Serial[1-3])\s*\.\s*(available\s*\(|read|parse|find)")
_FILE_NAME = re.compile(r'"/?([\w/-]+\.(?:txt|cfg|conf?|ini|csv|dat|jso?n|xml))"', re.IGNORECASE)


class Obstacle(NamedTuple):
    id: str
    # Whole sentences, with the option that helps.
    sentence: str
    # Where the sketch is, and on further lines its chain of calls. Empty if that is not known.
    place: str = ""


def explain(
    signs: Signs, whereabouts: Whereabouts, image: Path | None, info: DebugInfo | None
) -> Obstacle:
    """The likeliest reason. If it waits for several things, the sentence names them all."""
    source = _own_source(info)
    found = [*_obstacles(signs, image)][:1] or [*_waits(signs, whereabouts, info, source)]
    if not found and whereabouts.mishap:
        found = [Obstacle("stopped", "It ended before it used the network.")]
    elif not found:
        found = [Obstacle("waiting", "If it first asks later, give a longer --patience.")]
    verb, chains = "spends its time", whereabouts.samples
    if whereabouts.mishap:
        verb = "waits" if found[0].id in ("serial", "other-serial", "pin") else whereabouts.mishap
        chains = [whereabouts.chain]
    place = f"The sketch {describe_place(info, verb, chains)}" if chains else ""
    return Obstacle(found[0].id, " ".join(each.sentence for each in found), place)


def _obstacles(signs: Signs, image: Path | None) -> Iterator[Obstacle]:
    if not signs.is_chip_set_up:
        content = image.read_bytes() if image else b""
        for part, names in _DRIVERS.items():
            if re.search(names, content):
                yield Obstacle("not-simulated", f"Its driver is for {part}, which {_ELSEWHERE}.")
        if pin := signs.chip_sought_at:
            yield Obstacle(
                "chip-select",
                f"It looks for the Ethernet chip at chip select {pin}, but the virtual shield's "
                f"is pin {CHIP_SELECT}. Use Ethernet.init({CHIP_SELECT}), or a connected board.",
            )
    if signs.mistake:
        yield Obstacle(*signs.mistake)
    if signs.card_sought_at == str(CARD_SELECT):
        yield Obstacle(
            "both-selected",
            f"It calls the card while pin {CHIP_SELECT} selects the Ethernet chip too, so the card "
            f"cannot answer. Call digitalWrite({CHIP_SELECT}, HIGH) before SD.begin().",
        )
    elif signs.card_sought_at and not signs.was_card_used:
        yield Obstacle(
            "card-select",
            f"It looks for the card at chip select {signs.card_sought_at}, but the virtual "
            f"shield's is pin {CARD_SELECT}. Use SD.begin({CARD_SELECT}), or a connected board.",
        )
    if signs.was_chip_selected and not signs.is_chip_set_up:
        yield Obstacle(
            "other-chip",
            f"Its driver has spoken to the {signs.shield.upper()} but has not set it up. Name the "
            f"chip with --shield, unless it is one such as the ENC28J60, which {_ELSEWHERE}.",
        )
    if signs.awaits_lease:
        yield Obstacle("no-lease", "It asked for an address by DHCP, and has got none.")
    if signs.last_refused is not None:
        yield Obstacle("unreachable", f"It tried to reach {signs.last_refused}, and failed.")


def _waits(
    signs: Signs, whereabouts: Whereabouts, info: DebugInfo | None, source: str
) -> Iterator[Obstacle]:
    # A loop that only polls counts as halted too, but would go on if its input came.
    ends_at = whereabouts.chain[-1][0] if whereabouts.mishap else None
    runs_on = not (info and ends_at and info.code[ends_at : ends_at + 2] == _JUMP_TO_ITSELF)
    serial = Obstacle("serial", "It reads the serial port: type a line with --send TEXT.")
    if runs_on and (pins := signs.polled_pins):
        options = f"--pin {pins[0]}=press, {pins[0]}=low or {pins[0]}=high"
        yield Obstacle("pin", f"It keeps reading pin {', '.join(pins)}: give {options}.")
    if other_port := runs_on and _OTHER_SERIAL_CALL.search(source):
        yield Obstacle("other-serial", f"It reads {other_port[1]}, which {_ELSEWHERE}.")
    if (
        is_seen := runs_on
        and not other_port
        and info
        and _is_seen_reading_serial(whereabouts, info)
    ):
        yield serial
    if addresses := ", ".join(f"0x{each:02X}" for each in signs.unknown_i2c_addresses[:4]):
        yield Obstacle("i2c", f"It calls an I2C device at {addresses}, which {_ELSEWHERE}.")
    if pin := signs.other_select:
        yield Obstacle("spi", f"It calls an SPI device at chip select {pin}, which {_ELSEWHERE}.")
    if runs_on and (pins := signs.polled_analog_inputs):
        yield Obstacle("pin", f"It keeps reading {', '.join(pins)}: give --pin {pins[0]}=2.5V.")
    if ports := signs.listening_ports:
        yield Obstacle(
            "listens", f"It waits for callers on port {ports[0]}, and the rig never calls."
        )
    if signs.was_card_used:
        names = ", ".join([*dict.fromkeys(_FILE_NAME.findall(source))][:4])
        example = f", such as {names}" * bool(names)
        yield Obstacle(
            "file", f"If it needs a file on the card{example}, give it with --card-file."
        )
    if runs_on and not is_seen and _SERIAL_CALL.search(source):
        yield serial


def _is_seen_reading_serial(whereabouts: Whereabouts, info: DebugInfo) -> bool:
    addresses = {
        address for chain in (*whereabouts.samples, whereabouts.chain) for address, _ in chain
    }
    frames = (frame for address in addresses for frame in info.frames_at(address))
    return any(_SERIAL_FUNCTION.match(frame.function) for frame in frames)


def _own_source(info: DebugInfo | None) -> str:
    """Without comments."""
    if not info:
        return ""
    texts = []
    for file in sorted({line.file for line in info.lines.values()}):
        with contextlib.suppress(OSError):
            if origin_of(file, info.folder) == "own":
                texts.append(file.read_text(errors="replace"))
    return re.sub(r"/\*.*?\*/|(?<!:)//[^\n]*", "", "\n".join(texts), flags=re.DOTALL)
