"""Faults in how the body is encoded, or is said to be."""

import gzip
from functools import partial

from rig.server.behaviour import Behaviour
from rig.server.faults.kind import Kind


class Gzip(Kind):
    example = "gzip"
    weight = 0.7

    def apply(self, behaviour: Behaviour) -> None:
        behaviour.content_encoding, behaviour.compress = "gzip", partial(gzip.compress, mtime=0)
        behaviour.page_error = "compressed"
