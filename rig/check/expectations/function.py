"""`MODULE:FUNCTION`: the user's own function, from the delivered bytes to the right output."""

import importlib
import sys
import traceback
from pathlib import Path

from rig.check.expectations.base import Context, Delivery
from rig.check.expectations.exact import Exact
from rig.errors import UsageError


class OwnFunction(Exact):
    """The module is looked for in `folders` first. A `str` that it returns is taken as UTF-8."""

    def __init__(self, context: Context, name: str, folders: tuple[Path, ...]) -> None:
        super().__init__(context)
        self._name, self.source = name, f"the result of {name}"
        module, _, function = name.rpartition(":")
        sys.path[:0] = [str(folder) for folder in folders if str(folder) not in sys.path]
        try:
            self._function = getattr(importlib.import_module(module.removesuffix(".py")), function)
        except Exception as error:
            raise UsageError(f"cannot load the expectation {name}: {error!r}") from error

    def expected(self, delivery: Delivery) -> bytes:
        try:
            result = self._function(delivery.page.body)
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            raise UsageError(
                f"{self._name} failed on {delivery.page.name}, at {place.filename}:{place.lineno}: "
                f"{error!r}"
            ) from error
        if not isinstance(result, bytes | bytearray | str):
            raise UsageError(f"{self._name} must return bytes or str, not {type(result).__name__}")
        return result.encode() if isinstance(result, str) else bytes(result)
