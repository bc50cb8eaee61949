"""One step of a response."""

from typing import NamedTuple

ENDINGS = ("reset", "close", "hang", "done")
# A shorter `pause` is left out of the timeline.
NOTABLE_PAUSE = 0.1


class Step(NamedTuple):
    """Wait, then act. `offset` is how far the body has been written once the step is done.

    `head` and `write` send `data`, and `pause` nothing, on a schedule that does not drift. The
    others first wait until all is acknowledged: then the `ENDINGS` end the response.
    `is_whole` tells that, after this step, a correct client believes it has the whole response.
    """

    event: str
    wait: float
    offset: int
    data: bytes = b""
    is_whole: bool = False
