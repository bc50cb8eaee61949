"""The head of a response, in parts that a fault can change."""

from collections.abc import Callable
from dataclasses import dataclass
from http.client import responses as reasons

# Fixed, so that a plan always gives the same bytes.
DATE = "Thu, 01 Jan 2026 00:00:00 GMT"


@dataclass
class Head:
    """A tuple among the `fields` is sent as one line for each of its values."""

    status: int
    fields: dict[str, object]
    date: str = DATE
    interim: bytes = b""
    version: str = "1.1"
    status_line: str = "HTTP/{version} {status} {reason}"
    spell_name: Callable[[str], str] = str
    field_line: str = "{name}: {value}"
    line_end: str = "\r\n"

    def __bytes__(self) -> bytes:
        reason = reasons.get(self.status, "Error")
        text = self.status_line.format(version=self.version, status=self.status, reason=reason)
        text += self.line_end
        for name, values in self.fields.items():
            for value in values if isinstance(values, tuple) else [values]:
                text += self._line(name, value)
        return self.interim + (text + self.line_end).encode("latin-1", "replace")

    @property
    def date_line(self) -> bytes:
        return self._line("Date", self.date).encode()

    def _line(self, name: str, value: object) -> str:
        line = self.field_line.format(name=self.spell_name(name), value=value)
        return f"{line}\n".replace("\n", self.line_end)
