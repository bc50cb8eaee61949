"""Fresh cards in a few milliseconds: each layout is formatted once, and then copied."""

import errno
import os
from collections.abc import Sequence
from pathlib import Path

from rig.errors import UsageError
from rig.virtual.card.images import make_card, mtool

_PIECE = 1 << 20


def fresh_card(folder: Path, layout: str, files: Sequence[Path], image: Path | None = None) -> Path:
    """An image with these files in its root, which replaces the one before.

    The folder keeps the templates, and by default the image.
    """
    _check(files)
    template, image = folder / f"template-{layout}.img", image or folder / f"fresh-{layout}.img"
    if not template.exists():
        make_card(folder / "unfinished.img", layout).replace(template)
    image.unlink(missing_ok=True)
    _copy_sparse(template, image)
    if files:
        # With their own dates, so that two cards are alike.
        mtool("mcopy", image, "-m", "-o", "-s", *(file.absolute() for file in files), "::")
    return image


def _check(files: Sequence[Path]) -> None:
    names = [file.name.upper() for file in files]
    for file in files:
        if not file.exists():
            raise UsageError(f"cannot put {file} on the card: there is no such file")
        if names.count(file.name.upper()) > 1:
            raise UsageError(f"cannot put two files named {file.name} on the card")


def _copy_sparse(source: Path, target: Path) -> None:
    with source.open("rb", buffering=0) as original, target.open("wb") as copy:
        copy.truncate(source.stat().st_size)
        position = 0
        while (start := _next_data(original.fileno(), position)) is not None:
            position = min(original.seek(start, os.SEEK_HOLE), start + _PIECE)
            copy.seek(start)
            copy.write(os.pread(original.fileno(), position - start, start))


def _next_data(file: int, position: int) -> int | None:
    try:
        return os.lseek(file, position, os.SEEK_DATA)
    except OSError as error:
        if error.errno == errno.ENXIO:
            return None
        raise
