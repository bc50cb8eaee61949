"""The one table of the board's errors and warnings: what each means and whose fault it is."""

from collections.abc import Mapping

from rig.errors import BenchError, FirmwareError, HardwareSuspected, RigError

GOOD = frozenset({"ok", "unverified"})

_ERRORS: dict[str, tuple[type[RigError], str]] = {
    "refused": (FirmwareError, "the server refused the connection"),
    "unreachable": (FirmwareError, "the server's address does not answer"),
    "timeout": (FirmwareError, "nothing arrived for the idle time"),
    "cut": (FirmwareError, "the connection ended before the response did"),
    "http_status": (FirmwareError, "the server answered with an error status"),
    "bad_response": (FirmwareError, "the response is not valid HTTP/1.x"),
    "compressed": (FirmwareError, "the body is compressed, which the board cannot read"),
    "too_many_redirects": (FirmwareError, "more than 5 redirects"),
    "bad_redirect": (FirmwareError, "a redirect to another host name, or without a location"),
    "https": (FirmwareError, "a redirect to https://, which the board cannot speak"),
    "url_too_long": (FirmwareError, "host and path pass 160 bytes"),
    "gave_up": (FirmwareError, "the firmware gave up"),
    "aborted": (FirmwareError, "the download was aborted"),
    "no_file": (FirmwareError, "the card holds no PAGE.TAG"),
    "bad_request": (FirmwareError, "the firmware does not understand the request"),
    "unknown_id": (FirmwareError, "the request never reached the firmware"),
    "no_shield": (BenchError, "no Ethernet chip answers; seat the shield, ICSP header too"),
    "chip_fault": (BenchError, "the Ethernet chip misbehaves; check the shield and its power"),
    "no_dhcp": (BenchError, "no DHCP server answers; check the cable, or give --board-ip"),
    "no_card": (BenchError, "no SD card answers; put one in the shield's slot"),
    "card_error": (BenchError, "the SD card failed a read or a write; reseat or replace it"),
    "card_full": (BenchError, "the SD card is full; delete files on it"),
    "unsafe_card": (
        BenchError,
        "the SD card refuses to check CRCs (CMD59), so a reset inside a write could damage the "
        "other files on it, and nothing was written; use another card, or move all files off it",
    ),
    "root_full": (BenchError, "the SD card's root directory is full; delete files in it"),
    "exfat": (BenchError, "the SD card is exFAT, which the board cannot write; use a FAT32 card"),
    "bad_filesystem": (
        BenchError,
        "the SD card has no FAT16 or FAT32 volume (it is blank, FAT12 or something else), or its "
        "PAGE.TAG is a folder; see on a PC what it holds, or use another card",
    ),
    "bad_partitions": (
        BenchError,
        "the SD card's partition table is damaged, or disagrees with its volume or the card's "
        "size, so nothing was written; copy its files off and repair it, or use another card",
    ),
    "bad_file": (
        BenchError,
        "PAGE.TAG has fewer clusters than its size needs; repair the card with fsck.fat or chkdsk",
    ),
}

_WARNINGS = {
    "unknown_charset": "the server names the charset {charset}, which the board lacks; it read the "
    "page as UTF-8, so characters outside ASCII may have the wrong codes",
    "not_utf8": "some of the page was read as UTF-8 and is not: neither its Content-Type nor an "
    "earlier <meta> names Windows-1252, so characters outside ASCII may have the wrong codes",
    "card_slowed": "the SD card garbled data at a faster clock, so the board has slowed it to "
    "{kilohertz} kHz; suspect the card, or a shield with resistors for level shifters",
    "chip_polled": "the Ethernet chip fails reads without a gap between bytes, so the board reads "
    "it one byte at a time, which is slower",
}
# By the field CRC: a card that cannot tell of errors starts at a safer clock.
_FIRST_KILOHERTZ = {"1": "8000", "0": "4000"}


def warnings_of(fields: Mapping[str, str]) -> tuple[str, ...]:
    """A sentence for each warning in the fields of a RESULT."""
    names, kilohertz = fields.get("WARN", "").split("+"), fields.get("KHZ")
    if kilohertz and kilohertz != _FIRST_KILOHERTZ.get(fields.get("CRC", ""), kilohertz):
        names.append("card_slowed")
    if fields.get("POLLED") == "1":
        names.append("chip_polled")
    values = {"charset": repr(fields.get("CHARSET", "")), "kilohertz": kilohertz}
    return tuple(
        _WARNINGS[name].format(**values) if name in _WARNINGS else f"the board warns: {name}"
        for name in names
        if name
    )


def status_error(status: str, http_status: int | None = None, note: str = "") -> RigError:
    """The error for a status that the board reported. Unknown ones are the firmware's."""
    kind, meaning = _ERRORS.get(status, (FirmwareError, "an error of this firmware's own"))
    if status == "http_status" and http_status:
        meaning = f"the server answered HTTP {http_status}"
    text = f"the board reports {status}: {meaning}{note}"
    symptom, semicolon, advice = text.partition(";")
    error = HardwareSuspected(symptom, semicolon + advice) if kind is BenchError else kind(text)
    error.board_status = status
    return error
