"""What the server's record allows a client of which no retry rules are known."""

from collections.abc import Sequence

from rig.check.expectations import CannotJudge
from rig.server import Exchange

_WITH_PAGE = (200, 204, 206)


def delivered_bodies(exchanges: Sequence[Exchange]) -> list[bytes]:
    """What a client may rightly take for the page; first, what it most likely did."""
    bodies = []
    for each in reversed(exchanges):
        if each.status in _WITH_PAGE:
            if each.looks_complete or _is_unframed_and_reset(each):
                bodies.append(each.page[: each.first] + each.body)
            bodies.append(each.page)
    return list(dict.fromkeys(bodies))


def excuse_unseen_reset(exchanges: Sequence[Exchange]) -> None:
    """For wrong output: a reset may have taken any part of the unread bytes with it."""
    if exchanges and _is_unframed_and_reset(exchanges[-1]):
        raise CannotJudge("the stock library cannot tell a reset from the end of such a reply")


def circumstances(exchanges: Sequence[Exchange]) -> str:
    """A clause to follow a claim of success, or nothing."""
    if not exchanges:
        return " without any request"
    last = exchanges[-1]
    if last.status not in _WITH_PAGE:
        return f" after HTTP {last.status}" if last.status else " after no HTTP reply"
    if not last.looks_complete and last.ending != "gone":
        return f" after a reply that broke off at byte {last.first + len(last.body)}"
    return ""


def _is_unframed_and_reset(exchange: Exchange) -> bool:
    response = exchange.response
    is_unframed = response and exchange.body and response.length is None and not response.is_chunked
    return bool(is_unframed) and exchange.ending == "reset"
