"""Compiles parts of the firmware into host programs that run under ASan and UBSan."""

import subprocess
from pathlib import Path

HOST = Path(__file__).resolve().parent
FIRMWARE = HOST.parents[1] / "arduino" / "src"
PARSER_SOURCES = [FIRMWARE / "tagparse.cpp"]
HTTP_SOURCES = [
    FIRMWARE / "base/words.cpp",
    *(FIRMWARE / f"http/{name}.cpp" for name in ("header_reader", "fields", "date", "body", "url")),
]

FLAGS = [
    *("-std=gnu++11", "-O1", "-g"),
    *("-Wall", "-Wextra", "-Werror"),
    *("-fsanitize=address,undefined", "-fno-sanitize-recover=all"),
]


def build(program, sources, *, flags=(), compiler="g++"):
    """Makes `program` from `sources`, which can include the firmware's headers, and returns it."""
    command = [compiler, *FLAGS, *flags, f"-I{FIRMWARE}", *sources, "-o", program]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(f"{compiler} could not build {program}:\n{result.stderr}")
    return program
