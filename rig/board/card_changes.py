"""What firmware has done to a card that the rig can look into."""

from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass
class CardChanges:
    """Paths are in upper case, as FAT compares them."""

    created: set[str] = field(default_factory=set)
    # Files and folders that were there before, and are now different or gone.
    altered: set[str] = field(default_factory=set)
    # What puts data at risk.
    damage: list[str] = field(default_factory=list)
    # What a write that was broken off leaves too, and a PC repairs without loss.
    loose_ends: list[str] = field(default_factory=list)
    undo: Callable[[], None] = lambda: None
