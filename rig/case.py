"""A case: one page and how it is delivered. Saved cases are `.case` files among the pages."""

import difflib
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from rig.codes import expected_codes, format_codes, parse_codes, read_codes
from rig.errors import UsageError
from rig.pages import (
    CASE_SUFFIX,
    MAX_PAGE_SIZE,
    SavedPage,
    codes_path,
    files_in,
    find_pages,
    is_html,
    load_file,
    load_page,
    page_as_it_is,
    page_from_bytes,
    served_page,
)
from rig.paths import bundled
from rig.server import Fault, Plan, Policy, format_rate, make_plan, parse_fault, parse_rate
from rig.server.sample_page import sample_named
from rig.settings import Settings
from rig.virtual.quirks import Quirks

# A case is written in the lowest version that can hold it.
_VERSIONS = (1, 2)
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
_OPTIONAL_KINDS = {"quirks": list, "content_type": str, "codes": list}
_DEFAULT_RATES = (None, 20_000.0)
_SLOW_RATE, _SMALL_PAGE = 300.0, 2_000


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

    @property
    def id(self) -> str:
        if self.saved_as:
            return self.saved_as.name
        seed = [f"seed{self.seed}"] if self.seed else []
        faults = map(str, self.faults)
        return "-".join([self.page.name, format_rate(self.rate), *faults, *self.quirks, *seed])

    def plan(self) -> Plan:
        page = self.page
        return make_plan(
            page.body,
            page.charset,
            self.rate,
            self.faults,
            self.seed,
            content_type=page.content_type,
        )

    def own_codes(self) -> bytes | None:
        """The codes that the user keeps with the page, if any."""
        return _stored(codes_path(self.page.path)) if self.page.path else self.page.codes

    def expected(self) -> bytes:
        """The page's `.codes` file if it has one, else the oracle's codes."""
        own = self.own_codes()
        return expected_codes(self.page.text) if own is None else own

    def to_text(self) -> str:
        own = self.own_codes()
        differs = own is not None and own != expected_codes(self.page.text)
        optional = {
            "quirks": self.quirks,
            "content_type": self.page.content_type,
            "codes": format_codes(own or b"").splitlines() if differs else None,
        }
        optional = {key: value for key, value in optional.items() if value}
        record = {
            "version": _VERSIONS[bool(optional)],
            "name": self.page.name,
            "charset": self.page.charset,
            "page": self.page.body.decode(self.page.charset, "surrogateescape"),
            "rate": format_rate(self.rate),
            "faults": [str(fault) for fault in self.faults],
            "seed": self.seed,
            "idle": self.policy.idle,
            "attempts": self.policy.attempts,
        }
        return json.dumps(record | optional, indent=1) + "\n"


def load_case(path: Path) -> Case:
    try:
        if path.stat().st_size > _MAX_SIZE:
            raise ValueError(f"it is larger than {_MAX_SIZE // 10**6} MB")
        record = json.loads(path.read_bytes())
        if not isinstance(record, dict):
            raise ValueError("it is not a JSON object")
        if record["version"] not in _VERSIONS:
            raise ValueError(f"it has version {record['version']!r}; this tagrig reads 1 and 2")
        if record["charset"] not in ("utf-8", "windows-1252"):
            raise ValueError("its charset is neither utf-8 nor windows-1252")
        for key, kind in (
            _KINDS | {k: v for k, v in _OPTIONAL_KINDS.items() if k in record}
        ).items():
            if not isinstance(record[key], kind):
                raise ValueError(f"its {key!r} has the wrong type")
        body = record["page"].encode(record["charset"], "surrogateescape")
        page = served_page(body, record["charset"], record["name"])
        if "codes" in record:
            page = replace(page, codes=parse_codes("\n".join(map(str, record["codes"])), "codes"))
        if not re.fullmatch(r"[ -~]*", record.get("content_type", "")):
            raise ValueError("its 'content_type' is not printable ASCII")
        Quirks(quirks := tuple(map(str, record.get("quirks", ()))))
        return Case(
            replace(page, content_type=record.get("content_type")),
            parse_rate(str(record["rate"])),
            tuple(parse_fault(str(fault)) for fault in record["faults"]),
            record["seed"],
            Policy(idle=record["idle"], attempts=record["attempts"]),
            saved_as=path,
            quirks=quirks,
        )
    except KeyError as error:
        raise UsageError(f"{path} is not a saved case: it has no {error}") from error
    except (OSError, ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not a saved case: {error}") from error


def policy_of(settings: Settings) -> Policy:
    return Policy(idle=settings.idle, attempts=settings.attempts)


def page_sources(settings: Settings) -> Sequence[Path]:
    return settings.pages or (bundled("fixtures/pages"),)


def is_case_file(path: Path) -> bool:
    return path.suffix.lower() == CASE_SUFFIX and not path.is_dir()


def open_page(source: Path | bytes, settings: Settings) -> SavedPage:
    """For tag codes a page is HTML in a charset that the parser reads; else it is any bytes."""
    if isinstance(source, bytes):
        return page_from_bytes(source) if settings.expects_codes else page_as_it_is(source)
    if not source.exists() and (sample := sample_named(source.name)):
        return sample
    if is_case_file(source):
        return load_case(source).page
    return load_page(source) if settings.expects_codes else load_file(source)


def load_pages(settings: Settings) -> list[SavedPage]:
    """The pages that the settings name, by default the bundled ones.

    A saved case gives its page if it is named, or if there are no others.
    """
    pages, saved = _find(settings)
    named = [path for path in saved if path in settings.pages]
    return [open_page(path, settings) for path in (pages + named or saved)]


def collect_cases(settings: Settings) -> list[Case]:
    """Every page at each rate, then the saved cases among the pages."""
    pages, saved = _find(settings)
    return [
        Case(page, rate, settings.fault, settings.seed, policy_of(settings))
        for page in (open_page(path, settings) for path in pages)
        for rate in settings.rate or _default_rates(page)
    ] + [load_case(path) for path in saved]


def update_codes(pages: Iterable[SavedPage]) -> list[str]:
    """Write the oracle's codes beside each page that has none or others; tell of each change."""
    changes = []
    for page in pages:
        if not page.path:
            continue
        path, new = codes_path(page.path), expected_codes(page.text)
        if (old := _stored(path)) == new:
            continue
        try:
            path.write_bytes(format_codes(new).encode())
        except OSError as error:
            raise UsageError(f"cannot write {path}: {error.strerror}") from error
        if old is None:
            changes.append(f"wrote {path}")
        else:
            before, after = (format_codes(codes).splitlines() for codes in (old, new))
            lines = difflib.unified_diff(before, after, "yours", "the oracle's", n=1, lineterm="")
            changes.append("\n".join([f"wrote {path} in place of other codes:", *lines]))
    return changes


def folder_name(text: str) -> str:
    """`text` as a name that is safe on any file system."""
    return re.sub(r"[^\w@=+.-]+", "_", text, flags=re.ASCII).strip("._")[-120:] or "check"


def _stored(path: Path) -> bytes | None:
    return read_codes(path) if path.exists() else None


def _find(settings: Settings) -> tuple[list[Path], list[Path]]:
    """The pages' files, and the saved cases'."""
    sources, samples, saved = [], [], []
    for source in page_sources(settings):
        if not source.exists() and sample_named(source.name):
            samples.append(source)
            continue
        files = files_in(source) if source.is_dir() else [source]
        saved += (cases := list(filter(is_case_file, files)))
        if not source.is_dir():
            sources += [] if cases else files
        elif settings.expects_codes:
            sources += [source] if not cases or any(map(is_html, files)) else []
        elif files:
            sources += [
                file for file in files if file.suffix.lower() not in (CASE_SUFFIX, ".codes")
            ]
        else:
            raise UsageError(f"{source} holds no file")
    return (find_pages(sources) if settings.expects_codes else sources) + samples, saved


def _default_rates(page: SavedPage) -> tuple[float | None, ...]:
    return (*_DEFAULT_RATES, _SLOW_RATE) if len(page.body) < _SMALL_PAGE else _DEFAULT_RATES
