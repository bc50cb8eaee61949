"""Habits of real servers that a client which was tried on only one does not know."""

from rig.server.behaviour import Behaviour
from rig.server.faults import values
from rig.server.faults.heads import HeadKind
from rig.server.faults.kind import Kind, RandomParts
from rig.server.head import Head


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
        behaviour.head_edits.append(self._edit)

    def _edit(self, head: Head) -> None:
        head.fields["Connection"] = "keep-alive"

    @classmethod
    def random_form(cls, parts: RandomParts) -> str:
        return f":{parts.pause()}"


class OldServer(HeadKind):
    example = "http-10"

    def applies_to(self, behaviour: Behaviour) -> bool:
        return not behaviour.chunk_sizes and super().applies_to(behaviour)

    def edit(self, head: Head) -> None:
        if "Transfer-Encoding" not in head.fields:
            head.version = "1.0"


class ErrorPage(Kind):
    example = "error-page"
    is_lasting = True
    weight = 2

    def apply(self, behaviour: Behaviour) -> None:
        behaviour.error_page = (
            b"<html>\r\n<body>\r\n<h1>This is not the page</h1>\r\n\r\n</body>\r\n</html>\r\n"
        )
