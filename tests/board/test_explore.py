import itertools

import pytest

from rig.case import load_pages
from rig.search.explore import explored_cases
from rig.settings import Settings

SHORT_WAITS = Settings(idle=2.0)


@pytest.mark.parametrize(
    "case",
    list(itertools.islice(explored_cases(load_pages(SHORT_WAITS), SHORT_WAITS), 8)),
    ids=lambda case: case.id,
)
def test_explored_plan(tagrig, case):
    tagrig.check(case)
