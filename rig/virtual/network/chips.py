"""What sets one of WIZnet's chips apart from the others."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple


class LinkRegister(NamedTuple):
    address: int
    up: int
    down: int


@dataclass(frozen=True)
class ChipModel:
    sockets: int
    # Bytes in each direction.
    memory: int
    # How far the common registers reach, and their values after a reset where those are not 0.
    common_size: int
    defaults: Mapping[int, bytes]
    # RTR, with RCR behind it.
    retry_register: int
    # RMSR and TMSR, with two bits for each socket.
    has_shared_size_registers: bool = False
    # Sn_RXBUF_SIZE and Sn_TXBUF_SIZE, in KB.
    has_socket_size_registers: bool = False
    # A frame starts with an address and a block, not with a command and an address.
    has_block_frames: bool = False
    # A frame may go on past its first data byte.
    takes_bursts: bool = False
    link: LinkRegister | None = None
    read_only: frozenset[int] = field(default_factory=frozenset)


# On the original Ethernet shield.
_W5100 = ChipModel(
    sockets=4,
    memory=8192,
    common_size=0x30,
    defaults={0x17: b"\x07\xd0\x08\x55\x55"},
    retry_register=0x17,
    has_shared_size_registers=True,
)
# It takes the W5100's frames, but its mode register is not 0 after a reset. 0x80 is its version.
_W5100S = replace(
    _W5100,
    common_size=0x89,
    defaults={**_W5100.defaults, 0x00: b"\x03", 0x80: b"\x51"},
    has_socket_size_registers=True,
    takes_bursts=True,
    link=LinkRegister(0x3C, up=0x01, down=0x80),
    read_only=frozenset({0x3C, 0x80}),
)
# On the Ethernet Shield 2. 0x39 is its version.
_W5500 = ChipModel(
    sockets=8,
    memory=16384,
    common_size=0x100,
    defaults={0x19: b"\x07\xd0\x08", 0x39: b"\x04"},
    retry_register=0x19,
    has_socket_size_registers=True,
    has_block_frames=True,
    takes_bursts=True,
    link=LinkRegister(0x2E, up=0xBF, down=0xB8),
    read_only=frozenset({0x2E, 0x39}),
)
# By the names in `rig.build.models.SHIELDS`.
CHIPS = {"w5100": _W5100, "w5100s": _W5100S, "w5500": _W5500}
