"""Cycles by address, summed by function."""

from collections import Counter
from collections.abc import Mapping

from rig.symbols.debug_info import DebugInfo

_MOST_ROWS = 25


def describe_profile(info: DebugInfo, cycles: Mapping[int, int], asleep: int) -> str:
    """A function that was inlined has its own row, as it would otherwise vanish in `main`."""
    by_function = Counter({"(asleep)": asleep})
    for address, spent in cycles.items():
        by_function[info.frames_at(address)[-1].function] += spent
    rows, total = (+by_function).most_common(), by_function.total()
    if others := rows[_MOST_ROWS:]:
        rows[_MOST_ROWS:] = [(f"({len(others)} others)", sum(spent for _, spent in others))]
    table = (f"{spent:>13,} {spent / total:6.1%}  {name}" for name, spent in rows)
    return "\n".join([f"the checks' downloads took {total:,} cycles; by function:", *table])
