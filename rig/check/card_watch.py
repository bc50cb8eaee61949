"""Holding firmware to a sound file system, and to leaving other files alone."""

import contextlib
from collections.abc import Callable, Iterable, Iterator

from rig.board.base import Board, CardChanges, take_card_changes
from rig.errors import BenchError, FirmwareError
from rig.pages import printable

_MOST_SHOWN = 4


class CardWatch:
    """Files that the firmware has made are its own, as are those given as `own`.

    Loose ends are a warning, unless the firmware `is_tidy`: it promises to leave none.
    """

    def __init__(self, board: Board, own: Iterable[str], is_tidy: bool = False) -> None:
        self._board, self._is_tidy = board, is_tidy
        self._own = {path.upper() for path in own}
        self._undo: Callable[[], None] | None = None

    def mend(self) -> bool:
        """Undo the last damage, so that later checks do not fail for it. True if there was any."""
        undo, self._undo = self._undo, None
        if undo:
            undo()
        return undo is not None

    @contextlib.contextmanager
    def watching(self, warnings: list[str]) -> Iterator[None]:
        """Damage is the firmware's failure, even where the board has blamed the card for it."""
        # Whatever came before may have been mixed with a test's own writes.
        take_card_changes(self._board)
        try:
            yield
        except (FirmwareError, BenchError) as error:
            if not (harm := self._harm(take_card_changes(self._board), [])):
                raise
            if isinstance(error, BenchError):
                raise FirmwareError(f"{harm}\nAfter that, {error}") from error
            error.args = (f"{error}\n{harm}",)
            raise
        self.check(warnings)

    def check(self, warnings: list[str]) -> None:
        """Judge the writes since the last look, by firmware that has come to its end."""
        changes = take_card_changes(self._board)
        if harm := self._harm(changes, changes.loose_ends if self._is_tidy else []):
            raise FirmwareError(harm)
        if changes.loose_ends:
            warnings.append(
                f"the card needs a repair afterwards, as when a file is not closed: "
                f"{printable('; '.join(changes.loose_ends))}"
            )

    def _harm(self, changes: CardChanges, loose_ends: list[str]) -> str | None:
        self._own |= changes.created
        found = [*changes.damage, *loose_ends]
        found += [f"{path} was changed or removed" for path in sorted(changes.altered - self._own)]
        if not found:
            return None
        self._undo = changes.undo
        more = [f"and {len(found) - _MOST_SHOWN} more"] * (len(found) > _MOST_SHOWN)
        text = f"the firmware has damaged the card: {'; '.join(found[:_MOST_SHOWN] + more)}"
        if not (changes.damage or loose_ends):
            text += ". If it is meant to clear the card, give --quirk card=blank"
        return printable(text)
