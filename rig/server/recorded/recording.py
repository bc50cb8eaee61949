"""The replies of one download, and the page that they add up to."""

import re
from dataclasses import dataclass, replace
from email.message import Message
from functools import cached_property
from typing import NamedTuple

import webencodings

from rig.errors import UsageError
from rig.pages import SavedPage, served_page, unlabelled_charset
from rig.server.behaviour import NO_VALIDATOR, Validator
from rig.server.recorded.reply import RecordedReply

MOST_REPLIES, LARGEST_RECORDING = 100, 16_000_000
# Not empty, since a client that stores nothing would then have the page.
NO_PAGE = b"The recording holds no page.\n"


class Attempt(NamedTuple):
    """`last` is None if the client did not follow the last redirect."""

    redirects: tuple[RecordedReply, ...]
    last: RecordedReply | None


class Version(NamedTuple):
    """As much of one version of the page as has come. `start` is the reply that began it."""

    body: bytes
    is_whole: bool
    validator: Validator
    start: RecordedReply | None


@dataclass(frozen=True)
class Recording:
    replies: tuple[RecordedReply, ...]

    def __post_init__(self) -> None:
        if not 1 <= len(self.replies) <= MOST_REPLIES:
            raise UsageError(f"a recording holds 1 to {MOST_REPLIES} replies")
        if sum(len(reply.data) for reply in self.replies) > LARGEST_RECORDING:
            raise UsageError(f"a recording holds at most {LARGEST_RECORDING // 10**6} MB")
        for number, reply in enumerate(self.replies, 1):
            if reply.parsed.error:
                raise UsageError(
                    f"reply {number} is not valid HTTP, so nothing says what its page is: "
                    f"{reply.parsed.error}"
                )

    @cached_property
    def attempts(self) -> list[Attempt]:
        attempts: list[Attempt] = []
        redirects: tuple[RecordedReply, ...] = ()
        for reply in self.replies:
            if reply.parsed.is_redirect:
                redirects += (reply,)
            else:
                attempts.append(Attempt(redirects, reply))
                redirects = ()
        return [*attempts, Attempt(redirects, None)] if redirects else attempts

    @cached_property
    def versions(self) -> list[Version]:
        """What a client that kept everything has after each attempt."""
        versions, version = [], Version(NO_PAGE, False, NO_VALIDATOR, None)
        for _, reply in self.attempts:
            if reply and reply.parsed.is_page:
                version = _continued(version, reply)
            versions.append(version)
        return versions

    @cached_property
    def best(self) -> Version:
        """The last whole version, or else the longest part."""
        whole = [version for version in self.versions if version.is_whole]
        parts = [version for version in self.versions if version.start]
        return whole[-1] if whole else max(parts or self.versions, key=lambda each: len(each.body))

    @property
    def page(self) -> bytes:
        return self.best.body

    def saved_page(self, name: str) -> SavedPage:
        """In the charset of the headers, or else of a <meta>, if a board has it; else in UTF-8."""
        start, header = self.best.start, Message()
        header["Content-Type"] = named = (
            start.parsed.fields.get("content-type", "") if start else ""
        )
        label = header.get_content_charset() or unlabelled_charset(self.page)
        encoding = webencodings.lookup(label)
        charset = encoding.name if encoding and encoding.name == "windows-1252" else "utf-8"
        page = served_page(self.page, charset, name)
        if not encoding or encoding.name != charset:
            unknown = f"{name}: a board does not know the charset {label[:40]!a}, and reads UTF-8"
            page = replace(page, warnings=(unknown,))
        is_other = named and header.get_content_type() != "text/html"
        return replace(page, content_type=re.sub(r"[^ -~]", " ", named)) if is_other else page


def _continued(version: Version, reply: RecordedReply) -> Version:
    first, end, size = reply.part
    is_whole = reply.is_complete and (reply.parsed.status != 206 or end == size)
    if not first:
        return Version(reply.body, is_whole, reply.validator, reply)
    if version.start and first <= len(version.body) and fits(version.validator, reply):
        return version._replace(body=version.body[:first] + reply.body, is_whole=is_whole)
    return version


def fits(validator: Validator, reply: RecordedReply) -> bool:
    """Whether a 206 is of that version. It need not repeat a date."""
    return reply.validator == validator or (validator.name != "ETag" and not reply.validator.name)
