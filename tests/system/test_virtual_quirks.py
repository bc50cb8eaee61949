"""How quirks count their occasions, and what the DHCP quirks send."""

from ipaddress import IPv4Network

import pytest

from rig.virtual.network import services
from rig.virtual.quirks import Quirks


@pytest.mark.parametrize("text", ["reset=3", "lose-input=4", "lose-input=3@7", "pull-cable"])
@pytest.mark.parametrize("past", range(10))
def test_the_remaining_quirks_strike_as_the_old_ones_would(text, past):
    old, name = Quirks([text, "busy=500ms"]), text.partition("=")[0]
    for _ in range(past):
        old.is_due(name)
    new = Quirks(old.remaining())
    assert [new.is_due(name) for _ in range(12)] == [old.is_due(name) for _ in range(12)]
    assert new.get("busy") == 0.5


def test_uncounted_occasions_leave_a_quirk_unspent():
    quirks = Quirks(["reset"])
    quirks.is_counting = False
    assert not quirks.is_due("reset")
    quirks.is_counting = True
    assert (quirks.is_due("reset"), quirks.remaining()) == (True, ())


def test_a_long_offer_has_the_usual_options_last():
    discover = b"\1\1\6".ljust(236, b"\0") + b"\x63\x82\x53\x63\x35\1\1\xff"
    usual, long = (
        services.dhcp_reply(discover, IPv4Network("127.0.0.0/8"), 60, x) for x in (False, True)
    )
    assert len(long) == 548
    assert long.endswith(usual[240:].rstrip(b"\0"))
    assert services._options(long[240:]).items() >= services._options(usual[240:]).items()
