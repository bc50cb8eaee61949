"""What becomes of the rules of real chips that firmware breaks on the virtual board."""

import contextlib
from collections.abc import Iterator

from rig.board.base import Board, take_violations
from rig.errors import FirmwareError, RigError
from rig.settings import Settings


class Violations:
    """The bundled firmware is held to every rule, other firmware to those that shields enforce.

    A sketch is judged by its output alone: its libraries, not its author, drive the chips.
    """

    def __init__(self, board: Board, settings: Settings) -> None:
        self._board = board
        self._is_sketch, self._is_bundled = bool(settings.sketch), not settings.project
        self._warnings: list[str] = []
        self._said: set[str] = set()

    def raise_any(self) -> None:
        if found := self._take():
            raise FirmwareError("\n".join(found)).named(_outcome(found, "wrong"))

    @contextlib.contextmanager
    def explaining(self) -> Iterator[None]:
        """A broken rule is the likelier cause of an error, even of one that blames the bench."""
        try:
            yield
        except RigError as error:
            if not (found := self._take()):
                raise
            text = "\n".join([str(error), *found])
            if not isinstance(error, FirmwareError):
                raise FirmwareError(text).named(_outcome(found, "wrong")) from error
            error.args = (text,)
            raise error.named(_outcome(found, error.outcome)) from None

    def take_warnings(self) -> list[str]:
        """Each is given once in a run."""
        self._take()
        warnings, self._warnings = self._warnings, []
        return warnings

    def _take(self) -> list[str]:
        punished = []
        for text, is_forgiven, cause in dict.fromkeys(take_violations(self._board)):
            if not self._is_sketch and (self._is_bundled or not is_forgiven):
                punished.append(f"real chips would punish this: {text}")
            elif text not in self._said:
                self._said.add(text)
                verdict = "most shields forgive" if is_forgiven else "real chips may punish"
                # One with an id says itself what follows from it.
                self._warnings.append(text if cause else f"{verdict} this: {text}")
        return punished


def _outcome(found: list[str], otherwise: str) -> str:
    return "crash" if any("stack" in text or "crashed" in text for text in found) else otherwise
