"""The lexer's speed against html.parser, and its cost for ten times the input.

    TAGRIG_CORPUS=DIR python -m benchmarks.lexer

Times are the process's CPU time, the best of several rounds, so that a busy machine matters little.
The exit status is 1 if a target is missed.
"""

import gc
import io
import os
import platform
import sys
import time
import tracemalloc
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from html.parser import HTMLParser
from pathlib import Path

from rig.lexer import InputStreamSource, Lexer, Tag
from rig.pages import find_pages, load_page

SPEED_TARGET = 2.5
# Linear growth gives 10 and quadratic 100; the margin is for caches and noise.
GROWTH_LIMIT = 20
ROUNDS = 7
SMALL = 200_000
PIECE = 16

# What opens the page, and what fills the rest of it.
SHAPES = {
    "ordinary markup": ("", '<p class="note">Some <b>text</b> &amp; more</p><!-- x -->\n'),
    "unclosed quote": ('<a href="', "x > y <b> "),
    "unclosed tag": ("<a ", "b='c' d "),
    "unclosed comment": ("<!--", "a -- b -> <p> "),
    "unclosed script": ("<script>", "<!-- <script> a<b </script> --> "),
    "unclosed JSP": ("<% ", '"%>" % x '),
    "lone brackets": ("", "< "),
}

Job = Callable[[], object]


class Trickle(io.RawIOBase):
    """Gives a few bytes at a time, and lets the lexer run between them as a socket would."""

    def __init__(self, data: bytes) -> None:
        self._data = io.BytesIO(data)

    def read(self, size: int = -1, /) -> bytes:
        os.sched_yield()
        return self._data.read(PIECE)


def best_times(jobs: Sequence[Job], rounds: int = ROUNDS) -> list[float]:
    """The jobs take turns, so that all meet the same conditions."""
    best = [float("inf")] * len(jobs)
    for _ in range(rounds):
        for index, job in enumerate(jobs):
            gc.collect()
            start = time.process_time()
            job()
            best[index] = min(best[index], time.process_time() - start)
    return best


def peak_memory(job: Job) -> int:
    tracemalloc.start()
    job()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak


def compare_speed(texts: list[str]) -> bool:
    def html_parser() -> None:
        for text in texts:
            parser = HTMLParser()
            parser.feed(text)
            parser.close()

    def nodes() -> None:
        for text in texts:
            list(Lexer(text))

    def raw_text() -> None:
        for text in texts:
            list(Lexer(text).with_raw_text())

    def attributes() -> None:
        for text in texts:
            tags = (node for node in Lexer(text).with_raw_text() if isinstance(node, Tag))
            deque(((each.name, each.value) for tag in tags for each in tag.attributes), maxlen=0)

    jobs = {
        "html.parser": html_parser,
        "Lexer": nodes,
        "Lexer.with_raw_text": raw_text,
        "  and every attribute": attributes,
    }
    characters, times = sum(map(len, texts)), best_times(list(jobs.values()))
    print(f"{len(texts)} pages, {characters:,} characters")
    for name, seconds in zip(jobs, times, strict=True):
        print(f"  {name:22}{seconds * 1000:7.1f} ms{times[0] / seconds:6.1f} x")
    return times[0] / max(times[1], times[2]) >= SPEED_TARGET


def lex_whole(data: bytes) -> object:
    return list(Lexer(data.decode()).with_raw_text())


def lex_in_pieces(data: bytes) -> object:
    return list(Lexer(InputStreamSource(Trickle(data))).with_raw_text())


def compare_growth() -> bool:
    print(f"From {SMALL:,} bytes to ten times that: time, and peak memory with all nodes kept")
    worst = 0.0
    for label, lex in (("whole", lex_whole), (f"{PIECE}-byte pieces", lex_in_pieces)):
        for shape, (opening, padding) in SHAPES.items():
            pages = (opening + padding * (size // len(padding)) for size in (SMALL, 10 * SMALL))
            jobs = [partial(lex, page.encode()) for page in pages]
            short, long = best_times(jobs, rounds=5)
            small, large = map(peak_memory, jobs)
            worst = max(worst, long / short, large / small)
            print(
                f"  {shape + ', ' + label:34}{long * 1000:7.1f} ms{long / short:6.1f} x"
                f"{large / 1e6:8.1f} MB{large / small:6.1f} x"
            )
    return worst <= GROWTH_LIMIT


def main() -> int:
    print(f"Python {platform.python_version()} on {platform.machine()}")
    missed = []
    if corpus := os.environ.get("TAGRIG_CORPUS"):
        if not compare_speed(
            [load_page(path).text for path in find_pages([Path(corpus, "pages")])]
        ):
            missed.append(f"{SPEED_TARGET} times the speed of html.parser")
    else:
        print("Speed is skipped: TAGRIG_CORPUS is not set")
    if not compare_growth():
        missed.append(f"at most {GROWTH_LIMIT} times the cost for ten times the input")
    for target in missed:
        print(f"Missed: {target}", file=sys.stderr)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
