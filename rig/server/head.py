"""The head of a response, in parts that a fault can change."""

from collections.abc import Callable
from dataclasses import dataclass
from http.client import responses as reasons

# Fixed, so that a plan always gives the same bytes.
DATE = "Thu, 01 Jan 2026 00:00:00 GMT"


@dataclass
class Head:
    status: int
    fields: dict[str, object]
    interim: bytes = b""
    status_line: str = "HTTP/1.1 {status} {reason}"
    spell: Callable[[str, object], str] = "{}: {}".format

    def __bytes__(self) -> bytes:
        reason = reasons.get(self.status, "Error")
        lines = [self.status_line.format(status=self.status, reason=reason)]
        lines += [self.spell(name, value) for name, value in self.fields.items()]
        return self.interim + "\r\n".join([*lines, "", ""]).encode("latin-1", "replace")

    @property
    def date_line(self) -> bytes:
        return f"{self.spell('Date', DATE)}\r\n".encode()
