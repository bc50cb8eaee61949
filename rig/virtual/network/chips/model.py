"""What sets one of WIZnet's chips apart from the others."""

from collections.abc import Mapping
from dataclasses import dataclass, field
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
