"""Why an output is wrong. A bug is named only if playing it gives exactly that output."""

from rig.causes.models import common_prefix, skipped
from rig.causes.search import UNKNOWN, cause_in_reply, likely_cause
from rig.causes.trial import Cause

__all__ = ["UNKNOWN", "Cause", "cause_in_reply", "common_prefix", "likely_cause", "skipped"]
