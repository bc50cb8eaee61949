"""Bugs that nobody chose: one mechanical change to a sound download or parser."""

import ast
import copy
import inspect
import random
import signal
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from benchmarks import faulty_parser, sound_client
from benchmarks.faulty_clients import Socket, served
from rig.codes import expected_codes
from rig.pages import SavedPage, decode_served
from rig.server import Exchange, Plan

STAGES: dict[str, type] = {
    "download": sound_client.Download,
    "parser": faulty_parser.Parser,
}
_OPERATORS: dict[type, list[type]] = {
    ast.Add: [ast.Sub],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Add],
    ast.And: [ast.Or],
    ast.Or: [ast.And],
    ast.Lt: [ast.LtE, ast.Gt],
    ast.Gt: [ast.GtE, ast.Lt],
    ast.GtE: [ast.Gt, ast.Lt],
    ast.Eq: [ast.NotEq],
    ast.NotEq: [ast.Gt, ast.Eq],
    ast.In: [ast.NotIn],
}
_COUNTS = {"count", "left", "size", "wanted", "length", "self.kept"}


class Mutant(NamedTuple):
    stage: str
    change: str
    code: Any


def mutants(stage: str) -> Iterator[Mutant]:
    original = STAGES[stage]
    tree = ast.parse(inspect.getsource(original))
    for parent, place, node in list(_children(tree)):
        for other in _changes(node):
            place(other)
            names = dict(vars(inspect.getmodule(original)))
            exec(ast.unparse(ast.fix_missing_locations(tree)), names)
            place(node)
            where = ast.unparse(parent).partition("\n")[0]
            change = f"{where}: {_shown(node)} -> {_shown(other)}"
            yield Mutant(stage, change, names[original.__name__])


def _children(parent: ast.AST) -> Iterator[tuple[ast.AST, Callable[[ast.AST], None], ast.AST]]:
    """Without annotations, and the switches for the parser's own bugs."""
    for name, value in ast.iter_fields(parent):
        for index, node in enumerate(value if isinstance(value, list) else [value]):
            if not isinstance(node, ast.AST) or name in ("annotation", "returns"):
                continue
            if name == "test" and "bug" in ast.unparse(node):
                continue

            def place(new: ast.AST, name: str = name, value: Any = value, at: int = index) -> None:
                if isinstance(value, list):
                    value[at] = new
                else:
                    setattr(parent, name, new)

            yield parent, place, node
            yield from _children(node)


def _changes(node: ast.AST) -> Iterator[ast.AST]:
    yield from (operator() for operator in _OPERATORS.get(type(node), ()))
    match node:
        case ast.Constant(bool() as truth):
            yield ast.Constant(not truth)
        case ast.Constant(int() as number):
            yield from (ast.Constant(number + step) for step in (-1, 1))
        case ast.Constant(str() | bytes() as text) if len(text) > 1:
            yield from (ast.Constant(text[1:]), ast.Constant(text[:-1]))
        case ast.Expr() | ast.Assign() | ast.AugAssign() | ast.Break() | ast.Return():
            yield ast.Pass()
        case ast.If() if "bug" not in ast.unparse(node.test):
            for truth in (True, False):
                forced = copy.copy(node)
                forced.test = ast.Constant(truth)
                yield forced
        case ast.Name(ctx=ast.Load()) | ast.Attribute(ctx=ast.Load()):
            if (name := ast.unparse(node)) in _COUNTS:
                for change in ("+ 1", "- 1", "& 0xFF", "& 0xFFFF"):
                    yield ast.parse(f"({name} {change})", mode="eval").body


def _shown(node: ast.AST) -> str:
    return ast.unparse(node).partition("\n")[0] or type(node).__name__


def output_of(
    mutant: Mutant | None, job: str, page: SavedPage, plan: Plan, seed: int
) -> tuple[bytes, list[Exchange]] | None:
    """Unless it crashes, hangs or gives up: those failures have no output to explain."""
    code = STAGES | ({mutant.stage: mutant.code} if mutant else {})
    rng, exchanges = random.Random(seed), list[Exchange]()
    lag, ring = rng.choice([0, 0, 0.05, 0.3]), rng.choice([2048, 8192])

    def connect(first: int) -> Socket:
        exchanges.append(served(plan, len(exchanges) + 1, first))
        return Socket(exchanges[-1], rng, lag, ring)

    def stop(*_: object) -> None:
        raise TimeoutError

    signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, 1)
    try:
        download = code["download"](connect, rng.choice([16, 32, 64, 100, 128, 256, 512]))
        reads = download.run()
        output = b"".join(reads)
        if job == "parser":
            output = code["parser"]("", page.charset, 0).parse(reads)
        elif job == "codes":
            output = expected_codes(decode_served(output, page.charset))
        return (bytes(output), exchanges) if download.is_whole else None
    except Exception:
        return None
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
