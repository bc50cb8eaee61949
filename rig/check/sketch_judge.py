"""Checking an unmodified sketch: clean runs show how to read it, and then it is judged by them."""

import os
from dataclasses import replace
from functools import lru_cache

from rig.board.base import CardAccess, HardwareFaults, sparing_quirks, struck_quirks
from rig.drivers.base import Job, Observation
from rig.check.claims import Endings
from rig.outputs.lines import OwnWords
from rig.board.requests import CardFile, Reply
from rig.drivers.sketch import SketchDevice
from rig.case import Case
from rig.check.card_watch import CardWatch
from rig.check.expectations import CannotJudge, make_expectation
from rig.check.expectations.base import Context
from rig.outputs.differences import quoted
from rig.check.expectations.clean import CleanRun
from rig.check.judge import Judge, Passing, delayed, is_skipped
from rig.check.reference import echo_of, has_failed, learn_endings
from rig.check.request_rules import unsafe_resumes
from rig.check.sketch_output import SketchRun
from rig.check.verdict import SketchRules, check_alive, last_word
from rig.console import Console
from rig.errors import BenchError, FirmwareError, RigError, UsageError
from rig.pages import SavedPage
from rig.server import Plan, allowed_outcomes
from rig.server.running import Server
from rig.server.sample_page import sample_page
from rig.settings import Settings

_CHOICES = {
    "reply": "it passes on the headers too, so its output must contain each whole reply",
    "copy": "it stores the page as it is, so its output must equal each page",
    "contains": "it passes on the page, so its output must hold each page and match the clean run",
    None: "its output must match that of a clean run",
}


class SketchJudge(Judge):
    starts_afresh = True

    def __init__(self, device: SketchDevice, settings: Settings, console: Console) -> None:
        self._device, self._settings, self._console = device, settings, console
        self.output_name = (settings.output or "").removeprefix("card:").lstrip("/") or None
        if settings.output == "serial":
            self.output_name = None
        done, gave_up = (os.fsencode(text or "") for text in (settings.done, settings.gave_up))
        self._given = Endings(OwnWords(device.image()), done, gave_up)
        self._given_files = {path.name.upper(): path.read_bytes() for path in settings.card_file}
        self._clean_run = lru_cache(maxsize=16)(self._run_cleanly)
        self._rules: SketchRules | None = None
        if settings.expect:
            # A wrong name should not have to wait for the clean run.
            make_expectation(settings.expect, self._context(), settings.folder)

    @property
    def knows_any_page(self) -> bool:
        return self._rules is not None and not isinstance(self._rules.expectation, CleanRun)

    def prepare(self, server: Server, first: Case | None, seen: Observation) -> None:
        """The rig's own page comes first: what it shows holds for any page, so also in a replay."""
        self._server = server
        if self._rules or first is None:
            return
        sample = sample_page()
        run = self._explore(sample, seen)
        page, echo = sample, echo_of(run, self._output_of(run), sample.body)
        if not echo and first.page.body != sample.body:
            own = self._explore(first.page, own_seen := Observation())
            if self._is_sound(own) or not self._is_sound(run):
                page, run = first.page, own
                vars(seen).update(vars(own_seen))
        self._rules = self._learn(page, run, echo)

    def check(self, server: Server, case: Case, plan: Plan, seen: Observation) -> Passing:
        assert self._rules
        run = self._run(case, plan, seen)
        seen.reply = _reply_of(run, None, len(case.page.body))
        seen.warnings += unsafe_resumes(run.watch.exchanges)
        # Before the rules, whose clean runs take another card.
        check_alive(run.watch)
        own = [self.output_name or "", *self._given_files]
        CardWatch(self._device.board, own).check(seen.warnings)
        outcome = self._rules.outcome(case, run)
        seen.reply = _reply_of(run, outcome, len(case.page.body))
        return "skipped" if is_skipped(case, seen) else outcome

    def _run(self, case: Case, plan: Plan, seen: Observation) -> SketchRun:
        limit = allowed_outcomes(plan, case.policy).time_limit
        self._device.download(self._server, Job(case.page.name, plan, case.policy, limit), seen)
        assert seen.watch
        needs_card = self._settings.output != "serial" and (self.output_name or not self._rules)
        board = self._device.board
        files = board.card_files() if needs_card and isinstance(board, CardAccess) else {}
        run = SketchRun(
            seen.watch, {k: v for k, v in files.items() if self._given_files.get(k.upper()) != v}
        )
        output = run.outputs(self.output_name)[0]
        seen.after = CardFile(output, len(output))
        return run

    def _explore(self, page: SavedPage, seen: Observation) -> SketchRun:
        """A clean run of a sketch whose ending is not known yet."""
        self._device.endings, case = self._given, Case(page)
        with sparing_quirks(self._device.board):
            run = self._run(case, case.plan(), seen)
        if not any(exchange.attempt for exchange in run.watch.exchanges):
            if run.watch.crash:
                check_alive(run.watch)
            raise self._no_request(run)
        if not self._settings.output:
            self.output_name = run.only_file() or self.output_name
        if run.watch.stop == "again":
            # Its next round may have touched the output, so stop it at the end of the first.
            self._device.endings, _ = learn_endings(self._given, run.watch)
            with sparing_quirks(self._device.board):
                run = self._run(case, case.plan(), seen)
        return run

    def _output_of(self, run: SketchRun) -> bytes:
        return run.outputs(self.output_name)[0]

    def _is_sound(self, run: SketchRun) -> bool:
        watch = run.watch
        if watch.crash or watch.is_flooding or watch.gave_up or not self._output_of(run).strip():
            return False
        if self._given.done_text:
            return watch.done is not None
        return not has_failed(learn_endings(self._given, watch)[1])

    def _learn(self, page: SavedPage, run: SketchRun, echo: str | None) -> SketchRules:
        settings, say, output = self._settings, self._console.announce, self._output_of(run)
        check_alive(run.watch)
        endings, last = learn_endings(self._given, run.watch)
        if run.watch.gave_up or has_failed(last):
            said = run.watch.gave_up or last
            assert said
            raise FirmwareError(
                f"it gave up on {page.name} without any fault, saying {quoted(said.text)}. If that "
                "is how it succeeds, name it with --done; if it needs another page, give one"
            ).named("gave-up")
        self._device.endings = endings
        where = f"in {self.output_name}" if self.output_name else "on the serial line"
        say(f"a clean run of {page.name} gave {len(output)} bytes {where}: {quoted(output)}")
        if last:
            say(
                f"it ended with {quoted(last.text)}, which counts as success; --done overrides that"
            )
        elif not settings.done:
            say("it has no last message, so it counts as done when it falls quiet; see --done")
        chosen = echo if not settings.expect else None
        name = settings.expect or (chosen if chosen in ("reply", "copy") else "clean")
        expectation = make_expectation(name, self._context(), settings.folder)
        rules = SketchRules(endings, expectation, self.output_name)
        if isinstance(expectation, CleanRun):
            if settings.done and not run.watch.done:
                raise FirmwareError(
                    f"it never printed {settings.done!r} (--done), although there was no fault"
                ).named("hang")
            expectation.holds_page = chosen == "contains"
            try:
                expectation.vouch_for(page)
            except UsageError as error:
                raise UsageError(f"{error}{self._where_else(run)}") from error
        if not settings.expect:
            say(f"{_CHOICES[chosen]}; --expect overrides that")
        return rules

    def _context(self) -> Context:
        is_serial, image = self.output_name is None, self._device.image()
        return Context(
            self._clean_run, self._console.announce, is_serial, self._settings.ignore, image
        )

    def _run_cleanly(self, page: SavedPage, delay: float) -> bytes:
        case = delayed(page, delay)
        with sparing_quirks(self._device.board):
            run = self._run(case, case.plan(), Observation())
        watch = run.watch
        has_ended = watch.done or not self._device.endings.knows_done
        if watch.crash or watch.is_flooding or watch.gave_up or watch.complaint or not has_ended:
            raise CannotJudge(f"the clean run of {page.name} does not succeed")
        return self._output_of(run)

    def _where_else(self, run: SketchRun) -> str:
        files = ", ".join(f"{name} ({len(content)} bytes)" for name, content in run.files.items())
        if not self.output_name:
            return f". The card holds {files}; name one with --output card:NAME" if files else ""
        return f". The card holds {files or 'no new file'}; a file shows only once it is closed"

    def _no_request(self, run: SketchRun) -> RigError:
        watch, board = run.watch, self._device.board
        if refusals := [each.refusal for each in watch.exchanges if each.refusal]:
            request = quoted(watch.exchanges[0].request)
            return FirmwareError(f"the server refused its request {request}: {refusals[0]}")
        problem = f"no request came from the sketch within {watch.now:.0f} s"
        if struck := struck_quirks(board):
            return BenchError(
                f"{problem}; the likely cause is the quirk {', '.join(sorted(struck))}"
            )
        if isinstance(board, HardwareFaults):
            return UsageError(
                f"{problem}. If it waits for a line, a button or a file, give --send, --pin or "
                "--card-file; if it starts late, a longer --patience"
            )
        host, port = self._server.fix_address()
        return BenchError(
            f"{problem}. It must connect to {host}, port {port}: make it call "
            "client.connect(TAGRIG_HOST, TAGRIG_PORT), which the rig defines for the build. Check "
            "also the cable, the firewall (--http-port) and the board's own address"
        )


def _reply_of(run: SketchRun, outcome: Passing | None, page_size: int) -> Reply:
    """What firmware that speaks the protocol would have reported."""
    watch = run.watch
    if not watch.exchanges:
        return Reply("gave_up" if outcome else None, attempts=0)
    end = said.time if (said := last_word(watch)) else watch.last_work
    first, last = watch.exchanges[0], watch.exchanges[-1]
    reply = Reply(
        None, last.status, attempts=last.attempt, board_time=max(end - first.requested_at, 0)
    )
    if outcome != "right":
        return replace(reply, status="gave_up" if outcome else "ok" if watch.done else None)
    started = first.writes[0].time if first.writes else first.requested_at
    return replace(reply, status="ok", body_bytes=page_size, transfer_time=max(end - started, 0))
