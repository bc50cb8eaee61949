"""From saved checks to the outcomes in a night's record."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rig.codes.mismatch import Mismatch
from rig.report.record import Outcome, from_json


def add_evidence(outcome: Outcome, check: Mapping[str, Any]) -> None:
    """Take the replay command and the diff from the failed check behind `outcome`."""
    told = [f"replay: {check['replay']}", check["replay"]]
    outcome.replay = check["replay"] or outcome.replay
    if check["mismatch"]:
        outcome.mismatch = from_json(Mismatch, check["mismatch"])
        told.append(str(outcome.mismatch))
    # The message keeps only what these fields do not say.
    for text in told if check["replay"] else told[2:]:
        outcome.message = outcome.message.replace(text, "")
    outcome.message = outcome.message.strip()


def saved_checks(folder: Path) -> dict[Path, dict[str, Any]]:
    """A test's checks in order, without any that a kill or a full disk left unreadable."""
    checks = {}
    for path in sorted(folder.glob("*/result.json"), key=lambda path: path.parent.name.zfill(9)):
        try:
            checks[path.parent] = json.loads(path.read_bytes())
        except (OSError, ValueError):
            continue
    return checks
