"""Seeded random plans, on hardware with random quirks."""

import itertools
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from rig.case import Case, policy_of
from rig.pages import SavedPage
from rig.server import random_fault
from rig.server.networks import NETWORKS
from rig.settings import Settings
from rig.virtual.quirks import Quirks

_RATES = (None, None, None, 300.0, 2e3, 20e3, 60e3, 150e3)
# So that no plan takes long on a real board.
_LONGEST_TRANSFER = 5.0
_LONGEST_CARD_WAIT = 20.0
_ON_A_NETWORK = 0.1
_SMALL_PAGE = 2048
_MANY_PACKETS, _COSTLY = 200, 0.15
# Sound hardware can be like this, so sound firmware must cope. One of each row at most.
_QUIRKS = (
    ("rst-loses-data",),
    ("torn-size",),
    ("ring-start=FFF0", "ring-start=7FF0", "ring-start=1FFF"),
    ("slow-arp",),
    ("gateway",),
)
# A sketch's libraries are known to stumble over these, which its author cannot help.
_DRIVER_QUIRKS = (
    ("fin-with-data",),
    ("no-send-ok",),
    ("crc-required", "no-crc-checking", "rubbish"),
    ("card=fat16", "card=fat16-bare", "card=fat32-bare", "card=64k-clusters"),
)
_PAUSING = {"stall", "delay", "latency", "loss", "burst", "jitter", "keep-open"}
_CABLE_SHARE, _SLOW_ARP_IDLE = 0.4, 2.0
# The board may need a new connection meanwhile, and the chip gives up ARP after 1.8 s.
_LONGEST_OUTAGE = 1.5
_BUSY_TIMES, _STOCK_BUSY_LIMIT = (0.01, 0.05, 0.25, 0.9), 0.6


def explored_cases(pages: Sequence[SavedPage], settings: Settings) -> Iterator[Case]:
    """One case for each seed from the settings' on, without end. Given faults are in every one."""
    # Drawn equally often, the few large pages would take most of the time.
    weights = [max(len(page.body), _SMALL_PAGE) ** -0.5 for page in pages]
    for seed in itertools.count(settings.seed):
        generator = random.Random(f"explore {seed}")
        [page] = generator.choices(pages, weights)
        yield seldom_costly(generator, partial(random_case, generator, page, settings, seed))


def seldom_costly(generator: random.Random, draw: Callable[[], Case]) -> Case:
    """A reply in thousands of packets takes the time of fifty others, so most are drawn again."""
    while True:
        plan = (case := draw()).plan()
        steps = plan.steps(plan.respond(plan.behaviour(1)[0]))
        if not any(itertools.islice(steps, _MANY_PACKETS, None)) or generator.random() < _COSTLY:
            return case


def random_case(generator: random.Random, page: SavedPage, settings: Settings, seed: int) -> Case:
    size = len(page.body)
    quick = [rate for rate in _RATES if not rate or size / rate < _LONGEST_TRANSFER]
    rate = generator.choice(settings.rate or quick)
    faults = [random_fault(generator, size, settings.idle) for _ in range(generator.randint(1, 4))]
    near = [each for each in NETWORKS.values() if each.time_for(size) < 2 * _LONGEST_TRANSFER]
    if near and not settings.rate and generator.random() < _ON_A_NETWORK:
        rate, line = generator.choice(near)
        faults[:0] = line
    quirks = _random_quirks(generator, size, settings) if settings.is_virtual else ()
    faults += settings.fault
    case = Case(page, rate, tuple(faults), seed, policy_of(settings), quirks=quirks)
    return with_fair_quirks(case)


def with_fair_quirks(case: Case) -> Case:
    """Without those that would add to a wait until sound firmware gives up.

    The allowed outcomes know the plan's silences only.
    """
    is_calm = _PAUSING.isdisjoint(fault.name for fault in case.faults)

    def is_fair(quirk: str) -> bool:
        if outage := Quirks([quirk]).get("pull-cable"):
            longest = min(case.policy.idle * _CABLE_SHARE, _LONGEST_OUTAGE)
            return is_calm and "slow-arp" not in case.quirks and outage.seconds <= longest
        return quirk != "slow-arp" or case.policy.idle >= _SLOW_ARP_IDLE

    return replace(case, quirks=tuple(filter(is_fair, case.quirks)))


def _random_quirks(generator: random.Random, size: int, settings: Settings) -> tuple[str, ...]:
    """Never one of a kind that the settings fix."""
    longest = min(
        _LONGEST_CARD_WAIT / (size / 512 + 4), _STOCK_BUSY_LIMIT if settings.sketch else 3
    )
    busy = tuple(f"busy={time}" for time in _BUSY_TIMES if time <= longest)
    seconds = round(min(settings.idle * _CABLE_SHARE / 2, _LONGEST_OUTAGE), 3)
    cable = (f"pull-cable={seconds:g}@{generator.randint(1, size + 100)}",)
    rows = [busy, busy, cable, *_QUIRKS, *(() if settings.sketch else _DRIVER_QUIRKS)]
    rows = [row for row in rows if row and not (size > 10**6 and row[0].startswith("card="))]
    chosen = map(generator.choice, generator.sample(rows, generator.choice([0, 1, 1, 2, 3])))
    fixed = {quirk.partition("=")[0] for quirk in settings.quirk}
    by_name = {quirk.partition("=")[0]: quirk for quirk in chosen}
    return tuple(quirk for name, quirk in by_name.items() if name not in fixed)
