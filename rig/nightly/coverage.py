"""From the night's lcov.info to the figures in its record."""

import os
from pathlib import Path

from rig.pages import printable
from rig.report.record import CoveredFile
from rig.symbols.coverage import FILE_NAME
from rig.symbols.lcov import read_lcov


def covered_files(folder: Path) -> list[CoveredFile]:
    """Those with the most lines that never ran come first."""
    if not (files := read_lcov(folder / FILE_NAME)):
        return []
    common = os.path.commonpath([path.absolute().parent for path in files])
    covered = (
        CoveredFile(printable(os.path.relpath(path, common)), file.lines_run, len(file.lines))
        for path, file in files.items()
    )
    return sorted(covered, key=lambda file: (file.lines_run - file.lines, file.name))
