"""Cached files that end with their own checksum, so that a damaged one counts as missing."""

import hashlib
import os
from pathlib import Path

_CHECKSUM_SIZE = 32


def read_intact(path: Path) -> bytes | None:
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    data, checksum = stored[:-_CHECKSUM_SIZE], stored[-_CHECKSUM_SIZE:]
    return data if hashlib.sha256(data).digest() == checksum else None


def store(path: Path, data: bytes) -> None:
    """Readers of ELF files do not mind what follows the last section."""
    unfinished = path.with_suffix(f".{os.getpid()}")
    try:
        unfinished.write_bytes(data + hashlib.sha256(data).digest())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
