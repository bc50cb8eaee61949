"""Slips in storing an output that was right. They are played on the expected output."""

from collections.abc import Iterator

from rig.causes.endings import wrapped_lengths
from rig.causes.models import common_prefix
from rig.causes.trial import Cause, Trial, in_bytes

SECTOR = 512
_WRAP = 1 << 16


def file_size(trial: Trial) -> Iterator[Cause]:
    expected, actual = trial.expected, trial.actual
    lacking = len(expected) - len(actual)
    if expected.startswith(actual):
        cut = f"the output is cut short by {in_bytes(lacking)}"
        if lacking <= SECTOR and len(actual) % SECTOR == 0:
            yield Cause(f"{cut}, at a {SECTOR}-byte sector boundary; was the last sector flushed?")
        if not trial.is_copy and (bits := wrapped_lengths(len(expected)).get(len(actual))):
            yield Cause(f"{cut}: a count wrapped at {bits} bits in the file's size")
    if actual.startswith(expected) and len(actual) == len(expected) + -len(expected) % SECTOR:
        yield Cause(
            f"the output goes on for {in_bytes(-lacking)} too many, up to a sector boundary; "
            "is the file's size rounded up?"
        )
    if actual == expected * 2:
        yield Cause("the whole output is repeated; is the file opened for appending?")
    if len(expected) > _WRAP:
        last_lap = expected[(len(expected) - 1) // _WRAP * _WRAP :]
        if actual == last_lap + expected[-_WRAP : -len(last_lap)]:
            yield Cause("a count wrapped at 16 bits: the output's end was written over its start")
        if actual == (expected[:_WRAP] * (len(expected) // _WRAP + 1))[: len(expected)]:
            yield Cause(f"a count wrapped at 16 bits: after {_WRAP} bytes the output begins again")


def sectors(trial: Trial) -> Iterator[Cause]:
    expected, actual = trial.expected, trial.actual
    number = common_prefix(expected, actual) // SECTOR
    start, end, lacking = number * SECTOR, (number + 1) * SECTOR, len(expected) - len(actual)
    if lacking and lacking % SECTOR == 0 and 0 <= start + lacking < len(expected):
        if actual == expected[:start] + expected[start + lacking :]:
            yield Cause(
                f"a block of {in_bytes(abs(lacking))} is {'missing' if lacking > 0 else 'repeated'}"
                f": exactly {abs(lacking) // SECTOR} x {SECTOR}, at sector {number} of the file"
            )
    elif not lacking and expected[end:] == actual[end:]:
        held = actual[start:end]
        if len(held) > 1 and len(set(held)) == 1:
            yield Cause(f"sector {number} of the file holds only 0x{held[0]:02X}; was it written?")
        elif start and expected.startswith(held, start - SECTOR):
            yield Cause(f"sector {number} of the file holds the data of the sector before it")
