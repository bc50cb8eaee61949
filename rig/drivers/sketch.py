"""Any sketch, unmodified: each run starts it afresh, and watches what it does."""

import contextlib
import math
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from rig.board.base import (
    BoardTime,
    CardAccess,
    HardwareFaults,
    Inspectable,
    coming_quirks,
    with_quirks,
)
from rig.board.inputs import Inputs, pin_levels, typed_lines
from rig.board.protocol import wall_limit
from rig.build.firmware import Firmware
from rig.build.images import flash_contents
from rig.case import Case, folder_name
from rig.drivers.base import Driver, Setup, Waiting
from rig.drivers.parts import IsEnough, Parts
from rig.drivers.rounds import Rhythm
from rig.drivers.run import Run, Stop
from rig.drivers.watch import SketchWatch
from rig.errors import BenchError, FirmwareError, RigError, UsageError
from rig.paths import cache_folder
from rig.server import allowed_outcomes
from rig.server.lock_step import BoardEvent
from rig.server.running import Serving
from rig.virtual.quirks import Quirks, describes_the_hardware

# After each reset the stock library takes the same source port, and the server's port is fixed.
TIME_WAIT = 62.0
_UNDER_WAY, _LONGEST_EXPLORING = 0.06, 45.0


class SketchDriver(Driver):
    starts_afresh = True

    def __init__(self, setup: Setup, firmware: Firmware) -> None:
        self._setup, self._board, settings = setup, setup.board, setup.settings
        # Also with --no-flash: the image tells the sketch's own words from the page's.
        self.firmware, self._image = firmware, flash_contents(firmware.image)
        pins = tuple(level for text in settings.pin for level in pin_levels(text))
        self.inputs = Inputs(tuple(typed_lines(settings.send)), pins, settings.card_file)
        files = [name.removeprefix("card:") for name in settings.output]
        setup.hardware.own([*files, *(path.name for path in settings.card_file)])
        self._has_asked = False

    def run(self, case: Case, waiting: Waiting, is_control: bool = False) -> Run:
        board, inputs = self._board, self.inputs
        if case.second_start and isinstance(board, CardAccess):
            self.run(
                Case(case.page, routes=case.routes), replace(waiting, rounds=1, most_rounds=1), True
            )
            inputs = replace(inputs, keeps_card=True)
        with contextlib.ExitStack() as quirks:
            if is_control and isinstance(board, HardwareFaults):
                kept = filter(describes_the_hardware, board.coming_quirks())
                quirks.enter_context(board.only_quirks(tuple(kept)))
                quirks.enter_context(board.sparing_quirks())
            quirks.enter_context(with_quirks(board, case.quirks))
            run = self._run(case, waiting, inputs)
        is_open = case.plan().behaviour(1)[0].refusal_time is None
        if is_open and not run.exchanges and not isinstance(board, BoardTime):
            # A check comes after control runs that had their requests, also if those were cached.
            self._has_asked |= not is_control
            run = self._run_again(case, waiting)
        is_silent = not (run.exchanges or run.error or run.stop == "crash")
        if (
            is_control
            and is_open
            and is_silent
            and not any(e.kind in ("mistake", "reset") for e in run.events)
        ):
            run = replace(run, error=self._no_request(run))
        if run.exchanges and not isinstance(board, BoardTime):
            self._note_request()
        return run

    def run_in_parts(
        self,
        case: Case,
        waiting: Waiting,
        rhythm: Rhythm,
        is_enough: IsEnough,
        take: Callable[[Run], bool],
    ) -> None:
        """One power-on, of which only one part is held at a time. `take` says if that is all."""
        setup, board, inputs = self._setup, self._board, self.inputs
        patience, sees_inside = setup.settings.patience, isinstance(board, Inspectable)
        watch = SketchWatch(waiting, patience, inputs.last_time, sees_inside, self._image)
        if not isinstance(board, BoardTime):
            # Nothing tells a first request that is lost from a sketch that does not recover.
            self._await_free_port()
        with with_quirks(board, case.quirks):
            outages = Quirks(coming_quirks(board)).get("outage")
            parts = Parts(case, rhythm, outages, watch, is_enough)
            try:
                with board.start_sketch(setup.serve(None), case.plan(), inputs) as sketch:
                    while True:
                        sketch.run(parts.step)
                        part = parts.finish(self._recorded(case, watch, sketch.serving))
                        if take(part) or parts.is_last:
                            break
                        del sketch.serving.exchanges[: len(part.exchanges) - 1]
                        sketch.serving.timeline.clear()
                        watch.go_on(part.end, len(part.exchanges) - 1)
            except (FirmwareError, BenchError) as error:
                take(Run(case, events=tuple(watch.events), end=watch.now, error=error))
        if not isinstance(board, BoardTime):
            self._note_request()

    @property
    def _request_mark(self) -> Path:
        """Its time is that of the board's last request, also one to an earlier command."""
        return cache_folder("requests") / folder_name(self._board.identity)

    def _note_request(self) -> None:
        self._has_asked = True
        self._request_mark.touch()

    def _await_free_port(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            left = self._request_mark.stat().st_mtime + TIME_WAIT - time.time()
            time.sleep(min(max(left, 0), TIME_WAIT))

    def _run_again(self, case: Case, waiting: Waiting) -> Run:
        """The plan has had no say yet, so the silence is the network's and not the sketch's."""
        self._setup.console.announce("no request came; the server may remember the last connection")
        self._setup.allow(wall_limit(TIME_WAIT))
        self._await_free_port()
        if (run := self._run(case, waiting, self.inputs)).exchanges or not self._has_asked:
            return run
        error = BenchError(
            "no request came from the sketch in two tries, although earlier ones did; check "
            "the cable, and whether the sketch connects before the link is up"
        )
        return replace(run, error=error.about("no-request"))

    def _run(self, case: Case, waiting: Waiting, inputs: Inputs) -> Run:
        setup, board, plan = self._setup, self._board, case.plan()
        patience, sees_inside = setup.settings.patience, isinstance(board, Inspectable)
        quirks = board.coming_quirks() if isinstance(board, HardwareFaults) else ()
        calm_from = max(inputs.last_time, Quirks(quirks).last_outage_end)
        watch = SketchWatch(waiting, patience, calm_from, sees_inside, self._image)
        each_round = allowed_outcomes(plan, case.policy).time_limit + patience + waiting.period
        start = calm_from + waiting.first_request + waiting.linger
        setup.allow(wall_limit(start + waiting.rounds * each_round))
        self._with_branches(Run(case))
        deadline = time.monotonic() + _LONGEST_EXPLORING if waiting.opener is None else math.inf

        def step(*news: Any) -> Stop | None:
            # An hour of board time is cheap only while the sketch is idle.
            if not watch.step(*news) and watch.waited > patience and time.monotonic() > deadline:
                watch.stop = "finished"
                setup.console.announce(
                    f"the sketch is never idle, so the rig has waited only {watch.waited:.0f} s "
                    "for its next request; a longer --patience waits longer"
                )
            return watch.stop

        try:
            serving = board.run_sketch(setup.serve(None), plan, inputs, step)
        except (FirmwareError, BenchError) as error:
            return Run(case, events=tuple(watch.events), end=watch.now, error=error)
        return self._with_branches(self._recorded(case, watch, serving))

    def _recorded(self, case: Case, watch: SketchWatch, serving: Serving) -> Run:
        setup, board = self._setup, self._board
        exchanges, end = list(serving.exchanges), watch.now
        if watch.surplus and watch.surplus.answered_at is not None:
            exchanges, end = (
                exchanges[: exchanges.index(watch.surplus) + 1],
                watch.surplus.answered_at,
            )
        events = sorted((e for e in watch.events if e.time <= end), key=lambda event: event.time)
        if watch.stop in ("finished", "patience"):
            events = _without_a_line_under_way(events, end)
        has_ended = watch.stop in ("finished", "halt")
        hardware = replace(setup.hardware.look(), damage=setup.hardware.audit_card(has_ended))
        polled_at = input_read_at = None
        if isinstance(board, Inspectable):
            polled_at, input_read_at = (watch.now - each for each in board.time_since_polls())
        return Run(
            case,
            tuple(exchanges),
            tuple(events),
            watch.stop or "finished",
            end,
            watch.waited,
            watch.holds_connection,
            isinstance(board, Inspectable),
            isinstance(board, Inspectable) and board.reads_analog_inputs(),
            polled_at,
            input_read_at,
            hardware=hardware,
            warnings=(*serving.warnings, *setup.hardware.take_warnings()),
            timeline=list(serving.timeline),
        )

    def _no_request(self, run: Run) -> RigError:
        wait = "" if run.stop == "halt" else f" within {run.end:.0f} s"
        problem = f"no request came from the sketch{wait}"
        if isinstance(self._board, Inspectable):
            name, sentence, place = self._board.why_no_request()
            text = "\n".join(filter(None, (f"{problem}. {sentence}", place)))
            return UsageError(text).about(name)
        host, port = self._setup.serve(None).fix_address()
        if self._board.fixed_address:
            advice = (
                "With a fixed address it starts at once, and a real link comes up seconds after a "
                "reset: make it wait, or try again"
            )
        else:
            advice = "Check that it gets an address"
        return BenchError(
            f"{problem}. {advice}. It must connect to {host}, port {port}, as "
            "client.connect(TAGRIG_HOST, TAGRIG_PORT) does. Check also the cable and the firewall "
            "(--http-port)"
        ).about("no-request")


def _without_a_line_under_way(events: list[BoardEvent], end: float) -> list[BoardEvent]:
    """Half a message that the end of the run has cut off would pass for another message."""
    cut: set[int] = set()
    for place in reversed(range(len(events))):
        if (event := events[place]).kind == "serial":
            if event.data.endswith(b"\n") or event.time < end - _UNDER_WAY * (len(cut) + 1):
                break
            cut.add(place)
    return [event for place, event in enumerate(events) if place not in cut]
