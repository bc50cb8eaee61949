"""The Ethernet chip: its common registers, and the sockets that it has."""

from ipaddress import IPv4Address

from rig.virtual.core import Core, Event
from rig.virtual.network.chip_socket import ChipSocket
from rig.virtual.network.chips import CHIPS
from rig.virtual.network.lan import Lan
from rig.virtual.network.mistakes import ChipAddresses
from rig.virtual.network.socket_registers import Ring
from rig.virtual.quirks import Quirks

_MODE, _GATEWAY, _MASK, _MAC, _ADDRESS = 0x00, 0x01, 0x05, 0x09, 0x0F
# For sending, then for receiving: among the common registers, and among a socket's.
_SHARED_SIZES, _SOCKET_SIZES = (0x1B, 0x1A), (0x1F, 0x1E)
_MEMORY, _USUAL_CHIP = 1 << 14, "w5100"
_USUAL_RESET_TIME, _SOFT_RESET_TIME = 0.24, 0.0001


class Chip:
    """Without a name it is a W5100, unless a sketch's driver speaks only to another chip."""

    def __init__(self, core: Core, quirks: Quirks, lan: Lan, name: str | None) -> None:
        self.core, self.quirks, self.lan = core, quirks, lan
        self._given_name = name
        self.sockets: list[ChipSocket] = []
        self._become(name or _USUAL_CHIP)
        self._awake_at = 0
        lan.on_link_change = self._follow_link
        core.hook("chip_write", self._write)
        core.hook("chip_misread", lambda: quirks.note("needs-gap"))
        core.hook("chip_poll", lambda block, at: self.sockets[block - 1].deliver(at))
        core.hook("chip_other_driver", self._follow_driver)

    def _become(self, name: str) -> None:
        core = self.core
        for socket in self.sockets:
            socket.reset()
        self.name, self._model = name, (model := CHIPS[name])
        core["chip_has_block_frames"] = model.has_block_frames
        core["chip_takes_bursts"] = model.takes_bursts
        core["chip_common_size"] = model.common_size
        registers = core.bytes_of("chip_registers")
        self._common = registers[:256]
        self.sockets = [
            ChipSocket(self, registers[256 * block : 256 * (block + 1)])
            for block in range(1, model.sockets + 1)
        ]

    def _follow_driver(self, has_block_frames: bool) -> None:
        self.core["chip_is_undecided"] = False
        self._become("w5500" if has_block_frames else "w5100s")
        self._reset()

    def power_on(self) -> None:
        """As after the bootloader's wait, which the usual reset does not outlast."""
        self._become(self._given_name or _USUAL_CHIP)
        self.core["chip_is_undecided"] = not self._given_name
        self.core.bytes_of("chip_memory")[:] = bytes(2 * _MEMORY)
        self.core["chip_read_address"], self.core["chip_read_at"] = -1, 0
        self.hard_reset(usual_time=0)

    def hard_reset(self, usual_time: float = _USUAL_RESET_TIME) -> None:
        """The shield's supervisor holds the chip whenever the board's reset line has fallen."""
        held = self.quirks.get("slow-reset", usual_time)
        self._awake_at = self.core.cycle_in(held)
        self.core["chip_kept_silent"] = False
        self.core.after(held, self._wake)
        self.lan.restart_link()
        self._reset()

    def take_read_events(self) -> list[Event]:
        """One event, if the firmware has read from a connection since the last call."""
        cycle, self.core["chip_read_at"] = self.core["chip_read_at"].value, 0
        address = self.core["chip_read_address"].value
        for socket, base in zip(self.sockets, self.core["chip_ring_base"][1], strict=False):
            if cycle > socket.connected_at and base <= address < base + socket.rings[1].size:
                return [Event(cycle, "read")]
        return []

    def refresh(self) -> None:
        """Bring up to date what follows from the time and the quirks."""
        held = 0xFF if self.core.cycles < self._awake_at else -1
        missing = self.quirks.use("no-shield")
        self.core["chip_silence"] = int(missing, 16) if missing else held
        self.core["chip_reports_polls"] = any(map(self.quirks.get, ("torn-size", "fin-with-data")))
        self.core["chip_needs_gap"] = self.quirks.get("needs-gap", False)
        if link := self._model.link:
            self._common[link.address] = link.up if self.lan.has_link else link.down

    @property
    def arp_timeout(self) -> float:
        wait, retries = self._retry_settings()
        return wait * (retries + 1)

    @property
    def tcp_timeout(self) -> float:
        wait, retries = self._retry_settings()
        total = 0.0
        for _ in range(retries + 1):
            total += wait
            wait *= 2 if wait * 2 < 6.5536 else 1
        return total

    @property
    def mac(self) -> bytes:
        return bytes(self._common[_MAC : _MAC + 6])

    @property
    def interface(self) -> ChipAddresses:
        own, mask, gateway = (
            IPv4Address(bytes(self._common[at : at + 4])) for at in (_ADDRESS, _MASK, _GATEWAY)
        )
        return ChipAddresses(self.mac, own, mask, gateway)

    def _follow_link(self) -> None:
        self.refresh()
        for socket in self.sockets:
            socket.deliver()

    def _wake(self) -> None:
        self.quirks.note("slow-reset", self.core["chip_kept_silent"].value)
        self.refresh()

    def _retry_settings(self) -> tuple[float, int]:
        at = self._model.retry_register
        return int.from_bytes(self._common[at : at + 2]) / 10_000, self._common[at + 2]

    def _reset(self) -> None:
        self._common[:] = bytes(256)
        for address, value in self._model.defaults.items():
            self._common[address : address + len(value)] = value
        for socket in self.sockets:
            socket.reset()
            for offset in _SOCKET_SIZES:
                socket.registers[offset] = 2
        self._share_memory()
        self.refresh()

    def _write(self, block: int, offset: int, value: int) -> None:
        if block:
            self._write_to_socket(self.sockets[block - 1], offset, value)
        elif offset == _MODE and value & 0x80:
            self._common[_MODE] = 0x80
            self.core.after(self.quirks.use("slow-soft-reset", _SOFT_RESET_TIME), self._reset)
        elif offset not in self._model.read_only:
            self._common[offset] = value
            if offset in _SHARED_SIZES and self._model.has_shared_size_registers:
                size_register = _SOCKET_SIZES[_SHARED_SIZES.index(offset)]
                for number, socket in enumerate(self.sockets):
                    socket.registers[size_register] = 1 << (value >> 2 * number & 3)
                self._share_memory()

    def _write_to_socket(self, socket: ChipSocket, offset: int, value: int) -> None:
        if offset not in _SOCKET_SIZES:
            socket.write(offset, value)
        elif self._model.has_socket_size_registers:
            socket.write(offset, value)
            self._share_memory()

    def _share_memory(self) -> None:
        """Lay the rings out in socket order. One that does not fit has no memory."""
        for direction, size_register in enumerate(_SOCKET_SIZES):
            memory = self.core.bytes_of("chip_memory")[direction * _MEMORY :]
            base = 0
            for number, socket in enumerate(self.sockets):
                size = socket.registers[size_register] * 1024
                fits = size if base + size <= self._model.memory else 0
                self.core["chip_ring_base"][direction][number] = base
                self.core["chip_ring_size"][direction][number] = fits
                socket.rings[direction] = Ring(memory[base : base + fits])
                base += size
