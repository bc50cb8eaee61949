"""The `recording` of a `.case` file. Each character of its text stands for one byte."""

from typing import Any

from rig.server.faults.values import LONGEST_TIME
from rig.server.recorded import Packet, RecordedReply, Recording


def recording_to_json(recording: Recording) -> list[dict[str, object]]:
    return [
        {
            "packets": [
                {"wait": wait, "data": data.decode("latin-1")} for wait, data in reply.packets
            ],
            "ending": reply.ending,
            "ending_wait": reply.ending_wait,
        }
        for reply in recording.replies
    ]


def recording_from_json(replies: list[Any]) -> Recording:
    return Recording(tuple(map(_reply_of, replies)))


def _reply_of(reply: Any) -> RecordedReply:
    if not (isinstance(reply, dict) and isinstance(reply["packets"], list)):
        raise ValueError("its 'recording' is not a list of replies with 'packets'")
    if reply["ending"] not in ("close", "reset", "hang"):
        raise ValueError("a reply's 'ending' is none of close, reset and hang")
    packets = tuple(map(_packet_of, reply["packets"]))
    return RecordedReply(packets, reply["ending"], _seconds(reply["ending_wait"]))


def _packet_of(packet: Any) -> Packet:
    if not (isinstance(packet, dict) and isinstance(packet["data"], str) and packet["data"]):
        raise ValueError("a packet has no text as its 'data'")
    return Packet(_seconds(packet["wait"]), packet["data"].encode("latin-1"))


def _seconds(value: Any) -> float:
    if type(value) not in (int, float) or not 0 <= value <= LONGEST_TIME:
        raise ValueError(f"a wait of {value!r:.40} is not 0 to {LONGEST_TIME} seconds")
    return float(value)
