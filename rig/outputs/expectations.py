"""`codes`: the output is the page's tag codes."""

from functools import lru_cache

from rig.causes.models import common_prefix
from rig.check.expectations.base import Delivery, WrongOutput
from rig.check.expectations.exact import Exact
from rig.codes import expected_codes, explain

# How many of its last codes can depend on where a page was cut off.
_OPEN_END = 16
_oracle = lru_cache(maxsize=4)(expected_codes)


class TagCodes(Exact):
    source = "the page's codes"

    def expected(self, delivery: Delivery) -> bytes:
        case = delivery.case
        own, whole = case.own_codes(), _oracle(case.page.text)
        if own is None or own == whole:
            return _oracle(delivery.page.text)
        return own if delivery.is_own_page else self._like_own_codes(delivery, own, whole)

    def explain(self, delivery: Delivery, expected: bytes, output: bytes) -> WrongOutput:
        mismatch = explain(delivery.page, expected, output, delivery.exchanges)
        return WrongOutput(str(mismatch), mismatch)

    def _like_own_codes(self, delivery: Delivery, own: bytes, whole: bytes) -> bytes:
        """The user's codes are not the oracle's, so the oracle cannot judge another version."""
        if not delivery.case.page.body.startswith(delivery.page.body):
            return self._context.clean_run(delivery.page, 0)
        part = _oracle(delivery.page.text)
        shared = common_prefix(part, whole)
        if own.endswith(whole[shared:]):
            return own.removesuffix(whole[shared:]) + part[shared:]
        clean = self._context.clean_run(delivery.page, 0)
        settled = max(len(clean) - _OPEN_END, 0)
        return own[:settled] + clean[settled:]
