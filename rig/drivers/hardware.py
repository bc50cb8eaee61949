"""What the board shows of its hardware, and so whose fault a failure is."""

from collections.abc import Callable, Iterable

from rig.board.base import (
    Board,
    CardAccess,
    HardwareFaults,
    coming_quirks,
    injected_quirks,
    take_card_changes,
    take_violations,
)
from rig.board.protocol import Silent
from rig.drivers.run import Hardware
from rig.errors import BenchError, FirmwareError, HardwareSuspected, RigError
from rig.pages import printable
from rig.settings import Settings
from rig.virtual.quirks import is_ordinary

_MOST_SHOWN = 4
_CARD_CONTENTS = ("bad_filesystem", "bad_partitions", "bad_file", "exfat", "card_full", "root_full")


class HardwareLog:
    """The bundled firmware is held to every rule of the chips, other firmware to those that shields
    enforce, and a sketch to none: its libraries, not its author, drive the chips.
    """

    def __init__(self, board: Board, settings: Settings) -> None:
        self._board = board
        self._is_sketch, self._is_bundled = bool(settings.sketch), not settings.project
        self._own_files: set[str] = set()
        self._undo: Callable[[], None] | None = None
        self._warnings: list[str] = []
        self._said: set[str] = set()

    def own(self, paths: Iterable[str]) -> None:
        """The firmware may change these files, as well as those that it makes."""
        self._own_files |= {path.lstrip("/").upper() for path in paths}

    def begin(self) -> None:
        """What was written before may have been mixed with a test's own writes."""
        take_card_changes(self._board)

    def repair_card(self) -> bool:
        """Undo the last damage, so that later checks do not fail for it. True if there was any."""
        undo, self._undo = self._undo, None
        if undo:
            undo()
        return undo is not None

    def look(self) -> Hardware:
        """Without the card's contents."""
        board = self._board
        coming, met = coming_quirks(board), injected_quirks(board)
        names = {quirk: quirk.partition("=")[0] for quirk in coming}
        ordinary = {name for quirk, name in names.items() if is_ordinary(quirk)}
        faults = {name for quirk, name in names.items() if not is_ordinary(quirk)}
        return Hardware(
            is_known=isinstance(board, HardwareFaults),
            quirks=coming,
            faults=frozenset(faults | (met - ordinary)),
            met=frozenset(met),
            has_unused_card=isinstance(board, CardAccess) and board.has_unused_card(),
            broken_rules=self._broken_rules(),
        )

    def audit_card(self, has_ended: bool, must_be_tidy: bool = False) -> str | None:
        """Any damage since `begin`. Loose ends are a warning, unless none were promised."""
        changes = take_card_changes(self._board)
        self._own_files |= changes.created
        loose_ends = changes.loose_ends * (has_ended and must_be_tidy)
        found = [*changes.damage, *loose_ends]
        found += [
            f"{path} was changed or removed" for path in sorted(changes.altered - self._own_files)
        ]
        if not found:
            if has_ended and changes.loose_ends:
                self._warnings.append(
                    "the card needs a repair afterwards, as when a file is not closed: "
                    + printable("; ".join(changes.loose_ends))
                )
            return None
        self._undo = changes.undo
        more = [f"and {len(found) - _MOST_SHOWN} more"] if len(found) > _MOST_SHOWN else []
        text = f"the firmware has damaged the card: {'; '.join(found[:_MOST_SHOWN] + more)}"
        if not (changes.damage or loose_ends):
            text += ". If it is meant to clear the card, give --quirk card=blank"
        return printable(text)

    def take_warnings(self) -> list[str]:
        warnings, self._warnings = self._warnings, []
        return warnings

    def _broken_rules(self) -> tuple[str, ...]:
        punished = []
        for text, is_forgiven, cause in dict.fromkeys(take_violations(self._board)):
            if not self._is_sketch and (self._is_bundled or not is_forgiven):
                punished.append(f"real chips would punish this: {text}")
            elif text not in self._said:
                self._said.add(text)
                verdict = "most shields forgive" if is_forgiven else "real chips may punish"
                # One with an id says itself what follows from it.
                self._warnings.append(text if cause else f"{verdict} this: {text}")
        return tuple(punished)


def ordinary_quirks_met(hardware: Hardware) -> str:
    """A sentence for the end of a message, or nothing."""
    names = ", ".join(sorted(hardware.met - hardware.faults))
    return f" It has met a quirk that sound benches have too: {names}." if names else ""


def blamed(error: RigError | None, hardware: Hardware) -> RigError | None:
    """The error as it stands once the hardware has had its say.

    Damage and broken rules are the firmware's failure, even where it has blamed the bench.
    """
    found = [*filter(None, [hardware.damage]), *hardware.broken_rules]
    is_crash = any("stack" in rule or "crashed" in rule for rule in hardware.broken_rules)
    if isinstance(error, FirmwareError) and found:
        worse = FirmwareError("\n".join([str(error), *found]))
        worse.board_status = error.board_status
        return worse.named("crash") if is_crash else worse.named(error.outcome, error.problem)
    if found:
        own = FirmwareError("\n".join([*found, f"After that, {error}"] if error else found))
        problem = "card-damage" if hardware.damage else "chip-rule"
        return own.named("crash") if is_crash else own.named("wrong", problem)
    if isinstance(error, HardwareSuspected) and _is_sound(hardware, error):
        own = FirmwareError(
            f"{error.symptom}\nThe virtual board, its card and its network are sound, so the "
            f"cause is in the firmware.{ordinary_quirks_met(hardware)}"
        )
        own.board_status = error.board_status
        return own.named("hang" if isinstance(error, Silent) else "wrong", "sound-hardware")
    return error


def _is_sound(hardware: Hardware, error: BenchError) -> bool:
    if error.board_status == "unsafe_card" and "no-crc-checking" in hardware.quirks:
        return False
    if error.board_status in _CARD_CONTENTS:
        return hardware.has_unused_card and not hardware.faults
    # Which volume a card holds is nothing to the parts around it.
    return hardware.is_known and not hardware.faults - {"card"}
