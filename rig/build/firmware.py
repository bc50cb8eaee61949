"""Building firmware in the rig's cache, and uploading it through PlatformIO."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from rig.build.cache import digest_of, lock, prune, short_digest
from rig.build.compiler import compile_sketch
from rig.build.diagnostics import complaints
from rig.build.images import flash_contents, image_sizes, is_elf, with_initial_value
from rig.build.pio.incremental import IncrementalBuild
from rig.build.pio.workspace import Workspace
from rig.build.process import run_tool
from rig.build.project import Project
from rig.errors import BenchError, UsageError
from rig.paths import cache_folder, make_folder, remove

# A first build from the registry downloads the toolchain.
BUILD_TIMEOUT = 900.0
UPLOAD_TIMEOUT = 90.0
_IMAGE_SUFFIXES = (".elf", ".hex", ".bin", ".eep", ".uf2")
# What malloc leaves for the stack in Arduino's C library. With Debian's 32 bytes, a String that
# grows until it fails would crash a sketch that survives it in the IDE.
_MALLOC_MARGIN = 128


@dataclass(frozen=True)
class Firmware:
    """One build. It stays as it is when the sources change, so a command can hold on to it."""

    project: Project
    build_id: str
    # The ELF or HEX file to load. It lies in the cache, and no later build changes it.
    image: Path

    @property
    def elf(self) -> Path | None:
        return self.image if is_elf(self.image) else None

    @property
    def model(self) -> str:
        return self.project.model

    @property
    def has_tagrig_library(self) -> bool:
        """The linker keeps its greeting only if the sketch calls `poll`."""
        return b",LIBRARY=TagRig," in flash_contents(self.image)

    def sizes(self) -> tuple[int, int]:
        """Bytes of flash and of static RAM; the latter is 0 for a HEX file."""
        return image_sizes(self.image)


def build(project: Project, say: Callable[[str], None] | None = None) -> Firmware:
    """Build what has changed since the project's last build."""

    def announce() -> None:
        if say:
            say(f"building {project.environment} in {project.folder}")

    with blaming_the_bench(f"build {project.folder}"):
        if project.sketch_files and project.uses_debian_tools:
            build_id, files = compile_sketch(project, announce)
            kept = keep_images({file.name: file for file in files})
        else:
            build_id, kept = _build_with_platformio(project, announce)
        if not (elf := next(filter(is_elf, kept), None)):
            raise UsageError(f"environment {project.environment!r} makes no ELF file for a board")
        if project.uses_debian_tools:
            elf = _with_arduinos_margin(elf)
    return Firmware(project, build_id, elf)


def _with_arduinos_margin(elf: Path) -> Path:
    content = with_initial_value(elf, "__malloc_margin", _MALLOC_MARGIN.to_bytes(2, "little"))
    if content is None:
        return elf
    with tempfile.TemporaryDirectory() as folder:
        (changed := Path(folder, elf.name)).write_bytes(content)
        _add_hex(changed)
        return keep_images({file.name: file for file in (changed, changed.with_suffix(".hex"))})[0]


def _build_with_platformio(
    project: Project, announce: Callable[[], None]
) -> tuple[str, Sequence[Path]]:
    place = [project.folder, project.environment, project.local_platform, *project.sketch_files[:1]]
    folder = cache_folder("workspaces") / short_digest(*map(str, place))
    with lock(folder):
        incremental = IncrementalBuild(project, folder)
        build_id = incremental.update(announce, BUILD_TIMEOUT)
        folder.touch()
        files = sorted(p for p in incremental.products.iterdir() if p.suffix in _IMAGE_SUFFIXES)
        kept = keep_images({file.name: file for file in files})
    prune(folder.parent)
    return build_id, kept


def keep_images(files: dict[str, Path]) -> Sequence[Path]:
    """Copies of the files, by their new names, in a folder that is named after their content."""
    digests = {name: digest_of(file) for name, file in files.items()}
    folder = cache_folder("images") / short_digest(*digests, *digests.values())
    with lock(folder):
        make_folder(folder).touch()
        for name, file in files.items():
            if digest_of(folder / name) != digests[name]:
                remove(folder / name)
                shutil.copyfile(file, folder / name)
    prune(folder.parent)
    return [folder / name for name in files]


def upload(firmware: Firmware, port: str) -> None:
    """One try at writing the firmware, by its environment's upload settings."""
    project = firmware.project
    options = {}
    if "://" in port or os.path.realpath(port).startswith(("/dev/pts/", "/dev/ttys")):
        # PlatformIO's flush sets DTR and RTS, which such a port refuses.
        options["board_upload.disable_flushing"] = "yes"
    target = _upload_port(project, port)
    with (
        blaming_the_bench(f"upload to {port}"),
        tempfile.TemporaryDirectory(dir=cache_folder("uploads")) as folder,
    ):
        workspace = Workspace(project, Path(folder))
        shutil.copytree(firmware.image.parent, workspace.products)
        _add_hex(workspace.products / firmware.image.name)
        succeeded, output = workspace.upload(target, options, UPLOAD_TIMEOUT)
    if not succeeded:
        message = f"the upload to {port} failed:\n{complaints(output)}"
        if port.startswith("socket://"):
            message += (
                "\nA socket:// port cannot reset the board, so the other end must do that on each "
                "connection. If it does not, flash the board there, and use --no-flash."
            )
        raise BenchError(message)


def _upload_port(project: Project, port: str) -> str:
    """The port as the uploader names it. esptool and others on pyserial take its URLs."""
    uses_avrdude = project.uses_debian_tools or "avr" in project.options["platform"]
    if "://" not in port or not uses_avrdude or "upload_command" in project.options:
        return port
    url = urlsplit(port)
    if url.scheme != "socket":
        raise UsageError(
            f"avrdude cannot upload to {port}: over a network it speaks only raw TCP (socket://). "
            "Flash the board on the machine that it is plugged into, and use --no-flash."
        )
    return f"net:{url.netloc}"


def _add_hex(image: Path) -> None:
    """avrdude is given a HEX file, and an ELF file that the user built comes without one."""
    if len(list(image.parent.iterdir())) == 1 and is_elf(image):
        command = ["avr-objcopy", "-O", "ihex", "-j", ".text", "-j", ".data", str(image)]
        succeeded, output = run_tool([*command, str(image.with_suffix(".hex"))], UPLOAD_TIMEOUT)
        if not succeeded:
            raise BenchError(f"avr-objcopy failed:\n{complaints(output)}")


@contextlib.contextmanager
def blaming_the_bench(action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BenchError(f"cannot {action}: {error}") from error
