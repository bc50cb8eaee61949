"""What a sketch says of a download: that it succeeded, that it failed, or nothing.

The control runs decide which message is which. Words only ever add a second reading.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from rig.drivers.rounds import Round, is_whole
from rig.outputs.base import Controls, Match, Output
from rig.outputs.differences import quoted
from rig.outputs.lines import SLOT, Key, Line, tokens_of
from rig.outputs.template import BAD_STATUS, LENGTH, STATUS

Claim = Literal["success", "failure", "nothing"]

_SUCCESS = re.compile(
    r"succe|saved|stored|uploaded|updated|\bok\b|erfolg|gespeichert|[eé]xito|guardad|salv[ao]"
    r"|r[eé]ussi|enregistr|sucesso|успе|сохран|gelukt|opgeslagen|berhasil|sukces|zapisan|成功"
)
_FAILURE = re.compile(
    r"fail|\berr|timeout|timed out|invalid|unable|cannot|can't|problem|\bbad\b|\bnot\b|fehl|nicht"
    r"|fall[aoói]|falh|[eé]chec|[eé]chou|ошиб|misluk|\bfout|gagal|b[lł][aą]d|失败|失敗"
)
# Of the way to the server, and not of the download.
_ABOUT_THE_LINK = re.compile(r"con+e[ckx]|verbind|dhcp|init|подкл")
_WORD = re.compile(rb"[A-Za-z\x80-\xff]{2}")
_STATE = re.compile(r"\b(on|off|high|low|open|closed|true|false|an|aus|ein)\W*$")
# The start of a message may pass for the end of an echo that broke off.
_SWALLOWED = 3
# A full transmit buffer at 9600 baud.
_SERIAL_LAG = 0.08


class Said(NamedTuple):
    """Of two `readings`, the first is the likelier."""

    readings: tuple[Claim, ...]
    line: Line | None = None


class GivenTexts(NamedTuple):
    done: bytes = b""
    gave_up: bytes = b""


def sounds_like_failure(line: Line) -> bool:
    return bool(_FAILURE.search(_words(line)))


class Claims:
    """`good` are the rounds of the control runs that went well."""

    def __init__(
        self,
        sources: Sequence[Output],
        controls: Controls,
        good: Sequence[Round],
        given: GivenTexts,
        error_is_taken_for_a_page: bool,
        is_upload: bool,
    ) -> None:
        self._sources, self._given = sources, given
        clean, failed = (
            [line for round in rounds for line in self._lines(round)]
            for rounds in (good, (*controls.refused, *controls.closed))
        )
        # A number belongs to a message only if it tells failure from success, as a result does.
        self._coded = {e.shape for e in clean if LENGTH not in e.values} & {e.shape for e in failed}
        self._usual = {self._key(line): line for line in clean}
        self._usual_shapes = {line.shape: line for line in clean}
        erred = [line for round in controls.error for line in self._lines(round)]
        reports = (
            e
            for e in failed
            if e.is_own or e.shape in self._coded or e.text[:1] == b"-" or e.text.isalpha()
        )
        self.failures = self._new(reports) | self._new(line for line in erred if line.is_own)
        refused = [line for round in controls.refused for line in self._lines(round)]
        self._refusal_keys, self._when_refused = set(map(self._key, refused)), self._new(refused)
        either_way = {self._key(line) for line in failed}
        complaints = [e for e in self._new(erred).values() if e.is_own and not _logs_status(e)]
        # If an error goes by like a page and only silence is noticed, the status is not checked.
        is_unchecked = bool(controls.closed and self._new(failed) and not complaints) and (
            error_is_taken_for_a_page
            or (is_upload and not any(map(_logs_status, erred)) and not _echoes(sources))
        )
        after_error = {self._key(line) for line in erred}
        early = {self._key(line) for line in self._before_the_page(controls, good, is_upload)}
        # A line that shows any status only logs it.
        logs = {line.shape for line in erred if _logs_status(line)}
        either_way |= {self._key(line) for line in clean if line.shape in logs}
        excluded = either_way | early | (set() if is_unchecked else after_error)
        lasts = (self._last_word(round, excluded) for round in good)
        self.successes = {} if given.done else {self._key(e): e for e in lasts if e}
        # Such as "No change", which speaks of the round before.
        self._of_later_rounds = self.successes.keys() - set(map(self._key, self._lines(good[0])))
        # It may be "Stored", or only "Got an answer".
        self._doubtful = {
            key
            for key, line in self.successes.items()
            if key in after_error and not self._is_counterpart(line, controls)
        }
        first = next((e for e in self._lines(good[0]) if e.time <= good[0].start), None)
        again = (line.text for line in clean if line.time > good[0].start)
        self._banner = first.text if first and first.text not in again else None

    @property
    def knows_success(self) -> bool:
        return bool(self.successes or self._given.done)

    def fixed_texts(self) -> tuple[bytes, tuple[bytes, ...]]:
        """Of its success and of its failures, the parts that never vary."""
        words = (word for line in self.successes.values() for word in tokens_of(line.label))
        failures = (self._given.gave_up, *(line.label.strip() for line in self.failures.values()))
        return self._given.done or next(words, b""), tuple(filter(None, failures))

    def last_message(self, round: Round) -> Line | None:
        own = (line for line in reversed(self._lines(round)) if line.time > round.start)
        return next((line for line in own if line.is_own), None)

    def comes_when_refused(self, line: Line) -> bool:
        return self._key(line) in self._refusal_keys

    def keys(self, round: Round) -> set[Key]:
        return {self._key(line) for line in self._lines(round) if line.is_own}

    def shows_restart(self, round: Round) -> bool:
        """From outside, a reset shows by the first line coming again."""
        return any(e.text == self._banner and e.time > round.start for e in self._lines(round))

    def read(self, round: Round, match: Match, values_claim: bool = True) -> Said:
        """Without `values_claim`, showing a value of the page is no claim of success."""
        lines = self._lines(round)
        # The last words of a good round may still be under way when the next try is refused.
        start = round.start if round.exchanges else round.start + _SERIAL_LAG
        after = [line for line in lines if line.time > start]
        if any(self._key(line) in self.failures for line in after):
            after = [line for line in after if self._key(line) not in self._of_later_rounds]
        for line in reversed(after):
            if self._is_success(line) and (values_claim or not line.is_value):
                is_doubtful = self._key(line) in self._doubtful
                return Said(("success", "nothing") if is_doubtful else ("success",), line)
        said = self._complaint(round, lines, match)
        since = said.line.time if said.line else round.start
        until = _end_of_its_words(round)
        hopeful = (
            line for line in after if since < line.time < until and self._sounds_like_success(line)
        )
        if not self._given.done and (hope := next(hopeful, None)):
            return Said((*said.readings, "success"), hope)
        return said

    def describe(self) -> str:
        done, gave_up = self._given
        success = done or next((line.text for line in self.successes.values()), b"")
        failure = next((e.text for e in reversed(self.failures.values())), b"")
        if gave_up:
            failures = quoted(gave_up, 40)
        elif failure:
            failures = f"{quoted(failure, 40)} or any other new message"
        else:
            failures = "any new message"
        return (
            f"success is {quoted(success, 40) if success else 'not announced'} (--done); "
            f"failure is {failures} (--gave-up)"
        )

    def _complaint(self, round: Round, lines: list[Line], match: Match) -> Said:
        gave_up, doubt = self._given.gave_up, Said(("nothing",))
        is_cut = not round.replies or not all(map(is_whole, round.replies.values()))
        for line in reversed(lines):
            key = self._key(line)
            if gave_up and gave_up in line.text:
                return Said(("failure",), line)
            if (
                key in self._usual
                or (line.is_value and line.is_own)
                or (_logs_status(line) and match == "other" and self._is_usual_shape(line))
            ):
                continue
            if key in self.failures or any(_is_joined(line, e) for e in self.failures.values()):
                is_state = key not in self._when_refused and self._is_other_state(line)
                if not is_state or gave_up:
                    return Said(("failure",), line)
                doubt = Said(("failure", "nothing"), line)
            elif gave_up or not self._may_complain(line):
                continue
            elif self._has_lost_status(line):
                return Said(("failure",), line)
            elif line.may_be_value:
                doubt = Said(("nothing", "failure"), line)
            elif match != "expected" and (self.knows_success or is_cut or match == "untouched"):
                return Said(("failure",), line)
            elif match == "other":
                doubt = Said(("nothing", "failure"), line)
            elif self.knows_success and line.time > round.start:
                return Said(("failure",), line)
        return doubt

    def _may_complain(self, line: Line) -> bool:
        usual = self._usual_shapes.get(line.shape)
        if usual is None:
            return line.is_own or line.shape in {shape for shape, _ in self.failures}
        # Another number in a usual line is a failure if it is a result code, not if it is a count.
        pairs = zip(usual.values, line.values, strict=True)
        changes = [(was, now) for was, now in pairs if was != now]
        return any(was in (b"0", b"1", STATUS) or now.startswith(b"-") for was, now in changes)

    def _has_lost_status(self, line: Line) -> bool:
        """As "Status: -4" for "Status: 200"."""
        usual = self._usual_shapes.get(line.shape)
        return usual is not None and STATUS in usual.values and STATUS not in line.values

    def _is_usual_shape(self, line: Line) -> bool:
        return line.shape in self._usual_shapes

    def _is_success(self, line: Line) -> bool:
        if self._given.done:
            return self._given.done in line.text
        known = self.successes
        return self._key(line) in known or any(_is_joined(line, each) for each in known.values())

    def _sounds_like_success(self, line: Line) -> bool:
        words = _words(line)
        # Before a colon it is the label of a value.
        is_hopeful = _SUCCESS.search(words) and not (_FAILURE.search(words) or words.endswith(":"))
        return (
            bool(is_hopeful)
            and self._key(line) in self._usual
            and not _ABOUT_THE_LINK.search(words)
        )

    def _is_other_state(self, line: Line) -> bool:
        """As "Lamp off" for "Lamp on"."""
        return line.may_be_value and bool(_STATE.search(_words(line)))

    def _is_counterpart(self, line: Line, controls: Controls) -> bool:
        """Whether the sketch says it in the place of its one report of failure."""
        closed = self._new(each for round in controls.closed for each in self._lines(round))
        first_word = tokens_of(line.shape)[:1]
        return any(
            key in self._when_refused or tokens_of(each.shape)[:1] == first_word
            for key, each in closed.items()
        )

    def _before_the_page(
        self, controls: Controls, good: Sequence[Round], is_upload: bool
    ) -> Iterable[Line]:
        """What is said before the reply, or before a page that is needed, claims nothing."""
        for round in good:
            writes = [write for each in round.replies.values() for write in each.writes]
            if round is controls.paused and not is_upload:
                writes = [write for write in writes if write.offset]
            if writes and writes[0].time > round.start + 0.1:
                yield from (e for e in self._lines(round) if round.start < e.time < writes[0].time)

    def _last_word(self, round: Round, excluded: set[Key]) -> Line | None:
        until = _end_of_its_words(round)
        lines = [line for line in self._lines(round) if round.start < line.time < until]
        counts = Counter(line.shape for line in lines)
        for line in reversed(lines):
            is_message = line.is_own or not (line.is_value or SLOT in line.shape.strip(SLOT))
            if is_message and counts[line.shape] == 1 and self._key(line) not in excluded:
                return line
        return None

    def _new(self, lines: Iterable[Line]) -> dict[Key, Line]:
        keyed = ((self._key(line), line) for line in lines if not line.is_value)
        return {key: line for key, line in keyed if key not in self._usual}

    def _key(self, line: Line) -> Key:
        kept = (STATUS, BAD_STATUS)
        is_coded = line.shape in self._coded
        return line.shape, tuple(v if is_coded or v in kept else b"" for v in line.values)

    def _lines(self, round: Round) -> list[Line]:
        lines = (line for source in self._sources for line in source.messages(round))
        return sorted(lines, key=lambda line: line.time)


def _end_of_its_words(round: Round) -> float:
    """What the sketch says after this may be about its next request."""
    return max(round.next_try, round.last_act + _SERIAL_LAG)


def _words(line: Line) -> str:
    return line.text.decode(errors="replace").lower()


def _is_joined(line: Line, message: Line) -> bool:
    """Output that breaks off inside a line leaves the next message on that line."""
    if not message.is_own or line.text == message.text:
        return False
    if line.text.endswith(message.text):
        # Unless it is another message, as "not done" is.
        return not (line.is_own and _WORD.search(line.text.removesuffix(message.text)))
    swallowed = len(message.text) - len(line.text)
    return swallowed <= _SWALLOWED < len(line.text) and message.text.endswith(line.text)


def _logs_status(line: Line) -> bool:
    return BAD_STATUS in line.values


def _echoes(sources: Sequence[Output]) -> bool:
    return any(source.passes_on for source in sources)
