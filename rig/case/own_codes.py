"""The `.codes` files that users keep beside their pages."""

import difflib
from collections.abc import Iterable

from rig.atomic import write_atomically
from rig.codes import expected_codes, format_codes, read_codes
from rig.errors import UsageError
from rig.pages import SavedPage, codes_path


def own_codes(page: SavedPage) -> bytes | None:
    if not page.path:
        return page.codes
    path = codes_path(page.path)
    return read_codes(path) if path.exists() else None


def update_codes(pages: Iterable[SavedPage]) -> list[str]:
    """Write the oracle's codes beside each page that has none or others; tell of each change."""
    changes = []
    for page in pages:
        if not page.path:
            continue
        path, new = codes_path(page.path), expected_codes(page.text)
        if (old := own_codes(page)) == new:
            continue
        try:
            write_atomically(path, format_codes(new))
        except OSError as error:
            raise UsageError(f"cannot write {path}: {error.strerror}") from error
        if old is None:
            changes.append(f"wrote {path}")
        else:
            before, after = (format_codes(codes).splitlines() for codes in (old, new))
            lines = difflib.unified_diff(before, after, "yours", "the oracle's", n=1, lineterm="")
            changes.append("\n".join([f"wrote {path} in place of other codes:", *lines]))
    return changes
