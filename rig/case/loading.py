"""Reads `.case` files."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from rig.case.model import SKETCH_KEYS, Case
from rig.case.recordings import recording_from_json
from rig.codes import parse_codes
from rig.errors import UsageError
from rig.pages import MAX_PAGE_SIZE, served_page
from rig.server import Policy, parse_fault, parse_rate
from rig.virtual.quirks import Quirks

_VERSIONS = (1, 2, 3)
# JSON may spend six characters on a byte of the page.
_MAX_SIZE = 7 * MAX_PAGE_SIZE
_KINDS: dict[str, type | tuple[type, ...]] = {
    "name": str,
    "page": str,
    "faults": list,
    "seed": int,
    "idle": (int, float),
    "attempts": int,
}
_OPTIONAL_KINDS = {
    "quirks": list,
    "content_type": str,
    "codes": list,
    "before": list,
    "recording": list,
    "rounds": int,
    "size": int,
    "every_byte": bool,
    "second_start": bool,
}


def load_case(path: Path) -> Case:
    try:
        if path.stat().st_size > _MAX_SIZE:
            raise ValueError(f"it is larger than {_MAX_SIZE // 10**6} MB")
        record = json.loads(path.read_bytes())
        if not isinstance(record, dict):
            raise ValueError("it is not a JSON object")
        if record["version"] not in _VERSIONS:
            raise ValueError(f"it has version {record['version']!r}; this tagrig reads 1 to 3")
        return replace(_case_of(record), saved_as=path)
    except KeyError as error:
        raise UsageError(f"{path} is not a saved case: it has no {error}") from error
    except (OSError, ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not a saved case: {error}") from error


def _case_of(record: dict[str, Any]) -> Case:
    if record["charset"] not in ("utf-8", "windows-1252"):
        raise ValueError("its charset is neither utf-8 nor windows-1252")
    for key, kind in (_KINDS | {k: v for k, v in _OPTIONAL_KINDS.items() if k in record}).items():
        if not isinstance(record[key], kind):
            raise ValueError(f"its {key!r} has the wrong type")
    body = record["page"].encode(record["charset"], "surrogateescape")
    page = served_page(body, record["charset"], record["name"])
    recording = recording_from_json(record["recording"]) if "recording" in record else None
    if recording and page.charset == "utf-8":
        # A file from before the board read <meta> says UTF-8 wherever the headers named nothing.
        page = served_page(body, recording.saved_page(page.name).charset, page.name)
    if "codes" in record:
        page = replace(page, codes=parse_codes("\n".join(map(str, record["codes"])), "codes"))
    if not re.fullmatch(r"[ -~]*", record.get("content_type", "")):
        raise ValueError("its 'content_type' is not printable ASCII")
    Quirks(quirks := tuple(map(str, record.get("quirks", ()))))
    if not all(isinstance(earlier, dict) for earlier in record.get("before", ())):
        raise ValueError("its 'before' is not a list of cases")
    return Case(
        replace(page, content_type=record.get("content_type")),
        parse_rate(str(record["rate"])),
        tuple(parse_fault(str(fault)) for fault in record["faults"]),
        record["seed"],
        Policy(idle=record["idle"], attempts=record["attempts"]),
        quirks=quirks,
        before=tuple(map(_case_of, record.get("before", ()))),
        recording=recording,
        **{key: record[key] for key in SKETCH_KEYS if key in record},
    )
