"""Finding and reading `tagrig.toml`, or `[tool.tagrig]` in `pyproject.toml`."""

import difflib
import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rig import options
from rig.build.models import MODELS
from rig.errors import UsageError


@dataclass(frozen=True)
class SettingsFile:
    path: Path
    values: dict[str, Any] = field(default_factory=dict)
    boards: dict[str, dict[str, Any]] = field(default_factory=dict)


def find_settings_file(start: Path) -> SettingsFile | None:
    """The nearest settings, in `start` or above it."""
    for folder in (start, *start.parents):
        own, shared = folder / "tagrig.toml", folder / "pyproject.toml"
        if own.is_file():
            return _check(own, _read(own))
        tools = _read(shared).get("tool") if shared.is_file() else None
        if isinstance(tools, dict) and "tagrig" in tools:
            return _check(shared, tools["tagrig"])
    return None


def _read(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        return tomllib.loads(text)
    except UnicodeError as error:
        raise UsageError(f"{path} is not UTF-8, as TOML must be; save it as UTF-8") from error
    except OSError as error:
        raise UsageError(f"{path}: {error}") from error
    except tomllib.TOMLDecodeError as error:
        # In ASCII, which shows up the no-break spaces and curly quotes of a pasted line.
        row = re.search(r"at line (\d+)", str(error))
        lines = text.split("\n")
        line = f": {lines[int(row[1]) - 1][:200]!a}" if row else ""
        raise UsageError(f"{path}: {error}{line}") from error


def _check(path: Path, table: object) -> SettingsFile:
    if isinstance(table, dict) and "tool" in table:
        raise UsageError(f"{path}: the heading [tool.tagrig] is for pyproject.toml; remove it")
    values = _keys(f"{path}", table, [*(option.key for option in options.ALL), "boards"])
    if isinstance(misplaced := values.get("board"), dict):
        raise UsageError(
            f"{path}: a named board's table is [boards.{next(iter(misplaced), 'NAME')}]"
        )
    named = values.pop("boards", {})
    if not isinstance(named, dict):
        raise UsageError(f"{path}: 'boards' must hold one table a board, such as [boards.left]")
    boards = {}
    for name, board in named.items():
        where = f"{path}, board {name!r}"
        boards[name] = _keys(where, board, [option.key for option in options.ALL])
        if misplaced := boards[name].keys() - {option.key for option in options.BENCH}:
            raise UsageError(
                f"{where}: {min(misplaced)!r} is for the whole run; move it above the boards"
            )
        if name in MODELS:
            raise UsageError(f"{where}: that is a model's name; choose another")
        if "port" not in boards[name]:
            raise UsageError(f"{where}: it needs a 'port'")
    return SettingsFile(path, values, boards)


def _keys(where: str, table: object, known: list[str]) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise UsageError(f"{where}: expected a table of settings, not {table!r}")
    values = {}
    for written, value in table.items():
        key = written.replace("-", "_")
        if key not in known:
            near = difflib.get_close_matches(key.lower(), known, n=1)
            hint = f"did you mean {near[0]!r}?" if near else f"known keys: {', '.join(known)}"
            raise UsageError(f"{where}: unknown key {written!r}; {hint}")
        if key in values:
            raise UsageError(f"{where}: {key!r} is set twice")
        values[key] = value
    return values
