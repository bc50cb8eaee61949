"""Seeded random plans."""

import itertools
import random
from collections.abc import Iterator, Sequence

from rig.case import Case, policy_of
from rig.pages import SavedPage
from rig.server import Fault, parse_fault
from rig.settings import Settings

_RATES = (None, None, None, 300.0, 2e3, 20e3, 60e3, 150e3)
# So that no plan takes long on a real board.
_LONGEST_TRANSFER, _MOST_PIECES = 5.0, 1500


def explored_cases(pages: Sequence[SavedPage], settings: Settings) -> Iterator[Case]:
    """One case for each seed from the settings' on, without end. Given faults are in every one."""
    for seed in itertools.count(settings.seed):
        dice = random.Random(f"explore {seed}")
        page = dice.choice(pages)
        size = len(page.body)
        quick = [rate for rate in _RATES if not rate or size / rate < _LONGEST_TRANSFER]
        rate = dice.choice(settings.rate or quick)
        faults = [_random_fault(dice, size, settings.idle) for _ in range(dice.randint(1, 4))]
        yield Case(page, rate, (*faults, *settings.fault), seed, policy_of(settings))


def _random_fault(dice: random.Random, size: int, idle: float) -> Fault:
    smallest = size // _MOST_PIECES + 1
    sizes = dice.choice([f"{smallest}", f"{smallest}-{smallest + dice.choice([3, 40, 1460])}"])
    edges = [edge + dice.randint(-1, 1) for edge in (1, 512, 2048, 8192, size - 1)]
    edge = dice.choice([edge for edge in edges if 0 <= edge <= size] or [0])
    where = dice.choice([dice.randint(0, size)] * 4 + [edge, f"head+{dice.randrange(150)}"])
    pause = min(idle * dice.choice([0.01, 0.1, 0.3, 1.5]), 3600)
    weights = {
        f"reset@{where}": 8,
        f"close@{where}": 6,
        f"stall@{where}:{pause:.3f}s": 5,
        f"hang@{where}": 2,
        "split": 6,
        f"segment:{sizes}": 5,
        f"chunked:{sizes}": 5,
        f"refuse:{dice.choice([1, 2.5, 6])}s": 2,
        f"delay:{pause:.3f}s": 1,
        f"jitter:{dice.choice([5, 50])}ms": 2,
        f"burst:{dice.choice([700, 3000, 9000])}": 2,
        f"length:{dice.choice('+-')}{dice.randint(1, 600)}": 2,
        f"status:{dice.choice([404, 408, 416, 429, 500, 503])}": 3,
        f"redirect:{dice.choice([1, 2, 5, 6, 'https', 'elsewhere'])}": 3,
        "no-length": 3,
        "change": 3,
        "ignore-range": 2,
        dice.choice(["extensions", "trailers", "continue", "long-header", "odd-case"]): 5,
        dice.choice(["weak-etag", "gzip", "not-http"]): 2,
    }
    attempts = dice.choice(["", "", "", "", "/2", "/1-2", "/1-3", "/all"])
    return parse_fault(dice.choices(list(weights), list(weights.values()))[0] + attempts)
