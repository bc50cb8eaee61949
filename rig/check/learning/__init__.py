"""Getting the reference for each page, by as few control runs as will do."""

import os
import time
from collections.abc import Iterable

from rig.board.base import Board, BoardTime, Inspectable, coming_quirks
from rig.build.images import flash_contents
from rig.case import Case
from rig.check.claims import GivenTexts
from rig.check.learning.controls import CLEAN_ROUNDS, cached, run_controls
from rig.check.learning.inference import by_expectation, learn
from rig.check.reference import ControlRuns, Options, Reference
from rig.console import Console
from rig.drivers.base import Driver, Waiting
from rig.drivers.run import Run
from rig.outputs.base import Context
from rig.outputs.expectations import make_expectation
from rig.outputs.lines import OwnWords
from rig.settings import Settings
from rig.virtual.quirks import describes_the_hardware

# Long enough for a sketch that asks once an hour. Only board time passes that quickly.
_HOUR, _OVER_AN_HOUR = 3600, 3900.0
# On the wall clock, a single check waits no longer than this for a second round.
_BRIEF_WAIT = 10.0
_KEPT_PAGES = 16


class Learner:
    """A `teacher` is that of another board with the same firmware, whose references hold here."""

    def __init__(
        self,
        driver: Driver,
        board: Board,
        settings: Settings,
        console: Console,
        teacher: "Learner | None" = None,
    ) -> None:
        self._driver, self._board, self._settings, self._console = driver, board, settings, console
        self._image = flash_contents(driver.firmware.image) if driver.firmware else b""
        self._options: Options = teacher._options if teacher else self._options_of(settings)
        # By page; and whether a sketch has had the time to show that it repeats.
        self._known: dict[object, tuple[Reference, bool]] = dict(teacher._known) if teacher else {}
        self._described: list[str] = []
        self.latest: Reference | None = None
        if driver.file_name and self._options.expectation:
            self.latest = by_expectation(driver.file_name, self._options)

    def reference(self, case: Case, is_thorough: bool = False) -> Reference:
        if self.latest and not self.latest.runs:
            return self.latest
        is_thorough |= (case.rounds or 1) > 1 or any(_names_a_later_attempt(case))
        key = case.page.body, case.page.content_type, case.page.charset
        # What is known to the byte for one page holds for any other.
        fitting = (
            reference
            for page, (reference, was_thorough) in reversed(self._known.items())
            if (page == key or (reference.is_exact and not reference.is_upload))
            and (was_thorough or not is_thorough or reference.rhythm.gaps)
        )
        if (reference := next(fitting, None)) is None:
            reference = self._learn(Case(case.page, routes=case.routes), is_thorough)
            self._known.pop(key, None)
            self._known = dict(list(self._known.items())[1 - _KEPT_PAGES :])
            self._known[key] = reference, is_thorough
        self.latest = reference
        return reference

    def describe(self, reference: Reference) -> None:
        """Say how the firmware was read, unless that has been said."""
        if reference.runs and reference.outputs and not self._described:
            self._described = reference.describe()
            for line in self._described:
                self._console.announce(line)

    def clean_run(self, reference: Reference) -> Run:
        assert reference.runs
        clean = reference.runs.clean
        if reference.is_broken and not isinstance(self._board, BoardTime):
            return clean
        exploring = self._exploring(is_thorough=bool(reference.rhythm.gaps))
        waiting = exploring if reference.is_broken else reference.waiting_for(clean.case)
        return self._driver.run(clean.case, waiting, is_control=True)

    def note_state(self) -> None:
        """Before further runs change it."""
        if isinstance(self._board, Inspectable):
            self._board.note_failure()

    def with_clean_runs(
        self, reference: Reference, case: Case, bodies: Iterable[bytes]
    ) -> Reference:
        def run(body: bytes) -> Run:
            other = Case(case.page.with_body(body))
            return self._driver.run(other, reference.waiting_for(other, True), is_control=True)

        return reference.with_clean_runs({body: run(body) for body in bodies})

    def _learn(self, case: Case, is_thorough: bool) -> Reference:
        exploring, settings = self._exploring(is_thorough), self._settings

        def make() -> ControlRuns:
            with self._console.progress("control runs", None, " runs") as progress:
                count = 0

                def run(control: Case, waiting: Waiting) -> Run:
                    nonlocal count
                    progress(count := count + 1)
                    return self._driver.run(control, waiting, is_control=True)

                return run_controls(run, case, self._options, exploring)

        is_watched = settings.coverage or settings.gdb or settings.trace
        if is_watched or not self._driver.starts_afresh:
            return learn(make(), self._options)
        # What a connected board's own sensors read may change from one hour to the next.
        is_repeatable = isinstance(self._board, BoardTime)
        key = (
            None if is_repeatable else (self._board.identity, time.time() // _HOUR),
            (self._image, settings.board, settings.shield, self._driver.notes_branches),
            (case.page, case.page.body, [(path, page.body) for path, page in case.routes]),
            (settings.send, settings.pin, settings.patience, settings.rounds, exploring),
            (settings.output, settings.expect, settings.ignore, settings.done, settings.gave_up),
            [(path, path.stat().st_mtime_ns) for path in settings.card_file],
            list(filter(describes_the_hardware, coming_quirks(self._board))),
        )
        return cached(key, make, self._options)

    def _exploring(self, is_thorough: bool) -> Waiting:
        patience = self._settings.patience
        if isinstance(self._board, BoardTime):
            first, horizon = _OVER_AN_HOUR, _OVER_AN_HOUR if is_thorough else patience
        else:
            first, horizon = _BRIEF_WAIT, patience if is_thorough else min(patience, _BRIEF_WAIT)
        if self._settings.rounds == 1:
            horizon = min(horizon, patience)
        return Waiting(1, CLEAN_ROUNDS, None, first, linger=horizon, closes_connection=False)

    def _options_of(self, settings: Settings) -> Options:
        is_reported = self._driver.file_name is not None
        name = settings.expect or ("codes" if is_reported and self._driver.gives_codes else None)
        done, gave_up = (os.fsencode(text or "") for text in (settings.done, settings.gave_up))
        return Options(
            Context(
                OwnWords(b"\0".join((self._image, done, gave_up))),
                settings.ignore,
                replaces_file=is_reported,
            ),
            (f"card:{self._driver.file_name}",) if is_reported else settings.output,
            name is not None,
            make_expectation(name, settings.folder) if name else None,
            GivenTexts(done, gave_up),
            settings.must_succeed,
            settings.patience,
            settings.rounds,
            bool(settings.pin),
        )


def _names_a_later_attempt(case: Case) -> Iterable[bool]:
    return (fault.attempt_spans[0][0] > 1 for fault in case.faults)
