"""Random cases, for exploring and for the fuzzer: plans, quirks and hardware."""

import itertools
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from ipaddress import IPv4Interface
from random import Random

from rig.case import Case, policy_of
from rig.pages import SavedPage
from rig.search.random_pages import changed_page, random_page
from rig.server import Fault, Policy, parse_fault, random_fault
from rig.server.networks import NETWORKS
from rig.settings import Settings
from rig.virtual.quirks import DHCP_HABITS, SLOW_STARTS, Quirks

_RATES = (None, None, None, 300.0, 2e3, 20e3, 60e3, 150e3)
# So that no plan takes long on a real board.
_LONGEST_TRANSFER = 5.0
_LONGEST_CARD_WAIT = 20.0
_ON_A_NETWORK = 0.1
_MOST_FAULTS = 5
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
    ("crc-required", "rubbish"),
    ("card=fat16", "card=fat16-bare", "card=fat32-bare", "card=64k-clusters"),
)
_PAUSING = {"stall", "delay", "latency", "loss", "burst", "jitter", "keep-open"}
_CABLE_SHARE, _SLOW_ARP_IDLE = 0.4, 2.0
# The board may need a new connection meanwhile, and the chip gives up ARP after 1.8 s.
_LONGEST_OUTAGE = 1.5
_BUSY_TIMES, _STOCK_BUSY_LIMIT = (0.01, 0.05, 0.25, 0.9), 0.6
# These stay the same for a series of cases on one board.
_ADDRESSES = ("192.168.1.77/24", "10.20.30.40/8", "172.16.5.130/25")
_CARDS = ("fat16", "fat16-bare", "fat32-bare", "64k-clusters", "fragmented", "full-root-fat32")
_ODD_CARDS = ("single-fat", "page-label", "worn-root")
_PARTITIONS = ("second-partition", "stale-boot-sector", "logical", "gpt-efi", "hybrid-mbr")
# Sound hardware and networks can be like this. One of each row at most.
_NETWORK_HABITS = (("gateway",), DHCP_HABITS)
_CARD_HABITS = (
    tuple(f"card={layout}" for layout in _CARDS + _PARTITIONS),
    tuple(f"card={layout}" for layout in _CARDS + _ODD_CARDS),
    SLOW_STARTS,
)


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


class CaseMaker:
    """`pages` are the user's. They are changed only if the bench `knows_any_page`."""

    def __init__(
        self, settings: Settings, pages: Sequence[SavedPage], knows_any_page: bool
    ) -> None:
        self._settings, self._pages, self._knows_any_page = settings, pages, knows_any_page

    def make(self, generator: Random, corpus: Sequence[Case]) -> Case:
        return seldom_costly(generator, lambda: self._draw(generator, corpus))

    def _draw(self, generator: Random, corpus: Sequence[Case]) -> Case:
        if not corpus or generator.random() < 0.4:
            return self._fresh(generator, self._page(generator, None))
        # The later a case was kept, the rarer are its branches.
        [old] = generator.choices(corpus, range(1, len(corpus) + 1))
        page = self._page(generator, old.page) if generator.random() < 0.5 else old.page
        fresh, other = self._fresh(generator, page), generator.choice(corpus)
        kept = [fault for fault in old.faults if generator.random() < 0.85]
        added = generator.choice([(), fresh.faults[:1], fresh.faults, other.faults])
        faults = dict.fromkeys([*self._settings.fault, *[*kept, *added][:_MOST_FAULTS]])
        is_quick = not old.rate or len(page.body) / old.rate < 2 * _LONGEST_TRANSFER
        mixed = replace(
            fresh,
            faults=tuple(faults),
            rate=old.rate if is_quick and generator.random() < 0.7 else fresh.rate,
            # Those of another page may be too slow for this one, or leave it no room.
            quirks=old.quirks if page is old.page and generator.random() < 0.7 else fresh.quirks,
            policy=old.policy if generator.random() < 0.7 else fresh.policy,
        )
        return with_fair_quirks(mixed)

    def _page(self, generator: Random, old: SavedPage | None) -> SavedPage:
        if not self._knows_any_page:
            return generator.choice(self._pages)
        if old is None and generator.random() < 0.7:
            return random_page(generator)
        return changed_page(generator, old or generator.choice(self._pages), self._pages)

    def _fresh(self, generator: Random, page: SavedPage) -> Case:
        settings = self._settings
        if (settings.idle, settings.attempts) == (Policy.idle, Policy.attempts):
            idle = generator.choice([0.5, 2.0, 3.0, Policy.idle])
            attempts = generator.choice([1, 2, 3, 6, *[Policy.attempts] * 6])
            # A sketch has timeouts of its own, which the default is meant to probe.
            settings = (
                settings if settings.sketch else replace(settings, idle=idle, attempts=attempts)
            )
        case = random_case(generator, page, settings, generator.getrandbits(31))
        kind = generator.random()
        # Most faults end a download early, and so keep the page from the parser.
        if kind < 0.15:
            return replace(case, faults=settings.fault)
        return _resumed(generator, case, settings.fault) if kind < 0.35 else case


def _resumed(generator: Random, case: Case, fixed: Sequence[Fault]) -> Case:
    """Drawn by chance, a fault would seldom meet the reply that resumes a download."""
    place = generator.randint(0, len(case.page.body))
    cut = parse_fault(f"{generator.choice(['close', 'reset'])}@{place}")
    attempts = generator.choice(["2", "all"])
    later = (
        fault if fault in fixed else replace(fault, attempts=attempts) for fault in case.faults
    )
    return replace(case, faults=(cut, *later))


def random_hardware(generator: Random, settings: Settings, shields: Sequence[str]) -> Settings:
    """Only what the user has left open. A sketch's libraries decide what hardware it can use."""
    rows = _NETWORK_HABITS if settings.sketch else _NETWORK_HABITS + _CARD_HABITS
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
