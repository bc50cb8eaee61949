"""From many rows to a short list of bugs, each with its line, held against a baseline."""

from rig.findings.model import Finding, Review, SourceLine
from rig.findings.reviewing import review, update_baseline

__all__ = ["Finding", "Review", "SourceLine", "review", "update_baseline"]
