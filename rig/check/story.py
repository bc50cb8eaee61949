"""A short story of one download: what the server and the firmware did, merged by time."""

from collections.abc import Iterator, Sequence

from rig.drivers.rounds import Round
from rig.drivers.run import Run
from rig.outputs.differences import quoted
from rig.outputs.lines import whole_lines
from rig.server import Exchange

_LAST_PRINTS, _FIRST_LINES, _LAST_LINES = 5, 6, 14
_WHOLE_REQUEST = 240
# Seconds before a round in which its lookup and its connection lie.
_LEAD = 0.3
_ENDINGS = {
    "done": "ended the reply and closed",
    "close": "closed early",
    "reset": "reset the connection",
    "hang": "fell silent for good",
    "gone": "saw the board leave",
}
_PAUSES = {
    "stall": "paused",
    "delay": "waited before its reply",
    "refuse": "refused connections",
    "latency": "waited a round trip",
    "loss": "sent a lost packet again",
}
_BOARD_EVENTS = {
    "dns": "looked up {}",
    "connect": "connected to {}",
    "refused": "was refused",
    "close": "closed its socket",
    "reset": "reset itself",
    "crash": "crashed: {}",
    "display": "showed {}",
}
Line = tuple[float, str, str]


def story_of(run: Run, round: Round | None, final_state: Sequence[str]) -> tuple[str, ...]:
    """Of a run with several rounds, it tells the one that the verdict rests on."""
    start = round.began - _LEAD if round and round.number > 1 else 0.0
    end = round.end - 0.001 if round and round.is_followed else float("inf")
    lines = sorted([*_board_lines(run, start, end), *_server_lines(run)], key=lambda line: line[0])
    lines = [line for line in lines if start <= line[0] <= end]
    told = [f"{time:9.3f} s  {who:<6}  {what}" for time, who, what in lines]
    if (left_out := len(told) - _FIRST_LINES - _LAST_LINES) > 1:
        told[_FIRST_LINES:-_LAST_LINES] = [f"{'...':>9}    {left_out} more"]
    for state in final_state if end == float("inf") else ():
        first, *others = state.splitlines()
        told += [f"{'then':>9}    board   {first}", *(" " * 21 + line for line in others)]
    return tuple(told)


def _server_lines(run: Run) -> Iterator[Line]:
    previous = None
    for exchange in run.exchanges:
        request = "the same again" if exchange.request == previous else _request(exchange)
        previous = exchange.request
        yield exchange.requested_at, "server", f"got {request}"
        if exchange.refusal:
            time = exchange.ended_at or exchange.requested_at
            yield time, "server", f"refused that request: {exchange.refusal}"
            continue
        if exchange.writes:
            answer = f"HTTP {exchange.status}" if exchange.status else "something that is not HTTP"
            yield exchange.writes[0].time, "server", f"answered {answer}"
        if exchange.ending and exchange.ended_at is not None:
            time = (
                _left_at(run, exchange.ended_at) if exchange.ending == "gone" else exchange.ended_at
            )
            yield time, "server", f"{_ENDINGS[exchange.ending]}{_sent(exchange)}"
    for entry in run.timeline:
        if pause := _PAUSES.get(entry["event"]):
            where = f" at byte {entry['offset']}" if entry["event"] == "stall" else ""
            # The timeline rounds its times, which must not put a pause before its request.
            yield entry["time"] + 1e-6, "server", pause + where


def _left_at(run: Run, seen: float) -> float:
    """The server's clock may lag the board's by a step, and the effect must follow its cause."""
    closes = (event.time for event in run.events if event.kind == "close")
    return max([seen, *(time for time in closes if time < seen + 0.002)])


def _request(exchange: Exchange) -> str:
    return quoted(exchange.request.rstrip(b"\r\n"), _WHOLE_REQUEST)


def _sent(exchange: Exchange) -> str:
    if exchange.status not in (200, 206):
        return ""
    return f", at byte {exchange.first + len(exchange.body)} of {len(exchange.page)}"


def _board_lines(run: Run, start: float, end: float) -> Iterator[Line]:
    events = [event for event in run.events if start <= event.time <= end]
    for event in events:
        if form := _BOARD_EVENTS.get(event.kind):
            yield event.time, "board", form.format(quoted(event.data, 200).strip('"'))
    prints = whole_lines([(event.time, event.data) for event in events if event.kind == "serial"])
    lines = [(time, line.strip()) for time, line in prints if line.strip()]
    # A line that is printed again and again is told once.
    latest = {line: time for time, line in lines[-50 * _LAST_PRINTS :]}
    for line, time in sorted(latest.items(), key=lambda item: item[1])[-_LAST_PRINTS:]:
        yield time, "board", f"printed {quoted(line, 100)}"
