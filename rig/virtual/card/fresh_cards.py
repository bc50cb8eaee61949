"""Fresh cards in a few milliseconds: each layout is formatted once, and then copied."""

import errno
import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from rig.errors import BenchError, UsageError
from rig.virtual.card.fat.directory import file_paths
from rig.virtual.card.images import LAYOUTS, fill, make_card, mtool

_PIECE = 1 << 20
# Each run copies the files and reads them whole. A sketch needs minutes for one megabyte.
_MOST_MEGABYTES = 32


def fresh_card(folder: Path, layout: str, files: Sequence[Path], image: Path | None = None) -> Path:
    """An image with these files in its root, which replaces the one before.

    The folder keeps the templates, and by default the image.
    """
    _check(files)
    template, image = _template(folder, layout), image or folder / f"fresh-{layout}.img"
    image.unlink(missing_ok=True)
    _copy_sparse(template, image)
    if not files:
        return image
    if (room := LAYOUTS[layout].room) is not None:
        mtool("mdel", image, "::F0.BIN")
    _put(image, files)
    if room is not None:
        fill(image, room)
    return image


def padding_of(folder: Path, layout: str) -> frozenset[str]:
    """The paths of the rig's own files on a fresh card."""
    return frozenset(file_paths(_template(folder, layout)))


def _template(folder: Path, layout: str) -> Path:
    if not (template := folder / f"template-{layout}.img").exists():
        make_card(folder / "unfinished.img", layout).replace(template)
    return template


def _put(image: Path, files: Sequence[Path]) -> None:
    try:
        if files:
            # With their own dates, so that two cards are alike.
            mtool("mcopy", image, "-m", "-o", "-s", *(file.absolute() for file in files), "::")
    except BenchError as error:
        # The tools have made the template, so they work: the files do not fit this card.
        names = ", ".join(file.name for file in files)
        raise UsageError(f"cannot put {names} on the card: {error}") from error


def _check(files: Sequence[Path]) -> None:
    names = [file.name.upper() for file in files]
    for file in files:
        if not file.exists():
            raise UsageError(f"cannot put {file} on the card: there is no such file")
        if forbidden := set(file.name) & set('"*:<>?\\|'):
            raise UsageError(
                f"cannot put {file} on the card: FAT has no names with {min(forbidden)}"
            )
        if names.count(file.name.upper()) > 1:
            raise UsageError(f"cannot put two files named {file.name} on the card")
    sizes = (part.stat().st_size for file in files for part in _parts(file) if part.is_file())
    if any(total > _MOST_MEGABYTES << 20 for total in itertools.accumulate(sizes)):
        raise UsageError(
            f"cannot put {', '.join(map(str, files))} on the card: the files for a virtual card "
            f"may have {_MOST_MEGABYTES} MB in all"
        )


def _parts(file: Path) -> Iterator[Path]:
    return file.rglob("*") if file.is_dir() else iter([file])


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
