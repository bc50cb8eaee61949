"""What a reply means. h11 decides, so the expected page owes nothing to the rig's own HTTP."""

import re

import h11

from rig.server.responses import REDIRECT_CODES

_LONGEST_HEADERS = 1 << 20
# h11 copies what it has not parsed yet whenever it is asked how far it has got.
_PIECE = 2048
_CODING = re.compile(r"\b(?:gzip|deflate|br|zstd|compress|bzip2|lzma|xz)\b", re.IGNORECASE)


class ReplyParser:
    """Follows the reply to a GET, and keeps none of its body."""

    def __init__(self) -> None:
        self._client = h11.Connection(h11.CLIENT, _LONGEST_HEADERS)
        self._client.send(h11.Request(method="GET", target="/", headers=[("Host", "x")]))
        self._client.send(h11.EndOfMessage())
        # None until the headers are whole. The names of `fields` are in lower case.
        self.status: int | None = None
        self.fields: dict[str, str] = {}
        # The headers include the interim (1xx) replies before them.
        self.size = self.interim_size = self.header_size = self.body_size = 0
        # How many bytes make the reply whole, once they have come.
        self.whole_at: int | None = None
        self.error: str | None = None

    def feed(self, data: bytes) -> list[range]:
        """Where the new bytes of the body lie, counted from the start of the reply."""
        spans: list[range] = []
        for start in range(0, len(data), _PIECE):
            piece = data[start : start + _PIECE]
            self.size += len(piece)
            if self.whole_at is None and not self.error:
                self._client.receive_data(piece)
                try:
                    self._take_events(spans)
                except h11.RemoteProtocolError as error:
                    self.error = re.sub(r"bytearray\((.*)\)", r"\1", str(error))[:200]
        return spans

    def _take_events(self, spans: list[range]) -> None:
        while self.whole_at is None and isinstance(event := self._client.next_event(), h11.Event):
            end = self.size - len(self._client.trailing_data[0])
            if isinstance(event, h11.InformationalResponse):
                self.interim_size = end
            elif isinstance(event, h11.Response):
                self.status, self.header_size = event.status_code, end
                self.fields = {
                    name.decode(): value.decode("latin-1") for name, value in event.headers
                }
            elif isinstance(event, h11.Data):
                spans.append(range(end - len(event.data), end))
                self.body_size += len(event.data)
            elif isinstance(event, h11.EndOfMessage):
                self.whole_at = end

    @property
    def has_no_body(self) -> bool:
        return self.status in (204, 304)

    @property
    def is_chunked(self) -> bool:
        return "transfer-encoding" in self.fields and not self.has_no_body

    @property
    def is_compressed(self) -> bool:
        return (
            bool(_CODING.search(self.fields.get("content-encoding", ""))) and not self.has_no_body
        )

    @property
    def length(self) -> int | None:
        """What the headers claim."""
        if self.has_no_body:
            return 0
        claimed = None if self.is_chunked else self.fields.get("content-length")
        return None if claimed is None else int(claimed)

    @property
    def is_redirect(self) -> bool:
        return self.status in REDIRECT_CODES

    @property
    def is_page(self) -> bool:
        return self.status in range(200, 300)

    def is_complete(self, ending: str | None) -> bool:
        ends_at_close = self.status is not None and self.length is None and not self.is_chunked
        return self.whole_at is not None or (ends_at_close and ending == "close")

    def is_worth_retrying(self, ending: str | None) -> bool:
        if self.status is None or self.is_page:
            return not self.is_complete(ending)
        return self.status >= 500 or self.status in (408, 416, 429)
