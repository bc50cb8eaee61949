"""A folder that cannot be written, or a full disk, costs no verdict and no file."""

import errno
import os
from pathlib import Path

import pytest

from rig.artifacts import saving_artifacts
from rig.atomic import write_atomically
from rig.case import Case
from rig.check.replay import save_case
from rig.console import Console
from rig.errors import UsageError
from rig.pages import page_from_bytes
from rig.settings import load_settings


@pytest.fixture
def full_disk(monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)


def test_a_full_disk_leaves_no_case(tmp_path, full_disk):
    with pytest.raises(OSError) as raised:
        save_case(Case(page_from_bytes(b"x")), tmp_path, "a")
    assert raised.value.filename.endswith(".case")
    assert not list(tmp_path.iterdir())


def test_a_link_and_the_permissions_stay(tmp_path):
    target, link = tmp_path / ("n" * 255), tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    write_atomically(link, "new")
    assert link.is_symlink()
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", 0o600)


def test_a_pipe_is_written_and_not_replaced():
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb", buffering=0) as pipe, os.fdopen(writing, "wb"):
        write_atomically(Path(f"/dev/fd/{writing}"), b"rows")
        assert pipe.read(9) == b"rows"


@pytest.mark.parametrize("folder", ["file", "file/below", "dangling"])
def test_a_bad_artifacts_folder_is_refused_before_any_check(tmp_path, folder):
    (tmp_path / "file").touch()
    (tmp_path / "dangling").symlink_to("absent")
    with pytest.raises(UsageError, match=folder):
        load_settings({"artifacts": str(tmp_path / folder)}, tmp_path)


def test_a_later_error_is_told_once(tmp_path, full_disk, capsys):
    console = Console()
    for name in "ab":
        with saving_artifacts(console):
            write_atomically(tmp_path / name, "")
    assert capsys.readouterr().err.count("No space left") == 1
