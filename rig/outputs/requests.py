"""The request as an output: what a sketch uploads must be whole, and accepted."""

from collections.abc import Iterator, Sequence
from typing import Self

from rig.drivers.rounds import Round
from rig.outputs.base import Comparison, Context, Controls, Delivery, Output
from rig.outputs.differences import Difference
from rig.server import Exchange

_WITH_BODY = ("POST", "PUT", "PATCH")
# Enough of a reply to show that its status is 2xx.
_STATUS_LINE = len("HTTP/1.1 2")


class Uploads(Output):
    """A request with only a query is an upload if no other output follows the page."""

    name, label = "request", "the upload"
    is_verified = is_exact = True

    def __init__(self, targets: Sequence[str], has_body: bool) -> None:
        self._targets, self.has_body = targets, has_body

    @classmethod
    def find(cls, controls: Controls, context: Context, named: Sequence[str]) -> Iterator[Self]:
        replies = controls.clean[0].replies if controls.clean else {}
        requests = {target: each.parsed for target, each in replies.items() if each.parsed}
        if targets := [target for target, each in requests.items() if each.method in _WITH_BODY]:
            yield cls(targets, True)
        elif targets := [t for t, each in requests.items() if each.query or "request" in named]:
            yield cls(targets, False)

    def learn_page(self, controls: Controls) -> None:
        """Nothing of a request follows the page."""

    def shows_page(self, round: Round, is_later: bool) -> bool:
        return True

    def compare(self, round: Round, delivery: Delivery) -> Comparison:
        for target in self._targets:
            if not is_accepted(round.replies.get(target)):
                return Comparison("untouched", lambda: Difference("the server did not accept it"))
        return Comparison("expected", lambda: Difference("the server accepted it"))

    def content(self, round: Round) -> bytes | None:
        reply = round.replies.get(self._targets[0])
        return reading_in(reply) if reply else None

    def describe(self) -> str:
        return "must be well formed, and counts only after a 2xx"


def is_accepted(reply: Exchange | None) -> bool:
    """A sketch that does not wait for the answer has still delivered its reading."""
    if reply is None or not 200 <= (reply.status or 0) < 300:
        return False
    return len(reply.sent) >= _STATUS_LINE or reply.ending in (None, "gone")


def reading_in(exchange: Exchange) -> bytes:
    request = exchange.parsed
    return (request.body or request.query.encode("latin-1", "replace")) if request else b""
