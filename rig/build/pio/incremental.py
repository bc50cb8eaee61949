"""Having PlatformIO build only what changed. Products that its record lacks are deleted."""

import functools
import hashlib
import json
import os
import re
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

from rig.build.cache import BUILD_ID, SYSTEM_HEADERS, digest_of
from rig.build.compiler import files_in_rule
from rig.build.diagnostics import build_error
from rig.build.pio.sources import Sources, gather, runs_own_code
from rig.build.pio.workspace import Workspace
from rig.build.project import Project
from rig.errors import BenchError
from rig.paths import empty_folder, make_folder, remove


@dataclass
class _LastBuild:
    """What the last build read and made. Files are given by path, with their digests."""

    succeeded: bool = False
    settings: str = ""
    macros: dict[str, str] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)
    # The files that the compiler read, and for each object file its share of them.
    read: dict[str, str] = field(default_factory=dict)
    objects: dict[str, list[str]] = field(default_factory=dict)
    products: dict[str, str] = field(default_factory=dict)
    # A digest of the flags, where the project's own code has a say in them.
    scripted_flags: str = ""


class IncrementalBuild:
    """A project's build in `folder`, which the caller has locked."""

    def __init__(self, project: Project, folder: Path) -> None:
        self._project = project
        self._folder = make_folder(folder)
        self._workspace = Workspace(project, folder)
        self._record = self._load()
        self.products = self._workspace.products

    def update(self, announce: Callable[[], None], timeout: float) -> str:
        """Bring the products up to date, and return the build's id."""
        sources = gather(self._project)
        if not self._is_current(sources):
            announce()
            self._compile(sources, timeout)
            # The compiler may have met files or flags that the id did not cover yet.
            sources = gather(self._project)
            build_id = self._macros(sources)[BUILD_ID]
            if build_id != self._record.macros[BUILD_ID]:
                self._compile(sources, timeout)
        return self._record.macros[BUILD_ID].strip('"')

    def _is_current(self, sources: Sources) -> bool:
        record = self._record
        return (
            record.succeeded
            and not runs_own_code(self._project)
            and record.sources == _digests(sources.files)
            and record.macros == self._macros(sources)
            and record.read == _digests(record.read)
            and record.products == _digests(record.products)
        )

    def _macros(self, sources: Sources) -> dict[str, str]:
        """The project's macros and the build's id, which is the same wherever the project lies."""
        others = {
            Path(name)
            for name in self._record.read
            if not name.startswith((*SYSTEM_HEADERS, str(self._workspace.scratch)))
        }
        contents = sorted({(file.name, digest_of(file)) for file in others.union(sources.files)})
        macros = sorted(self._project.macros.items())
        inputs = json.dumps([sources.settings, self._record.scripted_flags, macros, contents])
        build_id = hashlib.sha256(inputs.encode()).hexdigest()[:12].upper()
        return {**self._project.macros, BUILD_ID: f'"{build_id}"'}

    def _compile(self, sources: Sources, timeout: float) -> None:
        started = time.time()
        macros, digests = self._macros(sources), _digests(sources.files)
        self._delete_outdated(sources.settings, macros, digests)
        succeeded, output = self._workspace.compile(sources, macros, timeout)
        error = None if succeeded else build_error(self._project, output, self._folder)
        if isinstance(error, BenchError):
            # Whatever a full disk or a killed tool has left cannot be trusted.
            empty_folder(self._folder)
            raise error

        products = _digests(path for path in self.products.rglob("*") if path.is_file())
        objects = {name: self._read_for(Path(name)) for name in products if name.endswith(".o")}
        read = _digests({name for names in objects.values() for name in names})
        for name in read:
            if self._changed_since(Path(name), started):
                read[name] = "saved while it was compiled"
        flags = digest_of(self._workspace.final_flags) if runs_own_code(self._project) else ""
        self._record = _LastBuild(
            succeeded, sources.settings, macros, digests, read, objects, products, flags
        )
        (self._folder / "record.json").write_text(json.dumps(asdict(self._record)))
        if error:
            raise error

    def _delete_outdated(
        self, settings: str, macros: Mapping[str, str], sources: Mapping[str, str]
    ) -> None:
        """SCons alone misses damaged products, the macros, and files that it cannot follow."""
        record = self._record
        changed = {name for name, _ in macros.items() ^ record.macros.items()}
        # The compiler does not list a sketch's original files, nor those of `.incbin`.
        unlisted = {name for name, _ in sources.items() ^ record.sources.items()} - {*record.read}
        changed |= {Path(name).name for name in unlisted}
        names = b"|".join(re.escape(os.fsencode(name)) for name in changed) or b"(?!)"
        mention = re.compile(rb"(?:%s)(?!\w)" % names)
        all_outdated = settings != record.settings or mention.search(
            os.fsencode(settings + " ".join(macros.values()))
        )

        @functools.cache
        def outdates(name: str) -> bool:
            file = Path(name)
            return digest_of(file) != record.read[name] or bool(mention.search(file.read_bytes()))

        make_folder(self.products.parent)
        for path in sorted(make_folder(self.products).rglob("*"), reverse=True):
            name = str(path)
            if path.is_dir():
                keep = any(path.iterdir())
            else:
                keep = not all_outdated and record.products.get(name) == digest_of(path)
            if keep and name in record.objects:
                read = record.objects[name]
                listing = path.with_suffix(".d")
                keep = bool(read) and listing.is_file() and not any(map(outdates, read))
                keep = keep and record.products.get(str(listing)) == digest_of(listing)
            # Linking costs little, and the linker's own inputs are in no listing.
            if not keep or path.suffix == ".elf":
                remove(path)

    def _read_for(self, object_file: Path) -> list[str]:
        """The files in the Makefile rule that the compiler wrote beside the object."""
        listing = object_file.with_suffix(".d")
        rule = os.fsdecode(listing.read_bytes()) if listing.is_file() else ""
        paths = (str(self._workspace.working_directory / name) for name in files_in_rule(rule))
        return [path for path in paths if path != str(self._workspace.macro_header)]

    def _changed_since(self, file: Path, moment: float) -> bool:
        if not file.is_file():
            return True
        return not file.is_relative_to(self._folder) and moment < file.stat().st_ctime < time.time()

    def _load(self) -> _LastBuild:
        try:
            return _LastBuild(**json.loads((self._folder / "record.json").read_bytes()))
        except (OSError, ValueError, TypeError):
            empty_folder(self._folder)
            return _LastBuild()


def _digests(files: Iterable[Path | str]) -> dict[str, str]:
    return {str(file): digest_of(Path(file)) for file in files}
