"""What stays the same for a run of cases: the shield, the network's settings and the card."""

from collections.abc import Sequence
from dataclasses import replace
from ipaddress import IPv4Interface
from random import Random

from rig.settings import Settings
from rig.virtual.quirks import DHCP_HABITS, SLOW_STARTS

_ADDRESSES = ("192.168.1.77/24", "10.20.30.40/8", "172.16.5.130/25")
_CARDS = ("fat16", "fat16-bare", "fat32-bare", "64k-clusters", "fragmented", "full-root-fat32")
_ODD_CARDS = ("single-fat", "page-label", "worn-root")
_PARTITIONS = ("second-partition", "stale-boot-sector", "logical", "gpt-efi", "hybrid-mbr")
# Sound hardware and networks can be like this. One of each row at most.
_NETWORK = (("gateway",), DHCP_HABITS)
_DRIVER = (
    tuple(f"card={layout}" for layout in _CARDS + _PARTITIONS),
    tuple(f"card={layout}" for layout in _CARDS + _ODD_CARDS),
    SLOW_STARTS,
)


def random_hardware(generator: Random, settings: Settings, shields: Sequence[str]) -> Settings:
    """Only what the user has left open. A sketch's libraries decide what hardware it can use."""
    rows = _NETWORK if settings.sketch else _NETWORK + _DRIVER
    chosen = [generator.choice(row) for row in rows if generator.random() < 0.4]
    by_name = {quirk.partition("=")[0]: quirk for quirk in (*chosen, *settings.quirk)}
    varied, options = replace(settings, quirk=tuple(by_name.values())), []
    if not (settings.sketch or settings.shield):
        varied = replace(varied, shield=generator.choice(shields))
        options += ["--shield", str(varied.shield)]
    if not (settings.sketch or settings.board_ip) and generator.random() < 0.4:
        varied = replace(varied, board_ip=IPv4Interface(generator.choice(_ADDRESSES)))
        options += ["--board-ip", str(varied.board_ip)]
    return replace(varied, bench_options=(*settings.bench_options, *options))
