"""How often the likely cause is right: TAGRIG_CORPUS=DIR python -m benchmarks.causes [SEED [COUNT]]

Without a corpus the bundled pages are used.
"""

import os
import random
import re
import statistics
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.faulty_clients import Client
from benchmarks.faulty_parser import Parser
from benchmarks.mutated_clients import STAGES, mutants, output_of
from rig.causes import Cause, likely_cause
from rig.codes import expected_codes, explain
from rig.pages import SavedPage, decode_served, find_pages, load_page, served_page
from rig.paths import bundled
from rig.server import Exchange, Plan, make_plan, parse_fault

# For each bug, the id of its cause, and the faults that bring it out.
_LOST, _DOUBLED = "byte-lost", "byte-doubled"
CLIENT_BUGS = {
    "last byte of a read lost": (_LOST, ""),
    "first byte of a read lost": (_LOST, ""),
    "last byte of a read doubled": (_DOUBLED, ""),
    "byte lost when dry": (_LOST, ""),
    "byte lost now and then": (_LOST, ""),
    "byte doubled when dry": (_DOUBLED, ""),
    "-1 stored": ("empty-read-stored", ""),
    "terminator stored": ("terminator-stored", ""),
    "whole buffer stored": ("short-read", ""),
    "read printed as a string": ("read-as-string", ""),
    "signed char": ("bytes-dropped", ""),
    "ring loses a byte": (_LOST, ""),
    "ring overrun": ("ring-overrun", ""),
    "one read lost": ("block-missing", ""),
    "one read twice": ("block-repeated", ""),
    "ends when dry": ("cut-short", ""),
    "ends at close": ("cut-short", ""),
    "length in 16 bits": ("count-16-bits", ""),
    "length in 8 bits": ("count-8-bits", ""),
    "headers not skipped": ("headers-left-in", ""),
    "last header line unread": ("headers-end", ""),
    "1xx is final": ("interim-reply or headers-end", "continue"),
    "headers read in blocks": ("start-lost", ""),
    "byte read after headers": ("start-lost", ""),
    "chunks not decoded": ("chunk-sizes", "chunked"),
    "chunk's CRLF kept": ("chunk-framing", "chunked"),
    "trailers kept": ("chunk-framing", "trailers"),
    "part taken as whole": ("part-taken-as-whole", "close@{}%"),
    "resume repeats": ("resume-repeats", "reset@{}%"),
    "resume skips": ("resume-skips", "reset@{}%"),
    "restart appended": ("attempt-appended", "reset@{}% ignore-range"),
    "versions spliced": ("versions-spliced", "reset@{}% change/2"),
}
PARSER_BUGS = {
    "hash trusted": ("hash-collision", ""),
    "wrong row": ("table-row", ""),
    "> ends a comment": ("comment-end", ""),
    "> ends a value": ("quoted-bracket", ""),
    "script not known": ("raw-text", ""),
    "style not known": ("raw-text", ""),
    "bare & swallows": ("bare-ampersand", ""),
    "numbers not resolved": ("reference-misread", ""),
    "URL buffer": ("url-cut", ""),
    "wrong charset": ("wrong-charset", ""),
    "state in a local": ("state-lost", ""),
    "reference in a local": ("reference-split", ""),
}
# No hypothesis covers these, so any cause counts as wrong.
_UNCOVERED_IN_CLIENTS = [
    *("bit flipped", "reads reversed", "reads trimmed", "two bytes lost when dry"),
    *("words swapped",),
]
_UNCOVERED_IN_PARSERS = [
    "repeated codes merged",
    "URL in lower case",
    "text trimmed",
    "text buffer",
]
UNCOVERED = dict.fromkeys(_UNCOVERED_IN_CLIENTS + _UNCOVERED_IN_PARSERS, ("", ""))
COVERED = CLIENT_BUGS | PARSER_BUGS
_PACKETS = ["", "", "segment:536", "segment:100-900", "segment:20-200", "burst:3000", "split"]
_REPLIES = ["", "chunked", "chunked:300", "continue", "reset@{}%", "reset@{}% ignore-range"]
# A mutant's cause is right if it blames the stage that was changed.
_OF_A_PARSER = {cause for cause, _ in PARSER_BUGS.values()} | {
    "url-lost",
    "url-count-wrapped",
    "tag-unknown",
    "character-split",
    "byte-order-mark",
}
_RATES = [None, None, 2000, 20_000, 100_000]


class Result(NamedTuple):
    bug: str
    job: str
    page: SavedPage
    cause: str
    verdict: str
    seconds: float


def _printable_only(data: bytes) -> bytes:
    """Stands for a function of a user's own."""
    return re.sub(rb"<[^>]*>?|[\0-\x1f]", b"", data).upper()


def _plan(page: SavedPage, faults: str, rng: random.Random) -> Plan:
    words = f"{rng.choice(_PACKETS)} {faults.format(rng.randint(10, 90))}".split()
    rate, seed = rng.choice(_RATES), rng.randrange(999)
    return make_plan(page.body, page.charset, rate, map(parse_fault, words), seed)


def _outcome(
    bug: str, faults: str, job: str, page: SavedPage, rng: random.Random
) -> Callable[[], str] | None:
    """The search for the cause, unless the bug does not show on this page."""
    plan = _plan(page, faults, rng)
    client = Client(bug, plan, rng)
    reads = list(client.reads())
    if job != "codes":
        transform = _printable_only if job == "function" else bytes
        actual = transform(b"".join(reads))
        if actual == transform(page.body):
            return None
        return lambda: _id(likely_cause(client.exchanges, page.body, actual, transform))
    expected, limit = expected_codes(page.text), rng.randint(20, 120)
    if bug not in (*PARSER_BUGS, *_UNCOVERED_IN_PARSERS):
        actual = expected_codes(decode_served(b"".join(reads), page.charset))
    elif Parser("", page.charset, limit).parse(reads) == expected:
        actual = Parser(bug, page.charset, limit).parse(reads)
    else:
        return None
    if actual == expected:
        return None
    return lambda: explain(page, expected, actual, client.exchanges).cause_id


def trials(
    bugs: Mapping[str, tuple[str, str]], pages: Sequence[SavedPage], seed: int, count: int
) -> Iterator[Result]:
    """Takes the bugs in turn, each on random pages until it shows."""
    for number in range(count):
        rng = random.Random(f"{seed} {number}")
        bug = list(bugs)[number % len(bugs)]
        right, faults = bugs[bug]
        for _ in range(12):
            page, job = rng.choice(pages), rng.choice(["codes", "codes", "copy", "function"])
            if bug in (*PARSER_BUGS, *_UNCOVERED_IN_PARSERS):
                job = "codes"
            elif bug == "read printed as a string":
                page = served_page(page.body.replace(b". ", b".\0"), page.charset, page.name)
            if search := _outcome(bug, faults, job, page, rng):
                yield _judged(bug, job, page, search, right.split(" or ").__contains__)
                break


def mutant_trials(stage: str, pages: Sequence[SavedPage], seed: int) -> Iterator[Result]:
    """Each mutant on random pages and plans, until it gives a wrong output."""
    for number, mutant in enumerate(mutants(stage)):
        rng = random.Random(f"{seed} {stage} {number}")
        for _ in range(6):
            page = rng.choice(pages)
            job = "parser" if stage == "parser" else rng.choice(["codes", "copy"])
            setting = job, page, _plan(page, rng.choice(_REPLIES), rng), rng.randrange(999)
            expected = page.body if job == "copy" else expected_codes(page.text)
            broken = output_of(mutant, *setting)
            if not broken or broken[0] == expected:
                continue
            if (sound := output_of(None, *setting)) and sound[0] == expected:
                search = partial(_cause, page, job, *broken)
                job = "copy" if job == "copy" else "codes"
                yield _judged(mutant.change, job, page, search, partial(_blames, stage))
                break


def _id(cause: Cause | None) -> str:
    return cause.id if cause else "unknown"


def _cause(page: SavedPage, job: str, actual: bytes, exchanges: list[Exchange]) -> str:
    if job == "copy":
        return _id(likely_cause(exchanges, page.body, actual))
    return explain(page, expected_codes(page.text), actual, exchanges).cause_id


def _blames(stage: str, cause: str) -> bool:
    return (cause in _OF_A_PARSER) == (stage == "parser")


def _judged(
    bug: str,
    job: str,
    page: SavedPage,
    search: Callable[[], str],
    is_right: Callable[[str], object],
) -> Result:
    started = time.process_time()
    cause = search()
    verdict = "right" if any(map(is_right, cause.split(" or "))) else "wrong"
    verdict = cause if cause == "unknown" else verdict
    return Result(bug, job, page, cause, verdict, time.process_time() - started)


def _report(title: str, results: list[Result]) -> None:
    print(f"\n{title}")
    for each in results:
        print(f"  {each.verdict}: {each.bug} ({each.job}, {each.page.name}): {each.cause}")
    for job in ("codes", "copy", "function", None):
        verdicts = Counter(each.verdict for each in results if job in (each.job, None))
        print(f"{job or 'all':9} {verdicts.total():4} {dict(sorted(verdicts.items()))}")
    print("with alternatives:", sum(" or " in each.cause for each in results))
    seconds = [each.seconds for each in results]
    near_100 = [each.seconds for each in results if len(each.page.body) < 150_000]
    print(
        f"seconds: median {statistics.median(seconds):.2f}, most {max(seconds):.2f}; "
        f"most below 150 KB {max(near_100):.2f}"
    )


def main(seed: int = 7302, count: int = 288) -> None:
    corpus = os.environ.get("TAGRIG_CORPUS")
    folder = Path(corpus, "pages") if corpus else bundled("fixtures/pages")
    pages = [load_page(path) for path in find_pages([folder])]
    _report("Bugs that a hypothesis covers", list(trials(COVERED, pages, seed, count)))
    _report("Bugs that none covers", list(trials(UNCOVERED, pages, seed, count // 7)))
    small = [page for page in pages if len(page.body) < 30_000]
    for stage in STAGES:
        _report(f"Mutants of the {stage}", list(mutant_trials(stage, small, seed)))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
