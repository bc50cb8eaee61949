"""What `--expect` can name: the right output for a body that was delivered."""

import importlib
import sys
import traceback
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from rig.case import Case
from rig.causes import UNKNOWN, cause_in_reply, common_prefix, likely_cause
from rig.codes import expected_codes, explain
from rig.errors import UsageError
from rig.outputs.differences import Difference, describe_difference
from rig.pages import SavedPage
from rig.server import Exchange

# How many of its last codes can depend on where a page was cut off.
_OPEN_END = 16
_oracle = lru_cache(maxsize=4)(expected_codes)


class Expectation(ABC):
    # For messages: "the file differs from ...".
    source: str

    @abstractmethod
    def expected(self, case: Case, body: bytes, clean: bytes | None = None) -> bytes:
        """`clean` is the firmware's own output for that body, if `needs_clean_run` asked for it."""

    def needs_clean_run(self, case: Case, body: bytes) -> bool:
        return False

    def explain(
        self,
        label: str,
        case: Case,
        body: bytes,
        expected: bytes,
        output: bytes,
        exchanges: Sequence[Exchange],
    ) -> Difference:
        cause = likely_cause(exchanges, body, output, lambda other: self.expected(case, other))
        text = describe_difference(label, self.source, expected, output)
        return Difference(f"{text}\n  likely cause: {cause or UNKNOWN}")


class Copy(Expectation):
    source = "the page"

    def expected(self, case: Case, body: bytes, clean: bytes | None = None) -> bytes:
        return body


class Append(Copy):
    """The page, behind whatever the file held."""


class WholeReply(Copy):
    """Its `body` is all that the server sent."""

    source = "the server's reply"

    def explain(
        self,
        label: str,
        case: Case,
        body: bytes,
        expected: bytes,
        output: bytes,
        exchanges: Sequence[Exchange],
    ) -> Difference:
        if not exchanges:
            return Difference(f"{label} holds no reply")
        last = exchanges[-1]
        text = describe_difference(label, self.source, expected, output)
        if last.ending == "gone" and not last.looks_complete:
            seconds = (last.ended_at or 0) - last.requested_at
            return Difference(
                f"it closed the connection after {seconds:.3g} s, while the reply was still "
                f"coming: {label} has {len(output)} bytes, and the page {len(last.page)}"
            )
        return Difference(f"{text}\n  likely cause: {cause_in_reply(last, output) or UNKNOWN}")


class TagCodes(Expectation):
    source = "the page's codes"

    def expected(self, case: Case, body: bytes, clean: bytes | None = None) -> bytes:
        own = _own_codes(case)
        if own is not None and body == case.served.body:
            return own
        part = _oracle(_as_delivered(case, body).text)
        if own is None:
            return part
        # The user's codes are not the oracle's, so the oracle alone cannot judge another version.
        if (cut := self._cut_like(own, case, body)) is not None:
            return cut
        clean = part if clean is None else clean
        settled = max(len(clean) - _OPEN_END, 0) if case.served.body.startswith(body) else 0
        return own[:settled] + clean[settled:]

    def needs_clean_run(self, case: Case, body: bytes) -> bool:
        own = _own_codes(case)
        return not (own is None or body == case.served.body or self._cut_like(own, case, body))

    def explain(
        self,
        label: str,
        case: Case,
        body: bytes,
        expected: bytes,
        output: bytes,
        exchanges: Sequence[Exchange],
    ) -> Difference:
        mismatch = explain(_as_delivered(case, body), expected, output, exchanges)
        return Difference(str(mismatch), mismatch)

    @staticmethod
    def _cut_like(own: bytes, case: Case, body: bytes) -> bytes | None:
        if not case.served.body.startswith(body):
            return None
        whole, part = _oracle(case.served.text), _oracle(_as_delivered(case, body).text)
        shared = common_prefix(part, whole)
        is_alike = own.endswith(whole[shared:])
        return own.removesuffix(whole[shared:]) + part[shared:] if is_alike else None


class OwnFunction(Expectation):
    """The module is looked for in `folders` first. A `str` that it returns is taken as UTF-8."""

    def __init__(self, name: str, folders: tuple[Path, ...]) -> None:
        self._name, self.source = name, f"the result of {name}"
        module, _, function = name.rpartition(":")
        sys.path[:0] = [str(folder) for folder in folders if str(folder) not in sys.path]
        # An exit in the user's code must not become the rig's own exit status.
        try:
            self._function = getattr(importlib.import_module(module.removesuffix(".py")), function)
        except (Exception, SystemExit) as error:
            raise UsageError(f"cannot load the expectation {name}: {error!r}") from error

    def expected(self, case: Case, body: bytes, clean: bytes | None = None) -> bytes:
        try:
            result = self._function(body)
        except (Exception, SystemExit) as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            raise UsageError(
                f"{self._name} failed on {case.page.name}, at {place.filename}:{place.lineno}: "
                f"{error!r}"
            ) from error
        if not isinstance(result, bytes | bytearray | str):
            raise UsageError(f"{self._name} must return bytes or str, not {type(result).__name__}")
        return result.encode() if isinstance(result, str) else bytes(result)


COPY, APPEND, REPLY, CODES = Copy(), Append(), WholeReply(), TagCodes()
# With `clean`, the firmware's own clean run says what is right.
EXPECTATIONS = {"clean": None, "copy": COPY, "append": APPEND, "reply": REPLY, "codes": CODES}


def make_expectation(name: str, folder: Path) -> Expectation | None:
    """The module of a `MODULE:FUNCTION` may lie in the working directory or in `folder`."""
    if ":" in name:
        return OwnFunction(name, (Path.cwd(), folder.absolute()))
    if name not in EXPECTATIONS:
        raise UsageError(
            f"bad expect: {name!r} is none of {', '.join(EXPECTATIONS)}, MODULE:FUNCTION"
        )
    return EXPECTATIONS[name]


def _own_codes(case: Case) -> bytes | None:
    own = None if case.size else case.own_codes()
    return None if own is None or own == _oracle(case.page.text) else own


def _as_delivered(case: Case, body: bytes) -> SavedPage:
    page = case.served
    return page if body == page.body else page.with_body(body, f"{page.name} (as delivered)")
