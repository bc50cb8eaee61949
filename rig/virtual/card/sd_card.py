"""The SD card's commands and registers in SPI mode, over an image file."""

import binascii
import ctypes
import math
import os
from collections.abc import Callable, Collection
from pathlib import Path

from rig.virtual.card.fat.changes import FileWatch
from rig.virtual.card.fat.volume import Snapshot
from rig.virtual.card.images import SECTOR
from rig.virtual.core import Core
from rig.virtual.quirks import Quirks

_IDLE, _ILLEGAL, _BAD_CRC, _BAD_ADDRESS, _BAD_PARAMETER = 0x01, 0x04, 0x08, 0x20, 0x40
# The top three bits of a write's reply are undefined.
_ACCEPTED, _REJECTED_CRC, _WRITE_ERROR = 0xE5, 0xEB, 0xED
_WRITE_PROTECT_VIOLATION = 0x20
_OUT_OF_RANGE_TOKEN = b"\x08"
_HIGH_CAPACITY = 1 << 30
_WEAK_BYTE = 100
_INITIALISATION, _READ_LATENCY, _WRITE_BUSY = 0.02, 0.0002, 0.001
_START_TOKEN = b"\xfe"
# The fields that all cards share, by their lowest bit: 1 ms to read, 25 MHz, the command classes,
# erasing by single blocks, and 512 bytes to write.
_COMMON_FIELDS = {112: 0x0E, 96: 0x32, 84: 0x5B5, 46: 1, 39: 0x7F, 26: 2, 22: 9}


class Card:
    def __init__(self, core: Core, quirks: Quirks, cut_power: Callable[[], None]) -> None:
        self._core, self._quirks, self._cut_power = core, quirks, cut_power
        self._image: int | None = None
        self._sectors = self._sector = 0
        self.written_sectors: list[int] = []
        self._overwritten: dict[int, bytes] = {}
        self._watch: FileWatch | None = None
        core.hook("card_command", lambda at: self._command(ctypes.string_at(at, 6)))
        core.hook("card_next_block", self._next_block)
        core.hook("card_block_start", self._block_starts)
        core.hook("card_block", lambda at: self._block(ctypes.string_at(at, SECTOR + 2)))

    def insert(self, image: Path) -> None:
        if self._image is not None:
            os.close(self._image)
        self.stop_watching()
        self._image = os.open(image, os.O_RDWR)
        self._sectors = os.lseek(self._image, 0, os.SEEK_END) // SECTOR
        self.reseat()

    def reseat(self) -> None:
        self._type = self._quirks.use("card-type", "sdhc" if self._sectors > 1 << 22 else "v2")
        self._core["card_present"] = not self._quirks.use("no-card")
        self.written_sectors, self._overwritten = [], {}
        self.power_on()

    def watch_files(self, padding: Collection[str]) -> None:
        """From now on, files are events: those that are there, and each change."""

        def report(path: str, kept: int, data: bytes) -> None:
            self._core.event("file", data, path, kept)

        assert self._image is not None
        self._watch = FileWatch(Snapshot(self._image), padding, report)

    def stop_watching(self) -> None:
        self._watch = None

    def take_overwritten(self) -> dict[int, bytes]:
        """What each sector that was written since the last call held before."""
        taken, self._overwritten = self._overwritten, {}
        return taken

    def power_on(self) -> None:
        self._core.c.card_power_on()
        self._in_spi_mode = False
        self._rubbish = [0x3F, 0x00, 0x7E] if self._quirks.get("rubbish") else []
        self._go_idle()

    def _go_idle(self) -> None:
        self._core["card_initialised"] = self._is_ready = False
        self._checks_crc = self._follows_cmd55 = self._had_cmd8 = False
        self._ready_at: int | None = None
        self._status = 0

    def _answer(self, flags: int, rest: bytes = b"", latency: float = 0) -> None:
        # A card may take up to eight bytes over its answer.
        r1 = b"\xff" * (8 if self._quirks.get("rubbish") else 1)
        r1 += bytes([flags | (0 if self._is_ready else _IDLE)])
        self._core.c.card_answer(r1 + rest, len(r1 + rest), len(r1), self._core.cycle_in(latency))

    def _command(self, command: bytes) -> None:
        index, argument = command[0] & 0x3F, int.from_bytes(command[1:5])
        is_application_command, self._follows_cmd55 = self._follows_cmd55, False
        crc_counts = index in (0, 8) or self._checks_crc or self._quirks.use("crc-required")
        if crc_counts and command[5] != crc7(command[:5]):
            if self._in_spi_mode:
                self._answer(_BAD_CRC)
        elif index == 0:
            self._reset()
        elif not self._in_spi_mode:
            return
        elif index == 1 or (index == 41 and is_application_command):
            self._initialise(argument)
        elif index in (9, 10, 13, 16) and self._is_ready:
            self._describe(index, argument, is_application_command)
        elif index in (17, 18, 24, 25) and self._is_ready:
            self._transfer(index, argument)
        elif (index == 12 or (index == 23 and is_application_command)) and self._is_ready:
            # The end of a read, and a hint before a write.
            self._answer(0)
        else:
            self._set_up(index, argument)

    def _reset(self) -> None:
        if self._core["card_idle_bytes"].value < 10:
            text = "the card got CMD0 before 74 clocks with both chip selects high"
            self._core.violation(text, is_forgiven=True)
        if self._rubbish:
            self._quirks.note("rubbish")
            self._core.c.card_answer(bytes([self._rubbish.pop()]), 1, 1, 0)
            return
        self._in_spi_mode = True
        self._go_idle()
        self._answer(0)

    def _initialise(self, argument: int) -> None:
        self._ready_at = self._ready_at or self._core.cycle_in(_INITIALISATION)
        willing = self._type != "sdhc" or (self._had_cmd8 and argument & _HIGH_CAPACITY)
        if willing and self._core.cycles >= self._ready_at:
            self._core["card_initialised"] = self._is_ready = True
        self._answer(0)

    def _set_up(self, index: int, argument: int) -> None:
        if index == 8 and self._type != "v1":
            self._had_cmd8 = True
            self._answer(0, (argument & 0xFFF).to_bytes(4))
        elif index == 55:
            self._follows_cmd55 = True
            self._answer(0)
        elif index == 58:
            powered_up = 0xC0 if self._type == "sdhc" else 0x80
            self._answer(0, bytes([powered_up if self._is_ready else 0, 0xFF, 0x80, 0]))
        elif index == 59 and not self._quirks.use("no-crc-checking"):
            self._checks_crc = bool(argument & 1)
            self._answer(0)
        else:
            self._answer(_ILLEGAL)

    def _describe(self, index: int, argument: int, is_application_command: bool) -> None:
        if index == 9:
            self._answer(0, data_packet(card_specific_data(self._sectors, self._type == "sdhc")))
        elif index == 10:
            self._answer(0, data_packet(card_identification()))
        elif index == 13:
            # ACMD13 adds the SD status, in which zeros claim nothing.
            more = data_packet(bytes(64)) if is_application_command else b""
            self._answer(0, bytes([self._status]) + more)
            self._status = 0
        else:
            self._answer(0 if argument == SECTOR else _BAD_PARAMETER)

    def _transfer(self, index: int, argument: int) -> None:
        sector, misalignment = divmod(argument, 1 if self._type == "sdhc" else SECTOR)
        if misalignment or sector >= self._sectors:
            self._answer(_BAD_ADDRESS if misalignment else _BAD_PARAMETER)
            return
        self._sector = sector
        if index in (17, 18):
            self._answer(0, self._read_sector(), _READ_LATENCY)
            self._core["card_reads_on"] = index == 18
        else:
            self._answer(0)
            self._core["card_writes_on"] = index == 25
            self._core.c.card_await_block()

    def _read_sector(self) -> bytes:
        assert self._image is not None
        if self._sector >= self._sectors:
            return _OUT_OF_RANGE_TOKEN
        data = os.pread(self._image, SECTOR, self._sector * SECTOR)
        self._sector += 1
        return self._across_the_bus(data_packet(data), "read-error")

    def _across_the_bus(self, block: bytes, quirk: str) -> bytes:
        """With one bit flipped, if the clock is too fast or that quirk is due."""
        is_too_fast = self._core["card_hertz"].value > self._quirks.get("card-clock", math.inf)
        if not (self._quirks.is_due(quirk) or self._quirks.note("card-clock", is_too_fast)):
            return block
        return block[:_WEAK_BYTE] + bytes([block[_WEAK_BYTE] ^ 1]) + block[_WEAK_BYTE + 1 :]

    def _next_block(self) -> None:
        packet = self._read_sector()
        self._core.c.card_answer(packet, len(packet), 0, self._core.cycle_in(_READ_LATENCY))

    def _block_starts(self) -> None:
        if self._quirks.is_due("reset-in-write"):
            self._core["card_reset_at_byte"] = 20
        if self._quirks.is_due("pull-card"):
            self._core["card_present"] = False
        if self._quirks.is_due("power-cut"):
            self._core.after(0, self._cut_power)

    def _fails_write(self) -> bool:
        is_data = self._watch is not None and self._watch.is_file_data(self._sector)
        is_due = self._quirks.is_due
        return any([is_due("write-error"), is_data and is_due("data-write-error")])

    def _block(self, block: bytes) -> None:
        assert self._image is not None
        reply, block = _ACCEPTED, self._across_the_bus(block, "damaged-write")
        if self._checks_crc and binascii.crc_hqx(block, 0):
            reply = _REJECTED_CRC
        elif self._sector >= self._sectors or self._fails_write():
            reply = _WRITE_ERROR
        elif self._quirks.use("write-protected"):
            self._status = _WRITE_PROTECT_VIOLATION
        else:
            old = os.pread(self._image, SECTOR, self._sector * SECTOR)
            self._overwritten.setdefault(self._sector, old)
            os.pwrite(self._image, block[:SECTOR], self._sector * SECTOR)
            self.written_sectors.append(self._sector)
            self._core.event("card-write", b"%d" % self._sector)
            if self._watch:
                self._watch.follow(self._sector, old, block[:SECTOR])
        self._sector += 1
        self._core.c.card_answer(bytes([reply]), 1, 1, 0)
        self._core["card_busy_until"] = self._core.cycle_in(self._quirks.use("busy", _WRITE_BUSY))


def crc7(data: bytes) -> int:
    """With the end bit, as a command carries it."""
    crc = 0
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = (crc << 1 ^ (0x12 if crc & 0x80 else 0)) & 0xFF
    return crc | 1


def data_packet(data: bytes) -> bytes:
    return _START_TOKEN + data + binascii.crc_hqx(data, 0).to_bytes(2)


def card_identification() -> bytes:
    """The CID: maker, OEM, product, revision, serial number and date."""
    return _with_crc(b"\x00TRVCARD\x10\x00\x00\x00\x01\x01\x41")


def card_specific_data(sectors: int, is_high_capacity: bool) -> bytes:
    """The CSD, with the largest size that it can state and the card has."""
    if is_high_capacity:
        fields = {126: 1, 80: 9, 48: max(sectors // 1024, 1) - 1}
    else:
        # The size is a count of up to 4096 units, each of 2 ** shift sectors.
        shift = min(max((sectors - 1).bit_length() - 12, 2), 11)
        multiplier = min(shift, 9)
        units = min(max(sectors >> shift, 1), 4096)
        fields = {80: 9 + shift - multiplier, 79: 1, 62: units - 1, 47: multiplier - 2}
    register = sum(value << bit for bit, value in (_COMMON_FIELDS | fields).items())
    return _with_crc(register.to_bytes(16)[:15])


def _with_crc(data: bytes) -> bytes:
    return data + bytes([crc7(data)])
