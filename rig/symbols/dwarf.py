"""Reading lines, inlined calls and local arrays from DWARF.

Not with addr2line: Debian's names the wrong function for code that is inlined at link time.
"""

import itertools
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from elftools.dwarf.dwarf_expr import DWARFExprParser
from elftools.dwarf.ranges import BaseAddressEntry

_FUNCTIONS = ("DW_TAG_subprogram", "DW_TAG_inlined_subroutine")
_CLASSES = ("DW_TAG_structure_type", "DW_TAG_class_type", "DW_TAG_union_type")


class CodeLine(NamedTuple):
    file: Path
    number: int


@dataclass(frozen=True, eq=False)
class Scope:
    """One copy of a function's code. An inlined one has the scope and the line of its call."""

    # Empty or mangled, if the compiler gave no better.
    name: str
    caller: "Scope | None" = None
    call: CodeLine | None = None


class LocalArray(NamedTuple):
    """While `code` runs, it lies this far above the address in the Y register."""

    name: str
    offset: int
    size: int
    code: list[range]


def read_local_arrays(dwarf: Any) -> list[LocalArray]:
    return [array for unit in dwarf.iter_CUs() for array in _local_arrays(unit.get_top_DIE(), [])]


def _local_arrays(die: Any, code: list[range]) -> Iterator[LocalArray]:
    for child in die.iter_children():
        location = child.attributes.get("DW_AT_location")
        if child.tag in (*_FUNCTIONS, "DW_TAG_lexical_block"):
            spans = list(_spans(child))
            if all(span.start for span in spans):
                yield from _local_arrays(child, spans or code)
        elif child.tag == "DW_TAG_variable" and location and location.form == "DW_FORM_exprloc":
            steps = DWARFExprParser(child.cu.structs).parse_expr(location.value)
            variable = _origin(child)
            is_in_frame = [step.op_name for step in steps] == ["DW_OP_breg28"]
            # An object that is not alive yet may share its place with another.
            if is_in_frame and _is_array(variable) and (size := _size(variable)):
                yield LocalArray(_text(variable, "name"), steps[0].args[0], size, code)


def _is_array(die: Any) -> bool:
    while die.tag != "DW_TAG_array_type":
        if "DW_AT_type" not in die.attributes or die.tag == "DW_TAG_pointer_type":
            return False
        die = die.get_DIE_from_attribute("DW_AT_type")
    return True


def _size(die: Any) -> int:
    """0 if it is not known."""
    if (size := _value(die, "byte_size")) is not None:
        return int(size)
    if "DW_AT_type" not in die.attributes:
        return 0
    size = _size(die.get_DIE_from_attribute("DW_AT_type"))
    for dimension in die.iter_children() if die.tag == "DW_TAG_array_type" else ():
        bound = dimension.attributes.get("DW_AT_upper_bound")
        size *= bound.value + 1 if bound and "data" in bound.form else 0
    return size


def read_dwarf(dwarf: Any) -> tuple[dict[int, CodeLine], dict[int, Scope]]:
    """By each even address of the code, its line and its innermost scope."""
    lines: dict[int, CodeLine] = {}
    scopes: dict[int, Scope] = {}
    units = list(dwarf.iter_CUs())
    # Of the units that the linker compiles, only some name their folder.
    folders = [_text(unit.get_top_DIE(), "comp_dir") for unit in units]
    for unit, folder in zip(units, folders, strict=True):
        if program := dwarf.line_program_for_CU(unit):
            rows = [entry.state for entry in program.get_entries() if entry.state]
            files = _files(program.header, folder or next(filter(None, folders), ""))
            lines.update(_lines(rows, files))
            scopes.update(_scopes(unit.get_top_DIE(), None, files))
    return lines, scopes


def _files(header: Any, folder: str) -> dict[int, Path]:
    first = 0 if header["version"] >= 5 else 1
    folders = dict(enumerate(map(os.fsdecode, header["include_directory"]), first))
    paths = (
        Path(folder, folders.get(entry.dir_index, ""), os.fsdecode(entry.name))
        for entry in header["file_entry"]
    )
    return {number: Path(os.path.normpath(path)) for number, path in enumerate(paths, first)}


def _lines(rows: list[Any], files: dict[int, Path]) -> Iterator[tuple[int, CodeLine]]:
    # What the linker has dropped is left at address 0.
    is_dropped = bool(rows) and rows[0].address == 0
    for row, following in itertools.pairwise(rows):
        if row.end_sequence:
            is_dropped = following.address == 0
        elif row.line and not is_dropped:
            line = CodeLine(files[row.file], row.line)
            yield from ((address, line) for address in range(row.address, following.address, 2))


def _scopes(die: Any, caller: Scope | None, files: dict[int, Path]) -> Iterator[tuple[int, Scope]]:
    """Outer ones first, so that inner ones replace them."""
    for child in die.iter_children():
        scope = caller
        if child.tag in _FUNCTIONS:
            spans = list(_spans(child))
            if not spans or any(span.start == 0 for span in spans):
                continue
            scope = Scope(_name(child))
            if child.tag == "DW_TAG_inlined_subroutine":
                file, number = files.get(_value(child, "call_file")), _value(child, "call_line")
                scope = Scope(
                    scope.name, caller, CodeLine(file, number) if file and number else None
                )
            yield from ((address, scope) for span in spans for address in span)
        yield from _scopes(child, scope, files)


def _spans(die: Any) -> Iterator[range]:
    if high := die.attributes.get("DW_AT_high_pc"):
        low = _value(die, "low_pc")
        yield range(low, high.value if high.form == "DW_FORM_addr" else low + high.value, 2)
    elif (offset := _value(die, "ranges")) is not None:
        base = _value(die.cu.get_top_DIE(), "low_pc") or 0
        for entry in die.dwarfinfo.range_lists().get_range_list_at_offset(offset, cu=die.cu):
            if isinstance(entry, BaseAddressEntry):
                base = entry.base_address
            else:
                start = 0 if entry.is_absolute else base
                yield range(start + entry.begin_offset, start + entry.end_offset, 2)


def _origin(die: Any) -> Any:
    while origins := {"DW_AT_abstract_origin", "DW_AT_specification"} & die.attributes.keys():
        die = die.get_DIE_from_attribute(origins.pop())
    return die


def _name(die: Any) -> str:
    die = _origin(die)
    name, owner = _text(die, "name"), die.get_parent()
    if not name or name.startswith("_Z"):
        return name
    if owner.tag in _CLASSES and name.startswith("__") and name.endswith("tor "):
        name = "~" * ("dtor" in name) + _text(owner, "name")
    while owner.tag in (*_CLASSES, "DW_TAG_namespace"):
        if _text(owner, "name"):
            name = f"{_text(owner, 'name')}::{name}"
        owner = owner.get_parent()
    return name


def _value(die: Any, name: str) -> Any:
    attribute = die.attributes.get(f"DW_AT_{name}")
    return attribute.value if attribute else None


def _text(die: Any, name: str) -> str:
    return os.fsdecode(_value(die, name) or b"")
