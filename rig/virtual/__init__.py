"""The simulated board: the real firmware image behind a pseudo-terminal, in its own process."""

from rig.virtual.board import VirtualBoard
from rig.virtual.devices.pins import PinChange, check_pin
from rig.virtual.reports import SocketStatus, Violation

__all__ = ["PinChange", "SocketStatus", "Violation", "VirtualBoard", "check_pin"]
