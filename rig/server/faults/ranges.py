"""Servers that answer a request to resume wrongly, or in a way that few clients expect.

Each leaves a sign in its head, so a careful client never joins what does not fit.
"""

from rig.server.behaviour import Behaviour
from rig.server.faults.kind import Kind


class _RangeKind(Kind):
    is_lasting = True


class IgnoreRange(_RangeKind):
    example = "ignore-range"
    weight = 2
    is_ordinary = True

    def apply(self, behaviour: Behaviour) -> None:
        behaviour.honours_range = False


class IgnoreIfRange(_RangeKind):
    example = "ignore-if-range"
    weight = 3

    def apply(self, behaviour: Behaviour) -> None:
        behaviour.honours_if_range = False


class RangeFromZero(_RangeKind):
    example = "range-from-zero"

    def apply(self, behaviour: Behaviour) -> None:
        behaviour.range_edits.append(self._edit)

    def _edit(self, part: range) -> range:
        return range(part.stop)


class ShortRange(_RangeKind):
    """Caches and media servers send only so much at a time."""

    example = "short-range"

    def apply(self, behaviour: Behaviour) -> None:
        behaviour.range_edits.append(self._edit)
        behaviour.resume_edges += (len(behaviour.page) - 1,)

    def _edit(self, part: range) -> range:
        return part[: (len(part) + 1) // 2]


class BareRange(_RangeKind):
    """A date is kept: a client may do without it, and could then not notice a change."""

    example = "bare-range"

    def apply(self, behaviour: Behaviour) -> None:
        behaviour.repeats_etag = False
