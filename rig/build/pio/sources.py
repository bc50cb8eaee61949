"""What goes into a build by PlatformIO, as far as that can be told before the compiler has run."""

import json
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import platformio

from rig.build.cache import compiler_version
from rig.build.compiler import included_by_project
from rig.build.ino import tabs_in
from rig.build.libraries import (
    DEBIAN_ARDUINO,
    files_under,
    installed_libraries,
    libraries_in,
    library_files,
)
from rig.build.project import Project

SCONS_HOOK = Path(__file__).with_name("scons_hook.py")
_DEBIAN_TOOLS = (
    DEBIAN_ARDUINO / "cores",
    DEBIAN_ARDUINO / "variants",
    Path("/usr/lib/avr/include/avr/version.h"),
)
_FLAG_OPTIONS = ("build_flags", "build_src_flags")


@dataclass(frozen=True)
class Sources:
    # The firmware's own sources, and the `.ino` tabs among them.
    own: list[Path]
    tabs: list[Path]
    libraries: list[Path]
    # All of the above, with the platform, the core and whatever the options name.
    files: list[Path]
    # The options, variables and tools. A change of these outdates every object file.
    settings: str


def gather(project: Project) -> Sources:
    directories = project.directories
    if project.sketch_files:
        own = list(project.sketch_files)
        tabs = [file for file in tabs_in(project.folder) if file in own]
    else:
        own, tabs = list(files_under(directories["src"])), tabs_in(directories["src"])
    headers = _files([directories.get("include"), *_named_by_options(project)])
    libraries = [*project.linked_libraries, *libraries_in(project.library_folders)]
    if project.uses_debian_tools:
        found = included_by_project(project, own, tabs, libraries)
        libraries = list(dict.fromkeys([*libraries, *found]))
    elif project.sketch_files:
        # PlatformIO chooses among them, and its platform has its own SPI and Wire.
        installed = (library.folder for library in installed_libraries(project.folder))
        libraries += [folder for folder in installed if not folder.is_relative_to(DEBIAN_ARDUINO)]
    if project.local_platform:
        tools = [project.local_platform, *_DEBIAN_TOOLS]
    else:
        tools = sorted(directories["platforms"].glob("*/platform.json"))
        tools += sorted(directories["packages"].glob("*/package.json"))
    files = [
        *own,
        *headers,
        *(file for library in libraries for file in library_files(library)),
        *_files([directories.get("boards"), *tools, SCONS_HOOK]),
    ]
    return Sources(own, tabs, libraries, list(dict.fromkeys(files)), _settings(project))


def runs_own_code(project: Project) -> bool:
    """Whether scripts or commands take part in the build: nobody can list what they read."""
    flags = [line for name in _FLAG_OPTIONS for line in project.options.get(name, [])]
    return bool(project.options.get("extra_scripts")) or any(f.startswith("!") for f in flags)


def _files(roots: Iterable[Path | None]) -> list[Path]:
    return [file for root in roots if root for file in files_under(root)]


def _named_by_options(project: Project) -> list[Path]:
    """Scripts, and the linker's inputs. The compiler itself lists the headers that it reads."""
    options = project.options
    names = [re.sub("^(pre|post):", "", name) for name in options.get("extra_scripts", [])]
    names += [value for name, value in options.items() if name.startswith("board_build.")]
    names.append(options["platform"].partition("symlink://")[2])
    flags = " ".join(line for name in _FLAG_OPTIONS for line in options.get(name, []))
    named = [(project.folder / name).resolve() for name in names if name]
    for flag, quoted in re.findall(r"""(-I|-L|-T|-include)[ ,]*("[^"]*"|[^\s"']+)""", flags):
        path = project.folder / quoted.strip('"').replace("$PROJECT_DIR", ".")
        patterns = {"-I": "*.h*", "-L": "*.[al]*"}
        named += sorted(path.glob(patterns[flag])) if flag in patterns else [path]
    return named


def _settings(project: Project) -> str:
    variables = {
        name: value
        for name, value in os.environ.items()
        if name.startswith("PLATFORMIO_") or name.endswith(("CPATH", "_INCLUDE_PATH"))
    }
    compiler = compiler_version() if project.uses_debian_tools else ""
    return json.dumps(
        [project.options, variables, compiler, platformio.__version__], sort_keys=True
    )
