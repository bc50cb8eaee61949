"""The whole board: processor, shield, card and port, wired together."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from ipaddress import IPv4Address
from pathlib import Path

from rig.build.images import Segment, Symbols
from rig.build.models import BoardModel
from rig.virtual.card.sd_card import Card
from rig.virtual.core import Core, Event
from rig.virtual.devices.outputs import Outputs
from rig.virtual.devices.pins import AnalogInputs, PinChange, check_pin, pin_name, wire
from rig.virtual.devices.terminal import Terminal
from rig.virtual.network.chip import Chip
from rig.virtual.network.lan import Lan
from rig.virtual.quirks import ClockWrap, Quirks
from rig.virtual.reports import CPU_HZ, Endpoint, Signs, SocketStatus, Violation
from rig.virtual.resources import ResourceMeter

_RELEASED, _FEWEST_POLLS = -1, 3
_TICK_CYCLES = 64 * 256


class Machine:
    def __init__(
        self,
        library: Path,
        model: BoardModel,
        bootloader: Sequence[Segment],
        shield: str | None,
        quirks: Iterable[str],
    ) -> None:
        self.core, self._quirks = Core(library), Quirks(quirks)
        self._model, self._bootloader_start = model, bootloader[0][0]
        wire(self.core, model)
        self._flash = self.core.create_processor(model.mcu, self._bootloader_start)
        self._write_flash(bootloader)
        self.lan = Lan(self.core, self._quirks, self._connected)
        self.chip = Chip(self.core, self._quirks, self.lan, shield)
        self.card = Card(self.core, self._quirks, self.power_cycle)
        self.terminal = Terminal(self.core, self._quirks)
        self.outputs = Outputs(self.core, model)
        self._analog = AnalogInputs(self.core, self._quirks)
        self._meter = ResourceMeter(self.core, self.chip)
        self._is_locked_up = False
        self.power_cycle()

    @property
    def in_firmware(self) -> bool:
        return bool(self.core.c.machine_program_counter() < self._bootloader_start)

    def load(self, program: Sequence[Segment], symbols: Symbols) -> None:
        self._flash[: self._bootloader_start] = b"\xff" * self._bootloader_start
        self._write_flash(program)
        self.watch_stack(symbols)
        self.core.take_violations()
        self.power_cycle()

    def start_sketch(
        self, server: Endpoint, typed: Sequence[tuple[float, bytes]], pins: Sequence[PinChange]
    ) -> None:
        """Start at cycle 0. Of earlier runs, only the flash and the card's sectors are left."""
        core, flash = self.core, bytes(self._flash)
        self._flash = core.create_processor(self._model.mcu, self._bootloader_start)
        self._flash[:] = flash
        self._quirks.restart()
        self.lan.start_sketch(server)
        self._power_processor()
        self.chip.power_on()
        self.card.reseat()
        self.outputs.start()
        self._analog.restart()
        core.take_violations()
        core.c.machine_skip_bootloader()
        core["machine_is_watched"], core["uart_host_baud"] = True, 0
        core["program_end"] = len(self.firmware())
        core["resources_resets"] = 0
        core["idle_skips"] = not self._quirks.get("no-skipping")
        times = [*(time for time, _ in typed), *(change.time for change in pins)]
        core["last_input_at"] = core.cycle_in(max(times, default=0))
        if wrap := self._quirks.get("clock-wrap"):
            self._start_clock_before(wrap)
        for time, text in typed:
            core.after(time, partial(self.send_serial, text))
        for change in pins:
            core.after(change.time, partial(self.hold_pin, change.pin, change.volts))

    def leave_sketch(self) -> None:
        self.lan.server = None
        self.card.stop_watching()
        self.outputs.stop()
        self.core["chip_is_undecided"] = False
        self.core["machine_is_watched"], self.core["idle_skips"] = False, True

    def take_events(self) -> list[Event]:
        others, self.core.events = self.core.events or [], []
        events = [*self._take_serial_events(), *self.chip.take_read_events(), *others]
        events += self.outputs.take_events(is_final=any(each.kind == "halt" for each in others))
        return sorted(events, key=lambda event: event.cycle)

    def socket_states(self) -> list[SocketStatus]:
        return [
            SocketStatus(number, socket.state.name, socket.unread)
            for number, socket in enumerate(self.chip.sockets)
            if socket.is_open
        ]

    def time_since_polls(self) -> tuple[float, float]:
        core = self.core
        connection, pin = core["chip_polled_at"].value, max(core["pin_read_at"])
        return (core.cycles - connection) / CPU_HZ, (core.cycles - pin) / CPU_HZ

    def analog_inputs_read(self) -> list[str]:
        counts = self.core["analog_reads"]
        return [f"A{channel}" for channel, count in enumerate(counts) if count]

    def send_serial(self, data: bytes) -> None:
        self.core.c.uart_send(data, len(data))

    def hold_pin(self, pin: str, volts: float | None) -> None:
        millivolts = _RELEASED if volts is None else round(volts * 1000)
        self.core.c.pins_hold(check_pin(self._model, pin), millivolts)

    def is_pin_high(self, number: int) -> bool:
        return bool(self.core.c.pins_is_high(number))

    def serial_state(self) -> tuple[int, bool]:
        """The UART's baud rate, 0 while it is off, and whether it has bytes to send."""
        return self.core.c.uart_baud(), not self.core.c.uart_has_drained()

    def own_address(self) -> IPv4Address:
        return self.chip.interface.address

    def shield(self) -> str:
        return self.chip.name

    def signs(self) -> Signs:
        core, lan, name = self.core, self.lan, partial(pin_name, self._model)

        def polled(counts: Sequence[int], first: int) -> list[str]:
            pins = (first + index for index, count in enumerate(counts) if count >= _FEWEST_POLLS)
            return [name(pin) for pin in pins if core["pin_read_at"][pin] > core.cycles // 2]

        chip_at, card_at, other_at = (name(n) if n >= 0 else None for n in core["spi_sought_at"])
        return Signs(
            shield=self.chip.name,
            was_chip_selected=core["chip_was_selected"].value,
            is_chip_set_up=any(self.chip.mac) or any(self.chip.interface.address.packed),
            was_card_used=core["card_was_used"].value,
            chip_sought_at=chip_at,
            card_sought_at=card_at,
            other_select=other_at,
            mistake=lan.last_mistake,
            awaits_lease=lan.awaits_lease and self.chip.interface.address.is_unspecified,
            last_refused=lan.last_refused,
            listening_ports=[port for each in self.chip.sockets if (port := each.listening_port)],
            polled_pins=polled(core["pin_reads"], 0),
            polled_analog_inputs=polled(core["analog_reads"], core["first_analog_pin"].value),
            unknown_i2c_addresses=self._unknown_i2c_addresses(),
        )

    def _unknown_i2c_addresses(self) -> list[int]:
        called = {address for address, count in enumerate(self.core["i2c_calls"]) if count}
        return sorted(called - self.outputs.display_addresses)

    def mac_address(self) -> bytes:
        return self.chip.mac

    @property
    def flash(self) -> memoryview:
        return self._flash

    def firmware(self) -> bytes:
        return bytes(self._flash[: self._bootloader_start]).rstrip(b"\xff")

    def reset(self) -> None:
        self.core["machine_frozen"] = self._is_locked_up
        self.core.c.machine_reset(False)
        self.chip.hard_reset()

    def power_cycle(self) -> None:
        self._power_processor()
        self.chip.hard_reset()
        self.card.power_on()

    def set_quirks(self, quirks: Iterable[str]) -> None:
        self._quirks.set(quirks)
        self.lan.follow_quirks()
        self.chip.refresh()

    def remaining_quirks(self) -> tuple[str, ...]:
        return self._quirks.remaining()

    def count_occasions(self, is_on: bool) -> None:
        self._quirks.is_counting = is_on

    def injected(self) -> set[str]:
        return self._quirks.injected

    def insert_card(self, image: Path) -> None:
        self.card.insert(image)

    def written_sectors(self) -> list[int]:
        return self.card.written_sectors

    def seconds(self) -> float:
        return self.core.cycles / CPU_HZ

    def take_violations(self) -> list[Violation]:
        found, tolerated = self.core.take_violations(), self._quirks.get("tolerate", [])
        if absent := self._unknown_i2c_addresses()[:4]:
            addresses = ", ".join(f"0x{each:02X}" for each in absent)
            text = (
                f"it calls an I2C device at {addresses}, which the virtual board lacks, so only "
                "what it does without that device is tested"
            )
            found = [*found, Violation(text, is_forgiven=True, id="i2c")]
        return [one for one in found if not any(phrase in one.text for phrase in tolerated)]

    def watch_stack(self, symbols: Symbols) -> None:
        self.core["stack_floor"] = symbols.data_end
        self.core["heap_end_address"] = symbols.heap_end_address
        self._meter.use(symbols, self._flash)

    def peak_stack(self) -> int:
        return int(self.core.c.watch_peak_stack())

    def _take_serial_events(self) -> Iterator[Event]:
        """One for each line, at the time of its last byte. Unless the terminal takes the output."""
        if self.core["machine_is_watched"].value:
            sent = 0
            for line in self.core.take_output().splitlines(keepends=True):
                sent += len(line)
                yield Event(self.core["uart_output_cycles"][sent - 1], "serial", line)

    def _start_clock_before(self, wrap: ClockWrap) -> None:
        """A jump later on would look like 49 days without work to a sketch that is sound."""
        core = self.core
        if wrap.counter == "micros32":
            core["clock_first_ticks"] = -round(wrap.seconds * CPU_HZ / _TICK_CYCLES) % (1 << 22)
        else:
            bits = int(wrap.counter.removeprefix("millis"))
            core["clock_first_millis"] = -round(wrap.seconds * 1000) % (1 << bits)

        def note() -> None:
            self._quirks.note("clock-wrap", bool(core["clock_millis_address"].value))

        core.after(wrap.seconds, note)

    def _write_flash(self, program: Sequence[Segment]) -> None:
        for address, data in program:
            self._flash[address : address + len(data)] = data

    def _power_processor(self) -> None:
        self.core["machine_frozen"] = self._is_locked_up = False
        self.core.c.machine_reset(True)

    def _connected(self) -> None:
        self._analog.advance()
        if self._quirks.is_due("reset"):
            self.core.after(0.01, self.reset)
        self._is_locked_up = self._quirks.is_due("lock-up")
        if self._quirks.is_due("freeze") or self._is_locked_up:
            self.core["machine_frozen"] = True
