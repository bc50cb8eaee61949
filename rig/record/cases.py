"""From recorded replies to a case, and what its user should know of it."""

import re
from collections.abc import Iterator, Sequence
from urllib.parse import unquote

from rig.case import Case, folder_name
from rig.errors import UsageError
from rig.record.privacy import without_secrets
from rig.server import Policy
from rig.server.recorded import RecordedReply, Recording


def recorded_case(replies: Sequence[RecordedReply], url: str, policy: Policy) -> Case:
    recording = Recording(tuple(map(without_secrets, replies)))
    if not recording.best.start and any(reply.parsed.is_page for reply in replies):
        raise UsageError("the download resumes a page whose start was not recorded")
    name = re.sub(r"^\w+://[^/]*|[?#;].*", "", url).rpartition("/")[2]
    page = recording.saved_page(folder_name(unquote(name)) if name else "index.html")
    return Case(page, policy=policy, recording=recording)


def describe(reply: RecordedReply) -> str:
    waits = [packet.wait for packet in reply.packets]
    what = f"HTTP {reply.parsed.status}" if reply.parsed.status else "no whole head"
    ending = {"close": "closed", "reset": "reset", "hang": "silence"}[reply.ending]
    return (
        f"{what}, {len(reply.data)} bytes in {len(waits)} packet{'s' * (len(waits) != 1)} over "
        f"{sum(waits):.3f} s (longest wait {max(waits, default=0):.3f} s), then {ending}"
    )


def warnings_about(replies: Sequence[RecordedReply], recording: Recording) -> Iterator[str]:
    """`replies` are the recording's own before they were masked."""
    best, last = recording.best, recording.replies[-1]
    if tuple(replies) != recording.replies:
        yield "cookies and credentials were replaced by as many x"
    if last.parsed.is_redirect:
        is_secure = last.parsed.fields.get("location", "").lower().startswith("https:")
        yield f"it ends in a redirect {'to HTTPS' if is_secure else 'that was not followed'}"
    if not best.start:
        yield "no reply brought a page, so firmware passes only by giving up"
    elif not best.is_whole:
        yield f"only {len(best.body)} bytes of the page came, so firmware passes only by giving up"
    if best.start and best.start.parsed.is_compressed:
        yield "the page is compressed, as a browser asks for it; record the URL to get it plain"
    yield "the file holds the page itself and the server's headers: read it before you share it"
