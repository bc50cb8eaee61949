"""Checking a sketch with the TagRig library: as any sketch, but it tells how each download ends.

It cannot stamp its file. So after each download it gets a small page, the filler: then no old
output can pass for the next one, and a sketch that the download has left in a bad state shows it.
"""

import contextlib
import secrets
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from rig.board.base import struck_quirks
from rig.drivers.base import Observation
from rig.drivers.protocol_firmware import ProtocolDevice
from rig.case import Case
from rig.check.card_watch import CardWatch
from rig.check.expectations import CannotJudge, Expectation, make_expectation
from rig.check.expectations.base import Context
from rig.outputs.differences import quoted
from rig.check.expectations.clean import CleanRun
from rig.check.judge import Judge, Passing, delayed, is_skipped
from rig.check.library_runs import LibraryRuns
from rig.case.variants import variants_of
from rig.check.promises import Contract, Rules
from rig.check.request_rules import unsafe_resumes
from rig.codes import expected_codes
from rig.console import Console
from rig.errors import BenchError, FirmwareError, UsageError
from rig.pages import SavedPage, page_from_bytes
from rig.server import Plan
from rig.server.running import Server
from rig.server.sample_page import sample_page
from rig.settings import Settings

_CHOICES = {
    "copy": "it stores the page as it is, so its output must equal each page",
    "codes": "it stores tag codes, so its output must equal each page's",
    "reply": "it stores the headers too, so its output must contain each whole reply",
    "clean": "its output must match that of a clean run",
}


class LibraryJudge(Judge):
    def __init__(self, device: ProtocolDevice, settings: Settings, console: Console) -> None:
        if settings.output == "serial":
            raise UsageError("a sketch with the TagRig library gives its own output: omit --output")
        self._device, self._settings, self._console = device, settings, console
        self.output_name = (settings.output or "").removeprefix("card:") or "output"
        self._contract = Contract(
            retries=False,
            stamps=False,
            atomic=device.promises("atomic"),
            redirects=False,
            succeeds=False,
            file_name="output file",
        )
        clean_run = lru_cache(maxsize=16)(self._run_cleanly)
        self._context = Context(clean_run, console.announce, False, settings.ignore, device.image())
        self._expectation: Expectation | None = None
        self._filler: tuple[Case, bytes] | None = None
        self._holds_filler = False
        self._card = CardWatch(device.board, [self.output_name.lstrip("/")])
        if settings.expect:
            # A wrong name should not have to wait for the clean run.
            make_expectation(settings.expect, self._context, settings.folder)

    @property
    def knows_any_page(self) -> bool:
        return self._expectation is not None and not isinstance(self._expectation, CleanRun)

    def start_over(self) -> None:
        self._holds_filler = False

    def prepare(self, server: Server, first: Case | None, seen: Observation) -> None:
        if self._card.mend():
            self._device.restart()
            self._holds_filler = False
        if first and not self._expectation:
            self._runs = LibraryRuns(self._device, server, self._settings.patience)
            with self._card.watching([]):
                self._expectation = self._learn(first.page, seen)

    def check(self, server: Server, case: Case, plan: Plan, seen: Observation) -> Passing:
        starting = self._starting_afresh() if case.quirks else contextlib.nullcontext()
        with self._card.watching(seen.warnings), starting:
            has_succeeded = self._check(case, plan, seen)
        return "skipped" if is_skipped(case, seen) else "right" if has_succeeded else "gave-up"

    def _check(self, case: Case, plan: Plan, seen: Observation) -> bool:
        assert self._expectation
        self._fill()
        if self._contract.atomic:
            seen.before = self._device.present_output()
        self._holds_filler = False
        output = self._runs.run(case, plan, seen)
        if output is None and self._contract.atomic:
            seen.after = self._device.present_output()
        _add_servers_counts(seen)
        seen.warnings += unsafe_resumes(seen.exchanges or [])
        # Before the rules, whose clean runs would meet it.
        after_effect = self._after_effect(output)
        rules = Rules(case, plan, self._contract, self._expectation, seen.exchanges)
        rules.check_reply(seen)
        rules.check_card(seen)
        if after_effect:
            raise after_effect
        return output is not None

    def _learn(self, first: SavedPage, seen: Observation) -> Expectation:
        tiny = _tiny_page()
        echo = self._echo(tiny, seen)
        pages = (sample_page(), first) if echo else (first, sample_page())
        page, output = self._first_success(pages, seen)
        self._filler = self._find_filler(tiny, page, output)
        name = self._settings.expect or echo or "clean"
        expectation = make_expectation(name, self._context, self._settings.folder)
        if isinstance(expectation, CleanRun):
            expectation.holds_page = page.body in output
            expectation.vouch_for(page)
        if not self._settings.expect:
            say = self._console.announce
            say(f"a clean run of {page.name} gave {len(output)} bytes: {quoted(output)}")
            say(f"{_CHOICES[name]}; --expect overrides that")
        return expectation

    def _echo(self, tiny: SavedPage, seen: Observation) -> str | None:
        """The expectation that a page too small for most bugs bears out, if any."""
        before = self._runs.run_quietly(Case(_tiny_page()), seen) or b""
        if not (output := self._runs.run_quietly(Case(tiny), seen)) or not seen.exchanges:
            return None
        # One that appends to its file has a bug, which a clean run would share.
        output = output.removeprefix(before)
        if bytes(seen.exchanges[-1].sent) in output:
            return "reply"
        return {tiny.body: "copy", expected_codes(tiny.text): "codes"}.get(output)

    def _first_success(
        self, pages: tuple[SavedPage, ...], seen: Observation
    ) -> tuple[SavedPage, bytes]:
        failure = FirmwareError(
            "it gave up without any fault; if it needs a page that it understands, give one"
        ).named("gave-up")
        for page in pages:
            try:
                if (output := self._runs.run_quietly(Case(page), seen)) is not None:
                    return page, output
            except FirmwareError as error:
                failure = error
        raise failure

    def _find_filler(self, tiny: SavedPage, page: SavedPage, output: bytes) -> tuple[Case, bytes]:
        for filler in map(Case, (tiny, *variants_of(page))):
            if (other := self._runs.run_quietly(filler)) is not None and other != output:
                self._holds_filler = True
                return filler, other
        raise FirmwareError(
            f"it claims success, but its output ({len(output)} bytes: {quoted(output)}) does not "
            "depend on the page. Does it replace and close its file, and read that same file? If "
            "it needs a page that it understands, give one"
        )

    def _fill(self) -> bytes:
        """The filler's output. Where a download without faults fails, the board gets a reset."""
        assert self._filler
        filler, output = self._filler
        if self._holds_filler and not self._device.is_lost:
            return output
        if (fresh := self._runs.run_quietly(filler)) is None:
            self._device.is_lost = True
            if struck := struck_quirks(self._device.board):
                raise BenchError(f"the sketch cannot work with {', '.join(sorted(struck))}")
            raise FirmwareError("it gave up on a small page without faults").named("gave-up")
        self._holds_filler = True
        return fresh

    def _after_effect(self, output: bytes | None) -> FirmwareError | None:
        """How the next download fails, if it does so only until the board is reset."""
        assert self._filler
        try:
            if self._fill() != output or output == self._filler[1]:
                return None
            trouble = FirmwareError("it claimed success and left the old output")
        except FirmwareError as error:
            trouble = error
        self._device.is_lost, self._holds_filler = True, False
        self._fill()
        text = f"this download leaves the sketch broken until a reset. In the next one, {trouble}"
        return FirmwareError(text).named(trouble.outcome.replace("gave-up", "wrong"))

    def _run_cleanly(self, page: SavedPage, delay: float) -> bytes:
        try:
            self._fill()
            self._holds_filler = False
            output = self._runs.run_quietly(delayed(page, delay))
        except FirmwareError as error:
            raise CannotJudge(f"the clean run of {page.name} failed: {error}") from error
        if output is None:
            raise CannotJudge(f"the clean run of {page.name} does not succeed")
        return output

    @contextlib.contextmanager
    def _starting_afresh(self) -> Iterator[None]:
        """Quirks may swap the card, and a sketch's libraries mount it only at the start."""
        self._holds_filler = False
        self._device.restart()
        try:
            yield
        finally:
            self._device.is_lost, self._holds_filler = True, False


def _tiny_page() -> SavedPage:
    return page_from_bytes(f"<html><body><p>{secrets.token_hex(8)}</p></body></html>\n".encode())


def _add_servers_counts(seen: Observation) -> None:
    """The library cannot see into the download."""
    if seen.reply and seen.exchanges:
        last = seen.exchanges[-1]
        seen.reply = replace(seen.reply, http_status=last.status, attempts=last.attempt)
        if seen.after and seen.reply.status == "ok":
            seen.reply = replace(
                seen.reply, body_bytes=len(last.page), transfer_time=seen.reply.board_time
            )
