"""What a sketch's `sketch.yaml` says of its board and its libraries."""

import re
from pathlib import Path
from typing import Any

import yaml

from rig.build.libraries import Library, installed_libraries, libraries_in
from rig.build.models import MODELS
from rig.errors import UsageError

_MODELS_BY_FQBN = {
    "arduino:avr:uno": "uno",
    "arduino:avr:mega": "mega",
    "arduino:avr:mega:cpu=atmega2560": "mega",
    "arduino:avr:nano": "nano",
    "arduino:avr:nano:cpu=atmega328": "nano",
    "arduino:avr:nano:cpu=atmega328old": "nano-old",
}
# Where arduino-cli installs the libraries of profiles.
_PROFILE_STORES = ("~/.arduino15/internal", "~/Library/Arduino15/internal")
_PINNED = re.compile(r"(.+?)\s*\((.+)\)")
_LARGEST = 1 << 18


def read_sketch_yaml(sketch: Path, model: str | None) -> tuple[str | None, tuple[Path, ...]]:
    """The board, unless `model` names one, and the libraries of the default profile."""
    file = next((f for f in (sketch / "sketch.yaml", sketch / "sketch.yml") if f.is_file()), None)
    if file is None:
        return model, ()
    if file.stat().st_size > _LARGEST:
        raise UsageError(f"{file} is too large: it may have {_LARGEST >> 10} KB")
    try:
        # Every value stays text, as it does for arduino-cli.
        top = _typed(file, "the file", yaml.load(file.read_bytes(), yaml.BaseLoader), dict)
    except (yaml.YAMLError, RecursionError) as error:
        raise UsageError(f"{file} is not valid YAML: {error}") from error
    profile = {}
    if name := _typed(file, "default_profile", top.get("default_profile"), str):
        profiles = _typed(file, "profiles", top.get("profiles"), dict)
        if name not in profiles:
            raise UsageError(f"{file} has no profile {name!r}, which is its default_profile")
        profile = _typed(file, name, profiles[name], dict)
    fqbn = _typed(file, "the fqbn", profile.get("fqbn") or top.get("default_fqbn"), str)
    if fqbn and not model and not (model := _MODELS_BY_FQBN.get(fqbn)):
        raise UsageError(
            f"{file} names the board {fqbn}, which the rig does not know. "
            f"Choose one with --board: {', '.join(MODELS)}"
        )
    entries = _typed(file, "libraries", profile.get("libraries"), list)
    return model, tuple(folder for entry in entries if (folder := _library(file, entry)))


def _library(file: Path, entry: Any) -> Path | None:
    """None if no version is installed. The compiler then names the header, if it is needed."""
    if isinstance(entry, dict) and "dir" in entry:
        folder = (file.parent / _typed(file, "dir", entry["dir"], str)).resolve()
        if not folder.is_dir():
            raise UsageError(f"{file} names the library {folder}, which is not there")
        return Path(folder)
    entry = entry.get("dependency") if isinstance(entry, dict) else entry
    if not (pinned := _PINNED.fullmatch(_typed(file, "a library", entry, str))):
        return None
    stored = libraries_in(Path(store).expanduser() for store in _PROFILE_STORES)
    libraries = [*installed_libraries(file.parent), *map(Library, libraries_in(stored))]
    versions = {
        library.properties.get("version", "?"): library.folder
        for library in reversed(libraries)
        if library.name == pinned[1]
    }
    if versions and pinned[2] not in versions:
        raise UsageError(
            f"{file} asks for {entry}, but this machine has {', '.join(versions)}. Compile the "
            "sketch once with arduino-cli, or put that version into the sketchbook."
        )
    return versions.get(pinned[2])


def _typed(file: Path, what: str, value: Any, kind: type) -> Any:
    if value and not isinstance(value, kind):
        names: dict[type, str] = {dict: "a mapping", list: "a list", str: "text"}
        raise UsageError(f"{file}: {what} must be {names[kind]}")
    return value or kind()
