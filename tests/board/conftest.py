"""The plainest tests run first, so that the first failure is the one nearest to its cause."""

from pathlib import Path

import pytest

from rig.bench import Bench
from rig.console import QuietConsole
from rig.settings import load_settings

FIRST = [
    Path(__file__).with_name(name) for name in ("test_pages.py", "test_markup.py", "test_faults.py")
]


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: FIRST.index(item.path) if item.path in FIRST else len(FIRST))


@pytest.fixture(scope="session")
def second_bench(pytestconfig):
    """Makes another virtual bench with the run's firmware, for hardware that the first lacks."""
    shared = {
        key: pytestconfig.getoption(f"tagrig_{key}") for key in ("project", "env", "coverage")
    }
    return lambda **options: Bench(
        load_settings({"port": "virtual", **shared, **options}), QuietConsole()
    )


@pytest.fixture(scope="module")
def plain_bench(second_bench):
    """For tests that send their own requests, and damage the card."""
    with second_bench(quirk="card=fat16-bare") as bench:
        bench.ready()
        yield bench
