"""Every kind of fault, by its name. Those without a place are applied in this order."""

from rig.server.faults.answers import NoContent, NotHttp, Status
from rig.server.faults.encodings import Charset, Gzip, HarmlessEncoding
from rig.server.faults.framing import (
    BothLengths,
    Chunked,
    Extensions,
    NoLength,
    Trailers,
    WrongLength,
)
from rig.server.faults.habits import ErrorPage, KeepOpen, OldServer
from rig.server.faults.heads import Continue, LongHeader, OddCase, OddStatus, PaddedLength
from rig.server.faults.interruptions import Close, Delay, Hang, Refuse, Reset, Stall
from rig.server.faults.kind import Kind
from rig.server.faults.network import Latency, Loss, Window
from rig.server.faults.packets import Burst, Jitter, Segment, Split
from rig.server.faults.ranges import (
    BareRange,
    IgnoreIfRange,
    IgnoreRange,
    RangeFromZero,
    ShortRange,
)
from rig.server.faults.redirects import Redirect
from rig.server.faults.spelling import (
    BareLineFeeds,
    BothValidators,
    Decoys,
    Folded,
    HeaderCase,
    HeaderOrder,
    HeaderSpace,
    ManyHeaders,
    Reason,
    RepeatedLength,
    TypeParameters,
)
from rig.server.faults.resuming import (
    Change,
    LastModified,
    NoValidator,
    OddEtag,
    OtherHeaders,
    UnstableEtag,
    WeakEtag,
)

# docs/faults.md has a row for each.
KINDS: dict[str, type[Kind]] = {
    "stall": Stall,
    "reset": Reset,
    "close": Close,
    "hang": Hang,
    "refuse": Refuse,
    "delay": Delay,
    "latency": Latency,
    "window": Window,
    "loss": Loss,
    "jitter": Jitter,
    "burst": Burst,
    "segment": Segment,
    "split": Split,
    "chunked": Chunked,
    "extensions": Extensions,
    "trailers": Trailers,
    "chunked-length": BothLengths,
    "no-length": NoLength,
    "length": WrongLength,
    "status": Status,
    "not-http": NotHttp,
    "no-content": NoContent,
    "redirect": Redirect,
    "error-page": ErrorPage,
    "keep-open": KeepOpen,
    "http-10": OldServer,
    "ignore-range": IgnoreRange,
    "ignore-if-range": IgnoreIfRange,
    "range-from-zero": RangeFromZero,
    "short-range": ShortRange,
    "bare-range": BareRange,
    "weak-etag": WeakEtag,
    "odd-etag": OddEtag,
    "unstable-etag": UnstableEtag,
    "no-validator": NoValidator,
    "last-modified": LastModified,
    "other-headers": OtherHeaders,
    "change": Change,
    "charset": Charset,
    "content-encoding": HarmlessEncoding,
    "gzip": Gzip,
    "continue": Continue,
    "long-header": LongHeader,
    "content-type": TypeParameters,
    "odd-case": OddCase,
    "odd-status": OddStatus,
    "padded-length": PaddedLength,
    "repeated-length": RepeatedLength,
    "header-case": HeaderCase,
    "header-space": HeaderSpace,
    "reason": Reason,
    "folded": Folded,
    "bare-lf": BareLineFeeds,
    "decoy-headers": Decoys,
    "both-validators": BothValidators,
    "many-headers": ManyHeaders,
    "header-order": HeaderOrder,
}
