"""Expectations that know the right output to the byte."""

from abc import abstractmethod
from dataclasses import replace

from rig.causes import UNKNOWN, Cause, likely_cause
from rig.check.expectations.base import Delivery, Expectation, WrongOutput
from rig.outputs.differences import describe_difference, without_ignored
from rig.check.expectations.serial_output import without_messages


class Exact(Expectation):
    """On a serial line the right bytes may stand among other prints."""

    # For messages: "the output differs from ..."
    source: str

    @abstractmethod
    def expected(self, delivery: Delivery) -> bytes: ...

    def explain(self, delivery: Delivery, expected: bytes, output: bytes) -> WrongOutput:
        text = describe_difference(self.source, expected, output)
        return WrongOutput(f"{text}\n  likely cause: {self.cause(delivery, output) or UNKNOWN}")

    def cause(self, delivery: Delivery, output: bytes) -> Cause | None:
        def transform(body: bytes) -> bytes:
            expected = self.expected(replace(delivery, page=delivery.page.with_body(body)))
            return without_ignored(expected, self._context.ignore)

        return likely_cause(delivery.exchanges, delivery.page.body, output, transform)

    def size(self, delivery: Delivery) -> int:
        return len(self.expected(delivery))

    def accepts(self, delivery: Delivery, output: bytes) -> bool:
        expected, output = self._compared(delivery, output)
        return expected in output if self._context.is_serial else expected == output

    def check(self, delivery: Delivery, output: bytes) -> None:
        if not self.accepts(delivery, output):
            expected, output = self._compared(delivery, output)
            if self._context.is_serial:
                output = without_messages(output, expected, self._context.image)
            raise self.explain(delivery, expected, output)

    def _compared(self, delivery: Delivery, output: bytes) -> tuple[bytes, bytes]:
        ignore = self._context.ignore
        return without_ignored(self.expected(delivery), ignore), without_ignored(output, ignore)
