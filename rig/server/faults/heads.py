"""Heads that are unusual, and mean the same. They apply to redirects and errors too."""

from abc import abstractmethod

from rig.server.behaviour import Behaviour
from rig.server.faults import values
from rig.server.faults.kind import Kind
from rig.server.head import Head


class HeadKind(Kind):
    def apply(self, behaviour: Behaviour) -> None:
        behaviour.head_edits.append(self.edit)

    @abstractmethod
    def edit(self, head: Head) -> None: ...


class Continue(HeadKind):
    example = "continue"
    oldest_http = "1.1"

    def edit(self, head: Head) -> None:
        head.interim = (
            b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nContent-Length: 7\r\n\r\n"
        )


class LongHeader(HeadKind):
    example = "long-header:5000"
    parse_value = values.size
    default_value = "3000"

    def edit(self, head: Head) -> None:
        # A client that splits the line would find a header in it.
        filler = "Content-Length: 1 " * (self.value // 18 + 1)
        head.fields = {"X-Filler": filler[: self.value].strip(), **head.fields}


class OddCase(HeadKind):
    example = "odd-case"

    def edit(self, head: Head) -> None:
        head.spell_name, head.field_line = str.swapcase, "{name}:\t {value} "
        for name, value in head.fields.items():
            if name.endswith(("Encoding", "Type")):
                head.fields[name] = str(value).upper()


class OddStatus(HeadKind):
    example = "odd-status"

    def edit(self, head: Head) -> None:
        head.status_line = "HTTP/{version}  {status}"


class PaddedLength(HeadKind):
    example = "padded-length"

    def edit(self, head: Head) -> None:
        if "Content-Length" in head.fields:
            head.fields["Content-Length"] = str(head.fields["Content-Length"]).zfill(20)
