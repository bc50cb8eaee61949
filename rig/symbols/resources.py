"""What a running sketch holds of the things that can run out: a "resources" event's data."""

import json
from typing import Any, NamedTuple, Self

from rig.symbols.places import Chain


class Allocation(NamedTuple):
    """The live blocks of the heap that one chain of calls has made, with their headers."""

    chain: Chain
    size: int
    # The bytes in blocks to which no pointer is left.
    lost: int


class HeldSocket(NamedTuple):
    chain: Chain
    state: str


class Resources(NamedTuple):
    """Taken as the sketch connects. Sizes are bytes; without an ELF file the heap seems empty."""

    # The calls that connect.
    chain: Chain = ()
    # Since power-on.
    resets: int = 0
    heap_used: int = 0
    # With the holes between the blocks.
    heap_size: int = 0
    largest_free_block: int = 0
    # What heap and stack can still grow by before they meet.
    free: int = 0
    failed_allocations: int = 0
    stack_used: int = 0
    stack_peak: int = 0
    allocations: tuple[Allocation, ...] = ()
    sockets: tuple[HeldSocket, ...] = ()
    # It is no attempt to connect: the sketch has looked for a free socket in vain.
    found_no_socket: bool = False

    def to_bytes(self) -> bytes:
        return json.dumps(self, separators=(",", ":")).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        plain = cls(*json.loads(data))
        return plain._replace(
            chain=_chain(plain.chain),
            allocations=tuple(Allocation(_chain(a), b, c) for a, b, c in plain.allocations),
            sockets=tuple(HeldSocket(_chain(chain), state) for chain, state in plain.sockets),
        )


def _chain(calls: Any) -> Chain:
    return tuple((site, target) for site, target in calls)
