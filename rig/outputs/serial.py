"""The serial line as an output. Beside other results, an echo on it is only for debugging."""

from collections.abc import Iterator, Sequence
from typing import Self

from rig.drivers.rounds import Round
from rig.outputs.base import Comparison, Context, Controls, Delivery, Match, Output
from rig.outputs.expectations import REPLY
from rig.outputs.lines import Line, has_garbage
from rig.outputs.reading import Text
from rig.outputs.text import TextOutput

# So many bytes of a page stand in no output by chance.
_STRETCH = 8


class SerialOutput(TextOutput):
    # Whether the firmware's result shows elsewhere; and whether its echo stops once it has that.
    _is_for_debugging = _stops_early = False

    @classmethod
    def find(cls, controls: Controls, context: Context, named: Sequence[str]) -> Iterator[Self]:
        # What firmware prints between the frames of the protocol is only kept for the story.
        if not context.replaces_file:
            yield cls("serial", "the serial output", context)

    def text(self, round: Round) -> Text:
        return [(event.time, event.data) for event in round.of("serial")]

    def before(self, round: Round) -> Text:
        return [(event.time, event.data) for event in round.prologue if event.kind == "serial"]

    def learn_from_others(self, controls: Controls, others: Sequence[Output]) -> None:
        has_result = self._template.labels_a_quote or any(each.shows_values for each in others)
        self._is_for_debugging = has_result and not self._is_given
        if self._is_for_debugging and not self.expectation:
            self.expectation, self._targets = REPLY, None
            self.passes_on = self._stops_early = self._echoes_a_part(controls.clean[0])
            self.expectation = REPLY if self._stops_early else None
            self._learn(controls, ())

    def compare(self, round: Round, delivery: Delivery) -> Comparison:
        found = super().compare(round, delivery)
        if found.match == "expected" or not (self._is_for_debugging and self.passes_on):
            return found
        values = self._compare_values(self._read(round, delivery), round, delivery)
        if values.match != "expected":
            return found
        return values if self.shows_values else found._replace(is_weak=True)

    def doubts(self) -> Iterator[tuple[str, str]]:
        for problem, text in super().doubts():
            if not (self._is_for_debugging and problem == "nearly-the-page"):
                yield problem, text

    @property
    def _is_copy(self) -> bool:
        return super()._is_copy and not self._stops_early

    def _value_match(self, got: list[Line], wanted: list[list[Line]], round: Round) -> Match:
        # Where no clean run shows anything of the page, a scrap of a reply is no result.
        if not self.follows_page and not any(has_garbage(line.text) for line in got):
            return "expected"
        return super()._value_match(got, wanted, round)

    def _echoes_a_part(self, round: Round) -> bool:
        """Of each reply it shows the headers and some of the page, and nothing from further on."""
        reading = self._read(round)
        for reply, _, echo in reading.echoes:
            if not (reply and echo.spans):
                return False
            shown = reading.text[echo.spans[0].start : echo.spans[-1].stop]
            rest = reply.sent[len(shown) :]
            stretches = (rest[at : at + _STRETCH] for at in range(0, len(rest) - _STRETCH + 1, 4))
            after = reading.text[echo.spans[-1].stop :]
            if reply.body[:_STRETCH] not in shown or any(each in after for each in stretches):
                return False
        return bool(reading.echoes)
