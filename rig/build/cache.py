"""The cache of builds: each run of a tool, kept under a digest of all that it read."""

import contextlib
import functools
import hashlib
import json
import os
import re
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout

from rig.build.process import run_tool
from rig.errors import BenchError
from rig.paths import cache_folder, make_folder, remove

BUILD_ID = "TAGRIG_BUILD_ID"
# Debian's compiler and C library, for which their versions stand.
SYSTEM_HEADERS = ("/usr/lib/avr/", "/usr/lib/gcc/")
_LIBC_VERSION = Path("/usr/lib/avr/include/avr/version.h")
_STEP_TIMEOUT = 300.0
_KEPT_BUILDS, _KEPT_STEPS = 60, 3000
# What was used more recently may be in use still.
_KEPT_SECONDS = 24 * 3600
# What the compiler's -H prints: each header that it opens, and advice on them.
_HEADER_OPENED = re.compile(r"^\.+ (/.*)\n", re.M)
_GUARD_ADVICE = re.compile(r"^Multiple include guards may be useful for:\n(/.*\n)*", re.M)
_RECORD = "step.json"
T = TypeVar("T")


class SavedMeanwhile(BenchError):
    """A source file changed while the compiler read it."""


@dataclass(frozen=True)
class BuildStep:
    succeeded: bool
    output: str
    # Holds what the tool wrote.
    folder: Path
    read: Sequence[str]


class BuildSteps:
    """The tools' runs of one build. It reads each file once, so the next build needs a new one."""

    def __init__(self, announce: Callable[[], None]) -> None:
        self.folder = cache_folder("steps")
        self.tools = compiler_version() + digest_of(_LIBC_VERSION)
        self.has_run = False
        self.digest = functools.cache(lambda name: digest_of(Path(name)))
        self._mentions = functools.cache(_mentions)
        self._listing = functools.cache(_listing)
        self._announce = announce
        self._announcing = threading.Lock()

    def run(
        self,
        command: Sequence[str],
        inputs: Sequence[Path] = (),
        searched: Sequence[Path] = (),
        macros: Mapping[str, str] = {},
    ) -> BuildStep:
        """Run the command in a folder of its own, unless it has run on the same inputs.

        These are `inputs`, the headers that -H lists, the names in their folders and in `searched`,
        and those of `macros` that any of the files mentions.
        """
        given = [str(file) for file in inputs]
        key = short_digest(self.tools, *command, *given)
        last_read = self.folder / f"{key}.read"

        def folder_for(read: Sequence[str]) -> Path:
            return self.folder / short_digest(key, *self._state(read, searched, macros))

        with contextlib.suppress(OSError):
            read = os.fsdecode(last_read.read_bytes()).split("\0")[1:]
            if step := _kept(folder_for(read), read):
                os.utime(last_read)
                return step
        with self._announcing:
            if not self.has_run:
                self.has_run = True
                self._announce()
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            work, started = make_folder(Path(scratch, "work")), time.time()
            definitions = [f"-D{name}={value}" for name, value in macros.items()]
            environment = os.environ | {"LC_ALL": "C", "TMPDIR": scratch}
            succeeded, output = run_tool(
                [*command, *definitions], _STEP_TIMEOUT, environment, work, "surrogateescape"
            )
            headers = _HEADER_OPENED.findall(output)
            read = sorted({*given, *(h for h in headers if not h.startswith(SYSTEM_HEADERS))})
            output = _GUARD_ADVICE.sub("", _HEADER_OPENED.sub("", output))
            self._require_unchanged(read, started)
            # A failure may be the bench's. Only a header that is missing stays so.
            if not succeeded and not ("-M" in command and ": No such file" in output):
                return BuildStep(False, output, self.folder, read)
            made = {file.name: digest_of(file) for file in work.iterdir()}
            (work / _RECORD).write_text(json.dumps([succeeded, output, made]))
            folder = folder_for(read)
            with lock(folder):
                if not (step := _kept(folder, read)):
                    remove(folder)
                    work.rename(folder)
                remove(last_read)
                last_read.write_bytes(os.fsencode("\0".join(["", *read])))
        return step or BuildStep(succeeded, output, folder, read)

    def keep(self, name: str, content: bytes) -> Path:
        """A file with this content, whose path changes only with it."""
        file = self.folder / hashlib.sha256(content).hexdigest()[:16] / name
        with lock(file.parent):
            make_folder(file.parent).touch()
            if not file.is_file() or file.read_bytes() != content:
                remove(file)
                file.write_bytes(content)
        return file

    def _state(
        self, read: Sequence[str], searched: Sequence[Path], macros: Mapping[str, str]
    ) -> Iterable[str]:
        for name in read:
            yield name + self.digest(name)
        # A new header may hide one that was read.
        for folder in sorted({*map(str, searched), *(name.rpartition("/")[0] for name in read)}):
            yield self._listing(folder)
        values = " ".join(macros.values())
        for macro, value in sorted(macros.items()):
            if macro in values or any(self._mentions(name, macro) for name in read):
                yield f"{macro}={value}"

    def _require_unchanged(self, read: Sequence[str], started: float) -> None:
        for name in read:
            file = Path(name)
            if digest_of(file) != self.digest(name) or (
                file.is_file() and started < file.stat().st_ctime < time.time()
            ):
                raise SavedMeanwhile(f"{file} keeps changing while it is compiled")


def with_steps(job: Callable[[BuildSteps], T], announce: Callable[[], None] = lambda: None) -> T:
    """The job's result. It starts again if a file is saved meanwhile."""
    for _ in range(2):
        with contextlib.suppress(SavedMeanwhile):
            result = job(steps := BuildSteps(announce))
            if steps.has_run:
                prune(steps.folder, _KEPT_STEPS)
            return result
    return job(BuildSteps(announce))


def _kept(folder: Path, read: Sequence[str]) -> BuildStep | None:
    try:
        succeeded, output, made = json.loads((folder / _RECORD).read_bytes())
        if any(digest_of(folder / name) != digest for name, digest in made.items()):
            return None
        os.utime(folder)
    except (OSError, ValueError, TypeError):
        return None
    return BuildStep(succeeded, output, folder, read)


def _mentions(file: str, macro: str) -> bool:
    return Path(file).is_file() and macro.encode() in Path(file).read_bytes()


def _listing(folder: str) -> str:
    """The names that an #include may give: those of headers, and of folders."""
    try:
        names = os.listdir(folder)  # noqa: PTH208
    except OSError:
        return ""
    return "/".join(sorted(n for n in names if re.fullmatch(r"[^.]+|.+\.(h|hh|.pp|inc)", n)))


def compiler_version() -> str:
    command = ["avr-g++", "--version"]
    try:
        return subprocess.check_output(command, text=True, env=os.environ | {"LC_ALL": "C"})
    except subprocess.CalledProcessError as error:
        raise BenchError("the compiler does not run: avr-g++ --version failed") from error


def digest_of(file: Path) -> str:
    """The digest of a file's content; empty if there is no such file."""
    return hashlib.sha256(file.read_bytes()).hexdigest() if file.is_file() else ""


def short_digest(*texts: str) -> str:
    return hashlib.sha256(os.fsencode("\0".join(texts))).hexdigest()[:16]


def lock(folder: Path, timeout: float = -1) -> FileLock:
    """Locks are never deleted, so there are few: one for each pair of first digits."""
    path = make_folder(folder.parent / "locks") / folder.name[:2]
    if path.is_dir():
        remove(path)
    return FileLock(path, timeout=timeout)


def prune(parent: Path, kept: int = _KEPT_BUILDS) -> None:
    # Another run may be pruning too.
    with contextlib.suppress(FileNotFoundError, Timeout):
        used = sorted((p.stat().st_mtime, p) for p in parent.iterdir() if p.name != "locks")
        for _, folder in used[:-kept]:
            with lock(folder, timeout=0):
                if folder.stat().st_mtime < time.time() - _KEPT_SECONDS:
                    remove(folder)
