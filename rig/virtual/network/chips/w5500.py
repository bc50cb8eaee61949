"""The W5500, on the Ethernet Shield 2."""

from rig.virtual.network.chips.model import ChipModel, LinkRegister

_PHY, _VERSION = 0x2E, 0x39

W5500 = ChipModel(
    sockets=8,
    memory=16384,
    common_size=0x100,
    defaults={0x19: b"\x07\xd0\x08", _VERSION: b"\x04"},
    retry_register=0x19,
    has_socket_size_registers=True,
    has_block_frames=True,
    takes_bursts=True,
    link=LinkRegister(_PHY, up=0xBF, down=0xB8),
    read_only=frozenset({_PHY, _VERSION}),
)
