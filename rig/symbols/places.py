"""Putting chains of calls into words: where the firmware crashed, or spends its time."""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from rig.symbols.debug_info import HOW_TO_GET_LINES, DebugInfo, StackFrame
from rig.symbols.dwarf import CodeLine

# Outermost first, each call's address and its target. The last holds the address reached.
Chain = tuple[tuple[int, int], ...]
_INTERRUPT = -1
_MOST_STEPS, _MOST_ROWS = 12, 25


class Transfer(NamedTuple):
    """A chain of calls that moved bytes to or from the network chip."""

    # send, read, udp-send or udp-read.
    kind: str
    # Its lowest and highest offset in a request or a reply.
    first: int
    last: int
    # How many requests or replies it was the last to touch.
    stops: int
    chain: Chain


class _Step(NamedTuple):
    frame: StackFrame
    remark: str = ""


def describe_place(info: DebugInfo | None, verb: str, chains: Sequence[Chain]) -> str:
    """A sentence on the user's own code, and then the commonest chain, innermost first."""
    if info is None:
        address = Counter(chain[-1][0] for chain in chains).most_common(1)[0][0]
        return f"{verb} at 0x{address:X}; for names and lines, give the source or an .elf"
    paths = [list(_steps(info, chain)) for chain in chains]
    path = _commonest(paths)
    own = [depth for depth, step in enumerate(path) if info.origin(step.frame.line) == "own"]
    depth = own[-1] if own else len(path) - 1
    frame = path[depth].frame
    sentence = f"{verb} in {frame.function}"
    if frame.line:
        sentence += f" at {_where(frame)}{_other_lines(frame, path[:depth], paths)}"
    if not info.lines:
        sentence += f"; for lines and inlined functions, {HOW_TO_GET_LINES}"
    elif not own:
        sentence += ", outside your own code"
    return "\n".join([sentence, *_table(path, depth if own else None)])


def own_frame(info: DebugInfo, chain: Chain) -> StackFrame | None:
    """The innermost place in the user's own code."""
    frames = [frame for address, _ in chain for frame in info.frames_at(address)]
    return next((frame for frame in reversed(frames) if info.origin(frame.line) == "own"), None)


def _steps(info: DebugInfo, chain: Chain) -> Iterator[_Step]:
    called = None
    # The start-up code, which calls `main`, has no name.
    is_from_start = len(chain) > 1 and info.symbol_at(chain[0][1]) == "main"
    for address, target in chain[is_from_start:]:
        # A function that ends by jumping to another has left no call behind.
        if called is not None and info.symbol_at(called) not in (None, info.symbol_at(address)):
            function, line, _ = info.frames_at(called)[0]
            yield _Step(StackFrame(function, line and CodeLine(line.file, 0)), "went on by a jump")
        frames = info.frames_at(address)
        for frame in frames:
            is_interrupted = target == _INTERRUPT and frame is frames[-1]
            remarks = ["inlined"] * frame.is_inlined + ["interrupted"] * is_interrupted
            yield _Step(frame, ", ".join(remarks))
        called = None if target == _INTERRUPT else target


def _commonest(paths: list[list[_Step]]) -> list[_Step]:
    """From the outermost frame inwards, the step that most of the remaining paths take."""
    for depth in itertools.count():
        [(step, _)] = Counter(tuple(path[depth : depth + 1]) for path in paths).most_common(1)
        paths = [path for path in paths if tuple(path[depth : depth + 1]) == step]
        if not step:
            break
    return paths[0]


def _other_lines(frame: StackFrame, callers: list[_Step], paths: list[list[_Step]]) -> str:
    assert frame.line
    depth = len(callers)
    seen = (path[depth].frame for path in paths if path[depth:] and path[:depth] == callers)
    lines = {each.line for each in seen if each.function == frame.function}
    numbers = sorted(
        line.number for line in lines if line and line.number and line.file == frame.line.file
    )
    return f" (seen on lines {numbers[0]} to {numbers[-1]})" if len(numbers) > 1 else ""


def _table(path: list[_Step], marked: int | None) -> list[str]:
    rows, depth = [], 0
    for step, repeats in itertools.groupby(path):
        count = len(list(repeats))
        mark = ">" if marked in range(depth, depth := depth + count) else " "
        remark = ", ".join(filter(None, [step.remark, f"{count} deep" if count > 1 else ""]))
        rows.append((f"{mark} {step.frame.function}", _where(step.frame), remark and f"({remark})"))
    rows.reverse()
    if (left_out := len(rows) - _MOST_STEPS) > 1:
        rows[_MOST_STEPS // 2 : -_MOST_STEPS // 2] = [(f"  ... {left_out} more", "", "")]
    width = max(len(name) for name, _, _ in rows)
    return [f"{name:<{width}}  {' '.join(filter(None, rest))}".rstrip() for name, *rest in rows]


def _where(frame: StackFrame) -> str:
    """Line 0 is one that is not known."""
    return f"{frame.line.file.name}:{frame.line.number}".removesuffix(":0") if frame.line else ""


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
