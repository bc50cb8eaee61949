"""Runs of the known sketches as files, so that the judge can be tested without a board.

`python -m tests.saved_runs` records them anew, which a change to the control runs calls for.
"""

import dataclasses
import gzip
import importlib
import json
import re
import tempfile
from pathlib import Path

from rig.bench import Bench
from rig.build.images import flash_contents
from rig.case import Case, load_case, open_page
from rig.console import QuietConsole
from rig.server import Exchange, parse_fault
from rig.settings import load_settings
from tests.samples import ROOT

FOLDER = ROOT / "tests/data/runs"
KNOWN = ROOT / "tests/sketches/known"
# A sketch, its page, and the faults of each run.
RECORDED = {
    "PollValue": ("pages/num.txt", "", "close@50%", "close@50%/2", "status:503", "delay:200ms"),
    "PollHang": ("pages/num.txt", "hang@50%", "status:404 error-page", "close@50%"),
    "AlwaysSuccess": ("pages/id.txt", "", "status:500"),
    "Status": ("sample:300", "", "status:404 error-page", "close@50%"),
    "Retry": ("sample:300", "close@50%", "status:503", "status:503/all"),
    "Heater": ("pages/w.json", "stall@15:300ms", "close@15", "no-length"),
    "Drop": ("sample:300", ""),
    "Code": ("sample:300", "close@50%", "no-length close@50%"),
    "NoChunks": ("sample:300", "chunked:20/all", "chunked:20", "close@50%/all"),
    "RelayOnly": ("pages/one.txt", "", "status:404/2 error-page", "status:404", "refuse:15s/2"),
    "EchoThenDecide": ("pages/one.txt", "close@0", "close@head"),
}


def load(sketch):
    """The words in its flash, its control runs, and its run for each plan."""
    return _decoded(json.loads(gzip.decompress((FOLDER / f"{sketch}.json.gz").read_bytes())), None)


def _encoded(value):
    if isinstance(value, Case):
        return {"case": value.to_text()}
    if isinstance(value, bytes | bytearray):
        return {"bytes": value.decode("latin-1")}
    if dataclasses.is_dataclass(value) or hasattr(value, "_asdict"):
        names = getattr(value, "_fields", None) or [f.name for f in dataclasses.fields(value)]
        fields = {name: _encoded(getattr(value, name)) for name in names if name != "response"}
        return {"type": f"{type(value).__module__}:{type(value).__name__}", "fields": fields}
    if isinstance(value, dict):
        return {"dict": [[_encoded(key), _encoded(each)] for key, each in value.items()]}
    if isinstance(value, list | tuple | frozenset):
        return {type(value).__name__: list(map(_encoded, value))}
    return value


def _decoded(value, case):
    if not isinstance(value, dict):
        return value
    if "case" in value:
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "saved.case")).write_text(value["case"])
            return dataclasses.replace(load_case(path), saved_as=None)
    if "bytes" in value:
        return value["bytes"].encode("latin-1")
    if "dict" in value:
        return {_decoded(key, case): _decoded(each, case) for key, each in value["dict"]}
    if "type" not in value:
        [(name, items)] = value.items()
        kind = {"list": list, "tuple": tuple, "frozenset": frozenset}[name]
        return kind(_decoded(each, case) for each in items)
    module, name = value["type"].split(":")
    case = _decoded(value["fields"]["case"], None) if "case" in value["fields"] else case
    fields = {key: _decoded(each, case) for key, each in value["fields"].items()}
    made = getattr(importlib.import_module(module), name)(**fields)
    if isinstance(made, Exchange) and made.attempt:
        # A plan always gives the same reply.
        made.response = case.plan().respond(case.plan().behaviour(made.attempt, made.parsed)[0])
    return made


def _record(sketch, page, *plans):
    settings = load_settings({"sketch": KNOWN / sketch, "port": "virtual"}, KNOWN)
    served = open_page(KNOWN / page, settings)
    with Bench(settings, QuietConsole()) as bench:
        reference, runs = bench.reference(Case(served), is_thorough=True), {}
        for plan in plans:
            runs[plan] = bench.run(Case(served, faults=tuple(map(parse_fault, plan.split())))).run
        words = b"\0".join(re.findall(rb"[ -~]{2,}", flash_contents(bench.firmware.image)))
    text = json.dumps(_encoded((words, reference.runs, runs)), separators=(",", ":"))
    (FOLDER / f"{sketch}.json.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, recorded in RECORDED.items():
        _record(name, *recorded)
