"""An output of bytes or lines: a copy of what was served, the firmware's own text, or both."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property

from rig.drivers.rounds import Round, has_page, is_whole
from rig.outputs.base import Comparison, Context, Controls, Delivery, Match, Output
from rig.outputs.differences import (
    Difference,
    describe_difference,
    explain_values,
    is_ignored,
    is_nearly,
    quoted,
    without_ignored,
)
from rig.outputs.echo import Headers, find_echo
from rig.outputs.expectations import COPY, REPLY, Expectation
from rig.outputs.lines import Line, has_garbage, whole_lines
from rig.outputs.reading import NO_REPLY, EchoedReply, Reading, Text, find_echoes, lines_beside
from rig.outputs.template import Template
from rig.server import Exchange

# A shorter page in an output may be a value that the firmware has parsed, and not a copy.
SHORTEST_COPY = 16
# Seconds by which a longer message may delay a request.
_LEEWAY = 0.3


class TextOutput(Output):
    def __init__(self, name: str, label: str, context: Context) -> None:
        self.name, self.label, self._context = name, label, context
        # What it holds of the replies to these targets; with None, to all.
        self.expectation: Expectation | None = None
        self._targets: set[str] | None = None
        self._is_given = self._is_loose = self._shows_headers = False
        self._template = Template((), b"", (), ())
        self._good: list[Round] = []
        self._failure_shapes: set[bytes] = set()
        self._controls: Controls | None = None

    @abstractmethod
    def text(self, round: Round) -> Text:
        """What it has shown in the round, in pieces with their times."""

    def before(self, round: Round) -> Text:
        """What it showed between power-on and the first round."""
        return ()

    def expect(self, expectation: Expectation | None) -> None:
        self.expectation, self._is_given = expectation, True
        self.passes_on = expectation is REPLY
        self.follows_page = self.is_verified = self.is_exact = expectation is not None

    def learn_page(self, controls: Controls) -> None:
        self._controls, base = controls, controls.clean[0]
        self._shows_headers = Headers(base.exchanges).are_shown(self.content(base) or b"")
        if not self._is_given:
            self._find_copy(controls)
        elif self.expectation and len(base.replies) > 1:
            echoes = self._read(base).echoes
            found = zip(base.replies, echoes, strict=True)
            self._targets = {target for target, each in found if each.echo.is_whole} or None
        self._learn(controls, ())

    def shows_page(self, round: Round, is_later: bool) -> bool:
        reading = self._read(round)
        is_copied = self._copy_match(reading, round) in (None, "expected")
        return is_copied and self._template.shows_page(
            reading.lines, is_later or bool(reading.echoes)
        )

    def learn_deliveries(self, controls: Controls, sound: Sequence[Round]) -> None:
        self._controls = controls
        self._learn(controls, sound)
        self._failure_shapes = {
            line.shape
            for round in (*controls.refused, *controls.closed)
            for line in self._read(round).lines
            if not has_garbage(line.text)
        }

    def count_lengths(self) -> None:
        self._template.count_lengths()
        self._note_findings()

    def compare(self, round: Round, delivery: Delivery) -> Comparison:
        reading = self._read(round, delivery)
        if self._is_given and self.expectation and (junk := self._junk(reading)):
            return Comparison("other", lambda: self._explain_junk(reading, delivery, junk), True)
        copy = self._copy_match(reading, round)
        values = self._compare_values(reading, round, delivery)
        if copy and copy != "expected":
            worse: Match = "other" if values.match == "other" else copy
            return Comparison(worse, lambda: self._explain_copy(reading, round, delivery), True)
        return values

    def messages(self, round: Round) -> list[Line]:
        reading, ignore = self._read(round), self._context.ignore
        early = (
            self._context.own_words.line(time, text)
            for time, text in whole_lines(self.before(round))
            if not is_ignored(text, ignore)
        )
        lines = self._template.as_messages(reading.lines, reading.served)
        return [*self._template.as_messages(list(filter(None, early)), b""), *lines]

    def content(self, round: Round) -> bytes | None:
        return b"".join(piece for _, piece in self.text(round))

    def describe(self) -> str:
        if self.expectation and self._is_copy:
            return f"must hold {self.expectation.source}"
        shown = self._good_values[0] if self._good_values else []
        if not shown:
            return "must be as in a clean run"
        more = " and so on" if len(shown) > 1 else ""
        return f"must show {quoted(shown[0].text, 30)}{more}"

    def doubts(self) -> Iterator[tuple[str, str]]:
        if self._is_given or not self._controls:
            return
        if self._template.unsteady:
            first, later = (quoted(line.text) for line in self._template.unsteady)
            yield (
                "unsteady-value",
                (
                    f"with the same page and no fault, {self.label} shows {first} at first "
                    f"and {later} in a later round. If the first is right, this is a bug; if the "
                    "value builds on earlier rounds, give --expect clean"
                ),
            )
        base = self._controls.clean[0]
        reading, own_words = self._read(base), self._context.own_words
        if self.expectation:
            junk = self._junk(reading)
            if junk and (has_garbage(junk.text) or junk.text.lower() in reading.served):
                text = f"{self.label} has {quoted(junk.text, 30)} beside {self.expectation.source}"
                yield self._nearly(text, "reply" if self.expectation is REPLY else "copy")
            return
        lines = reading.text.splitlines(keepends=True)
        foreign = b"".join(line for line in lines if not own_words.make_up(line))
        for reply in base.replies.values():
            for name, source, what in (("copy", reply.page, COPY), ("reply", reply.sent, REPLY)):
                if any(self._is_nearly(each, bytes(source)) for each in (reading.text, foreign)):
                    start = max(reading.text.find(source[:SHORTEST_COPY]), 0)
                    shown = reading.text[start:]
                    text = describe_difference(self.label, what.source, bytes(source), shown)
                    yield self._nearly(text, name)
                    return

    def not_compared(self) -> list[str]:
        return [quoted(line.text, 30) for line in self._template.varying_lines()]

    @property
    def _is_copy(self) -> bool:
        return self.expectation is not None

    def _compare_values(self, reading: Reading, round: Round, delivery: Delivery) -> Comparison:
        got = self._values(reading)
        # What is new just before the next request is about that, such as another reading.
        page_shapes, prelude = self._template.page_shapes, self._start_of_prelude(round)
        got = [line for line in got if line.time < prelude or line.shape in page_shapes]
        others = [self._values(self._read(each)) for each in delivery.other_rounds(round)]
        good = self._good_values_like(round)
        wanted = (others or good or [[]])[0]
        until = self._good[0].next_try if self._good else 0
        return Comparison(
            self._value_match(got, [*others, *good], round),
            lambda: explain_values(self.label, got, wanted),
            is_provisional=self._is_copy and not any(line.is_own for line in got),
            missing=self._template.missing(reading.lines, until),
        )

    def _good_values_like(self, round: Round) -> list[list[Line]]:
        """A first round may ask for more than the others do, such as its settings."""
        pairs = zip(self._good, self._good_values, strict=True)
        alike = [values for each, values in pairs if each.replies.keys() == round.replies.keys()]
        return alike or self._good_values

    def _start_of_prelude(self, round: Round) -> float:
        """By how long before its next request a clean round speaks again, after its rest."""
        clean = next((each for each in self._good if each.is_followed), None)
        woken = clean and clean.end_of_rest(time for time, _ in self.text(clean))
        if not (clean and woken and woken < clean.end and round.is_followed):
            return math.inf
        return max(round.end - (clean.end - woken) - _LEEWAY, round.last_act)

    def _is_nearly(self, shown: bytes, source: bytes) -> bool:
        return len(source) >= SHORTEST_COPY and is_nearly(shown, source)

    @staticmethod
    def _nearly(difference: str, name: str) -> tuple[str, str]:
        headline, newline, sides = difference.partition("\n")
        return "nearly-the-page", (
            f"even without a fault, {headline}{newline}{sides}\n"
            f"  If that is a bug, give --expect {name}; if it is meant so, --expect clean"
        )

    def _find_copy(self, controls: Controls) -> None:
        base = controls.clean[0]
        for expectation in (REPLY, COPY):
            self.expectation = expectation
            self._targets, self._is_loose = None, True
            echoes = dict(zip(base.replies, self._read(base).echoes, strict=False))
            shown = (self._passed_on(each) for each in controls.error)
            self.passes_on = self.expectation is REPLY or any(shown)
            # A few bytes may stand in any text by chance.
            others = [self._read(each).echoes for each in controls.other_pages]
            is_followed = bool(others) and all(e.echo.is_whole for each in others for e in each)
            found = {
                target: echo
                for target, (_, body, echo) in echoes.items()
                if echo.is_whole
                and (len(body) >= SHORTEST_COPY or (body and self.passes_on and is_followed))
            }
            if found:
                self._targets = set(found)
                self._is_loose = not all(echo.is_exact for echo in found.values())
                return
        self.expectation, self.passes_on = None, False

    def _passed_on(self, error: Round) -> bool:
        text = b"".join(piece for _, piece in self.text(error))
        bodies = (each.body for each in error.exchanges if not has_page(each))
        return any(body and find_echo(text, body).is_whole for body in bodies)

    def _learn(self, controls: Controls, sound: Sequence[Round]) -> None:
        def with_page(round: Round) -> tuple[list[Line], bytes]:
            return self._read(round).lines, b"\n".join(each.page for each in round.exchanges)

        self._good = [*controls.clean, *sound]
        good = [self._read(each).lines for each in self._good[1:]]
        others = list(map(with_page, controls.other_pages))
        self._template = Template(*with_page(controls.clean[0]), good, others)
        self._note_findings()

    def _note_findings(self) -> None:
        for stale in ("_good_values", "_refused_values"):
            vars(self).pop(stale, None)
        has_values = bool(self._template.page_shapes)
        self.follows_page = has_values or self._is_copy
        self.is_verified = self._is_copy or self._template.only_quotes
        self.is_exact = self._is_copy and not has_values

    @cached_property
    def _good_values(self) -> list[list[Line]]:
        return [self._values(self._read(round)) for round in self._good]

    @cached_property
    def _refused_values(self) -> list[list[Line]]:
        refused = self._controls.refused if self._controls else ()
        return [self._values(self._read(round)) for round in refused]

    def _values(self, reading: Reading) -> list[Line]:
        return self._template.values(reading.lines, reading.served, self._failure_shapes)

    def _value_match(self, got: list[Line], wanted: list[list[Line]], round: Round) -> Match:
        template, replies = self._template, round.replies.values()
        if not got and not (template.page_shapes and any(wanted)):
            return "expected"
        if not got and all(self._good_values_like(round)):
            return "untouched"
        if template.are_alike(got, wanted):
            # Where no byte of a page came, the right value can only be an earlier round's.
            has_come = any(has_page(each) and (each.body or is_whole(each)) for each in replies)
            return "expected" if has_come else "untouched"
        if not got or template.are_alike(got, self._refused_values):
            return "untouched"
        # Of several requests, those that went well may each have had their line.
        usual = {line.key for lines in (*wanted, *self._refused_values) for line in lines}
        is_partial = len(self._good[0].replies) > 1 if self._good else False
        if is_partial and not round.is_delivered and all(line.key in usual for line in got):
            return "untouched"
        return "other"

    def _copy_match(self, reading: Reading, round: Round) -> Match | None:
        """None if it holds no copy."""
        if not self._is_copy:
            return None
        found = [
            (echo.is_exact or (echo.is_whole and self._is_loose)) and self._is_all(reply, body)
            for reply, body, echo in reading.echoes
        ]
        if found and all(found):
            return "expected"
        echoes = (echo for *_, echo in reading.echoes)
        is_begun = (not ok and any(echo.spans) for ok, echo in zip(found, echoes, strict=True))
        return "other" if any(is_begun) else "untouched"

    def _is_all(self, reply: Exchange | None, body: bytes) -> bool:
        """What was passed on is not all if the firmware left while more was to come."""
        if reply is None or not reply.sent:
            return False
        if self.expectation is not REPLY and (body == reply.page or is_whole(reply)):
            return has_page(reply) or self.passes_on
        return reply.looks_complete or reply.ending != "gone"

    def _sources(self, reply: Exchange, delivery: Delivery) -> list[bytes]:
        """What it may rightly hold of this reply. A part is looked for too, to tell of it."""
        if self.expectation is REPLY:
            return [bytes(reply.sent)]
        is_resumed = reply.first and is_whole(reply)
        parts = [reply.body] if self.passes_on or is_resumed else []
        return [*parts, *delivery.bodies(reply)] or [reply.page]

    def _expected(self, body: bytes, delivery: Delivery) -> bytes:
        assert self.expectation
        clean = delivery.clean_rounds.get(body)
        own = self.content(clean) if clean else None
        expected = self.expectation.expected(delivery.case, body, own)
        return without_ignored(expected, self._context.ignore)

    def _read(self, round: Round, delivery: Delivery | None = None) -> Reading:
        if not delivery:
            assert self._controls
            delivery = Delivery(self._controls.case)
        ignore = self._context.ignore
        pieces = [
            (time, line)
            for time, line in whole_lines(self.text(round))
            if not is_ignored(line, ignore)
        ]
        text = b"".join(piece for _, piece in pieces)
        echoes, spans = self._find_echoes(text, round, delivery) if self.expectation else ([], [])
        served = b"\n".join(each.body for each in round.exchanges).lower()
        lines = lines_beside(
            spans, pieces, round, served, self._context.own_words, self._shows_headers
        )
        return Reading(text, lines, served, echoes)

    def _find_echoes(
        self, text: bytes, round: Round, delivery: Delivery
    ) -> tuple[list[EchoedReply], list[range]]:
        def candidates(reply: Exchange, is_last: bool) -> list[tuple[bytes, bytes]]:
            # Of an attempt that failed, only what came can have been passed on.
            is_final = is_last or self.expectation is REPLY
            bodies = self._sources(reply, delivery) if is_final else [reply.body]
            return [(body, self._expected(body, delivery)) for body in bodies]

        return find_echoes(text, round, self._targets, candidates, self.passes_on)

    def _junk(self, reading: Reading) -> Line | None:
        """A line beside the copy that is no message of the firmware's."""
        make_up = self._context.own_words.make_up
        foreign = (line for line in reading.lines if not line.is_own and not make_up(line.text))
        is_whole_copy = reading.echoes and all(echo.is_whole for *_, echo in reading.echoes)
        return next(foreign, None) if is_whole_copy else None

    def _explain_junk(self, reading: Reading, delivery: Delivery, junk: Line) -> Difference:
        assert self.expectation
        return Difference(f"{self.label} has {quoted(junk.text)} beside {self.expectation.source}")

    def _explain_copy(self, reading: Reading, round: Round, delivery: Delivery) -> Difference:
        assert self.expectation
        bad = (
            each
            for each in reading.echoes
            if not (each.echo.is_exact and self._is_all(each.reply, each.body))
        )
        reply, body, echo = next(bad, NO_REPLY)
        if self.expectation is not REPLY and not (reply and has_page(reply) and is_whole(reply)):
            body = reply.page if reply and reply.page else delivery.case.served.body
        shown = reading.text[echo.spans[0].start if echo.spans else 0 :]
        # Its closing messages are not a part of the copy.
        for line in reversed(reading.lines):
            if line.is_own and shown.rstrip().endswith(line.text):
                shown = shown.rstrip().removesuffix(line.text).removesuffix(b"\r\n")
        expected = self._expected(body, delivery)
        return self.expectation.explain(
            self.label, delivery.case, body, expected, shown, round.exchanges
        )
