"""The deepest stack that a firmware can reach, from its disassembly.

    python -m benchmarks.stack FIRMWARE.elf

docs/benchmarks.md gives the method.
"""

import re
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

# Of an ATmega328P.
RETURN_ADDRESS = 2
# Who calls through a pointer in the bundled firmware, and whom, by parts of their names.
CALLBACKS = {"flush_codes": "store_codes", "partitions::": "visit_to_"}
_LABEL = re.compile(r"([0-9a-f]+) <(.+)>:$")
_INSTRUCTION = re.compile(r"\s*[0-9a-f]+:\t(\w+)\t?([^;]*)(?:; 0x([0-9a-f]+) <)?")

Chain = list[tuple[str, int]]


@dataclass
class Function:
    name: str
    frame: int = 0
    calls: set[int] = field(default_factory=set)
    jumps: set[int] = field(default_factory=set)
    calls_pointer: bool = False


def read_functions(elf: Path) -> dict[int, Function]:
    """By their first address."""
    command = ["avr-objdump", "--disassemble", "--demangle", "--no-show-raw-insn", str(elf)]
    names: dict[int, str] = {}
    code: dict[int, list[str]] = {}
    lines: list[str] = []
    for line in subprocess.check_output(command, text=True).splitlines():
        # Later binutils list the compiler's local labels too.
        if (label := _LABEL.match(line)) and not label[2].startswith((".L", "L0")):
            start = int(label[1], 16)
            names[start], code[start] = label[2], (lines := [])
        lines.append(line)
    return {start: _read_function(name, code[start]) for start, name in names.items()}


def _read_function(name: str, lines: list[str]) -> Function:
    function = Function(name)
    before = ""
    for found in filter(None, map(_INSTRUCTION.match, lines)):
        operation, operands, address = found[1], found[2].strip(), int(found[3] or "0", 16)
        register, _, value = operands.partition(", ")
        if operation == "push":
            function.frame += 1
        elif operation in ("sbiw", "subi") and register == "r28" and before == "r29, 0x3e":
            function.frame += int(value, 16)
        elif operation == "sbci" and register == "r29" and int(value, 16) < 0x80:
            function.frame += 256 * int(value, 16)
        elif operation == "rcall" and operands == ".+0":
            function.frame += RETURN_ADDRESS
        elif operation in ("call", "rcall") and address:  # 0 is a null pointer.
            function.calls.add(address)
        elif operation in ("jmp", "rjmp"):
            function.jumps.add(address)
        elif operation in ("icall", "ijmp") and not name.startswith("__"):
            function.calls_pointer = True
        before = operands
    return function


def _callbacks(caller: Function, functions: dict[int, Function]) -> set[int]:
    if not caller.calls_pointer:
        return set()
    names = [callee for part, callee in CALLBACKS.items() if part in caller.name]
    found = {start for start, each in functions.items() if any(n in each.name for n in names)}
    if not found:
        raise ValueError(f"{caller.name} calls through a pointer that CALLBACKS does not list")
    return found


def deepest_chain(elf: Path) -> Chain:
    """The deepest calls from main(), then the deepest interrupt: each with its bytes of stack."""
    functions = read_functions(elf)
    chains: dict[int, Chain | None] = {}

    def chain_from(address: int) -> Chain:
        start = max(each for each in functions if each <= address)
        function = functions[start]
        if start not in chains:
            chains[start] = None
            end = min((each for each in functions if each > start), default=sys.maxsize)
            targets = function.calls | {to for to in function.jumps if not start <= to < end}
            targets |= _callbacks(function, functions)
            below = max(map(chain_from, targets), key=depth, default=[])
            chains[start] = [(function.name, RETURN_ADDRESS + function.frame), *below]
        if (chain := chains[start]) is None:
            raise ValueError(f"{function.name} is recursive, so the stack has no bound")
        return chain

    def deepest(name: str) -> Chain:
        starts = (start for start, each in functions.items() if re.fullmatch(name, each.name))
        return max(map(chain_from, starts), key=depth)

    return deepest("main") + deepest(r"__vector_\d+")


def depth(chain: Chain) -> int:
    return sum(size for _, size in chain)


if __name__ == "__main__":
    chain = deepest_chain(Path(sys.argv[1]))
    for name, size in [*chain, ("in all", depth(chain))]:
        print(f"{size:5}  {name}")
