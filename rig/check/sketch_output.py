"""Where a sketch puts what it downloads, and what one run has left there."""

from dataclasses import dataclass

from rig.outputs.lines import OwnWords, is_progress
from rig.drivers.watch import SketchWatch


@dataclass(frozen=True)
class SketchRun:
    watch: SketchWatch
    # Those on the card that the run has made or changed, by their paths.
    files: dict[str, bytes]

    def outputs(self, name: str | None) -> list[bytes]:
        """The file `name`, or else the prints. These cannot be taken back, so after a retry they
        are given twice: since the first request, and since the last."""
        if name is None:
            marks = self.watch.request_marks
            return [
                bytes(self.watch.serial[at:]) for at in dict.fromkeys(marks[:1] + marks[-1:])
            ] or [b""]
        found = (content for path, content in self.files.items() if path.upper() == name.upper())
        return [next(found, b"")]

    def has_stored(self, name: str | None, own_words: OwnWords) -> bool:
        output = self.outputs(name)[0]
        if name:
            return bool(output)
        return not all(is_progress(line) or own_words.make_up(line) for line in output.splitlines())

    def only_file(self) -> str | None:
        written = [path for path, content in self.files.items() if content]
        return written[0] if len(written) == 1 else None
