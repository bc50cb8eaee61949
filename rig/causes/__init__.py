"""Why an output is wrong. A slip is named only if playing it gives exactly that output."""

from rig.causes.budget import skipped
from rig.causes.opaque import cause_among_few
from rig.causes.search import UNKNOWN, cause_in_reply, likely_cause

__all__ = ["UNKNOWN", "cause_among_few", "cause_in_reply", "likely_cause", "skipped"]
