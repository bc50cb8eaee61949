"""The outcome of one run of a sketch, from what it said, stored and was sent."""

from dataclasses import dataclass

from rig.check.claims import Endings
from rig.drivers.watch import Message, SketchWatch
from rig.case import Case
from rig.check.deliveries import circumstances, delivered_bodies, excuse_unseen_reset
from rig.check.expectations import CannotJudge, Delivery, Expectation, WrongOutput, delivery_of
from rig.outputs.differences import quoted
from rig.check.judge import Passing
from rig.check.sketch_output import SketchRun
from rig.errors import FirmwareError


@dataclass(frozen=True)
class SketchRules:
    endings: Endings
    expectation: Expectation
    # The output's file on the card; None for the serial line.
    output_name: str | None

    def outcome(self, case: Case, run: SketchRun) -> Passing:
        """`wrong`, `hang` and `crash` are raised."""
        watch, endings = run.watch, self.endings
        check_alive(watch)
        if watch.gave_up:
            return "gave-up"
        # A text that the user has named is a claim of success, whatever else was said.
        has_complained = watch.complaint and not (watch.done and endings.done_text)
        has_let_go = watch.has_closed or not endings.closes_connection
        has_ended = watch.done or (watch.has_closed if endings.knows_done else has_let_go)
        if has_ended and (watch.done or not endings.done_text) and self._is_right(case, run):
            return "right"
        if has_complained or (not watch.done and self._has_excused_itself(watch)):
            return "gave-up"
        has_stored = run.has_stored(self.output_name, endings.own_words)
        if not watch.done and not has_stored and (has_ended or watch.stop == "retries"):
            return "gave-up"
        if watch.done or (has_ended and not endings.knows_done):
            raise self._wrong(case, run)
        raise FirmwareError(self._no_end(run)).named("hang")

    def _is_right(self, case: Case, run: SketchRun) -> bool:
        try:
            return any(
                self.expectation.accepts(delivery, output)
                for delivery in _deliveries(case, run)
                for output in run.outputs(self.output_name)
            )
        except CannotJudge:
            # Only a claim of success needs the right output to be known.
            if run.watch.done:
                raise
            return False

    def _has_excused_itself(self, watch: SketchWatch) -> bool:
        """Its last word is one that a clean run does not have, and it has not gone on waiting."""
        if self.endings.gave_up_text or not watch.messages:
            return False
        is_waiting = not watch.has_closed and (watch.sees_inside or _is_open(watch))
        return self.endings.is_unusual(watch.messages[-1].text) and not is_waiting

    def _wrong(self, case: Case, run: SketchRun) -> Exception:
        watch = run.watch
        excuse_unseen_reset(watch.exchanges)
        claim = f"it printed {quoted(watch.done.text)}" if watch.done else "it ended as usual"
        claim += circumstances(watch.exchanges)
        try:
            self.expectation.check(_deliveries(case, run)[0], run.outputs(self.output_name)[-1])
        except WrongOutput as wrong:
            joint = ":\n" if wrong.mismatch else ", but "
            return WrongOutput(f"{claim}{joint}{wrong}", wrong.mismatch)
        raise AssertionError("an expectation must reject what it does not accept")

    def _no_end(self, run: SketchRun) -> str:
        watch = run.watch
        if watch.stop == "retries":
            return f"it never ends: it was still asking after {len(watch.exchanges)} requests"
        if watch.stop == "halt":
            return "it stopped for good with a part of the output, and without a word"
        text = f"it never ends: {watch.stuck:.0f} s after the server's last act"
        if watch.sees_inside and not watch.has_closed:
            return f"{text} it still holds the connection, and has not said how it fared"
        advice = "" if self.endings.gave_up_text else "; if it has given up, make it say so"
        return f"{text} it has not said how it fared{advice}"


def check_alive(watch: SketchWatch) -> None:
    """Raise what is a failure whatever the sketch has said or stored."""
    if watch.crash:
        raise FirmwareError(f"it crashed after {watch.now:.2f} s: {watch.crash}").named("crash")
    if watch.is_flooding:
        writes = any(event.kind == "card-write" for event in watch.events[-20:])
        doing = "writing to the card" if writes else "printing"
        raise FirmwareError(
            f"its output has no end: {watch.stuck:.0f} s after the server's last act "
            f"it is still {doing}"
        ).named("hang")


def last_word(watch: SketchWatch) -> Message | None:
    return watch.gave_up or watch.complaint or watch.done


def _deliveries(case: Case, run: SketchRun) -> list[Delivery]:
    exchanges = run.watch.exchanges
    bodies = delivered_bodies(exchanges) or [case.page.body]
    return [delivery_of(case, body, exchanges) for body in bodies]


def _is_open(watch: SketchWatch) -> bool:
    return bool(watch.exchanges) and watch.exchanges[-1].ending in (None, "hang")
