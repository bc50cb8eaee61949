"""`reply`: the output contains all that the server sent, headers too."""

from rig.causes import Cause, cause_in_reply
from rig.check.expectations.base import Delivery, WrongOutput
from rig.outputs.differences import without_ignored
from rig.check.expectations.exact import Exact

# The largest receive buffer of an Ethernet chip.
_RING = 16384


class WholeReply(Exact):
    source = "the server's reply"

    def expected(self, delivery: Delivery) -> bytes:
        if not delivery.exchanges:
            return delivery.page.body
        last = delivery.exchanges[-1]
        # A reset may take with it what the chip held and the firmware had not yet read.
        return bytes(last.sent[:-_RING] if last.ending == "reset" else last.sent)

    def accepts(self, delivery: Delivery, output: bytes) -> bool:
        if _was_left_early(delivery):
            return False
        ignore = self._context.ignore
        return without_ignored(self.expected(delivery), ignore) in without_ignored(output, ignore)

    def explain(self, delivery: Delivery, expected: bytes, output: bytes) -> WrongOutput:
        if not _was_left_early(delivery):
            return super().explain(delivery, expected, output)
        last = delivery.exchanges[-1]
        text = f"it left after {len(last.body)} of the page's {len(last.page)} bytes"
        cause = self.cause(delivery, output)
        return WrongOutput(f"{text}\n  likely cause: {cause}" if cause else text)

    def cause(self, delivery: Delivery, output: bytes) -> Cause | None:
        return cause_in_reply(delivery.exchanges[-1], output) if delivery.exchanges else None


def _was_left_early(delivery: Delivery) -> bool:
    return any(
        each.ending == "gone" and not each.looks_complete for each in delivery.exchanges[-1:]
    )
