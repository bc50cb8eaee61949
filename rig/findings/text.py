"""Findings for a terminal. `click.unstyle` makes plain text of them."""

import textwrap
from collections.abc import Sequence

from click import style

from rig.findings.model import Finding, Review
from rig.pages import printable
from rig.search.survey import Row

_WIDTH, _NAMED_ROWS = 100, 3
_COLOURS = {"passed": "green", "failed": "red"}


def report(review: Review, with_known: bool = False) -> str:
    """Each finding once, and a line of counts. A known one takes one line, unless it is wanted."""
    shown = review.findings if with_known else review.new
    parts = [f"{number}. {describe(each)}" for number, each in enumerate(shown, 1)]
    parts += map(describe_undecided, review.undecided)
    known = [] if with_known else [each for each in review.findings if each.is_known]
    last = [*map(one_line, known), *fixed_lines(review), style(counts(review), bold=True)]
    return "\n\n".join([*parts, "\n".join(last)])


def describe(finding: Finding) -> str:
    title = style(finding.title, fg="yellow" if finding.is_known else "red", bold=True)
    lines = [
        *finding.message.splitlines(),
        *_labelled("in the field", finding.in_the_field),
        *advice(finding),
        *_labelled("rows", row_names(finding.rows)),
        *([f"{style('replay:', dim=True)} {finding.replay}"] if finding.replay else []),
    ]
    return "\n".join([title + " (known)" * finding.is_known, *(f"   {line}" for line in lines)])


def advice(finding: Finding) -> list[str]:
    """The source line, and the usual fix."""
    place = finding.place
    lines = [style(str(place), fg="cyan")] if place else []
    if place and place.text:
        lines.append(f"{place.number:>5} | {style(place.text, bold=True)}")
    return lines + _labelled("usual fix", finding.fix)


def describe_undecided(rows: Sequence[Row]) -> str:
    result = rows[0].result
    title = "The bench is at fault" if result.verdict == "error" else "The verdict is unclear"
    lines = [
        *map(printable, f"With {rows[0].meaning}, {result.message}".splitlines()),
        *_labelled("rows", row_names(rows)),
        *([f"{style('replay:', dim=True)} {result.replay}"] if result.replay else []),
    ]
    return "\n".join([style(title, fg="yellow", bold=True), *(f"   {line}" for line in lines)])


def one_line(finding: Finding) -> str:
    place = finding.place
    where = f", at {place.path}:{place.number}" if place else ""
    return f"{'known' if finding.is_known else 'finding'}: {finding.title}{where}"


def fixed_lines(review: Review) -> list[str]:
    note = "; --update-baseline drops it"
    return [f"{style('fixed:', fg='green')} {known}{note}" for known in review.fixed]


def table(rows: Sequence[Row]) -> str:
    names = [printable(row.plan) for row in rows]
    width = max(map(len, ["plan", *names]))
    lines = (
        f"{name:<{width}}  {style(row.outcome, fg=_COLOURS.get(row.result.verdict, 'yellow'))}"
        for name, row in zip(names, rows, strict=True)
    )
    return "\n".join([f"{'plan':<{width}}  outcome", *lines])


def counts(review: Review) -> str:
    failing = sum(len(each.rows) for each in review.findings)
    known = len(review.findings) - len(review.new)
    found = _counted(len(review.findings), "finding") + f" ({known} known)" * bool(known)
    others = ", ".join(f"{count} {outcome}" for outcome, count in review.outcomes.most_common())
    found = f"{found} in {_counted(failing, 'row')}" if failing else "no findings"
    return "; ".join(filter(None, [found, others]))


def row_names(rows: Sequence[Row]) -> str:
    names = ", ".join(printable(row.plan) for row in rows[:_NAMED_ROWS])
    return names + (f", and {len(rows) - _NAMED_ROWS} more" if rows[_NAMED_ROWS:] else "")


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _labelled(label: str, text: str) -> list[str]:
    lines = textwrap.wrap(
        f"{label}: {text}", _WIDTH - 3, subsequent_indent="  ", break_on_hyphens=False
    )
    lines[0] = style(f"{label}:", dim=True) + lines[0].removeprefix(f"{label}:")
    return lines if text else []
