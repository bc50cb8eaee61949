"""What a finding says: by its problem, and by the kind of fault that brings it out."""

from typing import Literal, NamedTuple

from rig.result import Result

Part = Literal["status", "headers", "end", "request", "name", "open", "write", "clock"]
"""Where in a download a check may be missing. `name` is the lookup of the server's name."""


class FindingKind(NamedTuple):
    # Completes "It claims a false success ...".
    when: str
    in_the_field: str
    fix: str
    part: Part | None = "end"
    faults: str = ""


# The most common in the field first.
KINDS = {
    "always": FindingKind(
        "even without a fault",
        "every download",
        "Start with this one, as it hides the others. The replay tells what happened.",
    ),
    "unchecked": FindingKind(
        "whatever the server does",
        "whenever the server is down, busy or broken",
        "Test the result of each step, and report success only after a whole reply with a 2xx "
        "status.",
        part="status",
    ),
    "pace": FindingKind(
        "when the reply is slow or comes in pieces",
        "any server that is not on the same desk, and any busy network",
        "An empty receive buffer is not the end. Wait for more while the connection is open, "
        "with a timeout of seconds that each byte restarts, and use only the bytes that were read.",
        faults="stall delay latency window loss jitter burst segment split pull-cable",
    ),
    "chunks": FindingKind(
        "when the body comes in chunks",
        "most servers that make their pages on request, if asked with HTTP/1.1",
        "Ask with HTTP/1.0, or decode `Transfer-Encoding: chunked`: each size is hexadecimal, "
        "and the size 0 ends the body.",
        faults="chunked extensions trailers chunked-length",
    ),
    "headers": FindingKind(
        "when the headers are written another way",
        "after a change of server, proxy or CDN",
        "Read the headers line by line up to the empty one. Compare whole names, without case, "
        "and drop what does not fit the buffer.",
        part="headers",
        faults="long-header content-type odd-case odd-status padded-length repeated-length "
        "header-case header-space reason folded bare-lf decoy-headers many-headers header-order "
        "other-headers http-10 charset content-encoding",
    ),
    "size": FindingKind(
        "on some pages",
        "once the page grows or changes",
        "Keep lengths in a `long`, since an `int` ends at 32,767, and test every index against "
        "its buffer's size.",
    ),
    "bytes": FindingKind(
        "on some byte values",
        "a page with accents, or a binary file",
        "Keep what `read()` returns in an `int`, test it for `< 0`, and write blocks with their "
        "length and not as strings.",
    ),
    "input": FindingKind(
        "for some readings",
        "once a sensor's value has more or fewer digits",
        "Make buffers large enough for the longest value, and count lengths with `strlen`.",
        part="request",
        faults="analog",
    ),
    "restart": FindingKind(
        "on a second start",
        "every start after the first, with the same card",
        "`FILE_WRITE` appends. Remove the old file first, or open it with `O_TRUNC`.",
        part="open",
    ),
    "rounds": FindingKind(
        "after many rounds",
        "after hours or days of running",
        "Keep times in `unsigned long` and counts in a type that is wide enough. Release in each "
        "round what it takes.",
        part="clock",
    ),
    "length": FindingKind(
        "when the body's end is shown another way",
        "servers that send no length, or keep the connection open",
        "Stop after `Content-Length` bytes. Without that header, read until the server closes.",
        faults="no-length keep-open",
    ),
    "connect": FindingKind(
        "when the server is hard to reach",
        "a server that restarts, or one outside the local network",
        "Test what `connect` returns, and check the gateway and the mask.",
        part=None,
        faults="refuse gateway outage",
    ),
    "lease": FindingKind(
        "when its DHCP lease ends",
        "after hours or days, as the router chooses",
        "Call `Ethernet.maintain()` in `loop()`.",
        part=None,
        faults="lease strict-lease",
    ),
    "status": FindingKind(
        "when the status is not 200",
        "a server that is busy or broken, a page that has moved, a login portal",
        "Read the number in the status line. Skip a 1xx reply, go on after a 2xx, and take any "
        "other for a failure.",
        part="status",
        faults="status redirect error-page no-content not-http continue",
    ),
    "cut": FindingKind(
        "when the reply breaks off",
        "a lost link, or a server that restarts in mid-reply",
        "Count the body's bytes against `Content-Length`, or wait for the last chunk. Use the "
        "result only if it is whole, and start afresh on a retry.",
        faults="close reset hang length",
    ),
    "resume": FindingKind(
        "when a download is resumed",
        "a lost link, with a page that changes or a server that cannot resume",
        "Send `If-Range`. After a 206 go on at its `Content-Range`; after a 200 start afresh.",
        faults="ignore-range ignore-if-range range-from-zero short-range bare-range change "
        "weak-etag odd-etag unstable-etag no-validator last-modified both-validators",
    ),
    "card": FindingKind(
        "when the card fails a write",
        "a card that is full or worn",
        "Test the file that `open` returns, and compare what `write` returns with the length.",
        part="write",
        faults="card data-write-error write-error",
    ),
    "clock": FindingKind(
        "when the clock wraps",
        "`millis()` wraps after 49.7 days, and `micros()` after 72 minutes",
        "Compare only differences of `unsigned long` times: `millis() - last >= interval`.",
        part="clock",
        faults="clock-wrap",
    ),
    "coding": FindingKind(
        "when the body is compressed",
        "the few servers that compress without being asked",
        "Send `Accept-Encoding: identity`, and refuse any other `Content-Encoding`.",
        part="headers",
        faults="gzip",
    ),
    "recorded": FindingKind(
        "with a recorded reply",
        "the server and the network of the recording",
        "The reply's pauses, headers or ending may be the cause. A survey of the same page tries "
        "each alone, and names the fix.",
    ),
    "other": FindingKind("under some faults", "", "", part=None),
}
_FEW_ROUNDS = 2
_KIND_OF_FAULT = {fault: name for name, kind in KINDS.items() for fault in kind.faults.split()}


class Problem(NamedTuple):
    title: str
    # If it does not depend on the kind of fault.
    fix: str = ""
    # Problems of one family may be signs of one bug.
    family: str = ""
    part: Part | None = None


_WAITING = "Give every loop that waits a time limit, and leave it when the connection has ended."
# The worst first: a wrong result goes unnoticed, and a stopped board needs a visit.
PROBLEMS = {
    "wrong-output": Problem("The output is wrong", family="wrong"),
    "false-success": Problem("It claims a false success", family="wrong"),
    "crash": Problem(
        "It crashes",
        "Test every index against its buffer's size. If the RAM ran out, put texts in `F()`, "
        "and do not collect a whole reply in a `String`. A function with a result must return "
        "one on every way out.",
    ),
    "reset": Problem("It resets by itself", family="crash"),
    "hang": Problem("It hangs", _WAITING, family="stuck"),
    "reset-loop": Problem(
        "It restarts again and again",
        "Keep each wait shorter than the watchdog's period, or reset the watchdog inside it.",
        family="stuck",
    ),
    "no-recovery": Problem(
        "It does not recover",
        "On every way out of a failed round, call `stop()`, close the file, and clear the flags "
        "and buffers. If `Ethernet.begin()` can fail, call it again until it succeeds.",
        family="stuck",
    ),
    "stops": Problem("It stops for good", family="stuck"),
    "endless-output": Problem("Its output never ends", _WAITING, family="stuck"),
    "heap-leak": Problem("It leaks memory", "Free what a round allocates, on every way out."),
    "file-leak": Problem("It leaves files open", "Call `close()` on every way out of a round."),
    "socket-leak": Problem("It uses up the sockets", "Call `stop()` on every way out of a round."),
    "stack-leak": Problem("It uses up the stack", "Return to `loop()`, and do not call it."),
    "heap-fragmentation": Problem(
        "It fragments the heap", "`reserve` each `String` once, or use buffers of a fixed size."
    ),
    **dict.fromkeys(
        ("body-too-short", "body-too-long", "missing-length", "bad-length"),
        Problem(
            "Its request has the wrong length",
            "Build the body first, and send its `strlen` as `Content-Length`. `println` adds two "
            "bytes.",
            family="request",
            part="request",
        ),
    ),
    **dict.fromkeys(
        ("bad-request-line", "bad-header", "no-host", "unfinished-headers", "bad-json"),
        Problem(
            "Its request is malformed",
            "Send the request line, `Host` and the other headers, each with CRLF, then an empty "
            "line, and then the body. A blank in the path must be written as `%20`.",
            family="request",
            part="request",
        ),
    ),
    **dict.fromkeys(
        ("scheme-in-host", "path-in-host", "port-in-host", "blank-in-host", "bad-host"),
        Problem(
            "It asks for a name that no server has",
            "Give `connect` the bare host name, without `http://`, a port or a path.",
            part="name",
        ),
    ),
    "card-damage": Problem("It damages the card's file system", "Close a file before a reset."),
    "resent": Problem(
        "It sends a reading again", "Take any 2xx for a success, and then drop the reading."
    ),
    "too-fast": Problem("Its rounds race"),
    "gave-up": Problem("It gives up"),
    "must-succeed": Problem("It gives up", family="gave-up"),
    "slower": Problem(
        "It has become slower",
        "`--profile` shows where the time goes. If that is the price of a change, update the "
        "baseline.",
    ),
}


def problem_of(result: Result) -> str:
    return result.problem or result.outcome or result.verdict


def family_of(problem: str) -> str:
    return describe_problem(problem).family or problem


def describe_problem(problem: str) -> Problem:
    return PROBLEMS.get(problem) or Problem(f"It fails with {problem}")


def severity(problem: str) -> int:
    """0 is the worst. One that the table lacks is worse than giving up."""
    order = list(PROBLEMS)
    return 2 * order.index(problem) if problem in order else 2 * order.index("gave-up") - 1


def kinds_of(result: Result) -> frozenset[str]:
    """Empty for a download without a fault."""
    names = (_name(fault) for fault in (*result.faults, *result.quirks))
    kinds = {_KIND_OF_FAULT.get(name, "other") for name in names}
    case = result.run and result.run.case
    others = {
        "pace": result.rate,
        "bytes": case and case.every_byte,
        "restart": case and case.second_start,
        "recorded": case and case.recording,
        "rounds": case and not kinds and (case.rounds or 0) > _FEW_ROUNDS,
    }
    return frozenset(kinds | {kind for kind, applies in others.items() if applies})


def _name(fault: str) -> str:
    for mark in "@:/=":
        fault = fault.partition(mark)[0]
    return fault
