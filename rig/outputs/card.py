"""A file on the card as an output."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

from rig.drivers.rounds import Round, hold
from rig.outputs.base import Comparison, Context, Controls, Delivery
from rig.outputs.differences import Difference, describe_difference, without_ignored
from rig.outputs.expectations import APPEND, CODES, COPY, REPLY, Expectation
from rig.outputs.lines import Line
from rig.outputs.reading import Text
from rig.outputs.text import SHORTEST_COPY, TextOutput
from rig.server import Exchange


class Written(NamedTuple):
    """What a round has left in a file."""

    time: float = 0.0
    content: bytes = b""
    # How much of that was there before, if the round only added to it.
    kept: int = 0
    is_touched: bool = False


class CardOutput(TextOutput):
    def __init__(self, path: str, context: Context) -> None:
        super().__init__(f"card:{path}", path, context)
        self._path = path.upper()
        # The file is the copy and nothing else.
        self._is_equal = False
        # In its clean rounds it adds to the file; or leaves it alone, since the page is the same.
        self._appends = self._may_skip = False
        # The files that later rounds write in its place.
        self._stand_ins: set[str] = set()

    @classmethod
    def find(cls, controls: Controls, context: Context, named: Sequence[str]) -> Iterator[Self]:
        paths = [name.removeprefix("card:") for name in named if name.startswith("card:")]
        for base in controls.clean[:1]:
            written = dict.fromkeys(event.name for event in base.events if event.kind == "file")
            sizes = {path: len(cls(path, context).written(base).content) for path in written}
            # One that is only there until it is renamed is no output.
            held = dict(base.held)
            hold(held, base.events)
            kept = [path for path in sizes if held["file", path].value >= 0] or list(sizes)
            paths += sorted(filter(sizes.get, kept), key=lambda path: -sizes[path])
        for upper in dict.fromkeys(path.lstrip("/").upper() for path in paths):
            yield cls(next(p.lstrip("/") for p in paths if p.lstrip("/").upper() == upper), context)

    def written(self, round: Round) -> Written:
        """A sketch may empty its file just before it asks again, which is the next round's act."""
        changes, name = round.of("file"), self._name_in(round)
        if name is None:
            return Written()
        old = round.held.get(("file", name))
        content = bytearray(old.data if old else b"")
        kept, last = len(content), Written()
        for event in (each for each in changes if each.name == name):
            kept = min(kept, max(int(event.value), 0))
            if content and event.value <= 0 and not event.data:
                last = last._replace(content=bytes(content))
            content[max(int(event.value), 0) :] = event.data
            if content:
                has_only_added = old and kept == len(old.data)
                last = Written(event.time, b"", kept if has_only_added else 0, True)
        if content or not round.is_followed:
            return last._replace(content=bytes(content), is_touched=True)
        # Of a download that failed, what was removed again is not an output.
        return last if round.is_delivered else Written(is_touched=True)

    def _name_in(self, round: Round) -> str | None:
        """Some number their files, and some write to two in turn."""
        names = {event.name.upper(): event.name for event in round.of("file")}
        is_known = any(name.upper() == self._path for _, name in round.held)
        others = (
            upper
            for upper in _filled(round)
            if upper in self._stand_ins or (is_known and _shape(upper) == _shape(self._path))
        )
        return names.get(self._path if self._path in _filled(round) else next(others, self._path))

    def text(self, round: Round) -> Text:
        written = self.written(round)
        is_whole = self._context.replaces_file or (self._is_equal and not self._appends)
        return [(written.time, written.content[0 if is_whole else written.kept :])]

    def content(self, round: Round) -> bytes | None:
        return self.written(round).content

    def expect(self, expectation: Expectation | None) -> None:
        super().expect(expectation)
        self._is_equal = expectation not in (None, REPLY)
        self._appends = expectation is APPEND

    def learn_page(self, controls: Controls) -> None:
        self._controls = controls
        first, *later = (set(_filled(each)) for each in controls.clean)
        self._stand_ins = {
            name for names in later if self._path not in names for name in names - first
        }
        self._may_skip = any(not self.written(round).is_touched for round in controls.clean[1:])
        self._appends |= not self._is_given and any(
            self.written(round).kept for round in controls.clean if round.number > 1
        )
        if not self._is_given and (expectation := self._what_it_equals(controls)):
            self.expectation, self._is_equal = expectation, True
            self._note_findings()
        if not self._is_equal:
            super().learn_page(controls)
        elif len(replies := controls.clean[0].replies) > 1:
            base, delivery = controls.clean[0], Delivery(controls.case)
            shown = self._shown(base)
            fitting = (t for t, r in replies.items() if shown == self._expected(r.page, delivery))
            self._targets = set(fitting) or None

    def shows_page(self, round: Round, is_later: bool) -> bool:
        assert self._controls
        if self._is_equal:
            return self.compare(round, Delivery(self._controls.case)).match == "expected"
        return super().shows_page(round, is_later)

    def learn_deliveries(self, controls: Controls, sound: Sequence[Round]) -> None:
        if not self._is_equal:
            super().learn_deliveries(controls, sound)

    def compare(self, round: Round, delivery: Delivery) -> Comparison:
        if self._is_equal:
            return self._compare_whole(round, delivery)
        comparison = super().compare(round, delivery)._replace(is_provisional=True)
        kept = self.written(round).kept
        if kept and self.expectation and comparison.match == "expected" and not self._appends:
            return Comparison("other", lambda: self._explain_appending(kept), True)
        if comparison.match != "expected" or self.expectation or not self.follows_page:
            return comparison
        # Lines hide their blanks and marks, so a file that never varies is compared to the byte.
        good = [self._shown(each) for each in (*delivery.other_rounds(round), *self._good)]
        shown = self._shown(round)
        reading = self._read(round)
        has_only_values = len(self._values(reading)) == len(reading.lines)
        if self._template.is_rigid and has_only_values and shown not in good:
            text = describe_difference(self.label, "the clean run's", good[0], shown)
            return Comparison("other", lambda: Difference(text), True)
        return comparison

    def messages(self, round: Round) -> list[Line]:
        return [] if self._is_equal else super().messages(round)

    def describe(self) -> str:
        if self._is_equal and self.expectation:
            return f"must {'gain' if self._appends else 'equal'} {self.expectation.source}"
        return super().describe()

    def doubts(self) -> Iterator[tuple[str, str]]:
        if not self._is_equal:
            yield from super().doubts()
        # A reading of one line is what a logger appends.
        is_document = self._controls and b"\n" in self._controls.case.page.body.strip()
        if self.expectation and self._appends and is_document and not self._is_given:
            text = (
                f"each round adds the page to {self.label}, behind the pages before it. If it "
                "should replace them, as FILE_WRITE alone does not, give --expect copy; if it is "
                f"meant so, {self._option_to_append}"
            )
            yield "appends", text

    @property
    def _option_to_append(self) -> str:
        return f"--expect {'append' if self._is_equal else 'clean'}"

    def _explain_appending(self, kept: int) -> Difference:
        return Difference(
            f"{self.label} still begins with its {kept} old bytes, for FILE_WRITE appends; if that "
            f"is meant so, give {self._option_to_append}"
        )

    def _is_nearly(self, shown: bytes, source: bytes) -> bool:
        is_start = len(shown) >= 2 * SHORTEST_COPY and source.startswith(shown)
        return is_start or super()._is_nearly(shown, source)

    def _what_it_equals(self, controls: Controls) -> Expectation | None:
        def equals(round: Round, expectation: Expectation) -> bool:
            written = self.written(round)
            return any(
                expectation.expected(controls.case, reply.page)
                in (written.content, written.content[written.kept :])
                for reply in round.replies.values()
            )

        base = controls.clean[0]
        is_html = controls.case.page.content_type is None
        for expectation in (COPY, CODES) if is_html else (COPY,):
            is_long = len(self.written(base).content) >= SHORTEST_COPY
            others = (equals(each, expectation) for each in controls.other_pages)
            if equals(base, expectation) and (is_long or any(others)):
                return expectation
        return None

    def _shown(self, round: Round) -> bytes:
        return without_ignored(self.text(round)[0][1], self._context.ignore)

    def _compare_whole(self, round: Round, delivery: Delivery) -> Comparison:
        written, shown = self.written(round), self._shown(round)
        replies: list[Exchange | None] = [
            reply
            for target, reply in round.replies.items()
            if self._targets is None or target in self._targets
        ]
        bodies = [body for reply in replies or [None] for body in delivery.bodies(reply)]
        rights = {body: self._expected(body, delivery) for body in bodies}

        def explain() -> Difference:
            assert self.expectation
            page = delivery.case.served.body
            known = rights or {page: self._expected(page, delivery)}
            body = min(known, key=lambda each: abs(len(known[each]) - len(shown)))
            if not written.is_touched:
                return Difference(f"{self.label} was not written, or not closed")
            if written.kept and not self._appends and known[body] == shown[written.kept :]:
                return self._explain_appending(written.kept)
            if known[body] == shown:
                return Difference(f"{self.label} holds a page that this download did not bring")
            return self.expectation.explain(
                self._name_in(round) or self.label,
                delivery.case,
                body,
                known[body],
                shown,
                round.exchanges,
            )

        # Writing the same bytes over those of the first start changes nothing on the card.
        held = (event.data for (_, name), event in round.held.items() if name.upper() == self._path)
        is_there = delivery.case.second_start and any(each in rights.values() for each in held)
        is_spared = round.is_delivered and (is_there or (self._may_skip and round.number > 1))
        is_right = shown in rights.values() and (written.is_touched or not shown)
        if is_right or (is_spared and not written.is_touched):
            return Comparison("expected", explain)
        return Comparison("other" if shown else "untouched", explain, True)


def _filled(round: Round) -> list[str]:
    """The files that have gained bytes, in upper case."""
    return [event.name.upper() for event in round.of("file") if event.data]


def _shape(path: str) -> str:
    return re.sub(r"\d+", "#", path)
