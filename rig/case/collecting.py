"""The pages and cases that the settings name."""

from collections.abc import Sequence
from pathlib import Path

from rig.case.loading import load_case
from rig.case.model import SKETCH_KEYS, Case
from rig.errors import UsageError
from rig.pages import (
    CASE_SUFFIX,
    SavedPage,
    files_in,
    find_pages,
    is_html,
    load_file,
    load_page,
    page_as_it_is,
    page_from_bytes,
)
from rig.paths import bundled
from rig.server import Policy
from rig.server.sample_page import sample_named
from rig.settings import Settings

_DEFAULT_RATES = (None, 20_000.0)
_SLOW_RATE, _SMALL_PAGE = 300.0, 2_000


def policy_of(settings: Settings) -> Policy:
    return Policy(idle=settings.idle, attempts=settings.attempts)


def routes_of(settings: Settings) -> tuple[tuple[str, SavedPage], ...]:
    return tuple((path, load_file(file)) for path, file in settings.route)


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
    for_sketches = {key: getattr(settings, key) for key in SKETCH_KEYS}
    return [
        Case(page, rate, settings.fault, settings.seed, policy_of(settings), **for_sketches)
        for page in (open_page(path, settings) for path in pages)
        for rate in settings.rate or _default_rates(page)
    ] + [load_case(path) for path in saved]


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
