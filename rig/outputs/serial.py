"""The serial line as an output."""

from collections.abc import Iterator, Sequence
from typing import Self

from rig.drivers.rounds import Round
from rig.outputs.base import Context, Controls
from rig.outputs.reading import Text
from rig.outputs.text import TextOutput


class SerialOutput(TextOutput):
    @classmethod
    def find(cls, controls: Controls, context: Context, named: Sequence[str]) -> Iterator[Self]:
        # What firmware prints between the frames of the protocol is only kept for the story.
        if not context.replaces_file:
            yield cls("serial", "the serial output", context)

    def text(self, round: Round) -> Text:
        return [(event.time, event.data) for event in round.of("serial")]

    def before(self, round: Round) -> Text:
        return [(event.time, event.data) for event in round.prologue if event.kind == "serial"]
