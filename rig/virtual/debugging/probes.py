"""What the core measures of a running program, as the board's process hands it out."""

import ctypes
import itertools
from typing import Any

from rig.symbols.overruns import MemoryWrite
from rig.symbols.places import Transfer
from rig.virtual.core import read_chain
from rig.virtual.machine import Machine
from rig.virtual.reports import SignalTrace, Whereabouts

_EDGES_PER_WORD = 4
# Where the chain begins in an entry of core/writes.c.
_WRITE_CHAIN = 3 + 49
# As `Transfer` in core.h.
_TRANSFER_KINDS = ("send", "read", "udp-send", "udp-read")


class Probes:
    def __init__(self, machine: Machine) -> None:
        self._machine, self._core = machine, machine.core

    def start_counting(self) -> None:
        self._core["counting"] = True

    def take_recent_edges(self) -> dict[int, int]:
        """How often each was taken."""
        core = self._core
        pairs = core["count_recent"][: 2 * core["count_recent_length"].value]
        core.c.count_forget_recent()
        totals, earlier = core["count_edges"], zip(pairs[::2], pairs[1::2], strict=True)
        return {edge: totals[edge] - before for edge, before in earlier}

    def take_transfers(self) -> tuple[Transfer, ...]:
        slots = self._core["calls_transfers"][: self._core["calls_transfer_count"].value]
        self._core["calls_transfer_count"] = 0
        return tuple(
            Transfer(_TRANSFER_KINDS[kind], first, last, stops, _pairs(calls[: 2 * length]))
            for kind, first, last, stops, length, *calls in slots
        )

    def writes(self) -> tuple[MemoryWrite, ...]:
        entries = self._core["writes"][: self._core["writes_count"].value]
        chains = [read_chain(entry[_WRITE_CHAIN:]) for entry in entries]
        return tuple(
            MemoryWrite(entry[0], entry[1], entry[2], chain, tuple(entry[3 : 3 + len(chain)]))
            for entry, chain in zip(entries, chains, strict=True)
        )

    def take_counts(self) -> tuple[list[int], list[int]] | None:
        """By word address, how often each instruction ran, and how often it branched."""
        if not self._core["counting"].value:
            return None
        core, words = self._core, len(self._machine.firmware()) // 2 + 1
        runs = list(itertools.accumulate(core["count_flow"][:words]))
        taken = core["count_edges"][1 : _EDGES_PER_WORD * words : _EDGES_PER_WORD]
        core.c.count_clear()
        return runs, taken

    def whereabouts(self) -> Whereabouts:
        core = self._core
        mishap = _chain(core["calls_mishap"], core["calls_mishap_length"].value)
        text = core["calls_mishap_text"].value.decode() if mishap else ""
        # A frozen processor is the bench's doing, and its place says nothing.
        count = 0 if core["machine_frozen"].value else core["calls_sample_count"].value
        samples = zip(core["calls_samples"][:count], core["calls_sample_lengths"], strict=False)
        return Whereabouts(text, mishap, [_chain(*sample) for sample in samples], self.writes())

    def cycles_run(self) -> int:
        """Those that were not skipped."""
        return int(self._core.cycles - self._core["idle_skipped"].value)

    def start_trace(self) -> None:
        self._core["tracing"], self._core["trace_length"] = True, 0

    def stop_trace(self) -> SignalTrace:
        self._core["tracing"] = False
        records, length = self._core["trace_records"], self._core["trace_length"].value
        data = ctypes.string_at(records, length * ctypes.sizeof(records[0]))
        return SignalTrace(data, is_cut=length == len(records))

    def start_profile(self) -> None:
        ctypes.memset(self._core["profile_cycles"], 0, ctypes.sizeof(self._core["profile_cycles"]))
        self._core["profile_asleep"] = 0
        self._core["profiling"] = True

    def stop_profile(self) -> tuple[list[int], int]:
        """Cycles by word address, and those asleep."""
        self._core["profiling"] = False
        words = self._core.c.machine_flash_size() // 2
        return self._core["profile_cycles"][:words], self._core["profile_asleep"].value


def _pairs(numbers: list[int]) -> tuple[tuple[int, int], ...]:
    return tuple(zip(numbers[::2], numbers[1::2], strict=True))


def _chain(calls: Any, length: int) -> tuple[tuple[int, int], ...]:
    return tuple((site, target) for site, target in calls[:length])
