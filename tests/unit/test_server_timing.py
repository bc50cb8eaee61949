"""Playback on a clock that jumps instead of waiting."""

import asyncio
import contextlib
import math
import socket
from itertools import pairwise
from types import SimpleNamespace

import pytest

from rig.server import Exchange, make_plan, parse_fault
from rig.server.board_time import BoardLoop
from rig.server.connection import HalfClosingConnection
from rig.server.faults.interruptions import DRAIN_GAP
from rig.server.lock_step import BoardSide, Step
from rig.server.playback import Playback
from rig.server.request import Request
from rig.server.sending import Pace


class Client:
    """Stands in for a connection whose peer takes `speed` bytes a second."""

    window = 2048

    def __init__(self, speed=1e12):
        self.speed, self.written, self.writes, self.ending = speed, 0, [], None

    @property
    def acknowledged(self):
        return min(self.written, int((now() + 1e-6) * self.speed))

    async def wait_until_acknowledged(self, count):
        while self.acknowledged < count:
            await asyncio.sleep(0.1)

    def write(self, data):
        self.written += len(data)
        self.writes.append((now(), len(data)))

    def close(self):
        self.ending = now(), self.written - self.acknowledged

    reset = close


def now():
    return asyncio.get_running_loop().time()


def run(coroutine):
    with contextlib.closing(BoardLoop(lambda until, _: Step(until), {})) as loop:
        return loop.run_until_complete(coroutine)


async def play(client, size, rate=None, faults="", refuse=None):
    plan = make_plan(bytes(size), rate=rate, faults=map(parse_fault, faults.split()))
    await Playback(plan, refuse).answer(client, Request(), Exchange(0), "host")
    return client


@pytest.mark.parametrize("rate", [10, 333, 20_000, 1_000_000])
def test_the_rate_is_kept(rate):
    assert run(play(Client(), 5 * rate, rate)).writes[-1][0] == pytest.approx(5)


def test_a_stall_is_not_made_up_for():
    times = [time for time, _ in run(play(Client(), 4, 10, "stall@2:60s")).writes[1:]]
    assert times == pytest.approx([0.1, 0.2, 60.3, 60.4])


def test_lost_time_is_made_up_without_a_burst():
    times = [0.0]
    pace = Pace(lambda: times[-1])
    for number in range(100):
        times.append(times[-1] + pace.delay(0.01) + (0.3 if number == 10 else 0.001))
    assert min(after - before for before, after in pairwise(times)) > 0.003
    assert times[-1] == pytest.approx(1.001)


def test_a_cut_waits_for_a_slow_client():
    _, unacknowledged = run(play(Client(speed=100), 9000, faults="reset@8000")).ending
    assert unacknowledged == 0


def test_a_cut_does_not_wait_for_ever():
    time, _ = run(play(Client(speed=0), 9000, faults="reset@8000")).ending
    assert time == pytest.approx(30 + DRAIN_GAP)


def test_refusing_starts_before_the_cut_and_is_timed_from_it():
    calls = []
    run(play(Client(), 9, None, "reset@5 refuse:3s/2", lambda time: calls.append((now(), time))))
    assert calls == [(0, math.inf), (DRAIN_GAP, 3)]


def test_a_download_that_never_waits_lets_others_in():
    async def two_at_once():
        first, second = Client(), Client()
        task = asyncio.create_task(play(first, 1_000_000))
        await play(second, 1)
        written = first.written
        await task
        return written

    assert run(two_at_once()) < 100_000


@pytest.mark.parametrize(("fin_after", "ends_after"), [(0, 61), (1, 1)])
def test_a_silent_connection_is_dropped_after_a_fin(fin_after, ends_after):
    async def lifetime(accepted):
        connection = HalfClosingConnection(asyncio.Protocol(), {})
        await asyncio.get_running_loop().connect_accepted_socket(lambda: connection, accepted)
        connection.data_received(b"request")
        await asyncio.sleep(fin_after)
        connection.eof_received()
        while not connection.has_ended:
            await asyncio.sleep(0.1)
        return now()

    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()),
    ):
        assert run(lifetime(server.accept()[0])) == pytest.approx(ends_after, abs=0.2)


def test_a_connection_is_forgotten_once_both_sides_are_done_with_it():
    def connection(is_lost):
        sides = {"unsent": 0, "written": 0, "has_ended": True, "wake_at": None}
        return SimpleNamespace(is_lost=is_lost, note=lambda _: None, **sides)

    connections = {1: connection(True), 2: connection(True), 3: connection(False)}
    listed = {2: BoardSide(0, 0, False)}
    with contextlib.closing(BoardLoop(lambda until, _: Step(until, listed), connections)) as loop:
        loop.run_until_complete(asyncio.sleep(1))
    assert connections.keys() == {2, 3}
