"""Expectations that know the right output to the byte."""

from abc import abstractmethod
from dataclasses import replace

from rig.causes import likely_cause
from rig.check.expectations.base import Delivery, Expectation, WrongOutput
from rig.check.expectations.byte_diff import describe_difference, without_ignored


class Exact(Expectation):
    """On a serial line the right bytes may stand among other prints."""

    # For messages: "the output differs from ..."
    source: str

    @abstractmethod
    def expected(self, delivery: Delivery) -> bytes: ...

    def explain(self, delivery: Delivery, expected: bytes, output: bytes) -> WrongOutput:
        text = describe_difference(self.source, expected, output)
        # A cause must explain every byte, which it cannot where some are dropped or foreign.
        if self._context.is_serial or self._context.ignore:
            return WrongOutput(text)

        def transform(body: bytes) -> bytes:
            return self.expected(replace(delivery, page=delivery.page.with_body(body)))

        is_copy = expected == delivery.page.body
        cause = likely_cause(
            delivery.exchanges, delivery.page.body, output, None if is_copy else transform
        )
        return WrongOutput(f"{text}\n  likely cause: {cause or 'none is known'}")

    def size(self, delivery: Delivery) -> int:
        return len(self.expected(delivery))

    def accepts(self, delivery: Delivery, output: bytes) -> bool:
        expected, output = self._compared(delivery, output)
        return expected in output if self._context.is_serial else expected == output

    def check(self, delivery: Delivery, output: bytes) -> None:
        if not self.accepts(delivery, output):
            expected, output = self._compared(delivery, output)
            if self._context.is_serial:
                output = output[_likely_start(expected, output) :]
            raise self.explain(delivery, expected, output)

    def _compared(self, delivery: Delivery, output: bytes) -> tuple[bytes, bytes]:
        ignore = self._context.ignore
        return without_ignored(self.expected(delivery), ignore), without_ignored(output, ignore)


def _likely_start(expected: bytes, output: bytes) -> int:
    places = (output.find(expected[:length]) for length in (64, 16, 4))
    return next((place for place in places if place >= 0), 0)
