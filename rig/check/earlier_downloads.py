"""Finding the earlier downloads that a failure needs, so that its replay fails too."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from rig import causes
from rig.case import MAX_BEFORE, Case
from rig.errors import RigError


def with_earlier_downloads(
    case: Case, earlier: Sequence[Case], fails_afresh: Callable[[Case], bool]
) -> tuple[Case, str | None]:
    """The case behind as few of the last downloads as make it fail, and a note for the user."""
    most = min(len(earlier), MAX_BEFORE - len(case.before))
    counts = sorted({min(count, most) for count in (1, 2, 4, MAX_BEFORE)} - {0})
    try:
        with causes.skipped():
            if fails_afresh(case):
                return case, None
            for count in counts:
                longer = replace(case, before=(*earlier[-count:], *case.before), saved_as=None)
                if fails_afresh(longer):
                    what = "the download" if count == 1 else f"the {count} downloads"
                    return longer, f"alone it passes; the replay includes {what} before it"
    except RigError as error:
        return case, f"it could not be tried again on a fresh board: {error}"
    return case, (
        f"on a fresh board it passed, also behind the last {most} downloads, so the replay may "
        "pass: look for state that builds up, or for a race"
    )
