"""Running a tool so that no hang, Ctrl-C or signal leaves it, or its children, behind."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path


def run_tool(
    command: Sequence[str],
    timeout: float,
    environment: Mapping[str, str] | None = None,
    folder: Path | None = None,
    errors: str = "replace",
) -> tuple[bool, str]:
    """Whether the command succeeded within `timeout` seconds, and all that it printed."""
    with subprocess.Popen(
        command,
        env=environment,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors=errors,
        process_group=0,
    ) as process:
        try:
            with _killed_with_us(process.pid):
                output, _ = process.communicate(timeout=timeout)
        except BaseException as error:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            if not isinstance(error, subprocess.TimeoutExpired):
                raise
            return False, f"{process.communicate()[0]}\nstopped after {timeout:g} s"
    return process.returncode == 0, output


@contextlib.contextmanager
def _killed_with_us(group: int) -> Iterator[None]:
    """A signal may end us with no handler run. A watcher then finds its input closed."""
    script = f"read -r _ || kill -s KILL -- -{group}"
    with subprocess.Popen(
        ["/bin/sh", "-c", script],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        process_group=0,
    ) as watcher:
        yield
        watcher.communicate(b"\n")
