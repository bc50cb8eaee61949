"""What the board's own counts and the server's timeline add to a failure."""

from collections.abc import Sequence

from rig.drivers.base import Timeline
from rig.board.requests import Reply
from rig.server import Exchange


def on_counts(reply: Reply, body_size: int, file_size: int) -> list[str]:
    counts = (
        (reply.body_bytes, "body bytes, but the body", body_size),
        (reply.file_size, "bytes stored, but its card", file_size),
    )
    return [
        f"the board reports {reported} {what} has {true}{_wrapped(reported, true)}"
        for reported, what, true in counts
        if reported is not None and reported != true
    ]


def on_wrong_codes(reply: Reply, body_size: int, file_size: int, timeline: Timeline) -> list[str]:
    return [*on_counts(reply, body_size, file_size), *_on_last_retry(timeline)]


def on_error(reply: Reply, exchanges: Sequence[Exchange]) -> str:
    """A clause to append, or nothing."""
    last = exchanges[-1] if exchanges else None
    if last and last.refusal:
        return f"\n  note: the server refused the request: {last.refusal}"
    if reply.status == "cut" and last and last.looks_complete and last.ending == "done":
        return (
            "\n  note: the chip acknowledged the whole response before the server closed; "
            "was unread data dropped in CLOSE_WAIT?"
        )
    return ""


def _on_last_retry(timeline: Timeline) -> list[str]:
    if not timeline or timeline[0]["attempt"] == timeline[-1]["attempt"]:
        return []
    number = timeline[-1]["attempt"]
    last = (entry for entry in timeline if entry["attempt"] == number)
    earlier = (entry for entry in reversed(timeline) if entry["attempt"] != number)
    start = next((entry["offset"] for entry in last if entry["event"] == "head"), 0)
    delivered = next((entry["acked"] for entry in earlier if entry["acked"]), 0)
    how = f"resumed at byte {start}" if start else "started over"
    return [f"attempt {number} {how}, after {delivered} bytes had been delivered"]


def _wrapped(one: int, other: int) -> str:
    low, high = sorted((one, other))
    bits = next((bits for bits in (16, 8) if low == high % 2**bits), None)
    return f": a count kept in {bits} bits" if bits else ""
