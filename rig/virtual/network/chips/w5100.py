"""The W5100, on the original Ethernet shield."""

from rig.virtual.network.chips.model import ChipModel

W5100 = ChipModel(
    sockets=4,
    memory=8192,
    common_size=0x30,
    defaults={0x17: b"\x07\xd0\x08\x55\x55"},
    retry_register=0x17,
    has_shared_size_registers=True,
)
