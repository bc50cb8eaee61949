"""Undoing pytest's mistake about `--tagrig-port /dev/ttyACM0`.

pytest looks for its configuration before it knows any plugin's options. It takes a value that is
an existing path for a test, makes /dev the root, and silently reads no configuration.
"""

import os
from pathlib import Path

import pytest

from rig import options

_WITH_VALUE = {f"--tagrig-{option.name}" for option in options.ALL if option.metavar}


def fixed_arguments(config: pytest.Config) -> list[str] | None:
    """The arguments with `=` before each value, if one of them has misled pytest."""
    here = config.invocation_params.dir
    if config.inipath and here.is_relative_to(config.inipath.parent):
        return None
    words, fixed, misled = map(str, config.invocation_params.args), [], False
    for word in words:
        if word in _WITH_VALUE:
            value = next(words, "")
            misled |= _is_elsewhere(value, here)
            word = f"{word}={value}"
        fixed.append(word)
    return fixed if misled else None


def _is_elsewhere(value: str, here: Path) -> bool:
    # Not resolved: pytest does not follow links either.
    path = Path(os.path.normpath(here / value))
    return os.access(path, os.F_OK) and not path.is_relative_to(here)
