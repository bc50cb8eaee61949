"""When firmware finds fault with hardware that is known to be sound."""

import contextlib
from collections.abc import Iterator

from rig.board.base import Board, CardAccess, HardwareFaults, coming_quirks, struck_quirks
from rig.board.protocol import Silent
from rig.errors import FirmwareError, HardwareSuspected
from rig.virtual.quirks import is_ordinary

_CARD_CONTENTS = ("bad_filesystem", "bad_partitions", "bad_file", "exfat", "card_full", "root_full")


def excuses(board: Board) -> set[str]:
    """The names of the virtual board's quirks that sound firmware need not survive."""
    ordinary = filter(is_ordinary, coming := coming_quirks(board))
    names = {quirk.partition("=")[0] for quirk in coming} | struck_quirks(board)
    return names - {quirk.partition("=")[0] for quirk in ordinary}


def ordinary_quirks_met(board: Board) -> str:
    """A sentence for the end of a message, or nothing."""
    names = ", ".join(sorted(struck_quirks(board) - excuses(board)))
    return f" It has met a quirk that sound benches have too: {names}." * bool(names)


@contextlib.contextmanager
def on_sound_hardware(board: Board) -> Iterator[None]:
    """Inside, firmware on the virtual board cannot pass its failure on to the bench."""
    try:
        yield
    except HardwareSuspected as error:
        if not (isinstance(board, HardwareFaults) and _is_sound(board, error)):
            raise
        blamed = FirmwareError(
            f"{error.symptom}\nThe virtual board, its card and its network are sound, so the "
            f"cause is in the firmware.{ordinary_quirks_met(board)}"
        )
        blamed.board_status = error.board_status
        raise blamed.named("hang" if isinstance(error, Silent) else "wrong") from error


def _is_sound(board: Board, error: HardwareSuspected) -> bool:
    if error.board_status in _CARD_CONTENTS:
        return isinstance(board, CardAccess) and board.has_unused_card() and not excuses(board)
    # Which volume a card holds is nothing to the parts around it.
    return not excuses(board) - {"card"}
