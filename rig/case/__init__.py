"""A case: one page and how it is delivered. Saved cases are `.case` files among the pages."""

from rig.case.collecting import (
    collect_cases,
    is_case_file,
    load_pages,
    open_page,
    page_sources,
    policy_of,
    routes_of,
)
from rig.case.loading import load_case
from rig.case.model import MAX_BEFORE, Case, folder_name
from rig.case.own_codes import update_codes

__all__ = [
    "MAX_BEFORE",
    "Case",
    "collect_cases",
    "folder_name",
    "is_case_file",
    "load_case",
    "load_pages",
    "open_page",
    "page_sources",
    "policy_of",
    "routes_of",
    "update_codes",
]
