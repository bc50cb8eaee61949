"""The deepest stack that a firmware can reach, from its disassembly.

    python -m benchmarks.stack FIRMWARE.elf

docs/benchmarks.md gives the method.
"""

import re
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

# What the shared prologue of -mcall-prologues pushes when it is entered at its start.
SAVED_REGISTERS = 18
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


def read_functions(elf: Path, return_address: int) -> dict[int, Function]:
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
    return {at: _read_function(name, code[at], names, return_address) for at, name in names.items()}


def _read_function(
    name: str, lines: list[str], names: dict[int, str], return_address: int
) -> Function:
    function = Function(name, return_address)
    constants: dict[str, int] = {}
    before = ""
    for found in filter(None, map(_INSTRUCTION.match, lines)):
        operation, operands, address = found[1], found[2].strip(), int(found[3] or "0", 16)
        start, target = 0, ""
        if operation.endswith(("call", "jmp")):
            start = max(each for each in names if each <= address)
            target = names[start]
        register, _, value = operands.partition(", ")
        if operation == "push":
            function.frame += 1
        elif operation == "ldi":
            constants[register] = int(value, 16)
        elif operation in ("sbiw", "subi") and register == "r28" and before == "r29, 0x3e":
            function.frame += int(value, 16)
        elif operation == "sbci" and register == "r29" and int(value, 16) < 0x80:
            function.frame += 256 * int(value, 16)
        elif operation == "rcall" and operands == ".+0":
            function.frame += return_address
        elif target.startswith("__prologue_saves__"):
            skipped = (address - start) // 2
            function.frame += SAVED_REGISTERS - skipped + constants["r26"] + 256 * constants["r27"]
        elif operation in ("call", "rcall") and address:  # 0 is a null pointer.
            function.calls.add(address)
        elif operation in ("jmp", "rjmp") and address and "__epilogue_restores__" not in target:
            function.jumps.add(address)
        elif operation in ("icall", "ijmp", "eicall", "eijmp") and not name.startswith("__"):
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


def deepest_chain(elf: Path, return_address: int = 2) -> Chain:
    """The deepest calls from main(), then the deepest interrupt: each with its bytes of stack.

    A return address takes 2 bytes on an ATmega328P, and 3 on an ATmega2560.
    """
    functions = read_functions(elf, return_address)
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
            chains[start] = [(function.name, function.frame), *below]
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
