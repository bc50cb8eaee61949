"""Masking cookies and credentials. Each keeps its length, so that no packet's edge moves."""

import re

from rig.server.recorded import RecordedReply

_SECRET = rb"(?:cookie|auth|token|secret|session|sess|passw|credential|key|sig|csrf|xsrf|jwt|nonce)"
# With the lines that continue it.
_SECRET_FIELD = re.compile(
    rb"\n(?!access-control-)(?=[^:\s]*?" + _SECRET + rb")[^:\s]*:[ \t]*(.*(?:\n[ \t].*)*)", re.I
)
_SECRET_PARAMETER = re.compile(
    rb"[?&;#](?=[\w.-]{0,40}?(?:" + _SECRET + rb"|code|ticket|sid|pwd))[\w.-]+=([^&;#\s\"'<>]+)",
    re.I,
)
_USER_IN_URL = re.compile(rb"//([^/\s@\"'<>]+)@")


def without_secrets(reply: RecordedReply) -> RecordedReply:
    """Heads and trailers are masked. Of bodies only a redirect's is, which repeats its URL."""
    parsed, size = reply.parsed, len(reply.data)
    head = range(parsed.header_size or size)
    masked = reply.substituted(_SECRET_FIELD, _mask, head)
    if parsed.is_chunked and reply.whole_at:
        masked = masked.substituted(_SECRET_FIELD, _mask, range(reply.whole_at - 1, size))
    for pattern in (_SECRET_PARAMETER, _USER_IN_URL):
        masked = masked.substituted(pattern, _mask, range(size) if parsed.is_redirect else head)
    return masked


def url_without_secrets(url: str) -> str:
    def mask(match: re.Match[bytes]) -> bytes:
        start, end = (place - match.start() for place in match.span(1))
        return match[0][:start] + _mask(match[1]) + match[0][end:]

    data = url.encode("latin-1", "replace")
    return _USER_IN_URL.sub(mask, _SECRET_PARAMETER.sub(mask, data)).decode("latin-1")


def _mask(secret: bytes) -> bytes:
    return re.sub(rb"\S", b"x", secret)
