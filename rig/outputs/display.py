"""A character display as an output: the rows that it shows, each once."""

from collections.abc import Iterator, Sequence
from typing import Self

from rig.drivers.rounds import Round
from rig.outputs.base import Context, Controls
from rig.outputs.lines import Line
from rig.outputs.reading import Text
from rig.outputs.text import TextOutput


class DisplayOutput(TextOutput):
    acts_at_once = True

    @classmethod
    def find(cls, controls: Controls, context: Context, named: Sequence[str]) -> Iterator[Self]:
        if "lcd" in named or any(_screens(round) for round in controls.clean):
            output = cls("lcd", "the display", context)
            # Whatever it shows of a page is cut to its rows, so it is never a copy.
            output.expect(None)
            yield output

    def text(self, round: Round) -> Text:
        return _rows(_screens(round))

    def messages(self, round: Round) -> list[Line]:
        """A row that only stays from an earlier round says nothing of this one."""
        return super().messages(round) if round.of("display") or not round.exchanges else []


def _screens(round: Round) -> Text:
    if changes := round.of("display"):
        return [(event.time, event.data) for event in changes]
    held = round.held.get(("display", ""))
    return [(round.end, held.data)] if held else []


def _rows(screens: Text) -> Text:
    rows: dict[bytes, float] = {}
    for time, screen in screens:
        for row in screen.splitlines():
            rows.setdefault(row, time)
    return [(time, row + b"\n") for row, time in rows.items()]
