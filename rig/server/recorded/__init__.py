"""Replies that a real server once gave, and the plan that gives them again."""

from rig.server.recorded.parsing import ReplyParser
from rig.server.recorded.plan import RecordedPlan
from rig.server.recorded.recording import Recording
from rig.server.recorded.reply import Packet, RecordedReply

__all__ = ["Packet", "RecordedPlan", "RecordedReply", "Recording", "ReplyParser"]
