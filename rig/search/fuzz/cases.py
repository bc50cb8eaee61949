"""The next case to try: a fresh one, or one of the corpus with some of its parts changed."""

from collections.abc import Sequence
from dataclasses import replace
from random import Random

from rig.case import Case
from rig.pages import SavedPage
from rig.search.explore import random_case, seldom_costly, with_fair_quirks
from rig.search.fuzz.pages import changed_page, random_page
from rig.server import Fault, Policy, parse_fault
from rig.settings import Settings

_MOST_FAULTS, _LONGEST_TRANSFER = 5, 10.0


class CaseMaker:
    """`pages` are the user's. They are changed only if the bench `knows_any_page`."""

    def __init__(
        self, settings: Settings, pages: Sequence[SavedPage], knows_any_page: bool
    ) -> None:
        self._settings, self._pages, self._knows_any_page = settings, pages, knows_any_page

    def make(self, generator: Random, corpus: Sequence[Case]) -> Case:
        return seldom_costly(generator, lambda: self._draw(generator, corpus))

    def _draw(self, generator: Random, corpus: Sequence[Case]) -> Case:
        if not corpus or generator.random() < 0.4:
            return self._fresh(generator, self._page(generator, None))
        # The later a case was kept, the rarer are its branches.
        [old] = generator.choices(corpus, range(1, len(corpus) + 1))
        page = self._page(generator, old.page) if generator.random() < 0.5 else old.page
        fresh, other = self._fresh(generator, page), generator.choice(corpus)
        kept = [fault for fault in old.faults if generator.random() < 0.85]
        added = generator.choice([(), fresh.faults[:1], fresh.faults, other.faults])
        faults = dict.fromkeys([*self._settings.fault, *[*kept, *added][:_MOST_FAULTS]])
        is_quick = not old.rate or len(page.body) / old.rate < _LONGEST_TRANSFER
        mixed = replace(
            fresh,
            faults=tuple(faults),
            rate=old.rate if is_quick and generator.random() < 0.7 else fresh.rate,
            # Those of another page may be too slow for this one, or leave it no room.
            quirks=old.quirks if page is old.page and generator.random() < 0.7 else fresh.quirks,
            policy=old.policy if generator.random() < 0.7 else fresh.policy,
        )
        return with_fair_quirks(mixed)

    def _page(self, generator: Random, old: SavedPage | None) -> SavedPage:
        if not self._knows_any_page:
            return generator.choice(self._pages)
        if old is None and generator.random() < 0.7:
            return random_page(generator)
        return changed_page(generator, old or generator.choice(self._pages), self._pages)

    def _fresh(self, generator: Random, page: SavedPage) -> Case:
        settings = self._settings
        if (settings.idle, settings.attempts) == (Policy.idle, Policy.attempts):
            idle = generator.choice([0.5, 2.0, 3.0, Policy.idle])
            attempts = generator.choice([1, 2, 3, 6, *[Policy.attempts] * 6])
            # A sketch has time-outs of its own, which the default is meant to probe.
            settings = (
                settings if settings.sketch else replace(settings, idle=idle, attempts=attempts)
            )
        case = random_case(generator, page, settings, generator.getrandbits(31))
        kind = generator.random()
        # Most faults end a download early, and so keep the page from the parser.
        if kind < 0.15:
            return replace(case, faults=settings.fault)
        return _resumed(generator, case, settings.fault) if kind < 0.35 else case


def _resumed(generator: Random, case: Case, fixed: Sequence[Fault]) -> Case:
    """Drawn by chance, a fault would seldom meet the reply that resumes a download."""
    place = generator.randint(0, len(case.page.body))
    cut = parse_fault(f"{generator.choice(['close', 'reset'])}@{place}")
    attempts = generator.choice(["2", "all"])
    later = (
        fault if fault in fixed else replace(fault, attempts=attempts) for fault in case.faults
    )
    return replace(case, faults=(cut, *later))
