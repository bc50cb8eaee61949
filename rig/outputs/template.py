"""What the lines of a text output look like in a good round, and which of their values count."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from rig.outputs.lines import SLOT, Key, Line, Missing, is_number, tokens_of

# In place of the values that the reply alone explains.
STATUS, BAD_STATUS, LENGTH = b"<2xx>", b"<status>", b"<length>"
# What parsing gives when it finds nothing.
_NOTHING = (b"0", b"-1", b"0.0", b"0.00")
# A line's shape, which of the lines with that shape (None for all), and the value's place in it.
Slot = tuple[bytes, int | None, int]
Lines = Sequence[Line]


class Template:
    """`base` is the first clean round, `good` all rounds that went well, and `other_pages` the
    rounds with other values, each with its page.
    """

    def __init__(
        self,
        base: Lines,
        page: bytes,
        good: Sequence[Lines],
        other_pages: Sequence[tuple[Lines, bytes]],
    ) -> None:
        self._base, self._good = base, [base, *good]
        grouped = [_by_shape(lines) for lines in self._good]
        self.usual_shapes = {shape for each in grouped for shape in each}
        self._uneven = {
            shape
            for shape in self.usual_shapes
            if len({len(each[shape]) for each in grouped if shape in each}) > 1
        }
        self._varying = set(self._find_varying(grouped))
        self._good_keys = [{line.key for line in self.masked(lines)} for lines in self._good]
        self.page_shapes: set[bytes] = set()
        self._page_slots: set[Slot] = set()
        # Those whose very text stands in each page.
        self._quoted_slots: set[Slot] = set()
        self._of_other_pages: set[bytes] = set()
        # A line whose value is the page's in a first round, and another in a later one.
        self.unsteady: tuple[Line, Line] | None = None
        for lines, other in other_pages:
            self._find_page_values(grouped[0], page, _by_shape(lines), other)
        self._labels = {
            line.label for line in base if self._has_page_value(line) and line.label.strip()
        }
        self._decisions = [
            tokens_of(line.shape)
            for line in base
            if line.shape in self.page_shapes and SLOT not in line.shape
        ]

    @property
    def only_quotes(self) -> bool:
        """Whether each value that follows the page can be read in the page as it is."""
        return bool(self._quoted_slots) and self._page_slots <= self._quoted_slots

    @property
    def labels_a_quote(self) -> bool:
        """Whether a message of the firmware's holds a value that can be read in the page."""
        shapes = {shape for shape, *_ in self._quoted_slots}
        return any(line.is_own and line.shape in shapes for line in self._base)

    def count_lengths(self) -> None:
        """With nothing better to go by, a line that gives the page's length follows the page."""
        for line in self.masked(self._base):
            if LENGTH in line.values:
                self.page_shapes.add(line.shape)
                self._quoted_slots.add(slot := (line.shape, None, line.values.index(LENGTH)))
                self._page_slots.add(slot)

    def masked(self, lines: Lines) -> list[Line]:
        """Without the values that may vary."""
        return self._blanked(lines, self._varying, keep=False)

    def as_messages(self, lines: Lines, served: bytes) -> list[Line]:
        """Without the page's values too, so that what is left is the place that prints them."""
        return [
            line._replace(
                is_value=self._has_page_value(line) or self._has_label(line, served),
                may_be_value=self._may_be_decision(line),
            )
            for line in self._blanked(self.masked(lines), self._page_slots, keep=False)
        ]

    def values(self, lines: Lines, served: bytes, known: set[bytes]) -> list[Line]:
        """The lines that show something of the page. `known` are the shapes of other messages."""

        def counts(line: Line) -> bool:
            if line.shape in self.page_shapes:
                return True
            if line.shape in self.usual_shapes or line.shape in known:
                return False
            return not line.is_own or self._has_label(line, served) or self._may_be_decision(line)

        return list(filter(counts, self.masked(lines)))

    def are_alike(self, got: Lines, wanted: Sequence[Lines]) -> bool:
        """Whether these values are those of one of the good rounds.

        A line that is shown again and again may come any number of times.
        """
        repeated = {line.key for lines in wanted for line in lines if line.shape in self._uneven}

        def reduced(lines: Lines) -> tuple[list[Key], set[bytes]]:
            once = [line.key for line in lines if line.key not in repeated]
            return once, {line.shape for line in lines if line.key in repeated}

        return reduced(got) in map(reduced, wanted)

    def shows_page(self, lines: Lines, is_later: bool) -> bool:
        """Times and counts may differ; with `is_later`, also any that seemed to be values."""
        slots = self._quoted_slots if is_later else self._page_slots
        ours, theirs = (
            [line for line in each if line.shape in self.page_shapes]
            for each in (self._base, lines)
        )
        if is_later and len(ours) == len(theirs) and any(self._losses(ours, theirs)):
            return False

        def keys(lines: Lines) -> list[Key]:
            return list(dict.fromkeys(e.key for e in self._blanked(lines, slots, keep=True)))

        return keys(ours) == keys(theirs)

    def missing(self, lines: Lines, until: float) -> Missing | None:
        """A line that does not follow the page, that good rounds have by then, and these lack."""
        present = {line.key: line for line in self.masked(lines)}
        usual = set().union(*self._good_keys)
        new = {line.shape: line.text for key, line in present.items() if key not in usual}
        due = (e for e in self._required() if e.time < until and e.key not in present)
        # Something else may have been printed in front of it.
        lacking = (e for e in due if not any(line.text.endswith(e.text) for line in lines))
        found = [Missing(line.text, new.get(line.shape)) for line in lacking]
        return max(found, key=lambda each: each.instead is not None, default=None)

    def varying_lines(self) -> list[Line]:
        pairs = zip(self._base, self.masked(self._base), strict=True)
        return list({line.shape: line for line, masked in pairs if line != masked}.values())

    @property
    def is_rigid(self) -> bool:
        """Whether all good rounds gave the same lines."""
        keys = [[line.key for line in lines] for lines in self._good]
        return all(each == keys[0] for each in keys)

    def _required(self) -> Iterator[Line]:
        for line in self.masked(self._base):
            if line.shape not in self.page_shapes and all(line.key in e for e in self._good_keys):
                yield line

    def _losses(self, ours: Lines, theirs: Lines) -> Iterator[bool]:
        ours, theirs = (self._blanked(e, self._page_slots, keep=True) for e in (ours, theirs))
        for one, other in zip(ours, theirs, strict=True):
            for was, now in zip(one.values, other.values, strict=False):
                yield was != now and now in _NOTHING

    def _find_varying(self, grouped: Sequence[dict[bytes, list[Line]]]) -> Iterator[Slot]:
        for shape in self.usual_shapes:
            sides = [each[shape] for each in grouped if shape in each]
            for place in range(shape.count(SLOT)):
                columns = [[line.values[place] for line in side] for side in sides]
                if shape in self._uneven:
                    # Only the last counts, for a first round may show 0 until the page has come.
                    if len({column[-1] for column in columns}) > 1:
                        yield shape, None, place
                    continue
                rows = [n for n, row in enumerate(zip(*columns, strict=True)) if len(set(row)) > 1]
                if len(rows) == len(columns[0]):
                    yield shape, None, place
                yield from ((shape, nth, place) for nth in rows)

    def _find_page_values(
        self,
        ours: dict[bytes, list[Line]],
        page: bytes,
        theirs: dict[bytes, list[Line]],
        other: bytes,
    ) -> None:
        self._of_other_pages |= theirs.keys() - self.usual_shapes
        for shape, lines in ours.items():
            others = self.masked(theirs.get(shape, []))
            if not others or (len(others) != len(lines) and shape not in self._uneven):
                self.page_shapes.add(shape)
                continue
            self.unsteady = self.unsteady or next(
                self._unsteady(lines, page, theirs[shape], other), None
            )
            is_for_all = len(lines) == 1 or shape in self._uneven
            for nth, (one, changed) in enumerate(zip(self.masked(lines), others, strict=False)):
                for place, (was, now) in enumerate(zip(one.values, changed.values, strict=True)):
                    if was != now:
                        slot = shape, None if is_for_all else nth, place
                        self.page_shapes.add(shape)
                        self._page_slots.add(slot)
                        if _is_quoted(was, page) and _is_quoted(now, other):
                            self._quoted_slots.add(slot)

    def _unsteady(
        self, ours: Lines, page: bytes, theirs: Lines, other: bytes
    ) -> Iterator[tuple[Line, Line]]:
        shape = ours[0].shape
        for later in (_by_shape(lines).get(shape, []) for lines in self._good[1:]):
            for one, changed, again in zip(ours, theirs, later, strict=False):
                for was, now, then in zip(one.values, changed.values, again.values, strict=True):
                    is_quoted = was != now and _is_quoted(was, page) and _is_quoted(now, other)
                    if is_quoted and then != was and len(later) == len(ours) and len(was) > 1:
                        yield one, again

    def _has_page_value(self, line: Line) -> bool:
        return line.shape in self.page_shapes and SLOT in line.shape

    def _has_label(self, line: Line, served: bytes) -> bool:
        """Whether it begins as a line with a value does, and goes on with no words of its own."""
        for label in self._labels:
            if (line.shape + b" ").startswith(label):
                rest = tokens_of(line.shape[len(label) :])[:1]
                if not rest or rest[0].startswith(SLOT) or rest[0].lower() in served:
                    return True
        return False

    def _may_be_decision(self, line: Line) -> bool:
        """As "Lamp off" for "Lamp on". It may also be a complaint about the other page."""
        if line.shape not in self._of_other_pages or SLOT in line.shape:
            return False
        words = tokens_of(line.shape)
        return any(
            each[:1] == words[:1] or len(each) == len(words) == 1 for each in self._decisions
        )

    @staticmethod
    def _blanked(lines: Iterable[Line], slots: set[Slot], keep: bool) -> list[Line]:
        """With only the values in these slots, or with only the others."""
        if not slots and not keep:
            return list(lines)
        seen: Counter[bytes] = Counter()
        result = []
        for line in lines:
            shape, nth = line.shape, seen[line.shape]
            seen[shape] += 1
            values = tuple(
                value
                if ((shape, None, place) in slots or (shape, nth, place) in slots) == keep
                else b""
                for place, value in enumerate(line.values)
            )
            result.append(line._replace(values=values))
        return result


def _by_shape(lines: Lines) -> dict[bytes, list[Line]]:
    found: defaultdict[bytes, list[Line]] = defaultdict(list)
    for line in lines:
        found[line.shape].append(line)
    return dict(found)


def _is_quoted(value: bytes, page: bytes) -> bool:
    """Arduino prints a float with two decimals, and a unit may follow without a blank."""
    if is_number(value):
        value = value.rstrip(b"%CFVWAms")
        value = value.rstrip(b"0").rstrip(b".") if b"." in value else value
    return value in page
