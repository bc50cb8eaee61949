"""The Ethernet chips that a virtual shield can have, by the names in `rig.build.models.SHIELDS`."""

from rig.virtual.network.chips.w5100 import W5100
from rig.virtual.network.chips.w5100s import W5100S
from rig.virtual.network.chips.w5500 import W5500

CHIPS = {"w5100": W5100, "w5100s": W5100S, "w5500": W5500}
