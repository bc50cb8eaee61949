"""Why an output is wrong. A slip is named only if playing it gives exactly that output."""

from rig.causes.search import likely_cause, skipped

__all__ = ["likely_cause", "skipped"]
