"""`copy`: the output is the page's bytes."""

from rig.check.expectations.base import Delivery
from rig.check.expectations.exact import Exact


class Copy(Exact):
    source = "the page"

    def expected(self, delivery: Delivery) -> bytes:
        return delivery.page.body
