"""The Ethernet chips that a virtual shield can have, by the names in `rig.board.models.SHIELDS`."""

from rig.virtual.chips.w5100 import W5100
from rig.virtual.chips.w5100s import W5100S
from rig.virtual.chips.w5500 import W5500

CHIPS = {"w5100": W5100, "w5100s": W5100S, "w5500": W5500}
