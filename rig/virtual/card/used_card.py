"""What a card that has been in use holds: other files, deleted entries, and old data."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

# In the order of their making. Those with a ~ are deleted again.
_FILES = {
    "NOTES.OLD": 700,
    "~A deleted file with a long name.txt": 3000,
    "Holiday in the mountains.jpg": 2500,
    "PAGE.TA": 40,
    "~PAGE.TAG": 1500,
    "DCIM/PAGE.TAG": 600,
    "~OLD.BIN": 300_000,
}
OTHER_FILES = tuple(name for name in _FILES if not name.startswith("~"))
DATE = 1_600_000_000


def add_old_files(mtool: Callable[..., object]) -> None:
    """`mtool` runs one of the mtools, by its name, on the card."""
    with tempfile.TemporaryDirectory() as folder:
        for name, size in _FILES.items():
            file = Path(folder, name.removeprefix("~"))
            file.parent.mkdir(exist_ok=True)
            file.write_bytes((f"Old data of {file.name}. ".encode() * (size // 9))[:size])
            os.utime(file, (DATE, DATE))
        in_root = (Path(folder, name.removeprefix("~").partition("/")[0]) for name in _FILES)
        mtool("mcopy", "-m", "-s", *in_root, "::")
    mtool("mdel", *(f"::{name[1:]}" for name in _FILES if name.startswith("~")))
