"""Why a clean run cannot be the reference: the firmware gave up, or nothing shows the page."""

from collections.abc import Iterator

from rig.check.claims import Claims, sounds_like_failure
from rig.check.reference import Flaw, Reference, shows_anything
from rig.drivers.rounds import split
from rig.outputs.base import Controls
from rig.outputs.card import CardOutput
from rig.outputs.differences import quoted


def flaws_of(reference: Reference, controls: Controls) -> Iterator[Flaw]:
    claims, base, page = reference.claims, controls.clean[0], controls.case.page.name
    options, runs = reference.options, reference.runs
    last = claims.last_message(base) if claims else None
    said = f", saying {quoted(last.text)}" if last else ""
    gave_up = Flaw("gave-up", "gave-up", f"it gave up on {page} without any fault{said}")
    if claims and options.texts.gave_up and claims.read(base, "expected").readings == ("failure",):
        yield gave_up
    if claims and last and _takes_only_other_pages(reference, claims, controls):
        yield gave_up
    for output in reference.outputs or (() if options.outputs else reference.others):
        yield from (Flaw("unclear", *doubt) for doubt in output.doubts())
    if not reference.outputs:
        if runs and runs.clean.report:
            yield Flaw("wrong", "no-output", _NO_OUTPUT)
        yield Flaw("unclear", "no-output", _nothing_follows(reference, page, said))
    if claims and options.texts.done and claims.read(base, "expected").readings != ("success",):
        text = (
            f"it never printed {quoted(options.texts.done)} (--done), although there was no fault"
        )
        yield Flaw("gave-up", "gave-up", text)
    is_proven = any(each.is_verified and each.follows_page for each in reference.outputs)
    is_suspect = claims and last and (not is_proven or claims.comes_when_refused(last))
    if last and is_suspect and not options.texts.done and sounds_like_failure(last):
        yield Flaw(
            "unclear",
            "unclear-ending",
            f"without any fault it ends with {quoted(last.text)}. If it has failed, give a page "
            "that it understands; if that is how it succeeds, name the text with --done",
        )


def _takes_only_other_pages(reference: Reference, claims: Claims, controls: Controls) -> bool:
    """It says what it does when there is no page, and with another page stores or shows more."""
    assert reference.runs
    base, sample = controls.clean[0], reference.runs.sample
    failing = (claims.keys(each) for each in (*controls.refused, *controls.closed))
    if any(each.is_verified for each in reference.outputs) or base.of("file"):
        return False
    if not any(claims.keys(base) <= keys for keys in failing):
        return False
    if sample and claims.keys(split(sample, reference.rhythm)[0]) - claims.keys(base):
        return True
    return any(each.of("file") for each in controls.other_pages)


_NO_OUTPUT = (
    "it claims success, but its output does not depend on the page. Does it replace and close its "
    "file, and read that same file? If it needs a page that it understands, give one"
)


def _nothing_follows(reference: Reference, page: str, said: str) -> str:
    base = reference.good[0]
    files = [
        each
        for each in reference.others
        if isinstance(each, CardOutput) and shows_anything(each, base)
    ]
    if reference.options.outputs and files:
        named = ", ".join(reference.options.outputs)
        return f"{named} shows nothing of {page}; try --output {files[0].name}"
    assert reference.runs
    hint = ""
    if not files and any(event.kind == "card-write" for event in base.events):
        hint += " It writes to the card, but a file shows only once it is closed."
    if not reference.runs.clean.sees_inside:
        hint += " A connected board shows only what it prints."
    return (
        f"none of its outputs follows {page}{said}.{hint} If it needs a page that it understands, "
        "give one; if only its request matters, give --output request"
    )
