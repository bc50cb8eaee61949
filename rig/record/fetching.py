"""Fetching a URL as a board would, and timing what comes."""

import socket
import time
from collections.abc import Callable
from urllib.parse import SplitResult, quote, urljoin, urlsplit

from rig.errors import FirmwareError, UsageError
from rig.record.cases import Allowance, ReplyTimer
from rig.server import Policy
from rig.server.behaviour import MOST_REDIRECTS
from rig.server.recorded import RecordedReply, ReplyParser
from rig.server.recorded.reply import ConnectionEnding

_RETRY_PAUSE, _LONGEST_FETCH = 0.5, 600
_REQUEST = (
    "GET {target} HTTP/1.1\r\nHost: {host}\r\n"
    "User-Agent: tagrig\r\nAccept-Encoding: identity\r\nConnection: close\r\n\r\n"
)
_PRINTABLE = "".join(map(chr, range(0x21, 0x7F)))


def fetch_replies(
    url: str, policy: Policy, say: Callable[[str], None], progress: Callable[[int], None]
) -> list[RecordedReply]:
    """Redirects are followed. A failed attempt is made again, from the start of the page."""
    place, allowance = _place_of(url), Allowance()
    replies: list[RecordedReply] = []
    redirects = failures = 0
    while True:
        try:
            replies.append(reply := _fetch(place, policy.idle, allowance, progress))
        except OSError as error:
            problem = f"cannot connect to {place.netloc}: {error.strerror or error}"
            if not replies:
                raise FirmwareError(problem) from error
            say(f"the recording ends early: {problem}")
            return replies
        parsed = reply.parsed
        if parsed.is_redirect and (redirects := redirects + 1) <= MOST_REDIRECTS:
            try:
                place = _place_of(urljoin(place.geturl(), parsed.fields["location"]), "latin-1")
            except (KeyError, ValueError):
                return replies
        elif parsed.error or (reply.is_complete and parsed.is_page):
            return replies
        elif (
            parsed.is_worth_retrying(reply.ending) and (failures := failures + 1) < policy.attempts
        ):
            redirects = 0
            time.sleep(_RETRY_PAUSE)
        else:
            return replies


def _place_of(url: str, charset: str = "utf-8") -> SplitResult:
    try:
        place = urlsplit(url.strip())
        if place.scheme != "http":
            raise ValueError("a board speaks only http://, and TLS cannot be replayed")
        if place.username is not None:
            raise ValueError("a board sends no password; capture a download that does")
        if not place.hostname or place.port == 0:
            raise ValueError("it names no server")
        path, query = (quote(part, _PRINTABLE, charset) for part in (place.path, place.query))
        host = place.netloc.encode("idna").decode()
        return place._replace(netloc=host, path=path or "/", query=query, fragment="")
    except ValueError as error:
        raise UsageError(f"bad URL: {error}") from error


def _fetch(
    place: SplitResult, idle: float, allowance: Allowance, progress: Callable[[int], None]
) -> RecordedReply:
    target = place._replace(scheme="", netloc="").geturl()
    timer, parser = ReplyTimer(allowance), ReplyParser()
    ending: ConnectionEnding = "close"
    with socket.create_connection((place.hostname, place.port or 80), idle) as connection:
        timer.start(started := time.monotonic())
        try:
            connection.sendall(_REQUEST.format(target=target, host=place.netloc).encode())
            while not parser.error and (data := connection.recv(1 << 16)):
                timer.add(now := time.monotonic(), data)
                parser.feed(data)
                progress(parser.size)
                if now - started > _LONGEST_FETCH:
                    raise UsageError(f"the reply has not ended after {_LONGEST_FETCH} s")
        except TimeoutError:
            # After a whole reply, all that is known is that it stayed open for so long.
            ending = "hang" if parser.whole_at is None else "close"
        except ConnectionError:
            ending = "reset"
        return timer.finish(ending, time.monotonic())
