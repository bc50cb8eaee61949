"""The `.codes` file: codes as text that people can read and that diffs well."""

import re
from collections.abc import Iterator
from pathlib import Path

import webencodings

from rig.codes.table import Code
from rig.errors import UsageError
from rig.pages import MAX_PAGE_SIZE

VERSION = 1
_HEADER = "tagrig codes"
_WIDTH = 100
# Spelled out, the codes of the largest page are seldom longer.
_MAX_SIZE = 4 * MAX_PAGE_SIZE

_BYTE_OF_NAME = {
    **{str(byte): byte for byte in range(256)},
    **{code.name: code.value for code in Code},
    "SPACE": ord(" "),
}
_SPELLING = {
    **{byte: f"{{{byte}}}" for byte in range(256) if not 0x20 <= byte < 0x7F},
    **{code.value: f"{{{code.name}}}" for code in Code},
    ord("{"): "{{",
}

# Lines begin where the page's blocks and links do, so that an edit changes only its own lines.
_OPENERS = bytes([Code.TAG_CR, Code.TAG_HEADING1, Code.TAG_HR, Code.TAG_LIST, Code.TAG_PRE])
_SECTION_START = re.compile(b"(?=[%b]| %c|(?<! )%c)" % (_OPENERS, Code.TAG_LINK1, Code.TAG_LINK1))
_WORD = re.compile(r" ?(?:\{\{|\{\w+\}|[^ {]){1,12}| ")
_SPECIAL = re.compile(r"\{\{|\{(\w{1,20})\}|[^ -z|}~]")


def spell(codes: bytes) -> str:
    """Codes by name, on one line of printable ASCII."""
    return codes.decode("latin-1").translate(_SPELLING)


def format_codes(codes: bytes) -> str:
    """A whole `.codes` file."""
    lines = [f"{_HEADER} {VERSION}"]
    for section in _SECTION_START.split(codes):
        for line in _wrap(spell(section)):
            lines.append(line[:-1] + "{SPACE}" if line.endswith(" ") else line)
    return "\n".join(lines) + "\n"


def parse_codes(text: str, name: str = "<codes>") -> bytes:
    """The bytes that a `.codes` file stands for. Errors begin with `name` and the line."""
    lines = [line.rstrip(" \t") for line in re.split(r"\r\n?|\n", text.removeprefix("\ufeff"))]
    header = next((row for row, line in enumerate(lines) if line), 0)
    _check_version(lines[header], f"{name}:{header + 1}")
    return b"".join(
        _parse_line(line, f"{name}:{number}")
        for number, line in enumerate(lines[header + 1 :], header + 2)
    )


def read_codes(path: Path) -> bytes:
    try:
        if path.stat().st_size > _MAX_SIZE:
            raise UsageError(f"{path} is above the limit of {_MAX_SIZE // 10**6} MB for codes")
        text, _ = webencodings.decode(path.read_bytes(), webencodings.UTF8)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error
    return parse_codes(text, str(path))


def _wrap(spelled: str) -> Iterator[str]:
    """Breaks before a space where it can: at a line's end the space would need its name."""
    start = last_space = 0
    if len(spelled) > _WIDTH:
        for word in _WORD.finditer(spelled):
            if word[0].startswith(" "):
                last_space = word.start()
            while word.end() - start > _WIDTH and word.start() > start:
                cut = last_space if last_space > start else word.start()
                yield spelled[start:cut]
                start = cut
    if spelled:
        yield spelled[start:]


def _check_version(line: str, place: str) -> None:
    header = re.fullmatch(rf"{_HEADER} ([1-9][0-9]{{0,8}})", line)
    if not header:
        raise UsageError(f"{place}: not a .codes file: it must begin with `{_HEADER} {VERSION}`")
    if int(header[1]) > VERSION:
        raise UsageError(
            f"{place}: this .codes file has version {header[1]}, and this tagrig reads up to "
            f"version {VERSION}; upgrade tagrig"
        )


def _parse_line(line: str, place: str) -> bytes:
    def byte(special: re.Match[str]) -> str:
        if special[0] == "{{":
            return "{"
        if special[1] in _BYTE_OF_NAME:
            return chr(_BYTE_OF_NAME[special[1]])
        raise UsageError(f"{place}:{special.start() + 1}: {_complaint(special[0])}")

    return _SPECIAL.sub(byte, line).encode("latin-1")


def _complaint(found: str) -> str:
    if found == "{":
        return "a `{` that opens no name; write `{{` for the character itself"
    if found.startswith("{"):
        names = ", ".join(code.name for code in Code)
        return f"no code is named {found}; there are {names}, SPACE and the numbers 0 to 255"
    return (
        f"U+{ord(found):04X} cannot stand in a .codes file, which is printable ASCII; "
        "write the code for it, such as {OTHER} or {NBSP}"
    )
