"""The cases that were the first to reach some branch. A folder keeps them for the next run."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from rig.case import Case, is_case_file, load_case
from rig.check.replay import save_case
from rig.errors import UsageError
from rig.pages import files_in


class Corpus:
    """Branches are counted anew in each run, since the firmware may have changed."""

    def __init__(self, folder: Path) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(f"cannot keep the corpus in {folder}: {error.strerror}") from error
        self.folder = folder
        self.cases: list[Case] = []
        self.branches: set[int] = set()

    def stored(self, say: Callable[[str], None]) -> Iterator[Case]:
        """The newest first: they reach the rarest branches, and most of the others too."""
        files = filter(is_case_file, files_in(self.folder))
        for file in sorted(files, key=lambda file: -file.stat().st_mtime):
            try:
                yield load_case(file)
            except UsageError as error:
                say(f"passing over a file of the corpus: {error}")

    def offer(self, case: Case, branches: frozenset[int]) -> None:
        if not branches <= self.branches:
            self.branches |= branches
            self.cases.append(replace(case, saved_as=None, before=()))
            if not case.saved_as:
                save_case(case, self.folder, "fuzz")
