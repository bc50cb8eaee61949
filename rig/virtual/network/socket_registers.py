"""A socket's block of registers: their offsets, their values, how they take a write; its rings."""

from enum import IntEnum
from ipaddress import IPv4Address

from rig.virtual.reports import Endpoint

MODE, COMMAND, FLAGS, STATE, SOURCE_PORT, PEER, PEER_PORT = 0, 1, 2, 3, 4, 0x0C, 0x10
TX_FREE, TX_READ, TX_WRITE, RX_SIZE, RX_READ, RX_WRITE = range(0x20, 0x2C, 2)
CONNECTED, DISCONNECTED, RECEIVED, TIMED_OUT, SEND_OK = 0x01, 0x02, 0x04, 0x08, 0x10


class Command(IntEnum):
    OPEN = 0x01
    LISTEN = 0x02
    CONNECT = 0x04
    DISCON = 0x08
    CLOSE = 0x10
    SEND = 0x20
    RECV = 0x40


class State(IntEnum):
    CLOSED = 0x00
    ARP = 0x01
    INIT = 0x13
    LISTEN = 0x14
    SYN_SENT = 0x15
    ESTABLISHED = 0x17
    FIN_WAIT = 0x18
    CLOSE_WAIT = 0x1C
    LAST_ACK = 0x1D
    UDP = 0x22


class SocketRegisters:
    def __init__(self, registers: memoryview) -> None:
        self.registers = registers
        # TX_WR and RX_RD as written: they do not read back before their command.
        self._staged = bytearray(256)

    def reset(self) -> None:
        self.registers[:] = self._staged[:] = bytes(256)

    def write(self, offset: int, value: int) -> None:
        if offset == FLAGS:
            self.registers[FLAGS] &= ~value
        elif offset & ~1 in (TX_WRITE, RX_READ):
            self._staged[offset] = value
        elif offset != STATE and not TX_FREE <= offset < RX_WRITE + 2:
            self.registers[offset] = value

    @property
    def state(self) -> State:
        return State(self.registers[STATE])

    @property
    def unread(self) -> int:
        return self._get(RX_SIZE)

    @property
    def listening_port(self) -> int | None:
        return self._get(SOURCE_PORT) if self.state == State.LISTEN else None

    @property
    def _peer(self) -> Endpoint:
        return Endpoint(IPv4Address(bytes(self.registers[PEER : PEER + 4])), self._get(PEER_PORT))

    def _get(self, offset: int) -> int:
        return int.from_bytes(self.registers[offset : offset + 2])

    def _set(self, offset: int, value: int) -> None:
        self.registers[offset : offset + 2] = self._staged[offset : offset + 2] = (
            value & 0xFFFF
        ).to_bytes(2)

    def _advance(self, offset: int) -> int:
        """How far the firmware has moved a pointer."""
        return (int.from_bytes(self._staged[offset : offset + 2]) - self._get(offset)) & 0xFFFF

    def _enter(self, state: int, flag: int = 0) -> None:
        self.registers[STATE] = state
        self.registers[FLAGS] |= flag


class Ring:
    def __init__(self, memory: memoryview) -> None:
        self.memory, self.size = memory, len(memory)

    def put(self, pointer: int, data: bytes) -> None:
        start = pointer % self.size
        first = min(len(data), self.size - start)
        self.memory[start : start + first] = data[:first]
        self.memory[: len(data) - first] = data[first:]

    def get(self, pointer: int, length: int) -> bytes:
        return (bytes(self.memory) * 2)[pointer % self.size :][:length]
