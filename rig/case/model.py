"""What a case holds, and its text."""

import json
import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from rig.case.own_codes import own_codes
from rig.case.recordings import recording_to_json
from rig.codes import expected_codes, format_codes
from rig.errors import UsageError
from rig.pages import MAX_PAGE_SIZE, SavedPage
from rig.server import Fault, Plan, Policy, format_rate, make_plan
from rig.server.networks import network_named
from rig.server.recorded import RecordedPlan, Recording
from rig.server.sample_page import grown, sample_named, sample_page

MAX_BEFORE = 8
MOST_ROUNDS = 1_000_000
# The fields that version 3 has added.
SKETCH_KEYS = ("rounds", "size", "every_byte", "second_start")


@dataclass(frozen=True)
class Case:
    page: SavedPage
    rate: float | None = None
    faults: tuple[Fault, ...] = ()
    seed: int = 0
    policy: Policy = field(default_factory=Policy)
    saved_as: Path | None = None
    # Faults of the virtual board's hardware, beside those of the whole run.
    quirks: tuple[str, ...] = ()
    # The downloads that come first on the same board.
    before: tuple["Case", ...] = ()

    # Real replies that bring the page. They take the place of a rate and faults.
    recording: Recording | None = None

    # How many rounds of a sketch that repeats are judged; by default, up to the last fault.
    rounds: int | None = None
    # The firmware is read by the page, but gets it grown to this size, or every byte value instead.
    size: int | None = None
    every_byte: bool = False
    # The sketch starts on the card that a clean run has left.
    second_start: bool = False
    # The pages at other paths. They come from the settings, and are not saved.
    routes: tuple[tuple[str, SavedPage], ...] = ()

    def __post_init__(self) -> None:
        if self.recording and self.recording.page != self.page.body:
            raise UsageError("the page is not the one that the recording holds")
        if not 0 < (self.rounds or 1) <= MOST_ROUNDS or not 0 < (self.size or 1) <= MAX_PAGE_SIZE:
            raise UsageError(f"a case has up to {MOST_ROUNDS} rounds and {MAX_PAGE_SIZE} bytes")
        if len(self.before) > MAX_BEFORE:
            raise UsageError(f"at most {MAX_BEFORE} downloads can come before a case")
        if any(earlier.before for earlier in self.before):
            raise UsageError("a download that comes before a case cannot have a 'before' itself")

    @property
    def id(self) -> str:
        if self.saved_as:
            return self.saved_as.name
        seed = [f"seed{self.seed}"] if self.seed else []
        faults = map(str, self.faults)
        rate = "recorded" if self.recording else format_rate(self.rate)
        after = [f"after{len(self.before)}"] if self.before else []
        others = (word.lstrip("-").replace("=", "") for word in self.sketch_options)
        return "-".join([self.page.name, rate, *faults, *self.quirks, *others, *seed, *after])

    @property
    def sketch_options(self) -> list[str]:
        given = ((key.replace("_", "-"), getattr(self, key)) for key in SKETCH_KEYS)
        return [f"--{key}" + f"={value}" * (value is not True) for key, value in given if value]

    @property
    def is_altered(self) -> bool:
        return bool(self.size or self.every_byte)

    @cached_property
    def served(self) -> SavedPage:
        if self.size:
            return grown(self.page, self.size) or sample_page(self.size)
        return (self.every_byte and sample_named("sample:bytes")) or self.page

    def on_network(self, name: str | None) -> "Case":
        """With the network's faults beneath its own, and no faster than the network."""
        if not name or self.recording:
            return self
        rate, faults = network_named(name)
        added = (fault for fault in faults if fault not in self.faults)
        rate = min(rate, self.rate or rate)
        return replace(self, rate=rate, faults=(*added, *self.faults), saved_as=None)

    def plan(self) -> Plan:
        page = self.served
        plan = make_plan(
            page.body,
            page.charset,
            self.rate,
            self.faults,
            self.seed,
            content_type=page.content_type,
            routes={path: (each.body, each.content_type) for path, each in self.routes},
        )
        return RecordedPlan(**vars(plan), recording=self.recording) if self.recording else plan

    def own_codes(self) -> bytes | None:
        """The codes that the user keeps with the page, if any."""
        return own_codes(self.page)

    def expected(self) -> bytes:
        """The page's `.codes` file if it has one, else the oracle's codes."""
        own = self.own_codes()
        return expected_codes(self.page.text) if own is None else own

    def to_text(self) -> str:
        """The case as a `.case` file, in the lowest version that can hold it."""
        version = 3 if self.sketch_options else 2 if self._version_2_fields() else 1
        return json.dumps({"version": version} | self._fields(), indent=1) + "\n"

    def _fields(self) -> dict[str, object]:
        return (
            {
                "name": self.page.name,
                "charset": self.page.charset,
                "page": self.page.body.decode(self.page.charset, "surrogateescape"),
                "rate": format_rate(self.rate),
                "faults": [str(fault) for fault in self.faults],
                "seed": self.seed,
                "idle": self.policy.idle,
                "attempts": self.policy.attempts,
            }
            | self._version_2_fields()
            | {k: v for k in SKETCH_KEYS if (v := getattr(self, k))}
        )

    def _version_2_fields(self) -> dict[str, object]:
        own = self.own_codes()
        differs = own is not None and own != expected_codes(self.page.text)
        fields = {
            "quirks": self.quirks,
            "content_type": self.page.content_type,
            "codes": format_codes(own or b"").splitlines() if differs else None,
            "recording": self.recording and recording_to_json(self.recording),
            "before": [earlier._fields() for earlier in self.before],
        }
        return {key: value for key, value in fields.items() if value}


def folder_name(text: str) -> str:
    """`text` as a name that is safe on any file system."""
    return re.sub(r"[^\w@=+.-]+", "_", text, flags=re.ASCII).strip("._")[-120:] or "check"
