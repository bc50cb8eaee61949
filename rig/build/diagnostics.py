"""Whose fault a failed build is, told from what the tools printed."""

import os
import re
import shutil
from pathlib import Path

from rig.build.libraries import (
    DEBIAN_ARDUINO,
    arduino_library_folders,
    best_library,
    installed_libraries,
)
from rig.build.project import Project, missing_debian_packages
from rig.errors import BenchError, FirmwareError, RigError, UsageError

_NEARLY_FULL = 1 << 20
_DISK_FULL = re.compile("No space left on device|Disk quota exceeded|File too large")
_TOOL_DIED = re.compile(
    r"internal compiler error|terminated with signal|signal terminated program|"
    r"\] Error (-\d+|12[6-9]|1[3-9]\d)$|memory exhausted|out of memory|"
    r"Read-only file system|^stopped after ",
    re.M,
)
_REJECTED = re.compile(r"^\*\*\* \[.*\] (Error 1$|Explicit exit)|: (fatal )?[Ee]rror: ", re.M)
MISSING_HEADER = re.compile(r"^(.*?:\d+):\d+: fatal error: (.+): No such file or directory", re.M)


def build_error(project: Project, output: str, workspace: Path) -> RigError:
    output = os.fsencode(output).decode(errors="replace")
    failed = f"the build of {project.folder} ({project.environment}) failed"
    details = complaints(output)
    if _DISK_FULL.search(output) or shutil.disk_usage(workspace).free < _NEARLY_FULL:
        return BenchError(
            f"{failed}: the disk of {workspace} is full. Make room, or set TAGRIG_CACHE to a "
            f"folder elsewhere.\n{details}"
        )
    if _TOOL_DIED.search(output):
        return BenchError(f"{failed}, because a tool was killed or could not run:\n{details}")
    if missing := MISSING_HEADER.search(output):
        return UsageError(f"{failed}: {_missing_library(project, *missing.groups())}")
    if "Nothing to build" in output:
        return UsageError(f"{failed}: there are no sources in {project.directories['src']}")
    if region := re.search(r"region `(text|data)'", output):
        memory = "flash" if region[1] == "text" else "RAM"
        return FirmwareError(f"{failed}: it is too large for the board's {memory}.\n{details}")
    if _REJECTED.search(output):
        return FirmwareError(f"{failed}:\n{details}")
    message = f"{failed}:\n{details}"
    if packages := missing_debian_packages():
        message += f"\nTo build without PlatformIO's registry: apt install {' '.join(packages)}"
    elif not project.uses_debian_tools and "Building in " not in output:
        message += f"\nPlatformIO must download {project.options['platform']} or a library for it."
    return BenchError(message)


def _missing_library(project: Project, place: str, header: str) -> str:
    if (
        project.uses_debian_tools
        and not project.sketch_files
        and (library := best_library(header, installed_libraries(project.folder)))
    ):
        return (
            f"{place} includes {header}, under a condition that only PlatformIO can tell. "
            f"Add symlink://{library.folder} to lib_deps."
        )
    folders = [*project.linked_libraries, *project.library_folders]
    advice = "Put the library into one of them."
    if project.uses_sketchbook:
        folders += arduino_library_folders(project.folder)
        advice += " ARDUINO_DIRECTORIES_USER names another sketchbook."
        if project.options.get("lib_deps"):
            advice += " The rig downloads no lib_deps; `pio pkg install` in the project does."
    # A name in the wrong case passes on Windows and macOS.
    beside = (project.folder / place.rpartition(":")[0]).parent.glob("*.h*")
    known = [*beside, *(DEBIAN_ARDUINO / "cores/arduino").glob("*.h")]
    for file in known:
        if file.stem.lower() == Path(header).stem.lower():
            advice += f" Or is {file.name} meant?"
    listed = "".join(f"\n  {folder}" for folder in folders)
    return f"{place} includes {header}, and no library for this board has it in:{listed}\n{advice}"


def complaints(output: str) -> str:
    """The tool's output from its first error on, without the routine lines."""
    routine = ("Compiling ", "Archiving ", "Indexing ", "===", "---")
    lines = [
        line
        for line in output[max(output.find("Processing "), 0) :].splitlines()
        if line.strip() and not line.startswith(routine) and "TIOCMGET" not in line
    ]
    errors = [row for row, line in enumerate(lines) if re.search(r"(?i)error\b(?![=.\]])", line)]
    first = max(errors[0] - 3, 0) if errors else -15
    return "\n".join(f"  {line}" for line in lines[first:][:25])
