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
from pathlib import Path
from typing import NamedTuple

from benchmarks.faulty_clients import Client, stored
from benchmarks.faulty_parser import Parser
from rig.causes import likely_cause
from rig.codes import expected_codes, explain
from rig.pages import SavedPage, decode_served, find_pages, load_page, served_page
from rig.paths import bundled
from rig.server import make_plan, parse_fault

# For each bug, the words of a right cause, and the faults that bring it out.
_LOST, _DOUBLED = "a byte is lost", "a byte is doubled"
CLIENT_BUGS = {
    "last byte of a read lost": (_LOST, ""),
    "first byte of a read lost": (_LOST, ""),
    "last byte of a read doubled": (_DOUBLED, ""),
    "byte lost when dry": (_LOST, ""),
    "byte lost now and then": (_LOST, ""),
    "byte doubled when dry": (_DOUBLED, ""),
    "-1 stored": ("0xFF is stored", ""),
    "terminator stored": ("NUL is stored", ""),
    "whole buffer stored": ("whole buffer", ""),
    "read printed as a string": ("first NUL", ""),
    "signed char": ("above 0x7F", ""),
    "ring loses a byte": (f"{_LOST}.*ring", ""),
    "ring overrun": ("ring", ""),
    "one read lost": ("is missing", ""),
    "one read twice": ("is repeated", ""),
    "ends when dry": ("empty receive buffer", ""),
    "ends at close": ("server closed", ""),
    "length in 16 bits": ("16 bits", ""),
    "length in 8 bits": ("8 bits", ""),
    "head not skipped": ("HTTP headers", ""),
    "head's last line unread": ("HTTP headers", ""),
    "1xx is final": ("HTTP headers", "continue"),
    "head read in blocks": ("body's start", ""),
    "byte read after head": ("body's start", ""),
    "chunks not decoded": ("chunk size", "chunked"),
    "chunk's CRLF kept": ("CRLF", "chunked"),
    "trailers kept": ("trailers", "trailers"),
    "part taken as whole": ("connection ended", "close@{}%"),
    "resume repeats": ("repeated: a resume", "reset@{}%"),
    "resume skips": ("missing: a resume", "reset@{}%"),
    "restart appended": ("appended", "reset@{}% ignore-range"),
    "versions spliced": ("spliced", "reset@{}% change/2"),
    "last sector unflushed": ("flushed", ""),
    "sector skipped": ("is missing|flushed", ""),
    "sector twice": ("is repeated", ""),
    "size rounded up": ("rounded up", ""),
}
PARSER_BUGS = {
    "hash trusted": ("hash collision", ""),
    "wrong row": ("gave {TAG_HR}", ""),
    "> ends a comment": ("comment was ended", ""),
    "> ends a value": ("quoted value", ""),
    "script not known": ("content of a script", ""),
    "style not known": ("content of a style", ""),
    "bare & swallows": ("bare `&`", ""),
    "numbers not resolved": ("left as typed", ""),
    "URL buffer": ("URL of .* was cut", ""),
    "wrong charset": ("was read as", ""),
    "state in a local": ("state kept", ""),
    "reference in a local": ("reference.*between two packets", ""),
}
# No hypothesis covers these, so any cause counts as wrong.
_UNCOVERED_IN_CLIENTS = [
    *("bit flipped", "reads reversed", "reads trimmed", "two bytes lost when dry"),
    *("words swapped", "sectors swapped", "sectors of 511 bytes"),
]
_UNCOVERED_IN_PARSERS = [
    "repeated codes merged",
    "URL in lower case",
    "text trimmed",
    "text buffer",
]
UNCOVERED = dict.fromkeys(_UNCOVERED_IN_CLIENTS + _UNCOVERED_IN_PARSERS, ("(?!)", ""))
COVERED = CLIENT_BUGS | PARSER_BUGS
_PACKETS = ["", "", "segment:536", "segment:100-900", "segment:20-200", "burst:3000", "split"]
_RATES = [None, None, 2000, 20_000, 100_000]


class Result(NamedTuple):
    bug: str
    job: str
    page: SavedPage
    cause: str | None
    verdict: str
    seconds: float


def _printable_only(data: bytes) -> bytes:
    """Stands for a function of a user's own."""
    return re.sub(rb"<[^>]*>?|[\0-\x1f]", b"", data).upper()


def _outcome(
    bug: str, faults: str, job: str, page: SavedPage, rng: random.Random
) -> Callable[[], str | None] | None:
    """The search for the cause, unless the bug does not show on this page."""
    words = f"{rng.choice(_PACKETS)} {faults.format(rng.randint(10, 90))}".split()
    plan = make_plan(
        page.body, page.charset, rng.choice(_RATES), map(parse_fault, words), rng.randrange(999)
    )
    client = Client(bug, plan, rng)
    reads = list(client.reads())
    if job != "codes":
        transform = _printable_only if job == "function" else bytes
        actual = stored(bug, transform(b"".join(reads)), rng)
        if actual == transform(page.body):
            return None
        return lambda: likely_cause(client.exchanges, page.body, actual, transform)
    expected, limit = expected_codes(page.text), rng.randint(20, 120)
    if bug not in (*PARSER_BUGS, *_UNCOVERED_IN_PARSERS):
        actual = stored(bug, expected_codes(decode_served(b"".join(reads), page.charset)), rng)
    elif Parser("", page.charset, limit).parse(reads) == expected:
        actual = Parser(bug, page.charset, limit).parse(reads)
    else:
        return None
    if actual == expected:
        return None
    return lambda: explain(page, expected, actual, client.exchanges).cause


def trials(
    bugs: Mapping[str, tuple[str, str]], pages: Sequence[SavedPage], seed: int, count: int
) -> Iterator[Result]:
    """Takes the bugs in turn, each on random pages until it shows."""
    for number in range(count):
        rng = random.Random(f"{seed} {number}")
        bug = list(bugs)[number % len(bugs)]
        words, faults = bugs[bug]
        for _ in range(12):
            page, job = rng.choice(pages), rng.choice(["codes", "codes", "copy", "function"])
            if bug in (*PARSER_BUGS, *_UNCOVERED_IN_PARSERS):
                job = "codes"
            elif bug == "read printed as a string":
                page = served_page(page.body.replace(b". ", b".\0"), page.charset, page.name)
            if search := _outcome(bug, faults, job, page, rng):
                started = time.process_time()
                cause = search()
                seconds = time.process_time() - started
                if not cause or re.search("no cause is known|the file is empty", cause):
                    verdict = "unknown"
                else:
                    verdict = "right" if re.search(words, cause) else "wrong"
                yield Result(bug, job, page, cause, verdict, seconds)
                break


def _report(title: str, results: list[Result]) -> None:
    print(f"\n{title}")
    for each in results:
        if each.verdict == "wrong" or (each.verdict == "unknown" and each.bug in COVERED):
            print(f"  {each.verdict}: {each.bug} ({each.job}, {each.page.name}): {each.cause}")
    for job in ("codes", "copy", "function", None):
        verdicts = Counter(each.verdict for each in results if job in (each.job, None))
        print(f"{job or 'all':9} {verdicts.total():4} {dict(sorted(verdicts.items()))}")
    print("with alternatives:", sum("same output" in (each.cause or "") for each in results))
    seconds = [each.seconds for each in results]
    near_100 = [each.seconds for each in results if len(each.page.body) < 150_000]
    print(
        f"seconds: median {statistics.median(seconds):.2f}, most {max(seconds):.2f}; "
        f"most below 150 KB {max(near_100):.2f}"
    )


def main(seed: int = 2, count: int = 480) -> None:
    corpus = os.environ.get("TAGRIG_CORPUS")
    folder = Path(corpus, "pages") if corpus else bundled("fixtures/pages")
    pages = [load_page(path) for path in find_pages([folder])]
    _report("Bugs that a hypothesis covers", list(trials(COVERED, pages, seed, count)))
    _report("Bugs that none covers", list(trials(UNCOVERED, pages, seed, count // 7)))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
