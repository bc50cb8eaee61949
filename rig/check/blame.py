"""When firmware finds fault with hardware that is known to be sound."""

import contextlib
from collections.abc import Iterator

from rig.board.base import Platform
from rig.board.protocol import Silent
from rig.errors import FirmwareError, HardwareSuspected
from rig.virtual.quirks import ORDINARY

_CARD_CONTENTS = ("bad_filesystem", "bad_partitions", "bad_file", "exfat", "card_full", "root_full")


def excuses(platform: Platform) -> set[str]:
    """The names of the virtual board's quirks that sound firmware need not survive."""
    ordinary = ORDINARY.intersection(coming := platform.coming_quirks())
    names = {quirk.partition("=")[0] for quirk in coming} | platform.struck_quirks()
    return names - {quirk.partition("=")[0] for quirk in ordinary}


def ordinary_quirks_met(platform: Platform) -> str:
    """A sentence for the end of a message, or nothing."""
    names = ", ".join(sorted(platform.struck_quirks() - excuses(platform)))
    return f" It has met a quirk that sound benches have too: {names}." * bool(names)


@contextlib.contextmanager
def on_sound_hardware(platform: Platform) -> Iterator[None]:
    """Inside, firmware on the virtual board cannot pass its failure on to the bench."""
    try:
        yield
    except HardwareSuspected as error:
        if not (platform.is_virtual and _is_sound(platform, error)):
            raise
        blamed = FirmwareError(
            f"{error.symptom}\nThe virtual board, its card and its network are sound, so the "
            f"cause is in the firmware.{ordinary_quirks_met(platform)}"
        )
        blamed.board_status = error.board_status
        raise blamed.named("hang" if isinstance(error, Silent) else "wrong") from error


def _is_sound(platform: Platform, error: HardwareSuspected) -> bool:
    if error.board_status in _CARD_CONTENTS:
        return platform.has_unused_card and not excuses(platform)
    # Which volume a card holds is nothing to the parts around it.
    return not excuses(platform) - {"card"}
