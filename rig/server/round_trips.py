"""A far server can send one window of the client's in each round trip."""

from collections.abc import Iterable, Iterator

from rig.server.step import Step


def in_round_trips(
    steps: Iterable[Step], first: int, round_trip: float, window: int
) -> Iterator[Step]:
    """`first` is the offset at which the body starts."""
    # One round trip opens the connection, and one brings the answer.
    yield Step("latency", 2 * round_trip, first)
    offset, room, spent = first, window, 0.0
    for step in steps:
        if not step.data:
            # Until the first byte is sent, no acknowledgement is on its way.
            spent += step.wait if room < window else 0
            yield step
        is_body = step.offset > offset
        for start, end in _pieces(len(step.data), room, window):
            wait = step.wait * (end - start) / len(step.data)
            spent += wait if room < window else 0
            if not room:
                if spent < round_trip:
                    yield Step("latency", round_trip - spent, offset)
                room, spent = window, 0.0
            room -= end - start
            offset += (end - start) * is_body
            yield Step(step.event, wait, offset, step.data[start:end])


def _pieces(size: int, room: int, window: int) -> Iterator[tuple[int, int]]:
    """A write is cut wherever it fills the window."""
    start, end = 0, room or window
    while start < size:
        yield start, min(end, size)
        start, end = end, end + window
