"""A PlatformIO project: which environment to build, on which platform, and from which files."""

import contextlib
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from platformio.exception import PlatformioException
from platformio.project.config import ProjectConfig

from rig.build.libraries import DEBIAN_ARDUINO
from rig.build.models import MODELS
from rig.errors import BenchError, UsageError
from rig.paths import bundled

_LINK = "symlink://"
_ATMELAVR = re.compile(r"(?:.*[/-])?atmelavr(?:\.git)?\s*(?:[@#].*)?")
_DIRECTORIES = ("src", "include", "lib", "boards", "data", "libdeps", "globallib")


def missing_debian_packages() -> list[str]:
    """Those of Debian's compiler, core and uploader that are not installed."""
    present = {
        "gcc-avr": shutil.which("avr-g++"),
        "arduino-core-avr": (DEBIAN_ARDUINO / "cores/arduino").is_dir(),
        "avrdude": shutil.which("avrdude"),
    }
    return [package for package, found in present.items() if not found]


@dataclass(frozen=True)
class Project:
    folder: Path
    environment: str
    model: str
    # The environment's options as PlatformIO resolves them, and its `src_dir`, `lib_dir` and so on.
    options: Mapping[str, Any]
    directories: Mapping[str, Path]
    # The platform that builds with Debian's tools; None if the options' own platform builds.
    local_platform: Path | None
    # What the project itself offers: libraries that `lib_deps` links to, and folders of them.
    linked_libraries: tuple[Path, ...] = ()
    library_folders: tuple[Path, ...] = ()
    # The files of an Arduino sketch, which has no platformio.ini; its tabs come first.
    sketch_files: tuple[Path, ...] = ()
    macros: Mapping[str, str] = field(default_factory=dict)

    @property
    def uses_debian_tools(self) -> bool:
        return self.local_platform is not None

    @property
    def uses_sketchbook(self) -> bool:
        """Whether the Arduino tools' libraries stand in for those of PlatformIO's registry."""
        return self.uses_debian_tools or bool(self.sketch_files)


def open_project(
    folder: Path | None = None, environment: str | None = None, model: str | None = None
) -> Project:
    """The project in `folder`, by default the bundled firmware."""
    folder = (folder or bundled("arduino")).resolve()
    ini = folder / "platformio.ini"
    if not ini.is_file():
        raise UsageError(f"{folder} is not a PlatformIO project: it has no platformio.ini")
    if "$" in str(folder):
        raise UsageError(f"PlatformIO cannot build {folder}: it takes the $ for a variable")
    try:
        # PlatformIO resolves a project's paths against the working directory.
        with contextlib.chdir(folder):
            config = ProjectConfig(str(ini))
            return _describe(folder, config, environment or _choose(config, model), model)
    except (PlatformioException, UnicodeError) as error:
        raise UsageError(f"{ini}: {error}") from error


def local_platform_for(board: str) -> Path | None:
    """The bundled platform, if Debian's tools are installed and it knows the board."""
    platform = bundled("arduino/platform")
    knows_board = (platform / "boards" / f"{board}.json").is_file()
    return platform if knows_board and not missing_debian_packages() else None


def core_directories(config: ProjectConfig | None = None) -> dict[str, Path]:
    """Where PlatformIO keeps what it has downloaded."""
    config = config or ProjectConfig("")
    kinds = ("core", "platforms", "packages")
    return {kind: Path(config.get("platformio", f"{kind}_dir")) for kind in kinds}


def _choose(config: ProjectConfig, model: str | None) -> str:
    names: list[str] = config.envs()
    ours = f"{model or 'uno'}_debian"
    if ours in names and not missing_debian_packages():
        return ours
    fitting = [
        name for name in names if name != ours and _model_of(config, name) == (model or "uno")
    ]
    defaults = [name for name in config.default_envs() if not model or name in fitting]
    for candidates in (defaults, fitting, names):
        if len(candidates) == 1:
            return str(candidates[0])
    raise UsageError(f"choose an environment of {config.path} with --env: {', '.join(names)}")


def _model_of(config: ProjectConfig, environment: str) -> str | None:
    """The rig's name for the environment's board, or else PlatformIO's."""
    board: str | None = config.get(f"env:{environment}", "board", None)
    return next((m.name for m in MODELS.values() if m.platformio_board == board), board)


def _describe(folder: Path, config: ProjectConfig, environment: str, model: str | None) -> Project:
    if environment not in config.envs():
        known = ", ".join(config.envs())
        raise UsageError(f"{config.path} has no environment {environment!r}; it has: {known}")
    built_for = _model_of(config, environment)
    if model and built_for in MODELS and model != built_for:
        raise UsageError(f"environment {environment!r} builds for the {built_for}, not the {model}")

    options = config.items(f"env:{environment}", as_dict=True)
    if "platform" not in options:
        raise UsageError(f"environment {environment!r} of {config.path} names no platform")
    directories = core_directories(config)
    directories |= {kind: folder / config.get("platformio", f"{kind}_dir") for kind in _DIRECTORIES}
    local_platform = _local_platform(folder, options, directories["platforms"])
    if local_platform and (missing := missing_debian_packages()):
        raise BenchError(f"environment {environment!r} needs: apt install {' '.join(missing)}")

    linked = [re.sub(r".*(symlink|file)://", "", spec) for spec in options.get("lib_deps", [])]
    searched = [
        *(folder / Path(name).expanduser() for name in options.get("lib_extra_dirs", [])),
        directories["lib"],
        directories["libdeps"] / environment,
        directories["globallib"],
    ]
    return Project(
        folder,
        environment,
        model or built_for or environment,
        options,
        directories,
        local_platform,
        linked_libraries=tuple(
            (folder / name).resolve() for name in linked if "/" in name and Path(name).is_dir()
        ),
        library_folders=tuple(dict.fromkeys(path.resolve() for path in searched)),
    )


def _local_platform(folder: Path, options: Mapping[str, Any], platforms: Path) -> Path | None:
    platform = options["platform"]
    if platform.startswith(_LINK):
        manifest = folder / platform.removeprefix(_LINK) / "platform.json"
        is_debian = manifest.is_file() and b'"debian-avr"' in manifest.read_bytes()
        return manifest.parent.resolve() if is_debian else None
    if (
        _ATMELAVR.fullmatch(platform)
        and options.get("framework", []) in ([], ["arduino"])
        and options.get("board_build.core", "arduino") == "arduino"
        and not _is_installed(platform, platforms)
    ):
        return local_platform_for(options.get("board", ""))
    return None


def _is_installed(platform: str, platforms: Path) -> bool:
    if not any(platforms.glob("*atmelavr*")):
        return False
    # Imported late: it takes as long as a whole build in which nothing changed.
    from platformio.package.manager.platform import PlatformPackageManager

    return PlatformPackageManager(str(platforms)).get_package(platform) is not None
