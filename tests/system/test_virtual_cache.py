"""The virtual board's own files: damage heals, and no room is the bench's fault."""

import errno
from pathlib import Path

import pytest

from rig.errors import BenchError
from rig.virtual import VirtualBoard, cache, toolchain


def test_damaged_files_heal(tmp_path, monkeypatch):
    monkeypatch.setenv("TAGRIG_CACHE", str(tmp_path))
    flash = tmp_path / "flash"
    cache.store(flash, b"\xff\xcf" * 500)
    with VirtualBoard(flash=flash):
        pass
    assert cache.read_intact(flash) == b"\xff\xcf" * 500
    for file in (toolchain.core_library(), toolchain.bootloader("optiboot"), flash):
        file.write_bytes(file.read_bytes()[:600])
    with VirtualBoard(flash=flash) as board:
        assert board.now >= 0
    assert cache.read_intact(flash) == b""


def test_a_full_disk_is_the_fault_of_the_bench(monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with VirtualBoard() as board:
        monkeypatch.setattr(Path, "open", refuse)
        with pytest.raises(BenchError, match="No space"):
            board.fresh_card()
    with pytest.raises(BenchError, match="No space"), VirtualBoard():
        pass
