"""Reads a sketch's heap, stack and sockets each time that it connects."""

import ctypes
import itertools
from collections import Counter

from rig.build.images import Symbols
from rig.symbols.places import Chain
from rig.symbols.resources import Allocation, HeldSocket, Resources
from rig.virtual.core import Core, read_chain
from rig.virtual.network.chip import Chip

_REGISTERS, _STACK_POINTER = 32, 0x5D
# avr-libc puts its size before each block.
_HEADER, _SMALLEST_BLOCK = 2, 4


class ResourceMeter:
    def __init__(self, core: Core, chip: Chip) -> None:
        self._core, self._chip = core, chip
        self._symbols, self._initial_data = Symbols(), b""
        core.hook("resources", lambda none: core.event("resources", self._take(none).to_bytes()))

    def use(self, symbols: Symbols, flash: memoryview) -> None:
        self._symbols = symbols
        start, end = (symbols.library.get(f"__data_load_{name}", 0) for name in ("start", "end"))
        self._initial_data = bytes(flash[start:end])
        for name in ("malloc", "realloc"):
            self._core[f"{name}_address"] = symbols.functions.get(name, range(0)).start

    def _take(self, found_no_socket: bool) -> Resources:
        core = self._core
        ram = ctypes.string_at(core.c.debug_memory(), core.c.machine_ram_end() + 1)
        heap = _Heap(ram, self._symbols)
        peak: int = core.c.watch_peak_stack()
        # A task's stack is a block like any other.
        is_in_task = core["watch_task_floor"].value
        used = peak if is_in_task else len(ram) - 1 - _word(ram, _STACK_POINTER)
        # malloc() keeps this far from the stack, as that stands when it is called.
        margin = _word(ram, at) if (at := self._symbols.library.get("__malloc_margin")) else 0
        pointer = core["heap_stack_pointer"].value or len(ram) - used
        above_heap = max(pointer - margin - heap.end, 0)
        lost = heap.lost_blocks(len(ram) - used, self._initial_data)
        sizes, losses = Counter[Chain](), Counter[Chain]()
        owners = {at: read_chain(core["heap_owners"][at // _SMALLEST_BLOCK]) for at in heap.blocks}
        for at, size in heap.blocks.items():
            sizes[owners[at]] += _HEADER + size
            losses[owners[at]] += (_HEADER + size) * (at in lost)
        return Resources(
            chain=read_chain(core["resources_caller"]),
            resets=core["resources_resets"].value,
            heap_used=sizes.total(),
            heap_size=heap.end - heap.start,
            largest_free_block=max([above_heap, *heap.holes.values()]),
            free=max(min(above_heap, len(ram) - peak - heap.end), 0),
            failed_allocations=core["heap_failures"].value,
            stack_used=used,
            stack_peak=peak,
            allocations=tuple(
                Allocation(chain, sizes[chain], losses[chain])
                for chain in dict.fromkeys(owners.values())
            ),
            sockets=tuple(
                HeldSocket(read_chain(core["socket_owners"][number]), socket.state.name)
                for number, socket in enumerate(self._chip.sockets)
                if socket.state.name != "CLOSED"
            ),
            found_no_socket=found_no_socket,
        )


class _Heap:
    """As avr-libc lays it out. One that is damaged, or that lies elsewhere, seems empty."""

    def __init__(self, ram: bytes, symbols: Symbols) -> None:
        self._ram, self._symbols = ram, symbols
        self.start = self.end = symbols.data_end
        # Sizes, by the address that malloc() gives.
        self.blocks: dict[int, int] = {}
        self.holes: dict[int, int] = {}
        end = _word(ram, symbols.heap_end_address) if symbols.heap_end_address else 0
        sizes, at = {}, self.start
        while at < end <= len(ram):
            sizes[at + _HEADER] = size = _word(ram, at)
            at += _HEADER + size
        if at != end:
            return
        hole = _word(ram, symbols.library.get("__flp", 0))
        while hole + _HEADER in sizes:
            self.holes[hole + _HEADER] = sizes.pop(hole + _HEADER)
            hole = _word(ram, hole + _HEADER)
        self.end, self.blocks = end, sizes

    def lost_blocks(self, stack_start: int, initial_data: bytes) -> set[int]:
        """Any two bytes that could be a pointer into a block, or just past it, keep it."""
        holder = {
            at: start
            for start, size in self.blocks.items()
            for at in range(start, start + size + 1)
        }
        ram, lost = self._ram, set(self.blocks)
        if not lost:
            return lost
        first = self._symbols.library["__data_start"]
        statics = itertools.zip_longest(_words(ram[first : self.start]), _words(initial_data))
        # Constants, such as tables of virtual functions, would pass for pointers.
        found = [
            now
            for at, (now, initial) in enumerate(statics, first)
            if now != initial and at != self._symbols.heap_end_address
        ]
        found += _words(ram[:_REGISTERS]) + _words_either_way(ram[stack_start:])
        while found:
            if (block := holder.get(found.pop())) in lost:
                lost.remove(block)
                found += _words_either_way(ram[block : block + self.blocks[block]])
        return lost


def _words(memory: bytes) -> list[int]:
    return [low | high << 8 for low, high in itertools.pairwise(memory)]


def _words_either_way(memory: bytes) -> list[int]:
    """A pair of registers is pushed backwards, and a block may be a task's stack."""
    return _words(memory) + _words(memory[::-1])


def _word(ram: bytes, at: int) -> int:
    return int.from_bytes(ram[at : at + 2], "little")
