"""Far servers, lossy lines and servers with habits, each with the attempts that it costs."""

import pytest

from rig.case import Case
from rig.server.networks import NETWORKS
from rig.server.sample_page import sample_page
from tests.samples import numbered_page

ATTEMPTS = {
    "latency:300ms window:1024 loss:30% redirect error-page": 1,
    "ignore-if-range change close@50%": 3,
    "ignore-if-range change last-modified close@50%": 3,
    "range-from-zero close@50%": 3,
    "short-range close@50%": 3,
    "bare-range close@50%": 3,
    "odd-etag:long change close@50%": 2,
    "odd-etag:unquoted close@50%": 2,
    "both-validators close@50%": 2,
    "both-validators weak-etag change close@50%": 2,
    "unstable-etag close@50%": 2,
    "no-validator change close@50%": 2,
    "other-headers close@50%": 2,
    "status:201": 1,
    "chunked-length keep-open": 1,
    "status:503 error-page http-10/all reason:number/all": 2,
    "header-case:mixed/all header-space:wide/all bare-lf/all header-order/all close@50%": 2,
    "decoy-headers many-headers:300 folded repeated-length content-type:more": 1,
}


@pytest.mark.parametrize("faults", ATTEMPTS)
def test_survived(tagrig, faults):
    result = tagrig.check(numbered_page(5000), faults=faults.split())
    assert (result.status, result.attempts) == ("ok", ATTEMPTS[faults])


@pytest.mark.parametrize("network", NETWORKS)
def test_a_network(tagrig, network):
    result = tagrig.check(Case(sample_page(9000)).on_network(network))
    assert (result.status, result.attempts) == ("ok", 1)
