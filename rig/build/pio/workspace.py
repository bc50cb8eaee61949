"""Running PlatformIO on a project, with everything that it writes kept in a folder of the rig's."""

import configparser
import json
import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from platformio.dependencies import get_core_dependencies
from platformio.project.options import ProjectOptions

from rig.build.ino import join_tabs, with_own_name
from rig.build.libraries import SOURCE_SUFFIXES
from rig.build.pio.sources import SCONS_HOOK, Sources
from rig.build.process import run_tool
from rig.build.project import Project
from rig.paths import empty_folder, make_folder

_PLATFORMIO = Path(__file__).with_name("run_platformio.py")
# Resolved already, or not wanted: `targets = upload` would flash during a build.
_DROPPED_OPTIONS = ("extends", "targets")
_REGISTRY_OPTIONS = ("platform_packages", "lib_deps", "lib_extra_dirs")


class Workspace:
    def __init__(self, project: Project, folder: Path) -> None:
        self.project = project
        self.products = folder / "build" / project.environment
        # Made anew for each run, so that no damage to it lasts.
        self.scratch = folder / "scratch"
        self.macro_header = self.scratch / "macros.h"
        # The project's flags once its scripts and commands have run.
        self.final_flags = self.scratch / "flags.txt"
        self._folder = folder

    def compile(
        self, sources: Sources, macros: Mapping[str, str], timeout: float
    ) -> tuple[bool, str]:
        project = self.project
        empty_folder(self.scratch)
        definitions = "".join(f"#define {name} {value}\n" for name, value in macros.items())
        self.macro_header.write_bytes(os.fsencode(definitions))
        variables = {"TAGRIG_MACROS": self.macro_header, "TAGRIG_FINAL_FLAGS": self.final_flags}
        scripts = [f"pre:{shutil.copy(SCONS_HOOK, self.scratch)}"]
        if sources.tabs:
            variables["PLATFORMIO_SRC_DIR"] = self._copy_sketch(sources)
            # SCons cannot pass on a name that is not UTF-8.
            if str(original := sources.tabs[0].parent).isprintable():
                variables["TAGRIG_ORIGINAL_SOURCES"] = original
        if project.uses_sketchbook:
            variables["PLATFORMIO_LIB_EXTRA_DIRS"] = self._link_libraries(sources.libraries)
        elif (installed := project.directories["libdeps"] / project.environment).is_dir():
            ours = self._folder / "libdeps" / project.environment
            shutil.copytree(installed, ours, dirs_exist_ok=True, copy_function=shutil.copyfile)
        options = {"extra_scripts": scripts + project.options.get("extra_scripts", [])}
        return self._run([], options, variables, timeout)

    def upload(self, port: str, options: Mapping[str, Any], timeout: float) -> tuple[bool, str]:
        """Upload the image that lies in `products`."""
        empty_folder(self.scratch)
        targets = ["--target", "nobuild", "--target", "upload", "--upload-port", port]
        no_libraries = {"PLATFORMIO_LIB_DIR": self.scratch / "none"}
        return self._run(targets, {**options, "lib_deps": []}, no_libraries, timeout)

    def _run(
        self,
        arguments: list[str],
        options: Mapping[str, Any],
        variables: Mapping[str, Path],
        timeout: float,
    ) -> tuple[bool, str]:
        project = self.project
        # The options hold what these variables said.
        resolved = {option.sysenvvar for option in ProjectOptions.values()}
        environment = {name: value for name, value in os.environ.items() if name not in resolved}
        for kind, folder in self._directories().items():
            environment[f"PLATFORMIO_{kind.upper()}_DIR"] = str(folder)
        environment |= {name: str(value) for name, value in variables.items()}
        environment |= {
            "PLATFORMIO_SETTING_ENABLE_TELEMETRY": "no",
            "PLATFORMIO_DISABLE_UPGRADE_CHECK": "true",
            "PLATFORMIO_NO_ANSI": "true",
            "PYTHONDONTWRITEBYTECODE": "1",
            # The rig reads the tools' messages.
            "LANGUAGE": "en",
            "TMPDIR": str(make_folder(self.scratch / "tmp")),
        }
        command = [sys.executable, "-P", str(_PLATFORMIO), "run", "--disable-auto-clean"]
        command += ["--project-dir", str(self.working_directory)]
        command += ["--project-conf", str(self._write_ini(options))]
        command += ["--environment", project.environment]
        return run_tool(command + arguments, timeout, environment)

    @property
    def working_directory(self) -> Path:
        """A project's flags and scripts may name files relative to its own folder."""
        return self.scratch if self.project.sketch_files else self.project.folder

    def _directories(self) -> dict[str, Path]:
        nowhere = self.scratch / "none"
        directories = {
            **self.project.directories,
            "workspace": self._folder,
            "build": self.products.parent,
            "libdeps": self._folder / "libdeps",
            # With tests in sight, PlatformIO downloads a test framework.
            "test": nowhere,
        }
        if self.project.uses_debian_tools:
            core = _offline_core(self.scratch / "core")
            directories |= {"core": core, "lib": nowhere, "globallib": nowhere}
            directories |= {"platforms": core / "platforms", "packages": core / "packages"}
        return directories

    def _write_ini(self, changes: Mapping[str, Any]) -> Path:
        project = self.project
        options = {**project.options, **changes}
        dropped: tuple[str, ...] = _DROPPED_OPTIONS
        if project.local_platform:
            (self.scratch / "platform").symlink_to(project.local_platform)
            options["platform"] = f"symlink://{self.scratch / 'platform'}"
            dropped += _REGISTRY_OPTIONS
            # Without `lib_deps`, only the search for headers finds libraries.
            if options.get("lib_ldf_mode", "off") == "off":
                options["lib_ldf_mode"] = "chain"
        ini = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#", ";"))
        if not project.sketch_files:
            # Scripts may read sections of the project's own.
            ini.read(project.folder / "platformio.ini", encoding="utf-8")
            for section in ini.sections():
                if section.partition(":")[0] in ("platformio", "env"):
                    ini.remove_section(section)
        ini[f"env:{project.environment}"] = {
            name: _ini_value(value) for name, value in options.items() if name not in dropped
        }
        path = self.scratch / "platformio.ini"
        with path.open("w", encoding="utf-8") as file:
            ini.write(file)
        return path

    def _copy_sketch(self, sources: Sources) -> Path:
        """PlatformIO would write its conversion of the tabs beside them."""
        original, copy = sources.tabs[0].parent, make_folder(self.scratch / "sketch")
        (copy / "sketch.ino.cpp").write_bytes(join_tabs(sources.tabs))
        for file in sources.own:
            if file.suffix in SOURCE_SUFFIXES:
                target = copy / file.relative_to(original)
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(with_own_name(file))
        return copy

    def _link_libraries(self, libraries: Sequence[Path]) -> Path:
        """A folder of only these, since PlatformIO takes its time over each library in sight."""
        folder = make_folder(self.scratch / "libraries")
        for number, library in enumerate(libraries):
            link = {"cwd": "/", "spec": {"name": library.name, "uri": f"symlink://{library}"}}
            (folder / f"{number:03}.pio-link").write_text(json.dumps(link))
        return folder


def _ini_value(value: object) -> str:
    text = "".join(f"\n{item}" for item in value) if isinstance(value, list) else str(value)
    return text.replace("%", "%%")


def _offline_core(folder: Path) -> Path:
    """A core directory where PyPI's SCons stands in for the registry's package of it."""
    package = make_folder(folder / "packages" / "tool-scons")
    identity = {"name": "tool-scons", "version": get_core_dependencies()["tool-scons"].lstrip("~^")}
    spec = {"owner": "platformio", "name": "tool-scons"}
    (package / "scons.py").write_text("import SCons.Script\n\nSCons.Script.main()\n")
    (package / "package.json").write_text(json.dumps(identity))
    (package / ".piopm").write_text(json.dumps({"type": "tool", "spec": spec, **identity}))
    return folder
