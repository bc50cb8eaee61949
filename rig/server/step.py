"""One step of a response."""

from typing import NamedTuple

ENDINGS = ("reset", "close", "hang", "done")


class Step(NamedTuple):
    """Wait, then act. `offset` is how far the body has been written once the step is done.

    `head` and `write` send `data`, on a schedule that does not drift. The others first wait until
    all is acknowledged: the `ENDINGS` then end the response, and the rest only wait.
    `is_whole` tells that, after this step, a correct client believes it has the whole response.
    """

    event: str
    wait: float
    offset: int
    data: bytes = b""
    is_whole: bool = False
