"""Shrinking, against bugs that a function stands in for."""

from dataclasses import replace

from rig.case import Case
from rig.pages import page_from_bytes
from rig.search.shrink import shrink
from rig.server import parse_fault
from tests.samples import numbered_page

PADDING = numbered_page(20_000) + b">"


def case_of(body, *faults, rate=None):
    return Case(page_from_bytes(body), rate, tuple(map(parse_fault, faults)))


def test_a_case_that_does_not_fail_again_gives_nothing():
    assert shrink(case_of(PADDING, "split"), lambda case: False) is None


def test_only_the_nodes_that_matter_stay():
    def fails(case):
        return b"<pre>" in case.page.body and b"<h5 id='a b'>" in case.page.body

    body = PADDING + b"<pre>" + PADDING + b"<h5 id='a b'>" + PADDING
    smallest = shrink(case_of(body, "jitter:5ms", "chunked", "reset@9", rate=2000), fails)
    assert smallest == case_of(b"<pre><h5 id='a b'>")


def test_text_goes_word_by_word():
    smallest = shrink(case_of(b"one two three four"), lambda case: b"three" in case.page.body)
    assert smallest.page.body == b" three"


def test_a_fault_follows_its_byte():
    def fails(case):
        resets = [fault for fault in case.faults if fault.name == "reset"]
        offsets = [fault.offset(len(case.page.body)) for fault in resets]
        return any(case.page.body[at - 2 : at + 2] == b"<h5>" for at in offsets)

    case = case_of(PADDING + b"<h5>" + PADDING, "stall@100:1s", "reset@50%/1-3")
    assert shrink(case, fails) == case_of(b"<h5>", "reset@2")


def test_many_cuts_become_the_one_that_matters():
    def fails(case):
        needed = str(case.page.body.find(b"&lt;") + 3)
        cuts = [f for f in case.faults if f.name in ("chunked", "segment", "split")]
        return b"&lt;" in case.page.body and any(cut.where in (None, needed) for cut in cuts)

    case = case_of(PADDING + b"<b>&lt;</b>" + PADDING, "chunked:1-9", "trailers")
    assert shrink(case, fails) == case_of(b"&lt;", "split@3")


def test_ten_times_the_page_takes_few_more_tries():
    def tries(size):
        tried = []

        def fails(case):
            tried.append(case.id)
            return b"<h5>" in case.page.body

        shrink(case_of(numbered_page(size) + b"><h5>" + numbered_page(size)), fails)
        return len(tried)

    assert tries(50_000) < 2 * tries(5_000)


def counting(fails):
    def counted(case):
        counted.tries += 1
        return fails(case)

    counted.tries = 0
    return counted


def test_a_bug_of_size_alone_is_bisected():
    fails = counting(lambda case: len(case.page.body) >= 65_536)
    assert len(shrink(case_of(numbered_page(118_000), "split"), fails).page.body) == 65_536
    assert fails.tries < 30


def test_a_bug_of_size_and_content_takes_a_bounded_number_of_tries():
    fails = counting(lambda case: case.page.body.count(b"<li>") >= 2000)
    smallest = shrink(case_of(numbered_page(118_000)), fails)
    assert smallest.page.body.count(b"<li>") == 2000
    assert fails.tries < 120


def test_a_bug_at_every_sectors_edge_ends_at_the_first():
    def fails(case):
        return len(case.page.body) % 512 == 0 and len(case.page.body) > 0

    assert len(shrink(case_of(numbered_page(8192)), fails).page.body) == 512


def test_only_the_earlier_download_that_matters_stays_and_it_is_shrunk_too():
    def fails(case):
        return b"\n" in case.page.body and any(b"<pre>" in e.page.body for e in case.before)

    before = (case_of(PADDING), case_of(PADDING + b"<pre>", "chunked"), case_of(b"x"))
    smallest = shrink(replace(case_of(b"<b>\n</b>", "split"), before=before), fails)
    assert smallest == replace(case_of(b"\n"), before=(case_of(b"<pre>"),))
