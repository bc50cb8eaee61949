"""A sketch on the virtual board, whose time passes only while somebody watches it."""

import asyncio
import contextlib
import math
import threading
from collections.abc import Iterator, Mapping, Sequence

from rig.board.base import TRANSMIT_BUFFER, RunningSketch, Watch
from rig.board.inputs import Inputs
from rig.board.link import Link
from rig.server import Exchange, Plan
from rig.server.lock_step import BoardEvent, ServerSide, Step
from rig.server.running import Server, Serving
from rig.virtual.board import VirtualBoard
from rig.virtual.devices.pins import PinChange, check_pin, pin_name

_BYTES_A_LOOK = 6
_LONGEST_READ = 0.01
# The server's loop must come round, to hear that it is to stop.
_IDLE_WAIT = 0.001


class SteppedSketch:
    """The `RunningSketch` of the virtual board. The server's thread takes the steps."""

    serving: Serving
    starts_at = 0.0

    def __init__(self, simulator: VirtualBoard) -> None:
        self._simulator, self._call = simulator, simulator.channel.call
        self._now, self._until = 0.0, math.inf
        self._watch: Watch | None = None
        self._is_running = False
        self._failure: Exception | None = None
        self._asked, self._over = threading.Event(), threading.Event()

    @contextlib.contextmanager
    def powered(self, server: Server, inputs: Inputs) -> Iterator[None]:
        pins = [PinChange(*level) for level in inputs.pins]
        with self._simulator.power_on(server.fix_address(), inputs.typed, pins) as self._stepper:
            yield

    @contextlib.contextmanager
    def served(self, server: Server, plan: Plan) -> Iterator[None]:
        with server.play(plan, self._step, any_path=True, before_reply=self._hold_reply) as serving:
            self.serving = serving
            yield

    def now(self) -> float:
        return self._now

    def write(self, data: bytes) -> None:
        self._call("send_serial", data)

    def hold_pin(self, pin: str, volts: float | None) -> None:
        check_pin(self._simulator.model, pin, volts)
        self._call("hold_pin", pin, volts)

    def pin_name(self, pin: str) -> str:
        return pin_name(self._simulator.model, check_pin(self._simulator.model, pin))

    def is_pin_high(self, pin: str) -> bool:
        return bool(self._call("is_pin_high", check_pin(self._simulator.model, pin)))

    def run(self, watch: Watch, until: float = math.inf) -> None:
        if not self._failure:
            self._watch, self._until = watch, until
            self._over.clear()
            self._asked.set()
            try:
                self._over.wait()
            finally:
                self._watch = None
        if self._failure:
            raise self._failure

    async def _hold_reply(self) -> None:
        for _ in range(math.ceil(TRANSMIT_BUFFER / _BYTES_A_LOOK)):
            baud, is_sending = self._call("serial_state")
            if not (baud and is_sending):
                return
            await asyncio.sleep(_BYTES_A_LOOK * 10 / baud)

    def _step(self, until: float | None, connections: Mapping[int, ServerSide]) -> Step:
        """A run begins and ends with a turn for the server, so the threads' pace does not count."""
        watch = self._watch
        if not self._is_running:
            self._is_running = self._asked.wait(_IDLE_WAIT)
        elif watch is None:
            self._end()
        else:
            try:
                return self._watched_step(watch, until, connections)
            except Exception as error:
                self._failure = error
                self._end()
                raise
        return Step(self._now)

    def _watched_step(
        self, watch: Watch, until: float | None, connections: Mapping[int, ServerSide]
    ) -> Step:
        if self._until < (math.inf if until is None else until):
            until = self._until
        step, serving = self._stepper(until, connections), self.serving
        self._now = step.now
        is_over = watch(step.now, step.events, serving.exchanges, serving.is_busy)
        if is_over or step.now >= self._until:
            self._watch = None
        return step

    def _end(self) -> None:
        self._is_running = False
        self._asked.clear()
        self._over.set()


class SteppedLink(Link):
    """A serial port on which board time passes only during a read, so that a dialogue repeats."""

    def __init__(self, simulator: VirtualBoard, sketch: RunningSketch) -> None:
        super().__init__(simulator.port)
        self._simulator, self._sketch, self.clock = simulator, sketch, sketch.now

    def write(self, data: bytes) -> None:
        self._sketch.write(data)

    def read(self) -> bytes:
        data = bytearray()

        def watch(
            now: float, events: Sequence[BoardEvent], exchanges: Sequence[Exchange], is_busy: bool
        ) -> bool:
            data.extend(b"".join(event.data for event in events if event.kind == "serial"))
            return bool(data)

        self._sketch.run(watch, self.clock() + _LONGEST_READ)
        return bytes(data)

    def _pulse_reset(self) -> None:
        self._simulator.reset()
