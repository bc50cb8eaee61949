"""Every kind of fault, by its name. Those without a place are applied in this order."""

from rig.server.faults.answers import NoContent, NotHttp, Status
from rig.server.faults.encodings import Charset, Gzip, HarmlessEncoding
from rig.server.faults.framing import Chunked, Extensions, NoLength, Trailers, WrongLength
from rig.server.faults.heads import Continue, LongHeader, OddCase, OddStatus, PaddedLength
from rig.server.faults.interruptions import Close, Delay, Hang, Refuse, Reset, Stall
from rig.server.faults.kind import Kind
from rig.server.faults.packets import Burst, Jitter, Segment, Split
from rig.server.faults.redirects import Redirect
from rig.server.faults.versions import Change, IgnoreRange, LastModified, WeakEtag

# docs/faults.md has a row for each.
KINDS: dict[str, type[Kind]] = {
    "stall": Stall,
    "reset": Reset,
    "close": Close,
    "hang": Hang,
    "refuse": Refuse,
    "delay": Delay,
    "jitter": Jitter,
    "burst": Burst,
    "segment": Segment,
    "split": Split,
    "chunked": Chunked,
    "extensions": Extensions,
    "trailers": Trailers,
    "no-length": NoLength,
    "length": WrongLength,
    "status": Status,
    "not-http": NotHttp,
    "no-content": NoContent,
    "redirect": Redirect,
    "ignore-range": IgnoreRange,
    "weak-etag": WeakEtag,
    "last-modified": LastModified,
    "change": Change,
    "charset": Charset,
    "content-encoding": HarmlessEncoding,
    "gzip": Gzip,
    "continue": Continue,
    "long-header": LongHeader,
    "odd-case": OddCase,
    "odd-status": OddStatus,
    "padded-length": PaddedLength,
}
