"""What `--expect` can name."""

from collections.abc import Callable
from pathlib import Path

from rig.check.expectations.base import (
    CannotJudge,
    Context,
    Delivery,
    Expectation,
    WrongOutput,
    delivery_of,
)
from rig.check.expectations.clean import CleanRun
from rig.outputs.expectations import TagCodes
from rig.check.expectations.copy import Copy
from rig.check.expectations.function import OwnFunction
from rig.check.expectations.reply import WholeReply
from rig.errors import UsageError

__all__ = [
    "CannotJudge",
    "Context",
    "Delivery",
    "Expectation",
    "WrongOutput",
    "delivery_of",
    "make_expectation",
]

EXPECTATIONS: dict[str, Callable[[Context], Expectation]] = {
    "clean": CleanRun,
    "copy": Copy,
    "reply": WholeReply,
    "codes": TagCodes,
}


def make_expectation(name: str, context: Context, folder: Path) -> Expectation:
    """The module of a `MODULE:FUNCTION` may lie in the working directory or in `folder`."""
    if ":" in name:
        return OwnFunction(context, name, (Path.cwd(), folder.absolute()))
    if name not in EXPECTATIONS:
        raise UsageError(
            f"bad expect: {name!r} is none of {', '.join(EXPECTATIONS)}, MODULE:FUNCTION"
        )
    return EXPECTATIONS[name](context)
