"""Redirects, in every form that a Location can take."""

from itertools import cycle, islice

from rig.server.behaviour import MOST_REDIRECTS, Behaviour
from rig.server.faults import values
from rig.server.faults.kind import Kind, RandomParts

_CHAIN = (
    "{path}{query}",
    "http://{host}{path}{query}",
    "./{name}{query}",
    "{query}",
    "//{host}{path}{query}",
)
# The Locations, and the error in which a sound board ends.
_NAMED: dict[str, tuple[list[str], str | None]] = {
    "dots": (["x/./y/../../{name}{query}"], None),
    "fragment": (["{path}{query}#" + "f" * 300], None),
    "tab": (["{path}{query}\t"], None),
    "https": (["https://{host}{path}{query}"], "https"),
    "elsewhere": (["http://elsewhere.invalid{path}{query}"], "bad_redirect"),
}


def _count_or_name(text: str) -> int | str:
    try:
        return text if text in _NAMED else values.whole_number(text, 1, 100)
    except ValueError as error:
        *names, last = _NAMED
        raise ValueError(f"{error}, {', '.join(names)} or {last}") from None


class Redirect(Kind):
    example = "redirect:3"
    parse_value = _count_or_name
    default_value = "1"
    weight = 3

    def apply(self, behaviour: Behaviour) -> None:
        if self.value in _NAMED:
            behaviour.locations, behaviour.redirect_error = _NAMED[self.value]
            return
        behaviour.locations = list(islice(cycle(_CHAIN), self.value))
        if self.value > MOST_REDIRECTS:
            behaviour.redirect_error = "too_many_redirects"

    @classmethod
    def random_form(cls, parts: RandomParts) -> str:
        return f":{parts.one_of(1, 2, MOST_REDIRECTS, MOST_REDIRECTS + 1, *_NAMED)}"
