"""The core's trace of bytes, drawn bit by bit in a Value Change Dump."""

import heapq
import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TextIO

from vcd import VCDWriter

from rig.virtual.reports import CPU_HZ, SignalTrace

_RECORD = struct.Struct("qIBBBx")
_SPI, _SELECTS, _SERIAL_OUT, _SERIAL_IN = range(4)
# PulseView makes a sample of each tick, so they are no finer than the 8 MHz clock needs.
_TICKS_PER_SECOND = 100_000_000
_IDLE_LEVELS = {"SCK": 0, "MOSI": 1, "MISO": 1, "ETHERNET_CS": 1, "CARD_CS": 1, "TX": 1, "RX": 1}
# The cycle, the wire and its level.
Change = tuple[int, str, int]


class _Record(NamedTuple):
    cycle: int
    bit_cycles: int
    wires: int
    first: int
    second: int


def write_waveforms(trace: SignalTrace, file: TextIO) -> float:
    """Gives the seconds that they span. Time 0 is just before the first change."""
    records = sorted(map(_Record._make, _RECORD.iter_unpack(trace.records)))
    origin = latest = records[0].cycle - 1 if records else 0

    def on(wires: int) -> list[_Record]:
        return [record for record in records if record.wires == wires]

    serial = _serial(on(_SERIAL_OUT), "TX"), _serial(on(_SERIAL_IN), "RX")
    with VCDWriter(file, timescale="10 ns", date="", version="tagrig") as writer:
        wires = {
            name: writer.register_var("board", name, "wire", size=1, init=level)
            for name, level in _IDLE_LEVELS.items()
        }
        for cycle, name, level in heapq.merge(_spi(on(_SPI)), _selects(on(_SELECTS)), *serial):
            # After a reset or a change of speed, a byte may begin before the last has ended.
            latest = max(latest, cycle)
            writer.change(wires[name], _ticks(latest - origin), level)
        writer.flush(_ticks(latest + 1 - origin))
    return (latest - origin) / CPU_HZ


def _ticks(cycles: int) -> int:
    return cycles * _TICKS_PER_SECOND // CPU_HZ


def _spi(records: Iterable[_Record]) -> Iterator[Change]:
    for start, period, _, sent, received in records:
        for bit in range(8):
            cycle = start + bit * period
            yield cycle, "MOSI", sent >> 7 - bit & 1
            yield cycle, "MISO", received >> 7 - bit & 1
            yield cycle + period // 2, "SCK", 1
            yield cycle + period, "SCK", 0


def _selects(records: Iterable[_Record]) -> Iterator[Change]:
    for record in records:
        yield record.cycle, "ETHERNET_CS", record.first
        yield record.cycle, "CARD_CS", record.second


def _serial(records: Iterable[_Record], wire: str) -> Iterator[Change]:
    for record in records:
        framed = 1 << 9 | record.first << 1
        for bit in range(10):
            yield record.cycle + bit * record.bit_cycles, wire, framed >> bit & 1
        yield record.cycle + 10 * record.bit_cycles, wire, 1
