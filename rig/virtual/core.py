"""The C core, as Python sees it. A process has one."""

import ctypes
import heapq
import itertools
from collections.abc import Callable
from ctypes import CFUNCTYPE, c_bool, c_char_p, c_int, c_uint, c_uint8, c_uint16, c_uint64, c_void_p
from pathlib import Path
from typing import Any, NamedTuple

from rig.server.lock_step import EventKind
from rig.symbols.places import Chain
from rig.virtual.reports import CPU_HZ, Violation

_FLASH_WORDS, _NEVER = 1 << 17, (1 << 64) - 1
_CHAIN = c_int * (1 + 2 * 49)

_VARIABLES: dict[str, Any] = {
    "machine_frozen": c_bool,
    "machine_is_watched": c_bool,
    "machine_linger": c_uint64,
    "machine_due": c_uint64,
    "idle_skipped": c_uint64,
    "idle_skips": c_bool,
    "last_input_at": c_uint64,
    "clock_millis_address": c_uint16,
    "clock_first_millis": c_uint,
    "clock_first_ticks": c_uint,
    "malloc_address": c_uint,
    "realloc_address": c_uint,
    "heap_owners": _CHAIN * (0x2200 // 4),
    "heap_stack_pointer": c_uint16,
    "heap_failures": c_uint,
    "socket_owners": _CHAIN * 8,
    "resources_caller": _CHAIN,
    "resources_resets": c_uint,
    "watch_task_floor": c_uint16,
    "writes": c_int * (3 + 49 + 1 + 2 * 49) * 256,
    "writes_count": c_uint,
    "stack_floor": c_uint16,
    "heap_end_address": c_uint16,
    "program_end": c_uint,
    "reported_count": c_uint,
    "pin_names": c_uint8 * (70 * 2),
    "first_analog_pin": c_uint,
    "analog_millivolts": c_int * 16,
    "analog_reads": c_uint * 16,
    "pin_reads": c_uint * 70,
    "pin_read_at": c_uint64 * 70,
    "i2c_calls": c_uint * 128,
    "output_is_followed": c_bool * 70,
    "output_pulses_wanted": c_bool * 70,
    "output_levels": ctypes.c_int8 * 70,
    "output_order": c_uint8 * 70,
    "card_was_used": c_bool,
    "chip_was_selected": c_bool,
    "chip_is_undecided": c_bool,
    "spi_sought_at": c_int * 3,
    "profiling": c_bool,
    "profile_cycles": c_uint64 * _FLASH_WORDS,
    "counting": c_bool,
    "count_flow": ctypes.c_int64 * _FLASH_WORDS,
    "count_edges": c_uint64 * (4 * _FLASH_WORDS),
    "count_recent": c_uint64 * (8 * _FLASH_WORDS),
    "count_recent_length": c_uint,
    "calls_mishap": c_int * 2 * 4097,
    "calls_mishap_length": c_uint,
    "calls_mishap_text": c_char_p,
    "calls_samples": c_int * 2 * 49 * 256,
    "calls_sample_lengths": c_uint * 256,
    "calls_sample_count": c_uint,
    "calls_transfers": c_int * (5 + 2 * 49) * 128,
    "calls_transfer_count": c_uint,
    "tracing": c_bool,
    "trace_records": c_uint64 * 2 * 200_000,
    "trace_length": c_uint,
    "debugging": c_bool,
    "debug_breakpoints": c_bool * _FLASH_WORDS,
    "debug_watched": c_uint16 * 64,
    "debug_watched_count": c_uint,
    "profile_asleep": c_uint64,
    "uart_output": c_uint8 * (1 << 16),
    "uart_output_cycles": c_uint64 * (1 << 16),
    "uart_host_baud": c_uint,
    "uart_output_length": c_uint,
    "spi_was_used": c_bool,
    "spi_pins": c_uint8 * 3,
    "chip_has_block_frames": c_bool,
    "chip_takes_bursts": c_bool,
    "chip_common_size": c_uint,
    "chip_read_address": c_int,
    "chip_read_at": c_uint64,
    "chip_polled_at": c_uint64,
    "chip_silence": c_int,
    "chip_kept_silent": c_bool,
    "chip_needs_gap": c_bool,
    "chip_reports_polls": c_bool,
    "chip_registers": c_uint8 * (9 * 256),
    "chip_memory": c_uint8 * (2 << 14),
    "chip_ring_base": c_uint16 * 8 * 2,
    "chip_ring_size": c_uint16 * 8 * 2,
    "card_present": c_bool,
    "card_initialised": c_bool,
    "card_reads_on": c_bool,
    "card_writes_on": c_bool,
    "card_hertz": c_uint,
    "card_idle_bytes": c_uint,
    "card_busy_until": c_uint64,
    "card_reset_at_byte": c_uint,
}
# In the order of `Hooks` in core.h.
_HOOKS = {
    "violation": CFUNCTYPE(None, c_char_p, c_bool),
    "event": CFUNCTYPE(None, c_char_p, c_char_p),
    "chip_write": CFUNCTYPE(None, c_int, c_int, c_int),
    "chip_poll": CFUNCTYPE(None, c_int, c_int),
    "chip_misread": CFUNCTYPE(None),
    "card_command": CFUNCTYPE(None, c_void_p),
    "card_block_start": CFUNCTYPE(None),
    "card_block": CFUNCTYPE(None, c_void_p),
    "card_next_block": CFUNCTYPE(None),
    "debug_stop": CFUNCTYPE(None, c_int, c_bool),
    "pin_share": CFUNCTYPE(None, c_int, ctypes.c_double, c_uint64),
    "pin_pulse": CFUNCTYPE(None, c_int),
    "expander_write": CFUNCTYPE(None, c_int, c_int),
    "chip_other_driver": CFUNCTYPE(None, c_bool),
    "resources": CFUNCTYPE(None, c_bool),
}


class Event(NamedTuple):
    cycle: int
    kind: EventKind
    data: bytes = b""
    name: str = ""
    value: float = 0


def read_chain(chain: Any) -> Chain:
    """From the numbers of a `Chain` in core.h."""
    calls = chain[1 : 1 + 2 * chain[0]]
    return tuple(zip(calls[::2], calls[1::2], strict=True))


class Core:
    """`c` holds the core's functions, and indexing gives its variables. It also keeps time."""

    def __init__(self, library: Path) -> None:
        self.c = ctypes.CDLL(str(library))
        self.c.machine_create.restype = c_void_p
        self.c.debug_memory.restype = c_void_p
        self.c.uart_has_drained.restype = self.c.pins_is_high.restype = c_bool
        self.c.machine_cycles.restype = c_uint64
        self.c.machine_run.argtypes = [c_uint64]
        self.c.card_answer.argtypes = [c_char_p, c_uint, c_uint, c_uint64]
        self._violations: dict[Violation, None] = {}
        # None while nobody takes them.
        self.events: list[Event] | None = None
        self._variables = {name: kind.in_dll(self.c, name) for name, kind in _VARIABLES.items()}
        self._callbacks: list[object] = []
        self._planned: list[tuple[int, int, Callable[[], None]]] = []
        self._order = itertools.count()
        self._interrupted, self._interrupt_at = False, 0
        # While a debugger holds the board, no time passes.
        self.is_held = False
        self._failure: Exception | None = None
        self.hook("violation", self._violation_from_c)
        self.hook("event", lambda kind, data: self.event(kind.decode(), data))

    def create_processor(self, mcu: str, bootloader_start: int) -> memoryview:
        """Start afresh at cycle 0, with nothing planned. Gives the flash memory, erased."""
        self["uart_output_length"] = 0
        self._planned.clear()
        flash = self.c.machine_create(mcu.encode(), bootloader_start)
        return memoryview((c_uint8 * self.c.machine_flash_size()).from_address(flash)).cast("B")

    def __getitem__(self, name: str) -> Any:
        return self._variables[name]

    def __setitem__(self, name: str, value: int) -> None:
        self._variables[name].value = value

    def bytes_of(self, name: str) -> memoryview:
        return memoryview(self._variables[name]).cast("B")

    def hook(self, name: str, function: Callable[..., object]) -> None:
        def guarded(*arguments: object) -> None:
            # ctypes would print the error and carry on.
            try:
                function(*arguments)
            except Exception as error:
                self._failure = error
                self.interrupt()

        self._callbacks.append(callback := _HOOKS[name](guarded))
        table = (c_void_p * len(_HOOKS)).in_dll(self.c, "hooks")
        table[list(_HOOKS).index(name)] = ctypes.cast(callback, c_void_p)

    def violation(self, text: str, is_forgiven: bool = False, id: str = "") -> None:
        self._violations[Violation(text, is_forgiven, id)] = None

    def _violation_from_c(self, literal: bytes, is_forgiven: bool) -> None:
        cause, _, text = literal.decode().rpartition("|")
        self.violation(text, is_forgiven, cause)

    def take_violations(self) -> list[Violation]:
        found, self._violations = list(self._violations), {}
        self["reported_count"] = 0
        return found

    def event(self, kind: EventKind, data: bytes = b"", name: str = "", value: float = 0) -> None:
        if self.events is not None:
            self.events.append(Event(self.cycles, kind, data, name, value))
            self.c.idle_forget()

    def take_output(self) -> bytes:
        """What the serial port has sent since the last call."""
        data = ctypes.string_at(self["uart_output"], self["uart_output_length"].value)
        self["uart_output_length"] = 0
        return data

    @property
    def cycles(self) -> int:
        return int(self.c.machine_cycles())

    def cycle_in(self, seconds: float) -> int:
        return self.cycles + round(seconds * CPU_HZ)

    def after(self, seconds: float, action: Callable[[], None]) -> None:
        """Do this later in board time, between two instructions."""
        heapq.heappush(self._planned, (self.cycle_in(seconds), next(self._order), action))
        self.c.machine_stop()

    def interrupt(self) -> None:
        """End the present `run` early."""
        self._interrupted = True
        self.c.machine_stop()

    def interrupt_in(self, seconds: float) -> None:
        """As `interrupt`, unless it is called again before then."""
        self._interrupt_at = at = self.cycle_in(seconds)
        self["last_input_at"] = max(self["last_input_at"].value, at + 1)
        self.after(seconds, lambda: self.interrupt() if self._interrupt_at == at else None)

    def run(self, until: int, linger: float = 0) -> bool:
        """Run up to that cycle; False if something interrupted the run.

        With `linger`, it ends that many seconds after the board has first done more than wait.
        """
        self._interrupted, due = self.is_held, self["machine_due"]
        self["machine_linger"], due.value = round(linger * CPU_HZ), _NEVER
        if self.events:
            self.c.machine_note_activity()
        while not self._interrupted and self.cycles < min(until, due.value):
            self.c.machine_run(min(until, self._planned[0][0]) if self._planned else until)
            if self._failure:
                raise self._failure
            while self._planned and self._planned[0][0] <= self.cycles:
                heapq.heappop(self._planned)[2]()
                self.c.idle_forget()
        return not self._interrupted
