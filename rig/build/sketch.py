"""Firmware from whatever the user has: a project, an Arduino sketch, or a built image."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from rig.build.cache import digest_of
from rig.build.firmware import Firmware, blaming_the_bench, build, keep_images
from rig.build.images import read_program
from rig.build.ino import TAB_SUFFIXES, defines_setup, tabs_in
from rig.build.libraries import SOURCE_SUFFIXES, files_under
from rig.build.models import MODELS, VIRTUAL_SERVER
from rig.build.project import Project, core_directories, local_platform_for, open_project
from rig.build.sketch_yaml import read_sketch_yaml
from rig.errors import UsageError

# avr-libc's start-up code sets the stack pointer to the end of RAM, which tells the chip.
_STACK_SETUP = {"uno": bytes.fromhex("cfef d8e0 debf"), "mega": bytes.fromhex("cfef d1e2 debf")}


def aim_macros(host: str, port: int) -> dict[str, str]:
    """The macros that tell an unmodified sketch where the rig's server is."""
    return {
        "TAGRIG_HOST": f'"{host}"',
        "TAGRIG_IP": host.replace(".", ", "),
        "TAGRIG_PORT": str(port),
    }


# On the virtual board any address leads to the server.
VIRTUAL_AIM = aim_macros(VIRTUAL_SERVER, 8000)


def build_sketch(
    path: Path,
    *,
    model: str | None = None,
    environment: str | None = None,
    macros: Mapping[str, str] = {},
    say: Callable[[str], None] | None = None,
) -> Firmware:
    """Build a PlatformIO project, a sketch folder or an `.ino`; or take an `.elf` or `.hex`.

    Each of `macros` is defined as its text, so a C string needs its quotes. An image ignores them.
    """
    for name, value in macros.items():
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.A) or re.search(r"[\r\n]|\\$", value):
            raise UsageError(f"{name}={value!r} is no macro: that is a C name and one line of text")
    if not path.exists():
        raise UsageError(f"there is no sketch at {path}")
    path = path.resolve()
    with blaming_the_bench(f"read {path}"):
        if path.is_file() and path.suffix.lower() in (".elf", ".hex"):
            return _built(path, model)
        project = open_sketch(path, model, environment)
    return build(replace(project, macros=dict(macros)), say)


def open_sketch(path: Path, model: str | None = None, environment: str | None = None) -> Project:
    folder = path if path.is_dir() else path.parent
    is_tab = path.is_file() and path.suffix.lower() in TAB_SUFFIXES
    if path.is_file() and not is_tab and path.name != "platformio.ini":
        raise UsageError(f"{path} is no sketch: give a folder, or an .ino, .elf or .hex file")
    if not is_tab and (folder / "platformio.ini").is_file():
        return open_project(folder, environment, model)
    if folder.name == "src" and (folder.parent / "platformio.ini").is_file():
        return open_project(folder.parent, environment, model)
    if environment:
        raise UsageError(f"{path} is an Arduino sketch, which has no environments; use --board")

    tabs = tabs_in(folder)
    if not tabs:
        raise UsageError(f"{folder} holds no sketch: it has no .ino file and no platformio.ini")
    mains = [tab for tab in tabs if defines_setup(tab)]
    if len(mains) > 1 and tabs[0].stem != folder.name:
        # Loose sketches, as in a folder of downloads.
        if path not in mains:
            names = ", ".join(tab.name for tab in mains)
            raise UsageError(f"{folder} holds several sketches; name one of them: {names}")
        return _sketch(folder, [path], model or "uno")
    beside = [file for file in sorted(folder.glob("[!.]*")) if file.suffix in SOURCE_SUFFIXES]
    model, libraries = read_sketch_yaml(folder, model)
    project = _sketch(folder, [*tabs, *beside, *files_under(folder / "src")], model or "uno")
    return replace(project, linked_libraries=libraries)


def _sketch(folder: Path, files: Sequence[Path], model: str) -> Project:
    board = MODELS[model].platformio_board if model in MODELS else model
    options = {
        "platform": "atmelavr",
        "framework": ["arduino"],
        "board": board,
        # The IDE links every object file of a library, so an interrupt handler is never left out.
        "lib_archive": False,
        "lib_ldf_mode": "deep+",
    }
    return Project(
        folder,
        model,
        model,
        options,
        directories=core_directories(),
        local_platform=local_platform_for(board),
        sketch_files=tuple(files),
    )


def _built(path: Path, model: str | None) -> Firmware:
    program = b"".join(data for _, data in read_program(path))
    places = {name: program.find(code) for name, code in _STACK_SETUP.items() if code in program}
    built_for = min(places, key=places.__getitem__, default=None)
    if model in MODELS and built_for and (model == "mega") != (built_for == "mega"):
        raise UsageError(f"{path} was built for the {built_for}'s chip, not for the {model}")
    [image] = keep_images({f"firmware{path.suffix.lower()}": path})
    project = _sketch(path.parent, [path], model or built_for or "uno")
    return Firmware(project, digest_of(image)[:12].upper(), image)
