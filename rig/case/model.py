"""What a case holds, and its text."""

import json
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from rig.case.own_codes import own_codes
from rig.case.recordings import recording_to_json
from rig.codes import expected_codes, format_codes
from rig.errors import UsageError
from rig.pages import SavedPage
from rig.server import Fault, Plan, Policy, format_rate, make_plan
from rig.server.networks import network_named
from rig.server.recorded import RecordedPlan, Recording

MAX_BEFORE = 8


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

    def __post_init__(self) -> None:
        if self.recording and self.recording.page != self.page.body:
            raise UsageError("the page is not the one that the recording holds")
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
        return "-".join([self.page.name, rate, *faults, *self.quirks, *seed, *after])

    def on_network(self, name: str | None) -> "Case":
        """With the network's faults beneath its own, and no faster than the network."""
        if not name or self.recording:
            return self
        rate, faults = network_named(name)
        added = (fault for fault in faults if fault not in self.faults)
        rate = min(rate, self.rate or rate)
        return replace(self, rate=rate, faults=(*added, *self.faults), saved_as=None)

    def plan(self) -> Plan:
        page = self.page
        plan = make_plan(
            page.body,
            page.charset,
            self.rate,
            self.faults,
            self.seed,
            content_type=page.content_type,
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
        version = 2 if self._version_2_fields() else 1
        return json.dumps({"version": version} | self._fields(), indent=1) + "\n"

    def _fields(self) -> dict[str, object]:
        return {
            "name": self.page.name,
            "charset": self.page.charset,
            "page": self.page.body.decode(self.page.charset, "surrogateescape"),
            "rate": format_rate(self.rate),
            "faults": [str(fault) for fault in self.faults],
            "seed": self.seed,
            "idle": self.policy.idle,
            "attempts": self.policy.attempts,
        } | self._version_2_fields()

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
