"""The W5100S. It takes the W5100's frames, but its mode register is not 0 after a reset."""

from dataclasses import replace

from rig.virtual.network.chips.model import LinkRegister
from rig.virtual.network.chips.w5100 import W5100

_MODE, _PHY_STATUS, _VERSION = 0x00, 0x3C, 0x80

W5100S = replace(
    W5100,
    common_size=0x89,
    defaults={**W5100.defaults, _MODE: b"\x03", _VERSION: b"\x51"},
    has_socket_size_registers=True,
    takes_bursts=True,
    link=LinkRegister(_PHY_STATUS, up=0x01, down=0x80),
    read_only=frozenset({_PHY_STATUS, _VERSION}),
)
