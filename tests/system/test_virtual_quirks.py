"""How quirks count their occasions, and what the DHCP quirks send."""

from ipaddress import IPv4Network

import pytest

from rig.errors import UsageError
from rig.virtual.network import services
from rig.virtual.quirks import Quirks, is_ordinary


@pytest.mark.parametrize("text", ["reset=3", "lose-input=4", "lose-input=3@7", "pull-cable"])
@pytest.mark.parametrize("occasions", range(10))
def test_the_remaining_quirks_are_injected_as_the_old_ones_would(text, occasions):
    old, name = Quirks([text, "busy=500ms"]), text.partition("=")[0]
    for _ in range(occasions):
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


@pytest.mark.parametrize(
    ("ordinary", "faulty"),
    [
        ("odd-offer", "no-dhcp"),
        ("slow-dhcp=1.5", "slow-dhcp=1m"),
        ("busy=900ms", "busy=5"),
        ("card=gpt", "card=exfat"),
        ("card-type=v1", "no-card"),
        ("lease=3600", "lease=1"),
    ],
)
def test_what_sound_hardware_has(ordinary, faulty):
    assert (is_ordinary(ordinary), is_ordinary(faulty)) == (True, False)


def test_outages_add_up():
    quirks = Quirks(["outage=dns@1h+10m,cable@5s+500ms", "outage=dns@65m+1d"])
    assert quirks.last_outage_end == 65 * 60 + 86400
    outages = Quirks(quirks.remaining()).get("outage")
    assert [outages.time_left("cable", now) for now in (4, 5, 5.5)] == [0, 0.5, 0]
    assert outages.time_left("dns", 3600) == 300 + 86400


@pytest.mark.parametrize("value", ["", "wifi@1+1", "dns@1s", "dns@nan+1", "dns@1+-1", "dns@1y+1"])
def test_a_bad_outage_is_refused(value):
    with pytest.raises(UsageError, match="outage"):
        Quirks([f"outage={value}"])
