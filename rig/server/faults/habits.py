"""Habits of real servers that a client which was tried on only one does not know."""

from rig.server.behaviour import Behaviour, ReplyHeaders
from rig.server.faults import values
from rig.server.faults.kind import HeaderKind, Kind, RandomParts


class Continue(HeaderKind):
    example = "continue"
    oldest_http = "1.1"

    def edit(self, headers: ReplyHeaders) -> None:
        headers.interim = (
            b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nContent-Length: 7\r\n\r\n"
        )


class LongHeader(HeaderKind):
    example = "long-header:5000"
    parse_value = values.size
    default_value = "3000"

    def edit(self, headers: ReplyHeaders) -> None:
        # A client that splits the line would find a header in it.
        padding = "Content-Length: 1 " * (self.value // 18 + 1)
        headers.fields = {"X-Filler": padding[: self.value].strip(), **headers.fields}


class OddCase(HeaderKind):
    example = "odd-case"

    def edit(self, headers: ReplyHeaders) -> None:
        headers.spell_name, headers.field_line = str.swapcase, "{name}:\t {value} "
        for name, value in headers.fields.items():
            if name.endswith(("Encoding", "Type")):
                headers.fields[name] = str(value).upper()


class OddStatus(HeaderKind):
    example = "odd-status"

    def edit(self, headers: ReplyHeaders) -> None:
        headers.status_line = "HTTP/{version}  {status}"


class PaddedLength(HeaderKind):
    example = "padded-length"

    def edit(self, headers: ReplyHeaders) -> None:
        if "Content-Length" in headers.fields:
            headers.fields["Content-Length"] = str(headers.fields["Content-Length"]).zfill(20)


class KeepOpen(Kind):
    example = "keep-open:15s"
    parse_value = values.seconds
    default_value = "15s"
    weight = 2

    def applies_to(self, behaviour: Behaviour) -> bool:
        is_framed = behaviour.has_length or behaviour.chunk_sizes is not None
        return is_framed and not behaviour.raw_reply and super().applies_to(behaviour)

    def apply(self, behaviour: Behaviour) -> None:
        behaviour.last_wait = self.value
        behaviour.header_edits.append(self._edit)

    def _edit(self, headers: ReplyHeaders) -> None:
        headers.fields["Connection"] = "keep-alive"

    @classmethod
    def random_form(cls, parts: RandomParts) -> str:
        return f":{parts.pause()}"


class OldServer(HeaderKind):
    example = "http-10"

    def applies_to(self, behaviour: Behaviour) -> bool:
        return not behaviour.chunk_sizes and super().applies_to(behaviour)

    def edit(self, headers: ReplyHeaders) -> None:
        if "Transfer-Encoding" not in headers.fields:
            headers.version = "1.0"


class ErrorPage(Kind):
    example = "error-page"
    is_lasting = True
    weight = 2

    def apply(self, behaviour: Behaviour) -> None:
        behaviour.error_page = (
            b"<html>\r\n<body>\r\n<h1>This is not the page</h1>\r\n\r\n</body>\r\n</html>\r\n"
        )
